"""A GRU's gates in one compiled pass. Terms are [rows, 3, size]: for reset, update and the new state."""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

# All is float32, so that the loops take 16 numbers at once. Nothing assumes that there is no NaN.
compiled: Any = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
inlined: Any = register_jitable(forceinline=True)
ONE, TWO, LARGEST = np.float32(1), np.float32(2), np.float32(80)
LOG_2 = np.float32(np.log(2))
BITS = ONE / LOG_2
C2, C3, C4, C5, C6 = 1 / np.array([2, 6, 24, 120, 720], np.float32)  # Taylor's series, within rounding up to log(2) / 2


@compiled
def advance(inputs: np.ndarray, recurrent: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
    """Fills in the states after a step."""
    for row in range(len(after)):
        for unit in range(after.shape[1]):
            _, update, new = _gates(inputs, recurrent, row, unit)
            after[row, unit] = new + update * (before[row, unit] - new)


@compiled
def go_back(
    inputs: np.ndarray,
    recurrent: np.ndarray,
    before: np.ndarray,
    grads: np.ndarray,
    of_inputs: np.ndarray,
    of_recurrent: np.ndarray,
) -> None:
    """Fills in the terms' gradients from the states' `grads`, and leaves in those what passes the update gate."""
    size = grads.shape[1]
    of_reset, of_update = np.empty_like(grads[0]), np.empty_like(grads[0])
    for row in range(len(grads)):
        # A loop for each third: LLVM does not vectorise one that writes to several thirds of an array.
        for unit in range(size):
            reset, update, new = _gates(inputs, recurrent, row, unit)
            grad = grads[row, unit]
            of_inputs[row, 2, unit] = of_new = grad * (ONE - update) * (ONE - new * new)
            of_recurrent[row, 2, unit] = of_new * reset
            of_reset[unit] = of_new * recurrent[row, 2, unit] * reset * (ONE - reset)
            of_update[unit] = grad * (before[row, unit] - new) * update * (ONE - update)
            grads[row, unit] = grad * update
        for unit in range(size):
            of_inputs[row, 0, unit] = of_recurrent[row, 0, unit] = of_reset[unit]
        for unit in range(size):
            of_inputs[row, 1, unit] = of_recurrent[row, 1, unit] = of_update[unit]


@inlined
def _gates(inputs: np.ndarray, recurrent: np.ndarray, row: int, unit: int) -> tuple[Any, Any, Any]:
    reset = _sigmoid(inputs[row, 0, unit] + recurrent[row, 0, unit])
    update = _sigmoid(inputs[row, 1, unit] + recurrent[row, 1, unit])
    return reset, update, TWO * _sigmoid(TWO * (inputs[row, 2, unit] + reset * recurrent[row, 2, unit])) - ONE


@inlined
def _sigmoid(x: Any) -> Any:
    """numba's own exp takes one number at a time. This one is a power of 2 times a short series."""
    x = -LARGEST if x > LARGEST else LARGEST if x < -LARGEST else -x
    power = np.rint(x * BITS)
    r = x - power * LOG_2
    series = ONE + r * (ONE + r * (C2 + r * (C3 + r * (C4 + r * (C5 + r * C6)))))
    return ONE / (ONE + series * np.int32((np.int32(power) + 127) << 23).view(np.float32))
