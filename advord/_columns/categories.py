"""A column's known values, kept so that a model file does not spell out the rare ones."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from msgspec import field

from advord._utils.stored import Stored, require, require_shape
from advord._utils.typing import Ints
from advord._utils.words import fold, spell

# What fewer rows hold could single out a person, so it is never stored as it stands.
MIN_ROWS_TO_STORE = 5

Category: TypeAlias = bool | int | float | str

_BOOLEANS = {"false": "0", "true": "1"}


class Categories(Stored, tag="categories"):
    """``stored`` has None for each rare category, and ``hashes`` their salted hashes, in order."""

    stored: tuple[Category | None, ...] = ()
    hashes: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    salt: str = ""

    def __post_init__(self) -> None:
        require_shape("hashes", self.hashes, self.stored.count(None))
        require(self.salt.isascii(), "the salt is not ASCII")

    @classmethod
    def learn(cls, values: Sequence[Any], counts: Iterable[int], remember: bool = True) -> Self:
        """With ``remember``, the rare ones keep their names until the model is saved."""
        values = [as_category(value) for value in values]
        is_rare = [n_rows < MIN_ROWS_TO_STORE for n_rows in counts]
        if not any(is_rare):
            return cls(tuple(values))
        salt = salt_from(map(repr, values))
        loose = _index_if_unique(map(_loose_key, values))
        keys = [
            _loose_key(value) if _loose_key(value) in loose else _exact_key(value)
            for value, rare in zip(values, is_rare, strict=True)
            if rare
        ]
        stored = [None if rare else value for value, rare in zip(values, is_rare, strict=True)]
        categories = cls(tuple(stored), salted_hashes(keys, salt), salt)
        if remember:
            vars(categories)["names"] = [spell(value) for value in values]
        return categories

    def __len__(self) -> int:
        return len(self.stored)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy, or a worker's result, must name its features as the original does.
        return type(self), (self.stored, self.hashes, self.salt), {"names": self.names}

    @cached_property
    def names(self) -> list[str]:
        return [
            f"(rare {index + 1})" if value is None else spell(value)
            for index, value in enumerate(self.stored)
        ]

    def find(self, values: Sequence[Any]) -> list[int]:
        """Each value's index, or -1. Case and spacing are ignored only where no exact match is."""
        return [self._find(as_category(value)) for value in values]

    def _find(self, value: Category) -> int:
        if (index := self._by_value.get(value)) is not None:
            return index
        loose = _loose_key(value)
        for key in (_exact_key(value), loose) if self._by_hash else ():
            if (index := self._by_hash.get(_salted_hash(key, self.salt))) is not None:
                return index
        return self._by_loose_key.get(loose, -1)

    @cached_property
    def _by_value(self) -> dict[Category | None, int]:
        return {value: index for index, value in enumerate(self.stored)}

    @cached_property
    def _by_loose_key(self) -> dict[str | None, int]:
        return _index_if_unique(None if one is None else _loose_key(one) for one in self.stored)

    @cached_property
    def _by_hash(self) -> dict[int, int]:
        rare = [index for index, value in enumerate(self.stored) if value is None]
        return dict(zip(self.hashes.tolist(), rare, strict=True))


def as_category(value: Any) -> Category:
    """Strings, booleans and numbers stay what they are. Anything else goes by its spelling."""
    if type(value) is str:
        return value
    if isinstance(value, np.number | np.bool_) and not isinstance(value, np.timedelta64):
        value = value.item()
    if isinstance(value, float | Decimal) and math.isfinite(value):
        value = int(value) if value == int(value) else float(value)
        if isinstance(value, float):
            return value
    return value if isinstance(value, int) and abs(value) < 2**63 else str(value)


def sort_key(value: Any) -> tuple[Any, ...]:
    """Numbers by size, and then strings in alphabetical order."""
    category = as_category(value)
    return (1, category.casefold(), category) if isinstance(category, str) else (0, category)


def salt_from(texts: Iterable[str]) -> str:
    """A salt that differs between data sets, and is the same whenever a fit is repeated."""
    return hashlib.blake2b(_bytes("\n".join(texts)), digest_size=16).hexdigest()


def salted_hashes(keys: Sequence[str], salt: str) -> Ints:
    return np.array([_salted_hash(key, salt) for key in keys], dtype=np.int64)


def _salted_hash(key: str, salt: str) -> int:
    digest = hashlib.blake2b(_bytes(salt + key), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _exact_key(value: Category) -> str:
    return f"EXACTLY {value!r}"  # no loose key has capitals


def _loose_key(value: Category) -> str:
    key = fold(value)
    return _BOOLEANS.get(key, key)


def _index_if_unique(keys: Iterable[Any]) -> dict[Any, int]:
    indices: dict[Any, int] = {}
    for index, key in enumerate(keys):
        indices[key] = -1 if key in indices else index
    return {key: index for key, index in indices.items() if index >= 0}
