"""Attention over padded lists.

Reference: Chuhan Wu et al., "Neural News Recommendation with Multi-Head Self-Attention", EMNLP 2019.
"""

from __future__ import annotations

from typing import Any, Callable  # noqa: UP035

import torch
from torch import Tensor, nn
from torch.nn import functional as F

GROUP_LENGTHS = (1, 2, 4, 8, 14, 22, 34, 50)


class AttentionPool(nn.Module):
    """Additive attention: the sum of softmax(q . tanh(W x + b)) x over a list."""

    def __init__(self, size: int, hidden_size: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(size, hidden_size)
        self.query = nn.Linear(hidden_size, 1, bias=False)

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        """[..., T, size] and which [..., T] are real -> [..., size]. An empty list gives zeros."""
        weights = masked_softmax(self.query(self.hidden(x).tanh()).squeeze(-1), real)
        return (weights[..., None] * x).sum(dim=-2)


class SelfAttention(nn.Module):
    """Multi-head self-attention as in NRMS: no positions, residual or output layer, and so blind to order.

    `project` treats each place alone, so a caller may run it once for each distinct article and then `attend`.
    """

    def __init__(self, input_size: int, size: int, heads: int) -> None:
        super().__init__()
        if heads < 1 or size % heads:
            raise ValueError(f"{heads} heads do not divide a size of {size}. Change n_heads or embedding_size.")
        self.heads = heads
        self.project = nn.Linear(input_size, 3 * size, bias=False)
        nn.init.normal_(self.project.weight, std=input_size**-0.5)

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        """[B, T, input_size] and which [B, T] are real -> [B, T, size]. Padded places mean nothing."""
        return self.attend(self.project(x), real)

    def attend(self, projected: Tensor, real: Tensor, causal: bool = False) -> Tensor:
        """As `forward`, from [B, T, 3 * size] queries, keys and values."""
        rows, width = real.shape
        if width == 1:
            return projected.chunk(3, dim=-1)[2]
        query, key, value = projected.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        seen = (real | ~real.any(dim=1, keepdim=True)).view(rows, 1, 1, width)  # an empty list must not give NaN
        if causal:
            seen = seen.expand(-1, -1, width, -1).tril()
        return F.scaled_dot_product_attention(query, key, value, seen).transpose(1, 2).flatten(2)


def heads_problem(config: Any) -> str | None:  # plugin only
    """Why SelfAttention cannot be built with these settings, if so."""
    if config["embedding_size"] % config["n_heads"]:
        return f"n_heads {config['n_heads']} does not divide embedding_size. Change one of them."
    return None


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """A softmax over the last axis, where masked places, and rows that are all masked, get 0."""
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(dim=-1) * mask


def look_up(table: Tensor, places: Tensor) -> Tensor:
    """table[places], whose gradient is several times quicker this way on a CPU."""
    return table.index_select(0, places.flatten()).view(*places.shape, table.shape[1])


def by_length(encode: Callable[[Tensor, Tensor], Tensor], lengths: Tensor) -> Tensor:
    """Encode lists of similar length together, so that little time goes on padding.

    `encode` gets some rows and which of their first places are real, [rows, T], and returns a result for each.
    """
    lengths, order = lengths.sort(stable=True)
    sizes = [len(lengths)]  # on a GPU, one wide call is quicker than several narrow ones
    if not lengths.is_cuda:
        sizes = [size for size in torch.bucketize(lengths, torch.tensor(GROUP_LENGTHS)).bincount().tolist() if size]
    results = []
    for rows, length in zip(order.split(sizes), lengths.split(sizes)):  # noqa: B905
        results.append(encode(rows, torch.arange(max(1, int(length[-1])), device=rows.device) < length[:, None]))
    return torch.cat(results).index_select(0, order.argsort())
