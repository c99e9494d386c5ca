"""DUMN's parts: the reading of one feedback history, purification, the memory, and fusion.

Reference: Zhi Bian et al., "Denoising User-aware Memory Network for Recommendation", RecSys 2021.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .attention import SelfAttention, by_length, look_up, masked_softmax

FUSIONS = ("gate", "concat", "cross", "ffn", "attention")


class HistoryReader(nn.Module):
    """Self-attention over one history, pooled by softmax(ReLU(w . [user; candidate; state]))."""

    def __init__(self, size: int, heads: int, query_size: int) -> None:
        super().__init__()
        self.attention = SelfAttention(size, size, heads)
        self.output = nn.Linear(size, size, bias=False)
        self.state_score = nn.Linear(size, 1, bias=False)
        self.query_score = nn.Linear(query_size, 1, bias=False)

    def forward(self, vectors: Tensor, places: Tensor, lengths: Tensor, queries: Tensor) -> Tensor:
        """[B, C, size], for lists that are the rows `places` [B, T] of `vectors`, and [B, C, query_size] queries."""
        projected, offsets = self.attention.project(vectors), self.query_score(queries)

        def read(rows: Tensor, real: Tensor) -> Tensor:
            states = self.output(self.attention.attend(look_up(projected, places[rows, : real.shape[1]]), real))
            scores = (offsets[rows] + self.state_score(states).transpose(1, 2)).relu()
            return masked_softmax(scores, real[:, None]) @ states

        return by_length(read, lengths)


def purify(implicit: Tensor, opposite: Tensor) -> Tensor:
    """Take away the component along `opposite`. An empty opposite, which is zeros, takes nothing."""
    unit = F.normalize(opposite, dim=-1, eps=1e-6)
    return implicit - (implicit * unit).sum(dim=-1, keepdim=True) * unit


class Memory(nn.Module):
    """Slots that all readers share. Each is a learned vector plus what has been written to it."""

    written: Tensor

    def __init__(self, config: Any, input_size: int) -> None:
        super().__init__()
        slots, size, hidden = config["memory_slots"], config["memory_size"], config["controller_size"]
        self.temperature = config["memory_temperature"]
        self.learned = nn.Parameter(torch.randn(slots, size))
        self.register_buffer("written", torch.zeros(slots, size))
        self.read_head = nn.Sequential(nn.Linear(input_size, hidden), nn.ReLU(), nn.Linear(hidden, size))
        self.write_head = nn.Sequential(nn.Linear(input_size, hidden), nn.ReLU(), nn.Linear(hidden, 3 * size))

    @property
    def slots(self) -> Tensor:
        return self.learned + self.written

    def address(self, key: Tensor) -> Tensor:
        return (F.normalize(key, dim=-1) @ (F.normalize(self.slots, dim=-1).T / self.temperature)).softmax(dim=-1)

    def read(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """[..., size] what is read, and the [..., slots] weights that it was read with."""
        weights = self.address(self.read_head(x))
        return weights @ self.slots, weights

    def write(self, x: Tensor, read_weights: Tensor) -> Tensor:
        """Make the mean of the rows' writes, in training only.

        Returns [B, size] what each row would read back after its own write alone, which has a gradient.
        """
        key, erase, add = self.write_head(x).chunk(3, dim=-1)
        weights, erase, add = self.address(key), erase.sigmoid(), add.tanh()
        both = read_weights * weights
        read_back = read_weights @ self.slots - erase * (both @ self.written) + add * both.sum(dim=-1, keepdim=True)
        if self.training and len(x):
            with torch.no_grad():  # a new tensor: the backward pass still needs the old one
                self.written = (1 - weights.T @ erase / len(x)) * self.written + weights.T @ add / len(x)
        return read_back


class Fusion(nn.Module):
    """Joins a history's vector f and the memory's r. `gate` is the paper's, and the rest are its ablations."""

    def __init__(self, kind: str, size: int, memory_size: int) -> None:
        super().__init__()
        if kind not in FUSIONS:
            raise ValueError(f"feedback_fusion cannot be {kind!r}. Choose one of: {', '.join(FUSIONS)}.")
        self.kind, self.size = kind, {"cross": 3 * size, "attention": size}.get(kind, size + memory_size)
        if kind == "gate":
            self.gates = nn.ModuleList(nn.Linear(width, width, bias=False) for width in (size, memory_size) if width)
        elif kind == "ffn":
            self.layer = nn.Linear(self.size, self.size)
        elif kind != "concat":
            self.resize = nn.Linear(memory_size, size, bias=False)
            self.score = nn.Linear(size, 1, bias=False) if kind == "attention" else nn.Identity()

    def forward(self, *parts: Tensor) -> Tensor:
        """f and r, or for `gate` f alone -> [..., self.size]."""
        if self.kind == "gate":
            return torch.cat([x * gate(x).sigmoid() for x, gate in zip(parts, self.gates)], dim=-1)  # noqa: B905
        if self.kind in ("concat", "ffn"):
            joined = torch.cat(parts, dim=-1)
            return joined if self.kind == "concat" else self.layer(joined).relu()
        f, r = parts[0], self.resize(parts[1])
        if self.kind == "cross":
            return torch.cat([f + r, f - r, f * r], dim=-1)
        share = (self.score(f) - self.score(r)).sigmoid()  # a softmax over two
        return share * f + (1 - share) * r
