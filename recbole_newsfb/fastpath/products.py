"""Matrix products through oneDNN, in full float32 precision."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

# torch.mm goes to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN uses it on anyone's.
ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
LEAST_PRODUCT = 1 << 20  # multiplications; below this, calling oneDNN costs more than it saves


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left [M, K] @ right [K, N] + bias [N], without autograd. M may change from call to call."""
    if not _suits_onednn(left, right.shape[1]):
        return left @ right if bias is None else torch.addmm(bias, left, right)
    weight = right.T if right.T.is_contiguous() else right.contiguous().T
    result = torch.ops.mkldnn._linear_pointwise(rounded_up(left.detach()), weight.detach(), bias, "none", [], "")
    return result.resize_(len(left), len(weight))


def summed_outer(left: Tensor, right: Tensor) -> Tensor:
    """left [M, K].T @ right [M, N], as in the gradient of a layer's weights."""
    left, right = rounded_up(left), rounded_up(right)
    # The transposed factor gets copied, so it is the narrower one.
    return product(left.T, right) if left.shape[1] <= right.shape[1] else product(right.T, left).T


def rounded_up(rows: Tensor) -> Tensor:
    """With rows of zeros, up to one of a few sizes: oneDNN compiles a kernel for each shape that it has not met."""
    step = max(min(16, len(rows)), 1 << max(0, len(rows).bit_length() - 5))
    missing = -len(rows) % step
    return torch.cat([rows, rows.new_zeros(missing, rows.shape[1])]) if missing else rows


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if weight.dim() != 2 or len(weight) == 1 or not _suits_onednn(input, len(weight)):
        return F.linear(input, weight, bias)
    return _Linear.apply(input.reshape(-1, input.shape[-1]), weight, bias).view(*input.shape[:-1], -1)


def _suits_onednn(left: Tensor, columns: int) -> bool:
    return ONEDNN and left.is_cpu and left.dtype == torch.float32 and left.numel() * columns >= LEAST_PRODUCT


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rounded := rounded_up(rows), weight)
        return product(rounded, weight.T, bias).resize_(len(rows), len(weight))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:  # type: ignore[override]
        rows, weight = ctx.saved_tensors
        for_rows, for_weight, for_bias = ctx.needs_input_grad
        rounded = rounded_up(grad)
        return (
            product(rounded, weight)[: len(grad)] if for_rows else None,
            summed_outer(rounded, rows) if for_weight else None,
            grad.sum(dim=0) if for_bias else None,
        )
