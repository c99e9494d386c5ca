"""NRMS

Reference: Chuhan Wu et al., "Neural News Recommendation with Multi-Head Self-Attention", EMNLP 2019.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from ..layers.attention import AttentionPool, SelfAttention, by_length, heads_problem, look_up
from ..text_recommender import TextRecommender


class NRMS(TextRecommender):
    """Self-attention and attention pooling over a title's words, and again over the reader's clicks.

    It departs from the paper in these ways:

    - Word vectors are learned from scratch unless the dataset has some, so that any language works.
    - It reads a dataset's content vectors and starts from their similarity, unless `use_vectors` is off.
    - Articles without a title or a vector are read from their metadata or ids.
    - An empty history is one click on a learned article, where the paper's would score everything alike.

    `use_positions` and `causal_mask` give the two order-aware variants that TempRec's paper compares it with.
    """

    def __init__(self, config: Any, dataset: Any) -> None:
        size, heads = config["embedding_size"], config["n_heads"]
        super().__init__(config, dataset, heads)
        self.attention = SelfAttention(size, size, heads)
        self.pool = AttentionPool(size, config["attention_size"])
        self.causal = config["causal_mask"]
        self.positions = (
            nn.Parameter(0.01 * torch.randn(self.max_seq_length, size)) if config["use_positions"] else None
        )

    @staticmethod
    def settings_problem(config: Any) -> str | None:  # plugin only
        return heads_problem(config) or TextRecommender.settings_problem(config)

    def reader(self, articles: Tensor, places: Tensor, lengths: Tensor, interaction: Any) -> Tensor:
        projected = self.attention.project(articles)

        def read(rows: Tensor, real: Tensor) -> Tensor:
            clicks = look_up(projected, places[rows, : real.shape[1]])
            if self.positions is not None:  # the projection is linear, so they can join after it
                clicks = clicks + self.attention.project(self.positions[: real.shape[1]])
            return self.pool(self.attention.attend(clicks, real, self.causal), real)

        return by_length(read, lengths)
