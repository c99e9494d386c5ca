"""Pretrained vectors of articles, and starting a model from their similarity."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .features import article_feature, has_signal, training_counts

SHARPNESS = 4  # the logits that a cosine of 1 is worth at first


class Pretrained(nn.Module):
    """Vectors from elsewhere, less their mean over the articles clicked in training, and of unit length.

    A language model's vectors share a direction. Left in, it makes a bland article look like every history.
    """

    most_averaged = 100_000
    present: Tensor
    mean: Tensor

    def centre(self, dataset: Any, present: Tensor) -> None:
        """A subclass calls this once it can `read`. `present` says which of the [N] articles have a vector."""
        clicked = (present & (training_counts(dataset) > 0)).nonzero().squeeze(1)
        clicked = clicked[:: 1 + len(clicked) // self.most_averaged]
        with torch.no_grad():
            mean = F.normalize(self.read(clicked), dim=-1).sum(dim=0) / max(1, len(clicked))
        self.size = len(mean)
        self.register_buffer("present", present, persistent=False)
        self.register_buffer("mean", mean)

    def read(self, items: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, items: Tensor) -> Tensor:
        """[..., size]; zeros for an article without a vector."""
        return F.normalize(F.normalize(self.read(items), dim=-1) - self.mean, dim=-1) * self.present[items, None]


class FrozenVectors(Pretrained):
    """The dataset's own content vectors."""

    vectors: Tensor

    def __init__(self, dataset: Any, vectors: Tensor) -> None:
        super().__init__()
        self.register_buffer("vectors", vectors, persistent=False)
        self.centre(dataset, vectors.any(dim=1))

    def read(self, items: Tensor) -> Tensor:
        return F.embedding(items, self.vectors)


def frozen_vectors(dataset: Any) -> FrozenVectors | None:
    """None unless vectors came with the dataset."""
    if hasattr(dataset, "catalogue") and not has_signal(dataset, "content"):  # plugin only: those made from titles
        return None
    vectors = article_feature(dataset, "content")
    return None if vectors is None else FrozenVectors(dataset, vectors)


class Similarity(nn.Module):
    """score = gate * the model's own score + scale * cos(the sum of the history's vectors, the candidate's).

    The gate starts at 0. So an untrained model ranks by similarity, and its own score counts as far as it has earned.
    """

    def __init__(self) -> None:
        super().__init__()
        self.gate, self.scale = nn.Parameter(torch.zeros(())), nn.Parameter(torch.ones(()))

    def query(self, own: Tensor, history: Tensor) -> Tensor:
        """For an inner product with the candidate's own vector joined to its pretrained one."""
        return torch.cat([self.gate * own, self._direction(history)], dim=-1)

    def scores(self, own: Tensor, history: Tensor, candidates: Tensor) -> Tensor:
        """From [B, C] scores of the model's own, and [C, d] or [B, C, d] pretrained vectors."""
        return self.gate * own + (self._direction(history)[:, None] @ candidates.transpose(-1, -2)).squeeze(1)

    def _direction(self, history: Tensor) -> Tensor:
        return SHARPNESS * self.scale * F.normalize(history, dim=-1)
