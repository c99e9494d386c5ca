"""The linear model that CARTrend's network starts from, where it ranks logged lists."""

import torch
from torch import Tensor

from recbole_newsfb.model.cartrend.loss import choice_losses

PENALTY = 100.0  # L2, against the sum of the examples' losses
ITERATIONS = 30


def fit_linear(features: Tensor, offsets: Tensor, clicked: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The [columns] weights and the intercept of a softmax regression on [examples, C, columns] features.

    `offsets` [examples, C] are added to the scores. Without `clicked` (see `choice_losses`), the intercept is 0.
    The problem is convex, so a few thousand examples give what the network would need many more steps to find.
    """
    weights = features.new_zeros(features.shape[2], requires_grad=True)
    intercept = features.new_zeros((), requires_grad=clicked is not None)
    optimizer = torch.optim.LBFGS([weights, intercept], max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        losses = choice_losses(features @ weights + intercept + offsets, clicked)
        mean = (losses.sum() + PENALTY * weights.square().sum()) / len(features)
        mean.backward()
        return mean

    optimizer.step(loss)
    return weights.detach(), intercept.detach()
