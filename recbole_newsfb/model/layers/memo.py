"""Remembering articles' vectors while a model ranks, so that no text is read twice."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


class Memo:
    """Of one encoder. It forgets whenever that trains, or its weights change in another way."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.state: list[tuple] = []

    def __call__(self, encoder: nn.Module, encode: Callable[[Tensor], Tensor], items: Tensor) -> Tensor:
        """`encode(items)`, for distinct items."""
        weights = list(encoder.parameters())
        if encoder.training or (torch.is_grad_enabled() and any(weight.requires_grad for weight in weights)):
            self.state = []
            return encode(items)
        state = [(weight.data_ptr(), weight._version) for weight in weights]
        if state != self.state:
            vectors = encode(items)
            self.vectors = vectors.new_empty((self.count, vectors.shape[1])).index_copy_(0, items, vectors)
            self.state, self.known = state, items.new_zeros(self.count, dtype=torch.bool).index_fill_(0, items, True)
        elif len(new := items[~self.known[items]]):
            self.vectors[new], self.known[new] = encode(new), True
        return self.vectors[items]
