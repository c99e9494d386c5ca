"""TailNet

Reference: Siyi Liu and Yujia Zheng, "Long-tail Session-based Recommendation", RecSys 2020.
"""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from ..layers.tail import ReadOut, TailPreference
from ..news_recommender import NextClickRecommender


class TailNet(NextClickRecommender):
    """A GRU with an attentive read-out, whose scores are scaled by the session's leaning to head or tail.

    The factor multiplies logits, so it never reorders items within the head or within the tail.

    The loss is cross-entropy, where the paper sums a binary one over the softmax. The paper's sizes and rates
    are unknown to us. An item never clicked in training gets the factor of the tail.
    """

    own_switches = ("tail_preference",)  # plugin only

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        size = config["embedding_size"]
        self.item_embedding = nn.Embedding(self.n_items, size)
        self.output_embedding = nn.Embedding(self.n_items, 2 * size)  # not tied to the input
        self.dropout = nn.Dropout(config["dropout_prob"])
        self.gru = nn.GRU(size, size, batch_first=True)
        self.read = ReadOut(size)
        self.preference = TailPreference(config, dataset, size) if config["tail_preference"] else None
        nn.init.normal_(self.item_embedding.weight, std=0.1)
        nn.init.normal_(self.output_embedding.weight, std=0.01)

    def encode(self, interaction: Any) -> Tensor:
        items, lengths = interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN]
        states, _ = self.gru(self.dropout(self.item_embedding(items)))
        query = self.read(states, lengths)
        if self.preference is None:
            return query
        return self.preference.queries(query, self.preference(states, items, lengths))

    def item_vectors(self, items: Tensor) -> Tensor:
        vectors = self.output_embedding(items)
        return vectors if self.preference is None else self.preference.vectors(vectors, items)
