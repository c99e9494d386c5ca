"""Muon: momentum, made orthogonal, for the weights of linear layers. Everything else learns by Adam.

Reference: Keller Jordan et al., "Muon: An optimizer for hidden layers in neural networks", 2024.
"""

from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM, ITERATIONS = 0.95, 5
QUINTIC = 3.4445, -4.7750, 2.0315  # repeated, it takes every singular value close to 1


class Muon(torch.optim.Adam):
    """torch's own Muon takes matrices alone, and RecBole's trainer has room for one optimizer."""

    def __init__(self, model: nn.Module, learning_rate: float, weight_decay: float) -> None:
        super().__init__(model.parameters(), learning_rate, weight_decay=weight_decay)
        layers = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]
        self.matrices = [layer.weight for layer in layers if min(layer.weight.shape) > 1]

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in self.matrices:
            if weight.grad is not None:
                grad, weight.grad = weight.grad + group["weight_decay"] * weight, None  # Adam passes it over
                state = self.state[weight] or {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
                self.state[weight] = state
                ahead = grad.lerp(state["momentum"].lerp_(grad, 1 - MOMENTUM), MOMENTUM)
                # Scaled to the size of Adam's steps, so that one learning rate serves both.
                weight.sub_(orthogonal(ahead), alpha=group["lr"] * 0.2 * max(weight.shape) ** 0.5)
        return super().step(closure)


def orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return orthogonal(matrix.T).T
    a, b, c = QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
