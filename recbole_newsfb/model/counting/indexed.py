"""The bases of the models that score from the index of everyone's sessions."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from recbole_newsfb.data.columns import NEVER
from recbole_newsfb.data.times import duration
from recbole_newsfb.errors import InputError
from recbole_newsfb.model.counting.base import CountingRecommender
from recbole_newsfb.model.counting.index import IndexCounters, SessionBatch
from recbole_newsfb.model.counting.neighbours import KnnRules, neighbour_scores


class IndexedRecommender(CountingRecommender):
    """Knows everyone's clicks strictly before a request, as far as the track allows.

    A subclass writes `scores`, and leaves the request's own session out of them.
    """

    inputs = ("request_time", "session_key")

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.popularity_weight = number(config, "popularity_weight")
        half_life = duration("popularity_half_life", config["popularity_half_life"])
        sizes = [len(values) for values in dataset.contexts.values()]
        counters = IndexCounters(self.n_items, sizes, count(config, "click_memory", limited=True), half_life)
        self.counters = counters.following(dataset)

    def scores(self, batch: SessionBatch) -> np.ndarray:
        """[B, N] float32."""
        raise NotImplementedError

    def zero_scores(self, batch: SessionBatch) -> np.ndarray:
        """Scores for a kernel to fill in. NumPy puts a large array on huge pages, and numba does not."""
        return np.zeros((len(batch.time), self.n_items), np.float32)

    def full_sort_predict(self, interaction: Any) -> Tensor:
        interaction = self.complete(interaction) if self.complete else interaction
        fields = (interaction[name].contiguous().cpu().numpy() for name in (*self.inputs, self.ITEM_SEQ))
        return torch.from_numpy(self.scores(SessionBatch(*fields))).to(self.device)


class NeighbourRecommender(IndexedRecommender):
    """A subclass sets `rules`, and weighs the clicks of the request's session."""

    rules: KnnRules

    def weights(self, steps_back: np.ndarray, lengths: np.ndarray, distinct: np.ndarray) -> np.ndarray:
        """[B, T] what sharing each click adds to a similarity.

        `steps_back` [B, T] is 0 for the last click. `lengths` [B, 1] counts clicks, and `distinct` articles.
        """
        return np.ones(steps_back.shape)

    def votes(self, steps_back: np.ndarray) -> np.ndarray:
        """[B, T] the factor on the votes of a neighbour that shares this click and no later one."""
        return np.ones(steps_back.shape)

    def scores(self, batch: SessionBatch) -> np.ndarray:
        lengths = np.count_nonzero(batch.items, axis=1, keepdims=True).clip(min=1)
        distinct = np.count_nonzero(np.diff(np.sort(batch.items), prepend=0), axis=1, keepdims=True).clip(min=1)
        steps_back = (lengths - 1 - np.arange(batch.items.shape[1])).clip(min=0)
        weights, votes = self.weights(steps_back, lengths, distinct), self.votes(steps_back)
        stream = self.counters.state, self.counters.waiting, self.counters.cursor
        return neighbour_scores(
            *stream, batch, weights, votes, self.rules, self.popularity_weight, self.zero_scores(batch)
        )


def number(config: Any, key: str, most: float = np.inf, zero: bool = True) -> float:
    """A setting from 0 to `most`; 0 itself only where `zero`."""
    value = config[key]
    if not (isinstance(value, int | float) and 0 <= value <= most and (zero or value)):
        allowed = f"from 0 to {most}" if most < np.inf else "of 0 or more" if zero else "above 0"
        raise InputError(f"{key} cannot be {value!r}. Give a number {allowed}.")
    return float(value)


def count(config: Any, key: str, limited: bool = False) -> int:
    """A setting of 1 or more. Unless it must be `limited`, ~ is no limit."""
    value = NEVER if config[key] is None and not limited else config[key]
    if not (isinstance(value, int) and value > 0):
        raise InputError(f"{key} cannot be {value!r}. Give a whole number of 1 or more.")
    return min(value, NEVER)


def span(config: Any, key: str) -> float:
    """A duration in milliseconds; ~ is for ever."""
    return np.inf if config[key] is None else float(duration(key, config[key]))
