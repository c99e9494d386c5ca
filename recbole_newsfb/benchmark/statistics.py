"""Confidence intervals and tests, which allow for the sample of test sessions and for the training seeds.

Each source of chance gives a variance with its own degrees of freedom. They are joined by Banerjee's rule
(Sankhya, 1961), which, unlike Welch's, keeps its level when a variance comes from as few as two seeds.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, stats

LEVEL = 0.05
SMALLEST_P = 1e-12
SESSIONS_ONLY, WITH_SEEDS, WITH_FOLDS = "sessions only", "sessions and seeds", "sessions and folds"


@dataclass(frozen=True)
class Scores:
    """One model's values of one metric."""

    sessions: list[np.ndarray]  # for each fold, the session of each case
    cases: list[np.ndarray]  # for each fold, each case's mean over the seeds; NaN where the metric is undefined
    runs: np.ndarray  # [folds, seeds] each run's mean over the cases
    random: bool  # whether the seed matters


@dataclass(frozen=True)
class Estimate:
    value: float
    variances: list[tuple[float, int]]  # each with its degrees of freedom
    covers: str  # the sources of chance that it allows for

    def margin(self, level: float = LEVEL) -> float:
        """Half the width of the two-sided interval."""
        return float(np.sqrt(sum(stats.t.isf(level / 2, df) ** 2 * variance for variance, df in self.variances)))

    @property
    def p(self) -> float | None:
        """The level at which the interval reaches zero. None if the variance over seeds is unknown."""
        size = abs(self.value)
        if self.covers == SESSIONS_ONLY or np.isnan(self.margin()):
            return None
        if size < 1e-12:
            return 1.0
        if self.margin(SMALLEST_P) <= size:
            return SMALLEST_P
        return float(np.exp(optimize.brentq(lambda log: self.margin(np.exp(log)) - size, np.log(SMALLEST_P), 0)))

    def with_seeds(self, seeds: int, folds: int) -> "Estimate":
        """What to expect once each model that learns has at least so many seeds."""
        if self.covers != WITH_SEEDS:
            return self
        variances = self.variances[:1]
        for variance, freedom in self.variances[1:]:
            now = freedom // folds + 1
            then = max(now, seeds)
            variances.append((variance * now / then, folds * (then - 1)))
        return Estimate(self.value, variances, self.covers)


def mean(scores: Scores) -> Estimate:
    """The mean over folds and seeds."""
    return _estimate(scores.sessions, scores.cases, [scores])


def difference(a: Scores, b: Scores) -> Estimate:
    """a less b, paired case by case."""
    for ours, theirs in zip(a.sessions, b.sessions, strict=True):
        if not np.array_equal(pd.factorize(ours)[0], pd.factorize(theirs)[0]):
            raise ValueError("Only runs on the same cases can be paired.")
    estimate = _estimate(a.sessions, [x - y for x, y in zip(a.cases, b.cases, strict=True)], [a, b])
    gaps = a.runs.mean(axis=1) - b.runs.mean(axis=1)
    if estimate.covers == SESSIONS_ONLY and len(gaps) > 1:
        # Each fold is trained afresh, so the spread of the gap over folds includes the variance over seeds.
        over_folds = gaps.var(ddof=1) / len(gaps), len(gaps) - 1
        return Estimate(estimate.value, [estimate.variances[0], over_folds], WITH_FOLDS)
    return estimate


def p_among(gap: Estimate, baselines: int) -> float | None:
    """The p-value of a difference from the best of several baselines.

    The best was picked on these very cases, so falling below it counts as a comparison with each baseline.
    """
    p = gap.p
    return p if p is None or gap.value > 0 else min(1.0, p * baselines)


def holm(p_values: Sequence[float]) -> np.ndarray:
    """p-values corrected so that the chance of any false claim among them stays within the level."""
    p, order = np.array(p_values, float), np.argsort(p_values, kind="stable")
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return p


def session_variance(sessions: np.ndarray, values: np.ndarray) -> tuple[float, int]:
    """The variance of the mean over cases, by the jackknife: resampling with one whole session left out."""
    known = ~np.isnan(values)
    owners = pd.factorize(sessions[known])[0]
    sums, counts = np.bincount(owners, values[known]), np.bincount(owners)
    if len(counts) < 2:
        return np.nan, 1
    means = (sums.sum() - sums) / (counts.sum() - counts)
    return float((len(means) - 1) * means.var()), len(means) - 1


def _estimate(sessions: list[np.ndarray], cases: list[np.ndarray], models: list[Scores]) -> Estimate:
    folds = len(cases)
    value = float(np.mean([np.nanmean(values) for values in cases]))
    parts, freedoms = zip(*map(session_variance, sessions, cases), strict=True)
    variances = [(sum(parts) / folds**2, min(freedoms))]
    seeded = [model.runs for model in models if model.random]
    if any(runs.shape[1] == 1 for runs in seeded):
        return Estimate(value, variances, SESSIONS_ONLY)
    variances += [(runs.var(axis=1, ddof=1).mean() / runs.size, runs.size - folds) for runs in seeded]
    return Estimate(value, variances, WITH_SEEDS if seeded else "sessions")
