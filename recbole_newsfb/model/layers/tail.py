"""TailNet's read-out and its preference mechanism, which other models can take too.

Reference: Siyi Liu and Yujia Zheng, "Long-tail Session-based Recommendation", RecSys 2020.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from .features import tail_items, training_counts
from .packed import Packed, sums


class ReadOut(nn.Module):
    """[x_T; sum of a_i x_i], where a_i = w . tanh(A x_T + B x_i + b). The weights are not normalised."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.from_last = nn.Linear(size, size)
        self.from_each = nn.Linear(size, size, bias=False)
        self.score = nn.Linear(size, 1, bias=False)

    def forward(self, states: Tensor, clicks: Packed) -> Tensor:
        """[n, size] -> [B, 2 * size]."""
        last = states.index_select(0, clicks.last)
        weights = self.score((self.from_last(last).index_select(0, clicks.rows) + self.from_each(states)).tanh())
        return torch.cat([last, sums(weights * states, clicks.rows, len(last))], dim=-1)


class TailPreference(nn.Module):
    """Scales a session's scores by rho for the head and by 1 - rho for the tail.

    The scores stay one inner product: [rho q; (1 - rho) q] . [e if head; e if tail].
    """

    tail: Tensor

    def __init__(self, config: Any, dataset: Any, size: int) -> None:
        super().__init__()
        self.register_buffer("tail", tail_items(training_counts(dataset), config["head_share"]), persistent=False)
        self.read = ReadOut(size)
        self.score = nn.Linear(2 * size, 1, bias=False)
        nn.init.zeros_(self.score.weight)  # no leaning at first, however long the session

    def forward(self, states: Tensor, clicks: Packed) -> Tensor:
        """[B, 1] rho, from the [n, size] states of the clicked items."""
        summary = self.read(states + self.tail[clicks.items, None], clicks)
        # Scaled, or rho outruns the scores early in training, and then no tail article is ever listed.
        return (self.score(summary) / summary.shape[-1] ** 0.5).sigmoid()

    @staticmethod
    def queries(query: Tensor, rho: Tensor) -> Tensor:
        return torch.cat([rho * query, (1 - rho) * query], dim=-1)

    def vectors(self, vectors: Tensor, items: Tensor) -> Tensor:
        tail = self.tail[items][..., None]
        return torch.cat([vectors * ~tail, vectors * tail], dim=-1)
