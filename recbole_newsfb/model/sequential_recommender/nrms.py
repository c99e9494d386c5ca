"""NRMS

Reference: Chuhan Wu et al., "Neural News Recommendation with Multi-Head Self-Attention", EMNLP 2019.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from ..layers.articles import ArticleEncoder
from ..layers.attention import AttentionPool, SelfAttention, by_length, heads_problem, look_up
from ..news_recommender import NextClickRecommender


class NRMS(NextClickRecommender):
    """Self-attention and attention pooling over a title's words, and again over the reader's clicks.

    It departs from the paper in these ways:

    - Word vectors are learned from scratch, so that any language works.
    - Articles without a title are read from their content vectors, metadata or ids (see ArticleEncoder).
    - An empty history is one click on a learned article, where the paper's would score everything alike.

    `use_positions` and `causal_mask` give the two order-aware variants that TempRec's paper compares it with.
    """

    groups_rows = True  # plugin only
    settings_problem = staticmethod(heads_problem)  # plugin only

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        size, heads = config["embedding_size"], config["n_heads"]
        self.articles = ArticleEncoder(
            dataset, size, heads, config["dropout_prob"], config["use_titles"], config["use_ids"]
        )
        self.attention = SelfAttention(size, size, heads)
        self.pool = AttentionPool(size, config["attention_size"])
        self.causal = config["causal_mask"]
        self.positions = (
            nn.Parameter(0.01 * torch.randn(self.max_seq_length, size)) if config["use_positions"] else None
        )

    def item_vectors(self, items: Tensor) -> Tensor:
        return self.articles(items)

    def has_content(self, items: Tensor) -> Tensor:  # plugin only
        return ~self.articles.needs_id[items]

    def without_ids(self, vectors: Tensor, items: Tensor) -> Tensor:  # plugin only
        return vectors - self.articles.ids(items)

    def encode(self, interaction: Any) -> Tensor:
        vectors, places = self.articles.distinct(interaction[self.ITEM_SEQ])
        return self.reader(self.attention.project(vectors), places, interaction[self.ITEM_SEQ_LEN])

    def reader(self, projected: Tensor, places: Tensor, lengths: Tensor) -> Tensor:
        """[B, size] for lists whose clicks are the rows `places` [B, T] of the projected articles."""

        def read(rows: Tensor, real: Tensor) -> Tensor:
            clicks = look_up(projected, places[rows, : real.shape[1]])
            if self.positions is not None:  # the projection is linear, so they can join after it
                clicks = clicks + self.attention.project(self.positions[: real.shape[1]])
            return self.pool(self.attention.attend(clicks, real, self.causal), real)

        return by_length(read, lengths)
