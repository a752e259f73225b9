"""What a kind of column is, and the kinds that are categories.

Numbers, dates and durations are in ``quantities``, and free text in ``text``.
"""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from msgspec import field

from advord._columns.cells import Cells
from advord._utils.stored import Stored, require, require_shape
from advord._utils.typing import Floats, Ints
from advord._utils.words import normalise, spell

# What fewer rows hold could single out a person, so it is never stored as it stands.
MIN_ROWS_TO_STORE = 5
MAX_CATEGORIES = 32  # a column with more is an id
_FEW_CATEGORIES = 12  # up to here even a category of one row is an answer, and not a name

# Reasons to leave a column out.
BLANK = "is blank"
CONSTANT = "is constant"
AN_ID = "is an id"
A_COUNTER = "only counts the rows"

_SUBJECTS = "user|student|patient|customer|subject|participant|respondent"
_THINGS = f"{_SUBJECTS}|person|case|row|record|item|movie|product|order|client|employee|account"
# Matched against a name in lower case, with its words apart. Not "paid" or "lipid".
_ID_NAME = re.compile(
    rf"(.* )?(id|uid|uuid|guid|identifier)( \d+)?|id .*|{_SUBJECTS}"
    rf"|(.* )?({_THINGS}) ?(id|no|nr|nbr|num|number)|unnamed \d+"
)
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_BOOLEANS = {"false": "0", "true": "1"}

Category: TypeAlias = bool | int | float | str


class Parsed(NamedTuple):
    """A column as one number a row, with what that number cannot say.

    ``words`` has each row's index among the words of a quantity, or -1. ``unseen`` counts the rows
    of each value that deserves a warning.
    """

    numbers: Floats
    words: Ints | None = None
    documents: Any = None
    unseen: Counter[Any] | None = None


class Column(Stored, tag="column", omit_defaults=True):
    """A kind of column is a subclass. The first by ``priority`` to ``detect`` a column takes it.

    ``missing`` lists normalised spellings that mean a blank unless they are known.
    """

    kind: ClassVar[str]
    priority: ClassVar[float] = math.inf

    name: str
    missing: tuple[str, ...] = ()

    @classmethod
    def detect(cls, cells: Cells) -> "Column | None":
        """The column, if these training cells are of this kind."""
        return None

    def read(self, cells: Cells) -> Parsed:
        raise NotImplementedError

    def label(self, number: float) -> Any:
        """What a number from ``read`` stands for, to show to a person."""
        return number


class LeftOut(Column, tag="left_out"):
    """``reason`` follows the column's name in a sentence."""

    kind = "left out"

    reason: str = ""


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


class Categorical(Column, tag="categorical"):
    """Read as a category's index. Each value that is not one has a negative number of its own."""

    kind = "categorical"
    priority = 100.0

    categories: Categories = Categories()

    @classmethod
    def detect(cls, cells: Cells) -> Column:
        counts = cells.counts
        n_present = np.count_nonzero(counts)
        if counts.max() == 1 and n_present > _FEW_CATEGORIES:
            return LeftOut(cells.name, reason="is different in every row")
        are_names = n_present > _FEW_CATEGORIES and np.count_nonzero(counts == 1) > n_present / 2
        are_many = n_present > MAX_CATEGORIES or are_names
        # A weight for a value that one row holds would give that row's label away.
        kept = np.flatnonzero(counts > (1 if are_many else 0)).tolist()
        distinct = cells.factorized[1]
        kept.sort(key=lambda index: sort_key(distinct[index]))
        categories = Categories.learn([distinct[i] for i in kept], counts[kept], not are_many)
        kind = Id if are_many or is_named_as_id(cells.name) else Categorical
        return kind(cells.name, categories=categories)

    def read(self, cells: Cells) -> Parsed:
        distinct = cells.factorized[1]
        numbers: list[Any] = self.categories.find(distinct)
        unseen = [index for index, found in enumerate(numbers) if found < 0]
        for index in unseen:
            is_blank = self.missing and normalise(distinct[index]) in self.missing
            numbers[index] = np.nan if is_blank else -1 - index
        unseen = [index for index in unseen if numbers[index] < 0 and self.kind != Id.kind]
        return Parsed(cells.by_row(numbers), unseen=cells.rows_by_value(unseen))

    def label(self, number: float) -> str:
        if math.isnan(number):
            return "(empty)"
        return "(unseen)" if number < 0 else self.categories.names[int(number)]


class Id(Categorical, tag="id"):
    """Categories that are so many, or so named, that new ones are to be expected."""

    kind = "id"
    priority = math.inf


class Ordinal(Categorical, tag="ordinal"):
    """Categories in a declared order. A value outside it is read as a blank."""

    kind = "ordinal"
    priority = math.inf

    def read(self, cells: Cells) -> Parsed:
        parsed = Categorical.read(self, cells)
        parsed.numbers[parsed.numbers < 0] = np.nan
        return parsed


def is_named_as_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(_WORD_BREAK.sub(" ", name).strip().lower()))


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
    key = normalise(value)
    return _BOOLEANS.get(key, key)


def _index_if_unique(keys: Iterable[Any]) -> dict[Any, int]:
    indices: dict[Any, int] = {}
    for index, key in enumerate(keys):
        indices[key] = -1 if key in indices else index
    return {key: index for key, index in indices.items() if index >= 0}
