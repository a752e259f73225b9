"""Share long passes over the rows between threads, and keep BLAS's pools out of the way.

NumPy's and SciPy's wheels each bring a pool. Waking them in turn costs more than a small call does,
and while one works on a large call the other's threads still spin.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

# The spans do not depend on the number of threads, so neither does a sum over them.
_SPAN_ENTRIES = 2**17  # worth waking a thread for
_MAX_SPANS = 16  # enough to balance the threads' loads

_lock = threading.Lock()
_holders: list[int] = []  # the thread of each ``one_blas_thread`` that is in force
_limits: dict[int, ExitStack] = {}  # the limit on BLAS, if any, under the thread that set it
_n_threads = 1  # that spans may share
_helpers: ThreadPoolExecutor  # they last as long as there is a holder


def _is_bundled_with(library: str, package: str) -> bool:
    """Wheels keep their libraries in ``numpy.libs``, but on macOS in ``numpy/.dylibs``."""
    folder = Path(library).parent
    return folder.match(f"{package}.libs") or folder.match(f"{package}/.dylibs")


@cache
def _pools(sparing: str | None) -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (the controller sees only libraries that are loaded)

    pools = ThreadpoolController().select(user_api="blas")
    paths = [pool["filepath"] for pool in pools.info()]
    if sparing is not None:
        others = [path for path in paths if not _is_bundled_with(path, sparing)]
        paths = others if len(others) < len(paths) else []  # else the two share one library
    return pools.select(filepath=paths)


def _blas_threads() -> int:
    """How many threads the user allows BLAS."""
    if pools := _pools(None).lib_controllers:
        return max(pool.num_threads or 1 for pool in pools)
    # threadpoolctl cannot see Apple's Accelerate, which has a variable of its own.
    for name in "VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS":
        if (count := os.environ.get(name, "")).isdecimal():
            return max(int(count), 1)
    return os.cpu_count() or 1


def map_spans(function: Callable[[slice], Result], n_rows: int, width: int) -> list[Result]:
    """``function`` of each span of the rows, in order. It must release the GIL to gain anything.

    The spans share as many threads as the user allows BLAS.
    """
    if n_rows * width < 2 * _SPAN_ENTRIES:
        return [function(slice(0, n_rows))]
    count = min(2 * (n_rows * width // (2 * _SPAN_ENTRIES)), _MAX_SPANS, n_rows)
    spans = [slice(n_rows * k // count, n_rows * (k + 1) // count) for k in range(count)]
    results: dict[int, Result] = {}
    waiting = deque(range(count))

    def work() -> None:
        while (k := _next(waiting)) is not None:
            results[k] = function(spans[k])

    with one_blas_thread():
        n_helpers = min(_n_threads, count) - 1
        # The context carries NumPy's handling of overflows.
        tasks = [_helpers.submit(copy_context().run, work) for _ in range(n_helpers)]
        try:
            work()
        finally:
            waiting.clear()
            # A task that has not begun may be queued behind this very call.
            for task in tasks:
                if not task.cancel():
                    task.result()
    return [results[k] for k in range(count)]


def _next(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def summed(parts: Sequence[Iterable[Any]]) -> Iterable[Any]:
    """Each field of the parts' results, added up in their order."""
    return parts[0] if len(parts) == 1 else map(sum, zip(*parts, strict=True))


@contextmanager
def one_blas_thread(sparing: str | None = None) -> Iterator[None]:
    """Limit every pool but that of the package ``sparing``.

    The limit is process-wide, but threadpoolctl lets only the thread that set it lift it. So that
    thread does when it leaves, and a fit that goes on elsewhere sets it again at its next pass.
    """
    global _helpers, _n_threads
    thread = threading.get_ident()
    with _lock:
        if not _holders:
            # While a pool is spared, it has the cores.
            _n_threads = 1 if sparing else _blas_threads()
            if _n_threads > 1:
                _helpers = ThreadPoolExecutor(_n_threads - 1)
        if not _limits and _blas_threads() > 1:
            _limits[thread] = ExitStack()
            _limits[thread].enter_context(_pools(sparing).limit(limits=1))
        _holders.append(thread)
    try:
        yield
    finally:
        with _lock:
            _holders.remove(thread)
            if thread in _limits and thread not in _holders:
                _limits.pop(thread).close()
            if not _holders and _n_threads > 1:
                _helpers.shutdown(wait=False)  # after Ctrl-C a helper may still need the lock
