"""Metrics of the lists that were shown, for RecBole's evaluator.

Those of one list read its ranks, which have no ties and are the ones in a submission. Those across lists read the
scores, and there a tie counts half.

Reference: Wu et al., "MIND: A Large-scale Dataset for News Recommendation", ACL 2020 (impression AUC and MRR).
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from recbole.evaluator.base_metric import AbstractMetric
from recbole.utils import EvaluatorType

SHOWN_AT_ONCE = 1 << 22


class _ImpressionMetric(AbstractMetric):
    """A value from all articles shown. Impression i is offsets[i] to offsets[i + 1] of the scores, labels and ranks."""

    metric_type = EvaluatorType.RANKING
    metric_need = ["rec.shown"]

    def calculate_metric(self, dataobject: Any) -> dict[str, float]:
        return {type(self).__name__.lower(): round(float(self.value(dataobject)), self.decimal_place)}

    def value(self, data: Any) -> float:
        raise NotImplementedError


class _MeanOverLists(_ImpressionMetric):
    metric_need = ["rec.shown", "rec.ranks"]

    def value(self, data: Any) -> float:
        offsets, _, labels = data.get("rec.shown")
        return _mean(self.each(offsets, data.get("rec.ranks"), labels))

    @staticmethod
    def each(offsets: np.ndarray, ranks: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The value of each impression; NaN where it has none."""
        raise NotImplementedError


class ImpressionAUC(_MeanOverLists):
    """In each impression, the share of (clicked, unclicked) pairs in the right order."""

    @staticmethod
    def each(offsets: np.ndarray, ranks: np.ndarray, labels: np.ndarray) -> np.ndarray:
        lists, size = lists_of_clicks(offsets, labels), len(offsets) - 1
        clicks = np.bincount(lists, minlength=size)
        wrong = np.bincount(lists, ranks[labels], size) - clicks * (clicks + 1) / 2
        return 1 - _share(wrong, clicks * (np.diff(offsets) - clicks))


class ImpressionMRR(_MeanOverLists):
    """In each impression, the mean of 1 / rank over all its clicks."""

    @staticmethod
    def each(offsets: np.ndarray, ranks: np.ndarray, labels: np.ndarray) -> np.ndarray:
        lists, size = lists_of_clicks(offsets, labels), len(offsets) - 1
        return _share(np.bincount(lists, 1 / ranks[labels].astype(float), size), np.bincount(lists, minlength=size))


class PooledAUC(_ImpressionMetric):
    """One ROC AUC over all articles shown."""

    def value(self, data: Any) -> float:
        _, scores, labels = data.get("rec.shown")
        clicked, wrong = np.sort(scores[labels]), 0.0
        for some, clicks in _parts(scores, labels):
            wrong += count_below(clicked, np.sort(some[~clicks])).sum()
        return 1 - wrong / (len(clicked) * (len(scores) - len(clicked)) or np.nan)


class ReaderAUC(_ImpressionMetric):
    """The ROC AUC over all articles shown to one reader, averaged over the readers who have a click and an unclick.

    Unlike the pooled AUC, it gains nothing from knowing who clicks a lot.
    """

    metric_need = ["rec.shown", "rec.readers"]

    def value(self, data: Any) -> float:
        offsets, scores, labels = data.get("rec.shown")
        return _mean(self.each(offsets, scores, labels, data.get("rec.readers")))

    @staticmethod
    def each(offsets: np.ndarray, scores: np.ndarray, labels: np.ndarray, readers: np.ndarray) -> np.ndarray:
        """By the number of the reader, which `readers` has for each impression. Reader 0 is unknown, and gets NaN."""
        keys = np.repeat(readers.astype(np.int64) << 32, np.diff(offsets))
        keys += _sortable(scores)
        clicked, unclicked, size = keys[labels], keys[~labels], int(readers.max()) + 1
        unclicked.sort()
        owners, starts = clicked >> 32, unclicked.searchsorted(np.arange(size + 1) << 32)
        right = np.bincount(owners, count_below(unclicked, clicked) - starts[owners], size)
        pairs = np.bincount(owners, minlength=size) * np.diff(starts)
        pairs[0] = 0
        return _share(right, pairs)


class PooledLogLoss(_ImpressionMetric):
    """Binary cross-entropy over all articles shown, for a model whose scores are click probabilities."""

    metric_need = ["rec.shown", "rec.probabilities"]
    smaller = True

    def value(self, data: Any) -> float:
        _, scores, labels = data.get("rec.shown")
        return sum(log_losses(*part).sum() for part in _parts(scores, labels)) / len(scores)


def lists_of_clicks(offsets: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return offsets.searchsorted(np.flatnonzero(labels), side="right") - 1


def count_below(rising: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, how many of `rising` are less. An equal one counts half."""
    return (rising.searchsorted(values, "left") + rising.searchsorted(values, "right")) / 2


def log_losses(chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    chances = chances.astype(float)
    return -np.log(np.where(labels, chances, 1 - chances).clip(1e-15))


def _sortable(scores: np.ndarray) -> np.ndarray:
    """Whole numbers below 2**32 in the order of the scores, so that one sort orders by reader and score.

    >>> _sortable(np.array([2.5, -np.inf, -0.0, 0.0, -1.0])).argsort(kind="stable").tolist()
    [1, 4, 2, 3, 0]
    """
    bits = (scores.astype(np.float32, copy=False) + np.float32(0)).view(np.uint32)  # adding 0 makes -0 into 0
    return np.where(bits >> 31, ~bits, bits | np.uint32(1 << 31))


def _parts(scores: np.ndarray, labels: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A large test shows 100 million articles, of which no float64 copy should be made."""
    for start in range(0, len(scores), SHOWN_AT_ONCE):
        yield scores[start : start + SHOWN_AT_ONCE], labels[start : start + SHOWN_AT_ONCE]


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return known.mean() if len(known) else np.nan


IMPRESSION_METRICS = (ImpressionAUC, ImpressionMRR, PooledAUC, ReaderAUC, PooledLogLoss)
