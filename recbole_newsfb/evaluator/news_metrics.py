"""Diversity, long-tail and impression metrics, for RecBole's evaluator. Item 0 in a list is an empty place.

References: Gong and Zhu, SIGIR 2022 (ILD, unEXP, F1); Liu and Zheng, RecSys 2020 (Coverage, TailCoverage,
Tail); Wu et al., "MIND: A Large-scale Dataset for News Recommendation", ACL 2020 (impression AUC and MRR).
"""

from __future__ import annotations

from typing import Any, Iterator  # noqa: UP035

import numpy as np
import torch
from recbole.evaluator.base_metric import AbstractMetric
from recbole.utils import EvaluatorType
from scipy.special import expit
from torch import Tensor

CASES_AT_ONCE = 4096
SHOWN_AT_ONCE = 1 << 22


class _ListMetric(AbstractMetric):
    """A value for the lists cut at each K."""

    metric_type = EvaluatorType.RANKING

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.topk = config["topk"]

    def calculate_metric(self, dataobject: Any) -> dict[str, float]:
        name, lists = type(self).__name__.lower(), dataobject.get("rec.items")
        return {f"{name}@{k}": round(self.value(lists[:, :k], dataobject), self.decimal_place) for k in self.topk}

    def value(self, lists: Tensor, data: Any) -> float:
        raise NotImplementedError


def _similarity(features: Tensor, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """For rows of items: the summed similarity of all (left, right) pairs of known features, and their number."""
    sums, counts = [], []
    for a, b in zip(left.split(CASES_AT_ONCE), right.split(CASES_AT_ONCE)):  # noqa: B905
        a, b = features[a], features[b]
        if features.dim() == 1:
            sums.append(((a[:, :, None] == b[:, None]).sum(dim=2) * (a > 0)).sum(dim=1))
            counts.append((a > 0).sum(dim=1) * (b > 0).sum(dim=1))
        else:
            sums.append((a.sum(dim=1) * b.sum(dim=1)).sum(dim=1))
            counts.append(a.any(dim=2).sum(dim=1) * b.any(dim=2).sum(dim=1))
    return torch.cat(sums).double(), torch.cat(counts).double()


def _mean_dissimilarity(alike: Tensor, pairs: Tensor) -> float:
    return float((1 - alike / pairs)[pairs > 0].mean().nan_to_num())


class ILD(_ListMetric):
    """Intra-list diversity: the share of pairs in a list whose categories differ."""

    metric_need = ["rec.items", "data.category"]

    def value(self, lists: Tensor, data: Any) -> float:
        alike, pairs = _similarity(data.get(self.metric_need[-1]), lists, lists)
        with_itself = pairs.sqrt()
        return _mean_dissimilarity(alike - with_itself, pairs - with_itself)


class ContentILD(ILD):
    """The mean cosine distance between the content vectors of a list."""

    metric_need = ["rec.items", "data.content"]


class unEXP(_ListMetric):
    """Unexpectedness: the share of (listed, read) pairs whose categories differ."""

    metric_need = ["rec.items", "rec.read", "data.category"]

    def value(self, lists: Tensor, data: Any) -> float:
        cases, read = data.get("rec.read").T
        features, counts = data.get(self.metric_need[-1]), torch.bincount(cases, minlength=len(lists))
        alike, pairs = torch.zeros((2, len(lists)), dtype=torch.float64)
        starts, (counts, order) = counts.cumsum(0) - counts, counts.sort()
        for rows, count in zip(order.split(256), counts.split(256)):  # noqa: B905  (of similar length, for less padding)
            steps = torch.arange(int(count[-1]))
            sessions = read[(starts[rows, None] + steps).clamp(max=len(read) - 1)] * (steps < count[:, None])
            alike[rows], pairs[rows] = _similarity(features, lists[rows], sessions)
        return _mean_dissimilarity(alike, pairs)


class ContentUnEXP(unEXP):
    """The mean cosine distance between the listed articles and those read."""

    metric_need = ["rec.items", "rec.read", "data.content"]


class F1(_ListMetric):
    """Harmonic means of Hit or NDCG with ILD or unEXP, each first averaged over all cases."""

    metric_need = ["rec.topk", "rec.items", "rec.read", "data.category"]

    def __init__(self, config: Any) -> None:
        from recbole.evaluator.metrics import NDCG, Hit  # RecBole's own metrics may import this module

        super().__init__(config)
        self.parts = [metric(config) for metric in (Hit, NDCG, ILD, unEXP)]
        for part in self.parts:
            part.decimal_place = 12

    def calculate_metric(self, dataobject: Any) -> dict[str, float]:
        values = {key: x for part in self.parts for key, x in part.calculate_metric(dataobject).items()}
        result = {}
        for accuracy in ("hit", "ndcg"):
            for diversity in ("ild", "unexp"):
                for k in self.topk:
                    x, y = values[f"{accuracy}@{k}"], values[f"{diversity}@{k}"]
                    result[f"f1_{accuracy}_{diversity}@{k}"] = round(2 * x * y / (x + y or 1), self.decimal_place)
        return result


class Coverage(_ListMetric):
    """The share of the catalogue that is in some list."""

    metric_need = ["rec.items", "data.tail"]

    def among(self, tail: Tensor) -> Tensor:
        return torch.arange(len(tail)) > 0

    def value(self, lists: Tensor, data: Any) -> float:
        among = self.among(data.get("data.tail"))
        listed = torch.bincount(lists.flatten(), minlength=len(among)) > 0
        return int((listed & among).sum()) / max(1, int(among.sum()))


class TailCoverage(Coverage):
    """The share of the tail that is in some list."""

    def among(self, tail: Tensor) -> Tensor:
        return tail


class Tail(_ListMetric):
    """The share of a list's places that tail articles take."""

    metric_need = ["rec.items", "data.tail"]

    def value(self, lists: Tensor, data: Any) -> float:
        return int(data.get("data.tail")[lists].sum()) / lists.numel()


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


NEWS_METRICS = (
    *(ILD, ContentILD, unEXP, ContentUnEXP, F1, Coverage, TailCoverage, Tail),
    *(ImpressionAUC, ImpressionMRR, PooledAUC, PooledLogLoss),
)
