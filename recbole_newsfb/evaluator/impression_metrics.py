"""Metrics of the lists that were shown, for RecBole's evaluator.

Reference: Wu et al., "MIND: A Large-scale Dataset for News Recommendation", ACL 2020 (impression AUC and MRR).
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from recbole.evaluator.base_metric import AbstractMetric
from recbole.utils import EvaluatorType
from scipy.special import expit

CASES_AT_ONCE = 4096
SHOWN_AT_ONCE = 1 << 22


class _ImpressionMetric(AbstractMetric):
    """A value from the scores and labels of all articles shown. Impression i is offsets[i] to offsets[i + 1]."""

    metric_type = EvaluatorType.RANKING
    metric_need = ["rec.shown"]

    def calculate_metric(self, dataobject: Any) -> dict[str, float]:
        value = self.value(*dataobject.get("rec.shown"))
        return {type(self).__name__.lower(): round(float(value), self.decimal_place)}

    def value(self, offsets: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> float:
        return np.nanmean(self.each(offsets, scores, labels))

    @staticmethod
    def each(offsets: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The value of each impression; NaN where it has none."""
        raise NotImplementedError


def _click_ranks(offsets: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each click: its impression, and there the clicks ahead of it and the unclicked above and level with it."""
    clicks = np.flatnonzero(labels)
    cases = np.searchsorted(offsets, clicks, side="right") - 1
    counts = np.zeros((3, len(clicks)))
    for start in range(0, len(clicks), CASES_AT_ONCE):  # counting is many times quicker than sorting
        some = slice(start, start + CASES_AT_ONCE)
        sizes = offsets[cases[some] + 1] - offsets[cases[some]]
        firsts = sizes.cumsum() - sizes
        own, others = clicks[some].repeat(sizes), (offsets[cases[some]] - firsts).repeat(sizes) + np.arange(sizes.sum())
        above, level, clicked = scores[others] > scores[own], scores[others] == scores[own], labels[others]
        kinds = [clicked & (above | level & (others < own)), ~clicked & above, ~clicked & level]
        counts[:, some] = np.add.reduceat(kinds, firsts, axis=1, dtype=np.int32)
    return (cases, *counts)


def _mean_by_case(cases: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    clicks = np.bincount(cases, minlength=size)
    return np.bincount(cases, values, size) / np.where(clicks > 0, clicks, np.nan)


class ImpressionAUC(_ImpressionMetric):
    """In each impression, the share of (clicked, unclicked) pairs in the right order; a tie counts half."""

    @staticmethod
    def each(offsets: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        cases, _, above, level = _click_ranks(offsets, scores, labels)
        unclicked = np.diff(offsets) - np.bincount(cases, minlength=len(offsets) - 1)
        return 1 - _mean_by_case(cases, above + level / 2, len(unclicked)) / np.where(unclicked > 0, unclicked, np.nan)


class ImpressionMRR(_ImpressionMetric):
    """In each impression, the mean of 1 / rank over all its clicks. A click loses its ties."""

    @staticmethod
    def each(offsets: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        cases, ahead, above, level = _click_ranks(offsets, scores, labels)
        return _mean_by_case(cases, 1 / (1 + ahead + above + level), len(offsets) - 1)


def _parts(scores: np.ndarray, labels: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A large test shows 100 million articles, of which no float64 copy should be made."""
    for start in range(0, len(scores), SHOWN_AT_ONCE):
        yield scores[start : start + SHOWN_AT_ONCE], labels[start : start + SHOWN_AT_ONCE]


class PooledAUC(_ImpressionMetric):
    """One ROC AUC over all articles shown."""

    def value(self, offsets: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> float:
        clicked, wrong = np.sort(scores[labels]), 0
        for some, clicks in _parts(scores, labels):
            unclicked = np.sort(some[~clicks])
            wrong += clicked.searchsorted(unclicked, "left").sum() + clicked.searchsorted(unclicked, "right").sum()
        return 1 - wrong / 2 / (len(clicked) * (len(scores) - len(clicked)) or np.nan)


class PooledLogLoss(_ImpressionMetric):
    """Binary cross-entropy over all articles shown. Scores that are not probabilities are taken as logits."""

    smaller = True

    def calculate_metric(self, dataobject: Any) -> dict[str, float]:
        self.probabilities = dataobject.get("rec.probabilities")
        return super().calculate_metric(dataobject)

    def value(self, offsets: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> float:
        total = 0.0
        for some, clicks in _parts(scores, labels):
            chances = some.astype(float) if self.probabilities else expit(some.astype(float))
            total -= np.log(np.where(clicks, chances, 1 - chances).clip(1e-15)).sum()
        return total / len(scores)


IMPRESSION_METRICS = (ImpressionAUC, ImpressionMRR, PooledAUC, PooledLogLoss)
