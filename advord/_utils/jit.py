"""One way to compile a loop."""

import inspect
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numba
from numba.extending import register_jitable

# Enough freedom to vectorise sums, without assuming that infinities never occur.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, Any] = {"fastmath": _FAST_MATH, "error_model": "numpy"}
_CACHE_ERRORS = OSError, EOFError, UnpicklingError  # a full disk, or a damaged file

_helpers: list[Callable[..., Any]] = []


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, release the GIL, and cache on disk where that works."""
    # numba's cache notices a change in the function's own file alone, but is kept under its name.
    function.__qualname__ += f"_{_outside_stamp(function):08x}"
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
    _helpers.append(function)
    return register_jitable(**_OPTIONS)(function)


def _outside_stamp(function: Callable[..., Any]) -> int:
    """A checksum of these options, and of the files whose helpers the function's module imports."""
    seen = {id(value) for value in function.__globals__.values()}
    files = {__file__, *(inspect.getfile(each) for each in _helpers if id(each) in seen)}
    return sum(map(_checksum, files))


@cache
def _checksum(file: str) -> int:
    try:
        return zlib.crc32(Path(file).read_bytes())
    except OSError:  # a frozen program has no sources, and never changes
        return 0
