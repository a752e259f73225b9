"""The kinds of column: how each is recognised in training rows, and read in any rows.

Dates are in ``dates``, and free text in ``text``.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from advord._columns.categories import Categories, sort_key
from advord._columns.cells import Cells
from advord._utils.stored import Stored
from advord._utils.typing import Floats, Ints
from advord._utils.words import MISSING_NUMBER, fold, spell

# A column with more categories than this is an id.
MAX_CATEGORIES = 32

# Reasons to leave a column out.
BLANK = "is blank"
CONSTANT = "is constant"
AN_ID = "is an id"
A_COUNTER = "only counts the rows"

_FEW_CATEGORIES = 12  # up to here even a category of one row is an answer, and not a name
_MAX_WORDS = 10  # different words among numbers, unless the numbers seldom repeat
_STRAY_SHARE = 0.05  # of the rows, which words may then fill
_MIN_ROWS_FOR_ID = 15  # fewer values may all differ, or rise, by chance
_TRIAL_SIZE = 200  # values that are tried first, to spare parsing a column of another kind

_SUBJECTS = "user|student|patient|customer|subject|participant|respondent"
_THINGS = f"{_SUBJECTS}|person|case|row|record|item|movie|product|order|client|employee|account"
# Matched against a name in lower case, with its words apart. Not "paid" or "lipid".
_ID_NAME = re.compile(
    rf"(.* )?(id|uid|uuid|guid|identifier)( \d+)?|id .*|{_SUBJECTS}"
    rf"|(.* )?({_THINGS}) ?(id|no|nr|nbr|num|number)|unnamed \d+"
)
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_THOUSANDS = {
    decimal: re.compile(rf"(?<=\d)[{mark} '\u2019](?=(?:\d\d[{mark}])*\d{{3}}(?!\d))")
    for decimal, mark in (".,", ",.")
}
_NO_WORDS = Categories()
_TRUTHS = {"false": 0.0, "true": 1.0}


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

    ``missing`` lists spellings, as ``fold`` gives them, that mean a blank unless they are known.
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


class Quantity(Column, tag="quantity"):
    """A column that is read as numbers. ``words`` such as "unknown" may stand among them."""

    noun: ClassVar[str]

    words: Categories = _NO_WORDS

    @classmethod
    def parse(cls, values: Sequence[Any]) -> Floats:
        """Each value as a number, or NaN if it is not of this kind."""
        raise NotImplementedError

    @classmethod
    def find_words(
        cls, cells: Cells, parsed: Floats | None = None, force: bool = False
    ) -> Categories | None:
        """The words among an untyped column's quantities. None if it is mostly something else."""
        if parsed is None:
            trial = cells.distinct[:: 1 + len(cells.distinct) // _TRIAL_SIZE]
            if not force and np.isnan(cls.parse(trial)).mean() > 0.5:
                return None
            parsed = cls.parse(cells.distinct)
        is_word = np.isnan(parsed)
        spelled = {index: cells.distinct[index] for index in np.flatnonzero(is_word)}
        words = [index for index, word in spelled.items() if fold(word) not in MISSING_NUMBER]
        n_numbers = np.count_nonzero(~is_word)
        are_few = len(words) <= _MAX_WORDS and n_numbers > 2 * len(words)
        are_strays = cells.counts[words].sum() <= _STRAY_SHARE * cells.counts.sum()
        seldom_repeat = n_numbers > cells.counts[~is_word].sum() / 2
        if not (force or are_few or (are_strays and seldom_repeat)):
            return None
        words = sorted(words, key=lambda index: -cells.counts[index])[:_MAX_WORDS]
        words.sort(key=lambda index: sort_key(spelled[index]))
        return (
            Categories.learn([spelled[index] for index in words], cells.counts[words]) or _NO_WORDS
        )

    def with_words(self, cells: Cells, by_value: Floats, faults: Sequence[str] = ()) -> Parsed:
        """The column, from a number for each value. ``faults`` has any reason to refuse one.

        A new word is refused too, unless the training rows had words: then it is a blank.
        """
        odd = np.flatnonzero(np.isnan(by_value))
        if not (len(odd) or self.words or any(faults)):
            return Parsed(cells.by_row(by_value))
        found = np.full(len(by_value), -1)
        found[odd] = self.words.find([cells.distinct[index] for index in odd])
        blanks = [index for index in odd if self._is_blank(cells.distinct[index])]
        unseen = np.setdiff1d(odd[found[odd] < 0], blanks).astype(np.intp)
        reasons = np.array(faults or [""] * len(by_value), dtype=object)
        reasons[found >= 0] = reasons[blanks] = ""
        # Many new values with digits in them are quantities in another notation.
        numerals = [index for index in unseen if re.search(r"\d", str(cells.distinct[index]))]
        if not self.words or cells.counts[numerals].sum() > cells.counts.sum() / 2:
            not_one = f"is not {self.noun}. Correct it, or leave the cell empty."
            reasons[unseen] = [reason or not_one for reason in reasons[unseen]]
        if (is_bad := cells.by_row(reasons != "", False)).any():
            reason = reasons[cells.codes[is_bad.argmax()]]
            raise ValueError(f"{cells.first_of(reasons != '')} {reason}")
        return Parsed(
            cells.by_row(by_value),
            cells.by_row(found, -1) if self.words else None,
            unseen=_rows_by_value(cells, unseen),
        )

    def _is_blank(self, word: Any) -> bool:
        return fold(word) in MISSING_NUMBER or fold(word) in self.missing


class Numeric(Quantity, tag="numeric"):
    """With a ``decimal`` mark, a string may group its digits and have the ``unit``."""

    kind = "numeric"
    noun = "a number"
    priority = 10

    decimal: Literal[".", ","] | None = None
    unit: str = ""

    @property
    def is_plain(self) -> bool:
        """Whether a cast reads it."""
        return self.decimal != "," and not (self.words or (self.missing and self._missing_numbers))

    @cached_property
    def _missing_numbers(self) -> list[float]:
        """Codes such as -999."""
        numbers = (_as_number(self._plain(spelling)) for spelling in self.missing)
        return [number for number in numbers if not math.isnan(number)]

    @classmethod
    def parse(cls, values: Sequence[Any]) -> Floats:
        return np.array([_as_number(value) for value in values], dtype=np.float64)

    @classmethod
    def detect(cls, cells: Cells) -> Column | None:
        if cells.array is not None and cells.array.dtype.kind not in "iuf":
            return None
        words = _NO_WORDS if cells.array is not None else cls.find_words(cells)
        if words is None or _are_codes(cells.distinct):
            return None
        column = cls(cells.name, words=words)
        numbers = column.read(cells).numbers
        filled = numbers[~np.isnan(numbers)]
        if not (filled == np.floor(filled)).all():
            return column
        if is_named_as_id(cells.name):
            is_distinct = cells.counts.max() == 1
            return LeftOut(cells.name, reason=AN_ID) if is_distinct else None
        runs_in_order = (filled[1:] > filled[:-1]).all() or (filled[1:] < filled[:-1]).all()
        is_once = cells.frame.counts is None or cells.frame.counts.max() == 1
        if runs_in_order and is_once and len(filled) >= max(_MIN_ROWS_FOR_ID, len(numbers) / 2):
            return LeftOut(cells.name, reason=A_COUNTER)
        return column

    @classmethod
    def declared(cls, cells: Cells) -> Self:
        """The column as numbers, whatever else it might be taken for."""
        words = cls.find_words(cells, force=True) if cells.array is None else None
        if cells.array is None and np.isnan(cls.parse(cells.distinct)).all():
            raise ValueError(
                f"{cells.first_of(cells.counts > 0)} is not a number, nor is any cell."
            )
        return cls(cells.name, words=words or _NO_WORDS)

    def read(self, cells: Cells) -> Parsed:
        if cells.array is not None and cells.array.dtype.kind in "iuf":
            parsed = Parsed(cells.array.astype(np.float64, copy=False))
        else:
            cells = as_objects(cells)
            numbers = self.parse(
                [*map(self._plain, cells.distinct)] if self.decimal else cells.distinct
            )
            for index in np.flatnonzero(np.isnan(numbers)):
                numbers[index] = _TRUTHS.get(fold(cells.distinct[index]), np.nan)
            parsed = self.with_words(cells, numbers)
        if self.missing:
            is_missing = np.isin(parsed.numbers, self._missing_numbers)
            parsed = parsed._replace(numbers=np.where(is_missing, np.nan, parsed.numbers))
        if (is_infinite := np.isinf(parsed.numbers)).any():
            raise ValueError(
                f"{cells.where(is_infinite.argmax())}: infinity is not a finite number. Replace it "
                "with a number, or leave the cell empty if it means no value."
            )
        return parsed

    def _plain(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        amount = spell(value).replace(self.unit, "", 1).replace("\u2212", "-")
        return _THOUSANDS[self.decimal or "."].sub("", amount).replace(self.decimal or ".", ".")


class Categorical(Column, tag="categorical"):
    """Read as a category's index. Each value that is not one has a negative number of its own."""

    kind = "categorical"
    priority = 100.0

    categories: Categories = Categories()

    @classmethod
    def detect(cls, cells: Cells) -> Column:
        counts = cells.counts
        n_present = np.count_nonzero(counts)
        if counts.max() == 1 and n_present >= _MIN_ROWS_FOR_ID:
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
            is_blank = self.missing and fold(distinct[index]) in self.missing
            numbers[index] = np.nan if is_blank else -1 - index
        unseen = [index for index in unseen if numbers[index] < 0 and self.kind != Id.kind]
        return Parsed(cells.by_row(numbers), unseen=_rows_by_value(cells, unseen))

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


def as_objects(cells: Cells) -> Cells:
    """A column by its distinct values, whatever its type."""
    if cells.array is None:
        return cells
    codes, distinct = cells.factorized
    return replace(cells, array=None, codes=codes, distinct=distinct)


def _rows_by_value(cells: Cells, indices: Any) -> Counter[Any]:
    distinct = cells.factorized[1]
    return Counter({distinct[i]: int(cells.counts[i]) for i in indices if cells.counts[i]})


def _as_number(value: Any) -> float:
    is_numeral = isinstance(value, str) and "_" not in value  # Python reads 1_2 as 12
    if not (is_numeral or isinstance(value, Real | Decimal | np.bool_)):
        return math.nan
    try:
        return float(value)
    except ValueError:
        return math.nan
    except OverflowError:
        return math.inf


def _are_codes(values: Sequence[Any]) -> bool:
    """Whether these are booleans, or numerals such as 1.1 and 1.10 that only differ as strings."""
    if values and all(isinstance(value, bool | np.bool_) for value in values):
        return True
    if len(values) > MAX_CATEGORIES:
        return False
    numerals = {fold(value): _as_number(value) for value in values if isinstance(value, str)}
    numbers = [number for number in numerals.values() if not math.isnan(number)]
    return len(set(numbers)) < len(numbers)
