"""Find before the work starts what would otherwise fail after it."""

import argparse
import os
from pathlib import Path

from advord._storage.atomic import require_writable


def check_seed_and_jobs(args: argparse.Namespace) -> None:
    if args.jobs == 0:
        raise ValueError("--jobs must be at least 1, or -1 for one a core.")
    if not 0 <= args.seed < 2**32:
        raise ValueError(f"--seed must be from 0 to {2**32 - 1}; got {args.seed}.")


def check_output(flag: str, path: str | Path, *others: str | Path | None) -> None:
    """Refuse an output that cannot be written, or that is one of the command's other files."""
    try:
        require_writable(path)
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}.") from error
    for other in filter(None, others):
        if os.path.exists(path) and os.path.exists(other):
            is_same = os.path.isfile(path) and os.path.samefile(path, other)  # never a device
        else:
            is_same = Path(path).resolve() == Path(other).resolve()
        if is_same:
            raise ValueError(f"{flag} would overwrite {other}, the same file. Choose another name.")
