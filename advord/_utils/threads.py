"""Share long passes over the rows between threads, and keep BLAS's pools out of the way.

NumPy's and SciPy's wheels each bring a pool. Waking them in turn costs more than a small call does,
and while one works on a large call the other's threads still spin.
"""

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

# A span is worth waking a thread for, and the spans do not depend on the number of threads.
_SPAN_ENTRIES, _MAX_SPANS = 2**17, 16

_lock = threading.Lock()
_holders: list[int] = []  # for each, how many threads the user allows
_limit = ExitStack()
_helpers: ThreadPoolExecutor  # they last as long as the limit does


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
    return max((pool.num_threads or 1 for pool in _pools(None).lib_controllers), default=1)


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
        n_helpers = min(_holders[-1], count) - 1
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

    The limit is process-wide, so the first of concurrent fits sets it and the last lifts it.
    """
    global _helpers
    with _lock:
        if not _holders and _blas_threads() > 1:
            # While a pool is spared, it has the cores.
            _holders.append(1 if sparing else _blas_threads())
            _helpers = ThreadPoolExecutor(max(_holders[0] - 1, 1))
            # After Ctrl-C a helper may still be at work, and need the lock.
            _limit.callback(_helpers.shutdown, wait=False)
            _limit.enter_context(_pools(sparing).limit(limits=1))
        else:
            _holders.append(_holders[0] if _holders else 1)
    try:
        yield
    finally:
        with _lock:
            _holders.pop()
            if not _holders:
                _limit.close()
