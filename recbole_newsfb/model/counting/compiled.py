"""numba decorators that compile quickly, and whose cache is renewed when any kernel's source changes.

Python calls a kernel, and a kernel calls subroutines. Those get no entry from Python and no cache of their own, which
would take longer to compile than they do. Called from Python, as in a test, they are plain functions.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
from numba import njit
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from recbole_newsfb.files import digest

# numba watches only a function's own file, so after an edit to a kernel its callers would keep the old code.
_MODELS = Path(__file__).parents[1]
_WITHOUT_KERNELS = {"base", "indexed", "defaults", "examples", "linear", "loss", "ranker", "threads", "unseen"}
_FILES = [*_MODELS.glob("counting/*.py"), *_MODELS.glob("cartrend/*.py")]
SOURCES = digest(sorted(path for path in _FILES if path.stem not in _WITHOUT_KERNELS))[:8]

# These take their options from the kernel that calls them.
subroutine: Any = register_jitable
inlined: Any = register_jitable(forceinline=True)
# For a subroutine that only calls others: each level of calls would optimise all those below it again.
spliced: Any = njit(inline="always")


def kernel(function: Callable) -> Any:
    return _cached(function)


def lean_kernel(function: Callable) -> Any:
    """For a large kernel that neither makes nor returns arrays, never divides by zero, and may reorder its sums.

    It counts no references to its arrays, and is optimised lightly.
    """
    compiled = _cached(function, _nrt=False, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})
    compiled.compile = _compiling_quickly()(compiled.compile)
    return compiled


def _cached(function: Callable, **options: Any) -> Any:
    function.__qualname__ += f"_{SOURCES}"  # numba names the cache's files after this
    options |= {"cache": True, "nogil": True, "no_cfunc_wrapper": True}
    return njit(**options)(function)


@contextmanager
def _compiling_quickly() -> Iterator[None]:
    """With LLVM's first level of optimisation, and no search for garbage among all of torch's objects."""
    config: Any = numba.config
    with global_compiler_lock:
        level, collecting = config.OPT, gc.isenabled()
        config.OPT = type(level)(1)
        gc.disable()
        try:
            yield
        finally:
            config.OPT = level
            if collecting:
                gc.enable()
