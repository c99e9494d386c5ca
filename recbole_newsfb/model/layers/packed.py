"""A batch's clicks without their padding."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence


class Packed(NamedTuple):
    """All first clicks, then all second ones, and so on. In each step the longest lists come first."""

    items: Tensor  # [n]
    rows: Tensor  # [n] each click's list
    steps: Tensor  # [n] and its place there
    sizes: Tensor  # [T] the clicks in each step
    last: Tensor  # [B] each list's last click

    @classmethod
    def of(cls, item_seq: Tensor, lengths: Tensor) -> Packed:
        longest_first, order = lengths.sort(descending=True, stable=True)
        real = torch.arange(item_seq.shape[1], device=lengths.device)[:, None] < longest_first
        steps, places = real.nonzero(as_tuple=True)
        rows, sizes = order[places], steps.bincount()
        last = (sizes.cumsum(0) - sizes)[lengths - 1] + order.argsort()
        return cls(item_seq[rows, steps], rows, steps, sizes, last)

    def pairs(self) -> tuple[Tensor, Tensor]:
        """Each click beside itself and every earlier click of its list: the later ones, and the earlier."""
        starts, counts = self.sizes.cumsum(0) - self.sizes, self.steps + 1
        later = torch.repeat_interleave(counts)
        steps = torch.arange(len(later), device=later.device) - (counts.cumsum(0) - counts)[later]
        return later, later - starts[self.steps[later]] + starts[steps]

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
    """[n, heads] scores -> weights that sum to 1 in each group."""
    top, places = scores.new_zeros(count, scores.shape[1]), groups[:, None].expand_as(scores)
    top = top.scatter_reduce(0, places, scores.detach(), "amax", include_self=False)
    weights = (scores - top[groups]).exp()
    return weights / sums(weights, groups, count).index_select(0, groups)
