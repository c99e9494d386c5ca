"""TailNet

Reference: Siyi Liu and Yujia Zheng, "Long-tail Session-based Recommendation", RecSys 2020.
"""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from ..layers.packed import Packed
from ..layers.tail import ReadOut, TailPreference
from ..news_recommender import NextClickRecommender

OWN_PACE = 0.2  # with `shared_output`, an item's own part of its output vector learns this much slower


class TailNet(NextClickRecommender):
    """A GRU with an attentive read-out, whose scores are scaled by the session's leaning to head or tail.

    The factor multiplies logits, so it never reorders items within the head or within the tail.

    The loss is cross-entropy, where the paper sums a binary one over the softmax. The paper's sizes and rates
    are unknown to us. An item never clicked in training gets the factor of the tail.

    The paper's output vectors are free. With `shared_output` they still are, but each is learned as a projection of
    the item's input vector plus a part of its own, so that rare items learn from both roles.
    """

    own_switches = ("tail_preference",)  # plugin only
    groups_rows = True  # plugin only

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        size = config["embedding_size"]
        self.item_embedding = nn.Embedding(self.n_items, size)
        self.output_embedding = nn.Embedding(self.n_items, 2 * size)
        self.to_output = nn.Linear(size, 2 * size, bias=False) if config["shared_output"] else None
        self.dropout = nn.Dropout(config["dropout_prob"])
        self.gru = nn.GRU(size, size, batch_first=True)
        self.read = ReadOut(size)
        self.preference = TailPreference(config, dataset, size) if config["tail_preference"] else None
        nn.init.normal_(self.item_embedding.weight, std=0.1)
        nn.init.normal_(self.output_embedding.weight, std=0.01)

    def encode(self, interaction: Any) -> Tensor:
        clicks = Packed.of(interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN])
        states = clicks.through(self.gru, self.dropout(self.item_embedding(clicks.items)))
        query = self.dropout(self.read(states, clicks))
        if self.preference is None:
            return query
        return self.preference.queries(query, self.preference(states, clicks))

    def item_vectors(self, items: Tensor) -> Tensor:
        vectors = self.output_embedding(items)
        if self.to_output is not None:
            vectors = OWN_PACE * vectors + self.to_output(self.item_embedding(items))
        return vectors if self.preference is None else self.preference.vectors(vectors, items)
