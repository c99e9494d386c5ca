"""Quicker routes to the same results, for the few torch functions that a step spends its time in."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

# torch.mm goes to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN uses it on anyone's.
ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
LEAST_PRODUCT = 1 << 21  # multiplications; below this, calling oneDNN costs more than it saves
LEAST_TABLE = 1 << 19  # numbers in an embedding table whose dense gradient is worth avoiding
LEVELS = 1 << 16  # a dropout rate is rounded to one of these


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left [M, K] @ right [K, N] + bias [N], in full float32 precision and without autograd."""
    if not _suits_onednn(left, right.shape[1]):
        return left @ right if bias is None else torch.addmm(bias, left, right)
    weight = right.T if right.T.is_contiguous() else right.contiguous().T
    return torch.ops.mkldnn._linear_pointwise(left.detach(), weight.detach(), bias, "none", [], "")


def _suits_onednn(left: Tensor, columns: int) -> bool:
    return ONEDNN and left.is_cpu and left.dtype == torch.float32 and left.numel() * columns >= LEAST_PRODUCT


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return product(rows, weight.T, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:  # type: ignore[override]
        rows, weight = ctx.saved_tensors
        for_rows, _, for_bias = ctx.needs_input_grad
        # The left factor gets copied, so it is the narrower one.
        weight_grad = product(grad.T, rows) if len(weight) <= rows.shape[1] else product(rows.T, grad).T
        return product(grad, weight) if for_rows else None, weight_grad, grad.sum(dim=0) if for_bias else None


class _OneTable(torch.autograd.Function):
    """Stands before a table's look-ups, and turns the sum of their sparse gradients into one dense table."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor) -> Tensor:
        return weight.view_as(weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:  # type: ignore[override]
        return grad.to_dense()


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if weight.dim() != 2 or len(weight) == 1 or not _suits_onednn(input, len(weight)):
        return F.linear(input, weight, bias)
    return _Linear.apply(input.reshape(-1, input.shape[-1]), weight, bias).view(*input.shape[:-1], -1)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Takes four decisions from each random number, where torch takes one."""
    dropped = round(p * LEVELS)
    if inplace or not (training and input.is_cpu and 0 < dropped < LEVELS):
        return F.dropout(input, p, training, inplace)
    bits = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    levels = bits.view(torch.int16)[: input.numel()].view(input.shape).to(input.dtype)
    return input * levels.ge_(dropped - LEVELS // 2).mul_(LEVELS / (LEVELS - dropped))


def gru(*args: Any) -> tuple[Tensor, Tensor]:
    """torch.gru on `linear`. A first step from a zero state needs no product, and most lists have only that step."""
    steps, start, weights, has_biases, layers, rate, training, bidirectional, batch_first = args
    plain = isinstance(weights, list | tuple) and layers == 1 and batch_first and not bidirectional
    if not (plain and steps.is_cpu) or start.requires_grad or start.any():
        return torch.gru(*args)
    input_weight, state_weight = weights[:2]
    input_bias, state_bias = weights[2:] if has_biases else (None, None)
    size = start.shape[-1]
    states: list[Tensor] = []
    recurrent = start.new_zeros(3 * size) if state_bias is None else state_bias
    # Without a second step, this is all that gives the state's weights their gradient of zero.
    recurrent = recurrent + 0 * state_weight[:, 0]
    state = start[0]
    for step in linear(steps.transpose(0, 1), input_weight, input_bias).unbind():
        if states:
            recurrent = linear(state, state_weight, state_bias)
        (gates, new), (state_gates, state_new) = step.split(2 * size, dim=-1), recurrent.split(2 * size, dim=-1)
        reset, update = (gates + state_gates).sigmoid_().chunk(2, dim=-1)
        state = torch.lerp(torch.addcmul(new, reset, state_new).tanh_(), state, update)
        states.append(state)
    return torch.stack(states, dim=1), state[None]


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
        }

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        return self.routes.get(func, func)(*args, **(kwargs or {}))

    def _embedding(self, items: Tensor, weight: Tensor, **options: Any) -> Tensor:
        """Each look-up would otherwise fill a gradient as large as the table."""
        learns = weight.requires_grad and torch.is_grad_enabled()
        special = any(options.get(name) for name in ("max_norm", "scale_grad_by_freq", "sparse"))
        if special or not (learns and weight.is_cpu and weight.numel() >= LEAST_TABLE):
            return F.embedding(items, weight, **options)
        if weight not in self.tables:
            self.tables[weight] = _OneTable.apply(weight)
        return F.embedding(items, self.tables[weight], **options | {"sparse": items.numel() < len(weight)})
