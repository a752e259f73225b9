"""Read the fields of a JSON object, checking each one's type and shape."""

from collections.abc import Sequence
from types import UnionType
from typing import Any

import numpy as np

from advord._storage.archive import DamagedError


class Record:
    """A JSON object, its place in the document, which errors name, and the format's version."""

    def __init__(self, fields: Any, place: str, version: int) -> None:
        if not isinstance(fields, dict):
            raise DamagedError(f"{place} is not an object")
        self.fields, self.place, self.version = fields, place, version

    def require(self, holds: Any, key: str, problem: str) -> None:
        """Refuse the file, for a problem with ``key``, unless ``holds``."""
        if not holds:
            raise DamagedError(f"{self.place}.{key} {problem}")

    def has(self, key: str) -> bool:
        """Whether an optional field has a value."""
        return self.get(key) is not None

    def get(self, key: str, kind: type | UnionType = object) -> Any:
        self.require(key in self.fields, key, "is missing")
        value = self.fields[key]
        is_flag_as_number = isinstance(value, bool) and kind in (int, int | float)
        self.require(isinstance(value, kind) and not is_flag_as_number, key, "has the wrong type")
        return value

    def number(self, key: str) -> float:
        return float(self.get(key, int | float))

    def size(self, key: str) -> int:
        self.require(self.get(key, int) >= 0, key, "is negative")
        return int(self.fields[key])

    def choice(self, key: str, choices: Any) -> str:
        self.require(self.get(key, str) in choices, key, f"is not one of {', '.join(choices)}")
        return str(self.fields[key])

    def texts(self, key: str, length: int | None = None) -> list[str]:
        values = self.get(key, list)
        self.require(all(isinstance(value, str) for value in values), key, "must hold text")
        self.require(length in (None, len(values)), key, f"must have {length} items")
        return list(values)

    def record(self, key: str) -> "Record":
        return Record(self.get(key), f"{self.place}.{key}", self.version)

    def records(self, key: str) -> list["Record"]:
        items = self.get(key, list)
        return [
            Record(item, f"{self.place}.{key}[{i}]", self.version) for i, item in enumerate(items)
        ]

    def floats(self, key: str, *shape: int | None, finite: bool = True) -> Any:
        """An array of floats. None in ``shape`` allows any length."""
        array = self._array(key, "f", shape)
        self.require(not finite or np.isfinite(array).all(), key, "holds NaN or infinity")
        return array

    def indices(self, key: str, length: int | None, stop: float = np.inf) -> Any:
        """A flat array of integers from 0 up to, but not including, ``stop``."""
        array = self._array(key, "i", (length,))
        self.require(((array >= 0) & (array < stop)).all(), key, "is out of range")
        return array.astype(np.intp, copy=False)

    def _array(self, key: str, kind: str, shape: Sequence[int | None]) -> Any:
        array = self.get(key, np.ndarray)
        self.require(array.dtype.kind == kind, key, "has the wrong type")
        fits = array.ndim == len(shape) and all(
            wanted in (None, actual) for wanted, actual in zip(shape, array.shape, strict=True)
        )
        self.require(fits, key, f"has shape {array.shape}, which does not fit the model")
        return array
