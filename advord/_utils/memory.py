"""Refuse work that cannot fit in memory, and cut long passes into blocks."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import psutil

from advord._utils.typing import Ints, Matrix
from advord.exceptions import ProblemTooLargeError

_ALWAYS_FITS = 2**26  # asking the system costs more than a small fit does
_SPARE_PART = 4  # a fit has several stores that it could do without, and other fits may be running
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# For cgroups v2 and v1: the files of the limit and of the usage, and the statistics' prefix.
_CGROUP_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def available_bytes() -> int:
    """Memory that this process could still take, under every limit that applies to it."""
    free = int(psutil.virtual_memory().available)
    return max(min([free, *_room_under_ulimits(), *_room_in_cgroups()]), 0)


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Raise ``ProblemTooLargeError`` unless ``n_bytes`` more can be allocated."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (available := available_bytes()):
        raise ProblemTooLargeError(
            f"{what} needs about {_size(n_bytes)} of memory, and {_size(available)} is "
            f"available. {advice}"
        )


def affordable(n_bytes: int) -> int:
    """How much of this to take, where taking less only costs time."""
    return n_bytes if n_bytes <= _ALWAYS_FITS else min(n_bytes, available_bytes() // _SPARE_PART)


def row_blocks(n_rows: int, row_width: int, block_bytes: int = 2**24) -> Iterator[slice]:
    """Slices of rows that each hold about ``block_bytes`` of float64."""
    step = max(1, block_bytes // (8 * max(row_width, 1)))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))


def take_rows(X: Matrix, rows: Ints) -> Matrix:
    """``X[rows]``, without a copy if that is all of X."""
    return X if len(rows) == X.shape[0] and (rows[1:] > rows[:-1]).all() else X[rows]


def _size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.0f} MB"


def _room_under_ulimits() -> Iterator[int]:
    """Under ``ulimit -v`` and ``ulimit -d``, where the system enforces them."""
    if hasattr(process := psutil.Process(), "rlimit"):
        used = process.memory_info()
        for kind, taken in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - taken


def _room_in_cgroups() -> Iterator[int]:
    """In this process's control group and in each one above it."""
    for folder, (limit_file, usage_file, prefix) in product(_cgroup_folders(), _CGROUP_FILES):
        if not (limit := _read(folder / limit_file)).isdigit():  # absent, or "max"
            continue
        if usage := _read(folder / usage_file):
            counts = dict(line.split() for line in _read(folder / "memory.stat").splitlines())
            # The system drops cached files, memory maps among them, before it refuses memory.
            cached = (counts.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive"))
            yield int(limit) - int(usage) + sum(map(int, cached))
        else:
            own = psutil.Process().memory_info()
            yield int(limit) - own.rss + own.shared


def _cgroup_folders() -> Iterator[Path]:
    for line in _read(_OWN_CGROUPS).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            # A container may see its own group at the root, under the host's name for it.
            group = Path(name.lstrip("/"))
            yield from (_CGROUP_ROOT / controllers / part for part in (group, *group.parents))


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
