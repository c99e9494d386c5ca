"""The base of text models whose score is no inner product, as the reader and the candidate meet earlier."""

from typing import Any

import torch
from torch import Tensor

from recbole_newsfb.data.batch import take
from recbole_newsfb.model.text_recommender import TextRecommender

PAIRS_AT_ONCE = 1 << 14  # of a request and an article


class PairRecommender(TextRecommender):
    """A subclass writes `encode` and `logits`. Ranking then takes a bounded number of pairs at a time."""

    def with_similarity(self, scores: Tensor, history: Tensor, candidates: Tensor) -> Tensor:
        """`history` is the sum of the clicks' pretrained vectors, and `candidates` has the candidates'."""
        return self.similarity.scores(scores, history, candidates) if self.similarity else scores

    def score_items(self, interaction: Any, items: Tensor) -> Tensor:
        scores = torch.zeros(items.shape, device=items.device)
        ends = ((items > 0) * torch.arange(1, items.shape[1] + 1, device=items.device)).amax(dim=1).clamp(min=1)
        for rows in ends.argsort(stable=True).split(max(1, PAIRS_AT_ONCE // items.shape[1])):
            width = int(ends[rows].max())
            scores[rows, :width] = self._scores(items[rows, :width], take(interaction, rows))
        return scores

    def full_sort_predict(self, interaction: Any) -> Tensor:
        interaction = self.complete(interaction) if self.complete else interaction
        query = self.encode(interaction)
        parts = torch.arange(self.n_items, device=self.device).split(max(1, PAIRS_AT_ONCE // len(query)))
        return torch.cat([self.logits(query, items, interaction) for items in parts], dim=1)
