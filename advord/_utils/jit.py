"""One way to compile a loop.

numba's disk cache does not notice a change to a helper in another file. So a compiled function
calls only its own file's helpers, and ``_exponential.exp``: after editing that, delete the caches.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pickle import UnpicklingError
from typing import Any

import numba
from numba.extending import register_jitable

# Enough freedom to vectorise sums, without assuming that infinities never occur.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, Any] = {"fastmath": _FAST_MATH, "error_model": "numpy"}
_CACHE_ERRORS = OSError, EOFError, UnpicklingError  # a full disk, or a damaged file


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, release the GIL, and cache on disk where that works."""
    in_memory = numba.njit(nogil=True, **_OPTIONS)(function)
    try:
        current = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable
        return in_memory

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal current
        try:
            return current(*arguments)
        except _CACHE_ERRORS:
            # Where only saving failed, numba has kept the code, and the same call now works.
            with suppress(*_CACHE_ERRORS):
                return current(*arguments)
        current = in_memory
        return current(*arguments)

    return call


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that only compiled ones call. It compiles faster, having no Python entry."""
    return register_jitable(**_OPTIONS)(function)
