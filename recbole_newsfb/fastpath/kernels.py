"""Quicker routes to the same results, for the few torch functions that a step spends its time in."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from recbole_newsfb.fastpath.gru import gru
from recbole_newsfb.fastpath.products import linear

LEAST_TANH = 1 << 13  # numbers; fewer are not worth a detour
LEAST_TABLE = 1 << 19  # numbers in an embedding table whose dense gradient is worth avoiding
LEVELS = 1 << 16  # a dropout rate is rounded to one of these


class _OneTable(torch.autograd.Function):
    """Stands before a table's look-ups, and turns the sum of their sparse gradients into one dense table."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor) -> Tensor:
        return weight.view_as(weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:  # type: ignore[override]
        return grad.to_dense()


class _Tanh(torch.autograd.Function):
    """torch's own is ten times slower than its sigmoid on AMD's processors."""

    @staticmethod
    def forward(ctx: Any, input: Tensor) -> Tensor:
        ctx.save_for_backward(output := (2 * input).sigmoid_().mul_(2).sub_(1))
        return output

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:  # type: ignore[override]
        return torch.ops.aten.tanh_backward(grad, *ctx.saved_tensors)


def tanh(input: Tensor, out: Tensor | None = None) -> Tensor:
    quick = input.is_cpu and input.dtype == torch.float32 and input.numel() >= LEAST_TANH
    return _Tanh.apply(input) if quick and out is None else torch.tanh(input, out=out)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Takes four decisions from each random number, where torch takes one."""
    dropped = round(p * LEVELS)
    if inplace or not (training and input.is_cpu and 0 < dropped < LEVELS):
        return F.dropout(input, p, training, inplace)
    bits = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    levels = bits.view(torch.int16)[: input.numel()].view(input.shape).to(input.dtype)
    return input * levels.ge_(dropped - LEVELS // 2).mul_(LEVELS / (LEVELS - dropped))


class QuickKernels(TorchFunctionMode):
    """Inside `with QuickKernels():`, unchanged model code takes these routes. One serves one backward pass."""

    def __init__(self) -> None:
        super().__init__()
        self.tables: dict[Tensor, Tensor] = {}
        self.routes: dict[Callable, Callable] = {
            F.linear: linear,
            F.dropout: dropout,
            F.embedding: self._embedding,
            torch.gru: gru,
            torch.tanh: tanh,
            Tensor.tanh: tanh,
        }

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        return self.routes.get(func, func)(*args, **(kwargs or {}))

    def shared(self, values: Tensor) -> Tensor:
        """The same values. If they are a table that was looked up, their gradient is the one that the look-ups join."""
        return self.tables.get(values, values)

    def _embedding(self, items: Tensor, weight: Tensor, **options: Any) -> Tensor:
        """Each look-up would otherwise fill a gradient as large as the table."""
        learns = weight.requires_grad and torch.is_grad_enabled()
        special = any(options.get(name) for name in ("max_norm", "scale_grad_by_freq", "sparse"))
        if special or not (learns and weight.is_cpu and weight.numel() >= LEAST_TABLE):
            return F.embedding(items, weight, **options)
        if weight not in self.tables:
            self.tables[weight] = _OneTable.apply(weight)
        return F.embedding(items, self.tables[weight], **options | {"sparse": items.numel() < len(weight)})
