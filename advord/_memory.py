"""Refuse work that cannot fit in memory, and cut long passes into blocks."""

from collections.abc import Iterator
from pathlib import Path

import psutil

from advord._typing import Ints, Matrix
from advord.exceptions import ProblemTooLargeError

_ALWAYS_FITS = 2**26  # asking the system costs more than a small fit does
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_bytes() -> int:
    """Memory that this process could still take, within its container's limit if it has one."""
    available = int(psutil.virtual_memory().available)
    for path in _CONTAINER_LIMITS:
        try:
            limit = int(Path(path).read_text())
        except (OSError, ValueError):  # no container, or "max"
            continue
        available = min(available, max(limit - psutil.Process().memory_info().rss, 0))
    return available


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Raise ``ProblemTooLargeError`` unless ``n_bytes`` more can be allocated."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (available := available_bytes()):
        raise ProblemTooLargeError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB "
            f"is available. {advice}"
        )


def row_blocks(n_rows: int, row_width: int, block_bytes: int = 2**24) -> Iterator[slice]:
    """Slices of rows that each hold about ``block_bytes`` of float64."""
    step = max(1, block_bytes // (8 * max(row_width, 1)))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))


def take_rows(X: Matrix, rows: Ints) -> Matrix:
    """``X[rows]``, without a copy if that is all of X."""
    return X if len(rows) == X.shape[0] and (rows[1:] > rows[:-1]).all() else X[rows]
