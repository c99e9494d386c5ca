"""torch's GRU for the CPU, with a backward pass written out: autograd's would take dozens of small steps a click."""

from typing import Any

import torch
from torch import Tensor

from recbole_newsfb.fastpath.products import linear, product, summed_outer


def gru(*args: Any) -> tuple[Tensor, Tensor]:
    """Takes the arguments of torch.gru, for padded or packed lists."""
    packed = isinstance(args[2], Tensor)
    clicks, sizes = args[:2]
    start, weights, _, layers, _, _, bidirectional = args[2:] if packed else args[1:-1]
    plain = layers == 1 and not bidirectional and (packed or args[-1])  # the last is batch_first
    if not (plain and clicks.is_cpu) or start.requires_grad or start.any():
        return torch.gru(*args)
    input_weight, state_weight, *biases = weights
    input_bias, state_bias = biases or (None, None)
    if not packed:
        rows, width, _ = clicks.shape
        inputs = linear(clicks.transpose(0, 1).flatten(0, 1), input_weight, input_bias)
        states = _Recurrence.apply(inputs, state_weight, state_bias, [rows] * width).unflatten(0, (width, rows))
        return states.transpose(0, 1), states[-1:]
    states = _Recurrence.apply(linear(clicks, input_weight, input_bias), state_weight, state_bias, sizes.tolist())
    rows = torch.arange(int(sizes[0]))
    last_steps = (sizes > rows[:, None]).sum(dim=1) - 1
    return states, states.index_select(0, (sizes.cumsum(0) - sizes)[last_steps] + rows)[None]


def tanh_(values: Tensor) -> Tensor:
    """In place. torch's own is ten times slower than its sigmoid on AMD's processors."""
    return values.mul_(2).sigmoid_().mul_(2).sub_(1)


class _Recurrence(torch.autograd.Function):
    """The states of packed lists, from a zero state. Step t has the first `sizes[t]` lists."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, sizes: list[int]) -> Tensor:
        size, learns = weight.shape[1], any(ctx.needs_input_grad)
        states, steps = inputs.new_empty(len(inputs), size), []
        state = inputs.new_zeros(sizes[0], size)
        recurrent = (inputs.new_zeros(3 * size) if bias is None else bias).expand(sizes[0], -1)
        parts = zip(
            inputs[:, : 2 * size].split(sizes), inputs[:, 2 * size :].split(sizes), states.split(sizes), strict=True
        )
        for step, (for_gates, for_new, output) in enumerate(parts):
            before = state[: len(output)]
            if step:
                recurrent = product(before, weight.T, bias)
            recurrent_gates, recurrent_new = recurrent.split_with_sizes([2 * size, size], dim=1)
            gates = (for_gates + recurrent_gates).sigmoid_()
            reset, update = gates.chunk(2, dim=1)
            new = tanh_(torch.addcmul(for_new, reset, recurrent_new))
            state = torch.lerp(new, before, update, out=output)
            if learns:
                steps.append((before, reset, update, new, recurrent_new))
        ctx.sizes = sizes
        ctx.save_for_backward(weight, *map(torch.cat, zip(*steps, strict=True)))
        return states

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:  # type: ignore[override]
        weight, before, reset, update, new, recurrent_new = ctx.saved_tensors
        sizes, aten = ctx.sizes, torch.ops.aten
        # How each click's state moves with the three parts of its recurrent term. The loop only scales these.
        by_new = aten.tanh_backward(1 - update, new)
        by_reset = aten.sigmoid_backward(by_new * recurrent_new, reset)
        slopes = torch.stack([by_reset, aten.sigmoid_backward(before - new, update), by_new * reset], dim=1)
        grad = grad.clone(memory_format=torch.contiguous_format)
        grads, updates, step_slopes = grad.split(sizes), update.split(sizes), slopes.split(sizes)
        for step in reversed(range(len(sizes))):
            of_recurrent = step_slopes[step].mul_(grads[step][:, None]).flatten(1)
            if step:
                grads[step - 1][: sizes[step]].addcmul_(grads[step], updates[step]).add_(product(of_recurrent, weight))
        of_recurrent = slopes.flatten(1)
        of_weight = summed_outer(of_recurrent[sizes[0] :], before[sizes[0] :])
        of_bias = of_recurrent.sum(dim=0) if ctx.needs_input_grad[2] else None
        torch.mul(by_new, grad, out=slopes[:, 2])  # the inputs' gradient differs only in that it passes no reset gate
        return of_recurrent, of_weight, of_bias, None
