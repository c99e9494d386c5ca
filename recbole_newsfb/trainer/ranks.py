"""Keeping several processes in step. With one process, nothing here does anything."""

from typing import Any

import torch
import torch.distributed as dist
from torch import nn


def share_state(model: nn.Module) -> None:
    """Give every process the first one's weights and saved buffers."""
    if dist.is_initialized():
        for tensor in model.state_dict().values():
            dist.broadcast(tensor, src=0)


def average_gradients(model: nn.Module) -> None:
    if not dist.is_initialized():
        return
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    grads = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
    flat = torch.cat([grad.flatten() for grad in grads])  # one message, not one for each weight
    dist.all_reduce(flat)
    flat /= dist.get_world_size()
    for weight, grad in zip(weights, flat.split([weight.numel() for weight in weights]), strict=True):
        weight.grad = grad.view_as(weight)


def gather(parts: list[Any]) -> list[Any]:
    """Every process's parts. Metrics are computed on all of them together: coverage cannot be averaged."""
    if not dist.is_initialized():
        return parts
    everyone: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(everyone, parts)
    return [part for theirs in everyone for part in theirs]
