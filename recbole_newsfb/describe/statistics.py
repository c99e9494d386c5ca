"""The statistics of a dataset. They describe the whole log, and so must never feed a model."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from recbole_newsfb.convert.layout import read_manifest
from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.data.fold import Fold, make_fold, session_spans
from recbole_newsfb.data.log import load_log
from recbole_newsfb.data.protocol import Protocol
from recbole_newsfb.data.sampler import NewsSampler
from recbole_newsfb.errors import InputError
from recbole_newsfb.host.datasets import own_settings, protocols_of
from recbole_newsfb.units import HOUR

NEGATIVES, WINDOW, SAMPLED_LISTS = 100, 300, 5000


@dataclass
class Split:
    protocol: str
    fold: int
    cases: int = 0
    candidates: int = 0
    cold_share: float = float("nan")  # of test targets never clicked in training
    problem: str = ""  # why it cannot be made


class DatasetStatistics:
    def __init__(self, folder: Path) -> None:
        self.name, self.manifest = folder.name, read_manifest(folder)
        self.log, self.settings = load_log(folder), own_settings(folder)
        self.clicks, self._default_protocol = self.log.clicks, self.settings.get("protocol", "news")

    @cached_property
    def session_lengths(self) -> np.ndarray:
        return session_spans(self.clicks)[1]

    @cached_property
    def session_starts(self) -> np.ndarray:
        return self.clicks.time[session_spans(self.clicks)[0]]

    @cached_property
    def popularity(self) -> np.ndarray:
        """Clicks on each clicked article, most first."""
        counts = np.bincount(self.clicks.item)
        return -np.sort(-counts[counts > 0])

    @cached_property
    def ages(self) -> np.ndarray:
        """Hours from publication to each click, where known."""
        published = self.log.articles["published"].to_numpy()[self.clicks.item]
        return (self.clicks.time - published)[published != NEVER] / HOUR

    @cached_property
    def coverage(self) -> dict[str, tuple[int, int]]:
        """How many of the clicked articles, and of all, have each detail. One is enough to make a signal `logged`."""
        articles, content = self.log.articles, self.log.content
        has = {
            "a title": articles["title"].str.strip().to_numpy() != "",
            "a category": articles["category"].to_numpy() != "",
            "a publish time": articles["published"].to_numpy() != NEVER,
            "a vector": np.zeros(len(articles), bool),
        }
        if content is not None:
            has["a vector"][1 : len(content) + 1] = content.any(axis=1)
        clicked = np.bincount(self.clicks.item, minlength=len(articles)) > 0
        return {detail: (int(known[clicked].sum()), int(known.sum())) for detail, known in has.items()}

    def top_share(self, share: float) -> float:
        """The share of clicks that the most clicked articles take."""
        return self.popularity[: max(1, round(len(self.popularity) * share))].sum() / len(self.clicks)

    @cached_property
    def gini(self) -> float:
        size = len(self.popularity)
        return float(self.popularity @ (size - 1 - 2 * np.arange(size)) / (size * len(self.clicks)))

    @cached_property
    def same_category(self) -> tuple[float, float] | None:
        """How often two different articles share a category: when clicked in a row, and in any two clicks."""
        names = self.log.articles["category"]
        category, items = pd.factorize(names.mask(names == ""))[0], self.clicks.item
        of_click = category[items]
        pairs = (np.diff(self.clicks.session) == 0) & (np.diff(items) != 0)
        pairs &= (of_click[:-1] >= 0) & (of_click[1:] >= 0)
        if not pairs.any():
            return None
        known = items[of_click >= 0]
        same_article = np.square(np.bincount(known), dtype=float).sum()
        same = np.square(np.bincount(category[known]), dtype=float).sum()
        chance = (same - same_article) / (float(len(known)) ** 2 - same_article)
        return float((np.diff(of_click)[pairs] == 0).mean()), float(chance)

    @cached_property
    def splits(self) -> list[Split]:
        """Each fold of the next-click protocols."""
        names = [name for name in (self._default_protocol, "paper") if name in protocols_of(self.settings)]
        protocols = [self._protocol(name) for name in names]
        return [self._split(p.replace(fold=fold)) for p in protocols for fold in range(1, p.folds + 1)]

    @cached_property
    def negative_overlap(self) -> dict[str, float] | None:
        """The mean Jaccard index of a click's sampled negatives and the articles really skipped."""
        if self.log.impressions is None or self.splits[0].problem:
            return None
        fold = make_fold(self.log, self._protocol(self._default_protocol))
        listed = fold.examples[fold.examples.impression >= 0]
        listed = listed[fold.skipped.lengths[listed.impression] > 0]
        if not len(listed):
            return None
        chosen = listed[np.random.default_rng(0).permutation(len(listed))[:SAMPLED_LISTS]]
        return {way: _overlap(fold, chosen, way) for way in ("window", "uniform")}

    def _protocol(self, name: str) -> Protocol:
        return Protocol.of(self.settings | protocols_of(self.settings)[name] | {"protocol": name})

    def _split(self, protocol: Protocol) -> Split:
        try:
            fold = make_fold(self.log, protocol)
        except InputError as error:
            return Split(protocol.protocol, protocol.fold, problem=str(error))
        cold = fold.counts_before(fold.period.cut)[fold.test_cases.target] == 0
        return Split(protocol.protocol, protocol.fold, len(cold), len(fold.catalogue) - 1, float(cold.mean()))


def _overlap(fold: Fold, requests: Any, distribution: str) -> float:
    sampler = NewsSampler(_sampled(fold), distribution, WINDOW)
    nothing_read = np.zeros(0, np.int64), np.zeros(len(requests) + 1, np.int64)
    drawn = sampler.sample(
        requests.target, fold.catalogue.last_available_at(requests.time), nothing_read, None, NEGATIVES
    )
    skipped = fold.skipped.take(requests.impression)
    pairs = zip(drawn, np.split(skipped.values, skipped.offsets[1:-1]), strict=True)
    sets = ((set(negatives.tolist()) - {0}, set(real.tolist())) for negatives, real in pairs)
    return float(np.mean([len(ours & real) / len(ours | real) for ours, real in sets]))


def _sampled(fold: Fold) -> SimpleNamespace:
    """All that the sampler asks of a dataset."""
    return SimpleNamespace(item_num=len(fold.catalogue))
