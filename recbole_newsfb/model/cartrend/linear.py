"""The linear model that CARTrend's network starts from, where it ranks logged lists."""

import torch
from torch import Tensor

PENALTY = 100.0  # L2, against the sum of the examples' losses
ITERATIONS = 30


def fit_linear(features: Tensor, real: Tensor) -> Tensor:
    """[columns] the weights of a softmax regression on [examples, C, columns] features. Candidate 0 is the target.

    The problem is convex, so a few thousand examples give what the network would need many more steps to find.
    """
    weights = features.new_zeros(features.shape[2], requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        losses = -(features @ weights).masked_fill(~real, -torch.inf).log_softmax(dim=1)[:, 0]
        mean = (losses.sum() + PENALTY * weights.square().sum()) / len(features)
        mean.backward()
        return mean

    optimizer.step(loss)
    return weights.detach()
