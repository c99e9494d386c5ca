"""torch's GRU for the CPU, with a backward pass written out: autograd's would take dozens of small steps a click."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from recbole_newsfb.fastpath.gates import advance, go_back
from recbole_newsfb.fastpath.products import linear, product, summed_outer


def gru(*args: Any) -> tuple[Tensor, Tensor]:
    """Takes the arguments of torch.gru, for padded or packed lists."""
    packed = isinstance(args[2], Tensor)
    clicks, sizes = args[:2]
    start, weights, _, layers, _, _, bidirectional = args[2:] if packed else args[1:-1]
    plain = layers == 1 and not bidirectional and (packed or args[-1])  # the last is batch_first
    if not (plain and clicks.is_cpu and clicks.dtype == torch.float32) or start.requires_grad or start.any():
        return torch.gru(*args)
    learns = torch.is_grad_enabled()
    input_weight, state_weight, *biases = weights
    input_bias, state_bias = biases or (None, None)
    if not packed:
        rows, width, _ = clicks.shape
        inputs = linear(clicks.transpose(0, 1).flatten(0, 1), input_weight, input_bias)
        states = _Recurrence.apply(inputs, state_weight, state_bias, [rows] * width, learns).unflatten(0, (width, rows))
        return states.transpose(0, 1), states[-1:]
    inputs = linear(clicks, input_weight, input_bias)
    states = _Recurrence.apply(inputs, state_weight, state_bias, sizes.tolist(), learns)
    rows = torch.arange(int(sizes[0]))
    last_steps = (sizes > rows[:, None]).sum(dim=1) - 1
    return states, states.index_select(0, (sizes.cumsum(0) - sizes)[last_steps] + rows)[None]


class _Recurrence(torch.autograd.Function):
    """The states of packed lists, from a zero state. Step t has the first `sizes[t]` lists."""

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, sizes: list[int], learns: bool
    ) -> Tensor:
        size = weight.shape[1]
        states, terms, befores = inputs.new_empty(len(inputs), size), [], []
        before = inputs.new_zeros(sizes[0], size)
        recurrent = inputs.new_zeros(sizes[0], 3 * size) if bias is None else bias.repeat(sizes[0], 1)
        of_inputs, written, start, turned = _thirds(inputs), states.numpy(), 0, weight.T
        for count, following in zip(sizes, [*sizes[1:], 0], strict=True):
            step = slice(start, start + count)
            advance(of_inputs[step], _thirds(recurrent), before.numpy(), written[step])
            if learns:
                terms.append(recurrent)
                befores.append(before)
            if following:
                before, start = states[start : start + following], step.stop
                recurrent = product(before, turned, bias)
        if learns:
            ctx.sizes = sizes
            ctx.save_for_backward(inputs, weight, torch.cat(befores), *terms)
        return states

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:  # type: ignore[override]
        inputs, weight, before, *terms = ctx.saved_tensors
        of_inputs, of_recurrent, sizes = inputs.new_empty(inputs.shape), inputs.new_empty(inputs.shape), ctx.sizes
        given, befores, grads = _thirds(inputs), before.numpy(), grad.numpy().copy()
        written, stop = (_thirds(of_inputs), _thirds(of_recurrent)), len(inputs)
        for count, earlier, recurrent in reversed(list(zip(sizes, [0, *sizes], terms, strict=False))):
            step = slice(stop - count, stop)
            go_back(given[step], _thirds(recurrent), befores[step], grads[step], written[0][step], written[1][step])
            stop = step.start
            if earlier:
                grads[stop - earlier :][:count] += grads[step] + product(of_recurrent[step], weight).numpy()
        of_weight = summed_outer(of_recurrent[sizes[0] :], before[sizes[0] :])
        return of_inputs, of_weight, of_recurrent.sum(dim=0) if ctx.needs_input_grad[2] else None, None, None


def _thirds(terms: Tensor) -> np.ndarray:
    return terms.numpy().reshape(len(terms), 3, -1)
