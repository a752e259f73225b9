"""Finished work on disk, so that an interrupted run resumes."""

import hashlib
import tempfile
from functools import cache
from importlib.metadata import version
from pathlib import Path

from joblib import Memory

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "cvxpy", "clarabel", "osqp")


@cache
def code_digest() -> str:
    """Changes with any line of advord, and with the version of any numerical library."""
    digest = hashlib.sha256(repr([version(library) for library in _LIBRARIES]).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def open_cache(folder: Path | None) -> Memory:
    """A subfolder for this version of the code. With no folder, it keeps nothing."""
    if folder is None:
        return Memory(None)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(
            f"Cannot keep results in {folder} ({error.strerror}). Choose another folder "
            "with --cache, or pass --no-cache."
        ) from error
    return Memory(folder / code_digest()[:16], verbose=0)
