"""Diversity and long-tail metrics, for RecBole's evaluator. Item 0 in a list is an empty place.

References: Gong and Zhu, SIGIR 2022 (ILD, unEXP, F1); Liu and Zheng, RecSys 2020 (Coverage, TailCoverage, Tail).
"""

from __future__ import annotations

from typing import Any

import torch
from recbole.evaluator.base_metric import AbstractMetric
from recbole.utils import EvaluatorType
from torch import Tensor

from .impression_metrics import IMPRESSION_METRICS

CASES_AT_ONCE = 4096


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
        a, b = (features.index_select(0, items.flatten()).unflatten(0, items.shape) for items in (a, b))
        if features.dim() == 1:
            sums.append(((a[:, :, None] == b[:, None]).sum(dim=2) * (a > 0)).sum(dim=1))
            counts.append((a > 0).sum(dim=1) * (b > 0).sum(dim=1))
        else:
            sums.append((a.sum(dim=1) * b.sum(dim=1)).sum(dim=1))
            counts.append((a.norm(dim=2) > 0).sum(dim=1) * (b.norm(dim=2) > 0).sum(dim=1))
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


NEWS_METRICS: tuple[Any, ...] = (ILD, ContentILD, unEXP, ContentUnEXP, F1, Coverage, TailCoverage, Tail)
NEWS_METRICS += IMPRESSION_METRICS  # plugin only
