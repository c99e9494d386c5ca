"""A batch's clicks without their padding, and the sessions' graphs over them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence


class Packed(NamedTuple):
    """All first clicks, then all second ones, and so on. In each step the longest lists come first."""

    items: Tensor  # [n]
    rows: Tensor  # [n] each click's list
    steps: Tensor  # [n] and its place there
    sizes: Tensor  # [T] the clicks in each step
    last: Tensor  # [B] each list's last click

    @classmethod
    def of(cls, item_seq: Tensor, lengths: Tensor) -> "Packed":
        longest_first, order = lengths.sort(descending=True, stable=True)
        real = torch.arange(item_seq.shape[1], device=lengths.device)[:, None] < longest_first
        steps, places = real.nonzero(as_tuple=True)
        rows, sizes = order[places], steps.bincount()
        last = (sizes.cumsum(0) - sizes)[lengths - 1] + order.argsort()
        return cls(item_seq[rows, steps], rows, steps, sizes, last)

    def through(self, gru: nn.GRU, values: Tensor) -> Tensor:
        """[n, D] -> [n, H] states."""
        return gru(PackedSequence(values, self.sizes.cpu()))[0].data

    def weighted_sum(self, weights: Tensor, values: Tensor) -> Tensor:
        """[n, 1] and [n, D] -> [B, D]. An empty list's one click of padding counts for nothing."""
        return sums(weights * (self.items > 0)[:, None] * values, self.rows, len(self.last))


def sums(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """[n, D] -> [count, D], by the [n] group of each."""
    return values.new_zeros(count, values.shape[1]).index_add_(0, groups, values)


def softmax_within(scores: Tensor, groups: Tensor, count: int) -> Tensor:
    """[n, 1] scores -> weights that sum to 1 in each group."""
    top = scores.new_zeros(count, 1).scatter_reduce(0, groups[:, None], scores.detach(), "amax", include_self=False)
    weights = (scores - top[groups]).exp()
    return weights / sums(weights, groups, count).index_select(0, groups)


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
