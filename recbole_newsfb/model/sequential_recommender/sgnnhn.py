"""SGNNHN

Reference: Zhiqiang Pan et al., "Star Graph Neural Networks for Session-based Recommendation", CIKM 2020.
"""

from typing import Any

import torch
from recbole.model.sequential_recommender.srgnn import GNN
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_newsfb.model.layers.attention import look_up
from recbole_newsfb.model.layers.graph import PackedGraph
from recbole_newsfb.model.layers.packed import Packed, softmax_within, sums
from recbole_newsfb.model.news_recommender import NextClickRecommender


class SGNNHN(NextClickRecommender):
    """SRGNN's session graph with a star node joined to every article, and a highway gate around its layers.

    It keeps the gate and the star's four projections, which RecBole-GNN's version leaves out. Our choices:

    - All layers share their weights, and the gated update is RecBole's SRGNN's.
    - Scores are `scale` times the plain cosine, with no centring.
    - Articles that were not yet available take no part in the softmax.
    """

    groups_rows = True

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        size = config["embedding_size"]
        self.layers, self.scale, self.root = config["step"], config["scale"], size**0.5
        self.item_embedding = nn.Embedding(self.n_items, size, padding_idx=0)
        self.position_embedding = nn.Embedding(self.max_seq_length, size)
        self.gnn = GNN(size)
        self.node_query, self.star_key, self.star_query, self.node_key = (
            nn.Linear(size, size, bias=False) for _ in range(4)
        )
        self.highway = nn.Linear(2 * size, size, bias=False)
        self.attend_click = nn.Linear(size, size)
        self.attend_star_and_last = nn.Linear(2 * size, size, bias=False)
        self.click_score = nn.Linear(size, 1, bias=False)
        self.output = nn.Linear(2 * size, size, bias=False)
        for weight in self.parameters():
            nn.init.uniform_(weight, -1 / self.root, 1 / self.root)

    def item_vectors(self, items: Tensor) -> Tensor:
        return F.normalize(self.item_embedding(items), dim=-1)

    def nodes_and_star(self, graph: PackedGraph, lists: int) -> tuple[Tensor, Tensor]:
        """[nodes, D] after the layers and the highway gate, and the [B, D] stars."""
        rows, real = graph.rows, (graph.items > 0)[:, None]
        nodes = first = self.item_embedding(graph.items)
        star = sums(first * real, rows, lists) / rows.bincount()[:, None]
        for _ in range(self.layers):
            nodes = graph.update(self.gnn, nodes)
            from_star = self._match(self.node_query(nodes), look_up(self.star_key(star), rows))
            nodes = torch.lerp(nodes, look_up(star, rows), from_star)
            to_star = self._match(self.node_key(nodes), look_up(self.star_query(star), rows))
            star = sums(softmax_within(to_star, rows, lists) * real * nodes, rows, lists)
        gate = self.highway(torch.cat([first, nodes], dim=-1)).sigmoid()
        return torch.lerp(nodes, first, gate), star

    def _match(self, queries: Tensor, keys: Tensor) -> Tensor:
        return (queries * keys).sum(dim=-1, keepdim=True) / self.root

    def encode(self, interaction: Any) -> Tensor:
        clicks = Packed.of(interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN])
        graph = PackedGraph.of(clicks)
        nodes, star = self.nodes_and_star(graph, len(clicks.last))
        states = look_up(nodes, graph.node_of) + self.position_embedding(clicks.steps)
        last = look_up(states, clicks.last)
        query = self.attend_star_and_last(torch.cat([star, last], dim=-1))
        weights = self.click_score((self.attend_click(states) + look_up(query, clicks.rows)).sigmoid())
        whole = clicks.weighted_sum(weights, states)
        return self.scale * F.normalize(self.output(torch.cat([whole, last], dim=-1)), dim=-1)
