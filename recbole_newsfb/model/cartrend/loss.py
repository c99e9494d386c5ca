"""CARTrend's loss: a softmax over what the reader could choose."""

import torch
from torch import Tensor
from torch.nn import functional as F


def choice_losses(scores: Tensor, clicked: Tensor | None) -> Tensor:
    """[B] for [B, C] scores, of which the first is the target's.

    With `clicked` [B], the reader may also choose nothing, whose score is 0. Scores then compare between requests,
    and a list of one has the logistic loss.
    """
    if clicked is None:
        return -scores.log_softmax(dim=1)[:, 0]
    logs = F.pad(scores, (0, 1)).log_softmax(dim=1)
    return -torch.where(clicked, logs[:, 0], logs[:, -1])
