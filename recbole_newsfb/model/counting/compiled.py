"""numba decorators whose cache is renewed when any kernel's source changes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

from recbole_newsfb.files import digest

# numba watches only a function's own file, so after an edit to a kernel its callers would keep the old code.
_MODELS = Path(__file__).parents[1]
_WITHOUT_KERNELS = {"base.py", "indexed.py", "examples.py", "ranker.py"}
_FILES = [*_MODELS.glob("counting/*.py"), *_MODELS.glob("cartrend/*.py")]
SOURCES = digest(sorted(path for path in _FILES if path.name not in _WITHOUT_KERNELS))[:8]

inlined = njit(forceinline=True)


def kernel(function: Callable) -> Any:
    return _cached(function)


def fastmath_kernel(function: Callable) -> Any:
    """For a kernel that meets no NaN or infinity, and whose sums may be reordered."""
    return _cached(function, fastmath=True)


def _cached(function: Callable, fastmath: bool = False) -> Any:
    function.__qualname__ += f"_{SOURCES}"  # numba names the cache's files after this
    return njit(cache=True, nogil=True, fastmath=fastmath)(function)
