"""Compiling the stream's kernels, with a cache that cannot go stale."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

from recbole_newsfb.files import digest

# numba watches only a function's own file, and would go on calling the old code of the kernels that it uses.
SOURCES = digest(sorted(Path(__file__).parent.glob("*.py")))[:8]

inlined = njit(forceinline=True)


def kernel(function: Callable) -> Any:
    return _cached(function)


def quick_kernel(function: Callable) -> Any:
    """For one that meets no NaN or infinity, and whose sums may be reordered."""
    return _cached(function, fastmath=True)


def _cached(function: Callable, fastmath: bool = False) -> Any:
    function.__qualname__ += f"_{SOURCES}"  # names the cache's files
    return njit(cache=True, nogil=True, fastmath=fastmath)(function)
