"""Open a model file, and turn whatever is wrong with its contents into one error."""

import os
from collections.abc import Callable
from typing import TypeVar

from advord._storage.archive import DamagedError, read_archive
from advord._storage.schema.record import Record

_T = TypeVar("_T")


def open_model(path: str | os.PathLike[str], read: Callable[[Record], _T]) -> _T:
    """What ``read`` makes of the file's model."""
    try:
        fields, version = read_archive(path)
        try:
            return read(Record(fields, "model", version))
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            # A field can have the right type and still be refused by the class that it builds.
            raise DamagedError(str(error).rstrip(".")) from error
    except DamagedError as error:
        raise ValueError(
            f"{os.fspath(path)} is a truncated or damaged model file: {error}."
        ) from error
