"""Sessions as graphs, built for a whole batch at once on its own device."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from recbole_newsfb.model.layers.packed import Packed, sums


def session_graph(item_seq: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What RecBole's GCSAN builds row by row from [B, T] items, padded on the right with 0.

    alias_inputs: [B, T] the node of each click
    A: [B, T, 2T] each node's edges in, and then out; either half of a row sums to 1, or to 0 without edges
    items: [B, T] the item of each node, ascending (so the padding, if any, is node 0), and then zeros
    """
    size, width = item_seq.shape
    mask = item_seq > 0
    ascending, order = item_seq.sort(dim=1)
    nodes = (ascending.diff(dim=1, prepend=ascending[:, :1]) > 0).cumsum(dim=1)
    alias_inputs = torch.empty_like(nodes).scatter_(1, order, nodes)
    items = torch.zeros_like(item_seq).scatter_(1, nodes, ascending)

    steps = alias_inputs[:, :-1] * width + alias_inputs[:, 1:]
    edges = torch.zeros((size, width * width), device=item_seq.device)
    edges = edges.scatter_add_(1, steps, mask[:, 1:].float()).clamp_(max=1).view(size, width, width)
    halves = [half / half.sum(dim=2, keepdim=True).clamp(min=1) for half in (edges.transpose(1, 2), edges)]
    return alias_inputs, torch.cat(halves, dim=2), items


class PackedGraph(NamedTuple):
    """A node for each distinct article of each list, and an edge for each distinct step between two."""

    items: Tensor  # [nodes]
    rows: Tensor  # [nodes]
    node_of: Tensor  # [n] each click's
    starts: Tensor  # [edges]
    ends: Tensor  # [edges]

    @classmethod
    def of(cls, clicks: Packed) -> "PackedGraph":
        nodes, node_of = (clicks.rows << 32 | clicks.items).unique(return_inverse=True)
        later = torch.arange(len(clicks.last), len(node_of), device=nodes.device)
        earlier = later - clicks.sizes[clicks.steps[later] - 1]
        edges = (node_of[earlier] << 32 | node_of[later]).unique()
        return cls(nodes % 2**32, nodes >> 32, node_of, edges >> 32, edges % 2**32)

    def update(self, gnn: Any, nodes: Tensor) -> Tensor:
        """[nodes, D] after one gated step with the weights of `gnn`, which is RecBole's SRGNN's GNN."""
        incoming = _mean_along(self.starts, self.ends, gnn.linear_edge_in(nodes)) + gnn.b_iah
        outgoing = _mean_along(self.ends, self.starts, gnn.linear_edge_out(nodes)) + gnn.b_ioh
        inputs = F.linear(torch.cat([incoming, outgoing], dim=1), gnn.w_ih, gnn.b_ih).chunk(3, dim=1)
        own = F.linear(nodes, gnn.w_hh, gnn.b_hh).chunk(3, dim=1)
        reset, update = (inputs[0] + own[0]).sigmoid_(), (inputs[1] + own[1]).sigmoid_()
        return torch.lerp(nodes, (inputs[2] + reset * own[2]).tanh(), update)


def _mean_along(starts: Tensor, ends: Tensor, nodes: Tensor) -> Tensor:
    """For each node, the mean of those with an edge to it, or 0."""
    degrees = ends.bincount(minlength=len(nodes)).clamp(min=1)
    return sums(nodes.index_select(0, starts), ends, len(nodes)) / degrees[:, None]
