"""Sessions as graphs, built for a whole batch at once on its own device."""

import torch
from torch import Tensor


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
