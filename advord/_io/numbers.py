"""Read cells as numbers, under either decimal mark and with thousands separators."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from advord._utils.typing import Floats
from advord._utils.words import MISSING_NUMBER, normalise, spell

# Numbers, NumPy's variable-width text, or objects where the two mix or a float would lose digits.
# Typed dates and durations are pandas arrays, which keep a time zone.
Cells: TypeAlias = Any
TEXT = np.dtypes.StringDType()

# A stray cell cannot outvote this many on the decimal mark.
_ENOUGH_VOTES = 25
# A longer cell is prose, and is not searched for a unit.
_LONGEST_AMOUNT = 60
_COMMON_BLANKS = ("", "NA", "N/A", "n/a", "null", "NULL", "?")
_LOOKALIKES = str.maketrans({"\u2212": "-", "\u2019": "'"})


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    mark = re.escape(decimal)
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{thousands} '])\d{{3}}(?:(?P=gap)\d{{3}})*"
    lakhs = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    return re.compile(
        rf"[+-]?(?:(?:{grouped}|{lakhs})(?:{mark}\d*)?"
        rf"|(?:\d+(?:{mark}\d*)?|{mark}\d+)(?:e[+-]?\d+)?|inf|infinity)",
        re.IGNORECASE,
    )


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
# As 1.234 and 1,234, which are numbers under both marks.
_AMBIGUOUS = {
    mark: re.compile(rf"\s*[+\-\u2212]?(?!0)\d{{1,3}}[{mark}{wide}]\d{{3}}\s*")
    for mark, wide in (".\uff0e", ",\uff0c")
}
_CURRENCY = r"(?:[A-Z]{0,2}\$|[\u00a3\u00a5\u20a0-\u20bf])"
_SYMBOL = re.compile(rf"[%\u2030]|{_CURRENCY}")
_AMOUNT = r"[+\-\u2212]?[.,]?\d(?:[\d.,'\u2019 ]*\d)?"
_UNIT_FIRST = re.compile(rf"([+\-\u2212]?)({_CURRENCY}) ?({_AMOUNT})")
_UNIT_LAST = re.compile(
    rf"({_AMOUNT}) ?({_SYMBOL.pattern}|\u00b0?[^\W\d_]{{1,4}}(?:/[a-z]{{1,3}})?)"
)
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def as_cells(values: Any) -> Cells:
    """Typed values as cells. Numbers, dates and durations keep their type, and the rest is text."""
    if (kind := getattr(getattr(values, "dtype", None), "kind", "O")) in "mM":
        return pd.array(values)
    if kind == "f":  # a file may hold the kind of NaN that makes arithmetic warn
        return np.where(np.isnan(values), np.nan, values)
    if kind in "iu":
        return np.asarray(values)
    series = pd.Series(values, dtype=object)
    cells = ["" if empty else cell for cell, empty in zip(series, series.isna(), strict=True)]
    types = {type(cell) for cell in cells if not isinstance(cell, str) or cell}
    for family, convert in (datetime, pd.to_datetime), (timedelta, pd.to_timedelta):
        if types and all(issubclass(one, family) for one in types):
            with suppress(ValueError, OverflowError):  # several zones, or a year out of range
                return convert(cells).array
    if types == {float}:
        return series.to_numpy(np.float64, na_value=np.nan)
    if not types <= {str}:
        cells = [_number_or_text(cell) for cell in cells]
    return np.array(cells, dtype=TEXT if set(map(type, cells)) <= {str} else object)


def _number_or_text(cell: Any) -> Any:
    if isinstance(cell, timedelta):  # Python writes one hour as a time of day
        return f"{cell.days} days {timedelta(0, cell.seconds, cell.microseconds)}"
    is_typed = isinstance(cell, int | float | Decimal | np.integer | np.floating)
    is_huge = isinstance(cell, int) and cell.bit_length() > 1023  # as text it reads as infinite
    return cell if is_typed and not isinstance(cell, bool) and not is_huge else str(cell)


def any_number(cell: Any) -> float | None:
    """The cell's value under whichever decimal mark gives it one."""
    value = parse_number(text := spell(cell), ".")
    return parse_number(text, ",") if value is None else value


def is_number(cell: Any) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return any_number(cell) is not None


def has_numbers(values: Collection[Any]) -> bool:
    """Whether a model's categories include typed numbers, which a later file writes as text."""
    return any(type(value) is not bool and isinstance(value, Real) for value in values)


def parse_number(cell: Any, decimal: str = ".", kind: Any = float) -> Any:
    """The cell's value as a ``kind``, or None if it is not a number."""
    if not isinstance(cell, str):
        return kind(cell)
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_LOOKALIKES)
    text = text.strip()
    if _GRAMMARS[decimal].fullmatch(text):
        return kind(text.translate(_TO_PLAIN[decimal]))
    return None


def split_unit(cell: Any) -> tuple[Any, str]:
    """The amount and the unit of a cell such as 12 kg or -$5. Any other has the unit ""."""
    if isinstance(cell, str) and len(cell) <= _LONGEST_AMOUNT:
        if match := _UNIT_FIRST.fullmatch(text := spell(cell)):
            return match[1] + match[3], match[2]
        if match := _UNIT_LAST.fullmatch(text):
            return match[1], match[2]
    return cell, ""


def is_symbol(unit: str) -> bool:
    """Whether a unit is a percent or a currency sign. Letters may also end a code, as in 4G."""
    return bool(_SYMBOL.fullmatch(unit))


def mark_of(cell: Any) -> str | None:
    """The decimal mark, if the cell is a number under one only, as 0,5 and 1,234.5 are."""
    if not isinstance(cell, str) or ("." not in cell and "," not in cell):
        return None
    marks = [mark for mark in ".," if parse_number(cell, mark) is not None]
    return marks[0] if len(marks) == 1 else None


def shown_mark(cells: Cells) -> tuple[str, int] | None:
    """The mark that a column's cells vote for, and the position of the first that shows it."""
    votes: Counter[str] = Counter()
    first: dict[str, int] = {}
    for position, cell in _with_marks(cells):
        if mark := mark_of(cell):
            votes[mark] += 1
            first.setdefault(mark, position)
            if votes.total() == _ENOUGH_VOTES:
                break
    return next(((mark, first[mark]) for mark, _ in votes.most_common(1)), None)


def ambiguous_positions(cells: Cells, mark: str) -> Iterator[int]:
    """The cells in which ``mark`` could be the decimal mark or separate thousands."""
    return (index for index, cell in _with_marks(cells) if _AMBIGUOUS[mark].fullmatch(cell))


def _with_marks(cells: Cells) -> Iterator[tuple[int, str]]:
    """The text that may hold a point or a comma, by position."""
    if cells.dtype.kind == "T":
        return ((int(index), cells[index]) for index in np.flatnonzero(~np.strings.isalnum(cells)))
    texts = cells.tolist() if cells.dtype.kind == "O" else []
    return ((position, cell) for position, cell in enumerate(texts) if isinstance(cell, str))


def parse_numbers(
    cells: Cells, decimal: str, na: Collection[str]
) -> tuple[Floats, NDArray[np.bool_]]:
    """Each cell's value, NaN where it has none, and a mask of the cells that hold words.

    ``na`` holds the normalised spellings of a missing value that the user adds to the usual ones.
    """
    if cells.dtype.kind in "mM":
        return np.full(len(cells), np.nan), ~cells.isna()
    values = _plain_numbers(cells, decimal)
    is_word = np.zeros(len(cells), dtype=bool)
    if values is None:
        codes, distinct = pd.factorize(cells.astype(object), use_na_sentinel=False)
        parsed = [parse_number(cell, decimal) for cell in distinct]
        blank = MISSING_NUMBER | set(na)
        words = [
            value is None and normalise(cell) not in blank
            for cell, value in zip(distinct, parsed, strict=True)
        ]
        values = np.array(parsed, dtype=np.float64)[codes]
        is_word = np.array(words)[codes]
    for spelling in na:
        if (code := parse_number(spelling, decimal)) is not None:  # such as -999
            values[values == code] = np.nan
    return values, is_word


def _plain_numbers(cells: Cells, decimal: str) -> Floats | None:
    """The whole column at once, if it holds nothing but bare numbers and common blanks."""
    if cells.dtype.kind in "iuf":
        return cells.astype(np.float64)
    # Python reads 2024_01 as a number, and would take a thousands point for the decimal mark.
    if cells.dtype != TEXT or _holds(cells, "_") or (decimal == "," and _holds(cells, ".")):
        return None
    if decimal == ",":
        cells = np.strings.replace(cells, ",", ".")
    try:
        return cells.astype(np.float64)
    except ValueError:
        filled = np.logical_and.reduce([cells != blank for blank in _COMMON_BLANKS])
    values = np.full(len(cells), np.nan)
    try:
        values[filled] = cells[filled].astype(np.float64)
    except ValueError:
        return None
    return values


def _holds(cells: Cells, character: str) -> bool:
    return bool((np.strings.find(cells, character) >= 0).any())
