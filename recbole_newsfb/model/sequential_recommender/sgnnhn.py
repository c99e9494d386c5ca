"""SGNNHN

Reference: Zhiqiang Pan et al., "Star Graph Neural Networks for Session-based Recommendation", CIKM 2020.
"""

from typing import Any

import torch
from recbole.model.sequential_recommender.srgnn import GNN
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_newsfb.model.layers.attention import masked_softmax
from recbole_newsfb.model.layers.graph import session_graph
from recbole_newsfb.model.news_recommender import NextClickRecommender


class SGNNHN(NextClickRecommender):
    """SRGNN's session graph with a star node joined to every article, and a highway gate around its layers.

    It keeps the gate and the star's four projections, which RecBole-GNN's version leaves out. Our choices:

    - All layers share their weights, and the gated update is RecBole's SRGNN's.
    - Scores are `scale` times the plain cosine, with no centring.
    - Articles that were not yet available take no part in the softmax.
    """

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

    def nodes_and_star(self, edges: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """[B, T, D] nodes after the layers and the highway gate, and the [B, 1, D] star."""
        real = items > 0
        nodes = first = self.item_embedding(items)
        star = (first * real[..., None]).sum(dim=1, keepdim=True) / real.sum(dim=1).clamp(min=1)[:, None, None]
        for _ in range(self.layers):
            nodes = self.gnn.GNNCell(edges, nodes)
            from_star = (self.node_query(nodes) * self.star_key(star)).sum(dim=-1, keepdim=True) / self.root
            nodes = (1 - from_star) * nodes + from_star * star
            to_star = masked_softmax((self.node_key(nodes) * self.star_query(star)).sum(dim=-1) / self.root, real)
            star = (to_star[..., None] * nodes).sum(dim=1, keepdim=True)
        gate = self.highway(torch.cat([first, nodes], dim=-1)).sigmoid()
        return gate * first + (1 - gate) * nodes, star

    def encode(self, interaction: Any) -> Tensor:
        node_of, edges, items, real = session_graph(interaction[self.ITEM_SEQ])
        nodes, star = self.nodes_and_star(edges, items)
        clicks = nodes.take_along_dim(node_of[..., None], dim=1) + self.position_embedding.weight[: real.shape[1]]
        last = clicks.take_along_dim(interaction[self.ITEM_SEQ_LEN][:, None, None] - 1, dim=1)
        hidden = self.attend_click(clicks) + self.attend_star_and_last(torch.cat([star, last], dim=-1))
        whole = (self.click_score(hidden.sigmoid()) * real[..., None] * clicks).sum(dim=1)
        return self.scale * F.normalize(self.output(torch.cat([whole, last[:, 0]], dim=-1)), dim=-1)
