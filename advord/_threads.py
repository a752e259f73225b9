"""Keep BLAS's thread pools out of each other's way.

NumPy's and SciPy's wheels each bring a pool. Waking them in turn costs more than a small call does,
and while one works on a large call the other's threads still spin.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_holders: list[None] = []
_limit = ExitStack()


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


@contextmanager
def one_blas_thread(sparing: str | None = None) -> Iterator[None]:
    """Limit every pool but that of the package ``sparing``.

    The limit is process-wide, so the first of concurrent fits sets it and the last lifts it.
    """
    with _lock:
        if not _holders:
            _limit.enter_context(_pools(sparing).limit(limits=1))
        _holders.append(None)
    try:
        yield
    finally:
        with _lock:
            _holders.pop()
            if not _holders:
                _limit.close()
