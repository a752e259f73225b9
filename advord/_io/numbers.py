"""Read cells as numbers, under either decimal mark and with thousands separators."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from advord._utils.typing import Floats
from advord._utils.words import MISSING_NUMBER, fold, spell

# Numbers, NumPy's variable-width text, or objects where the two mix or a float would lose digits.
Cells: TypeAlias = NDArray[Any]
TEXT = np.dtypes.StringDType()

_ENOUGH_VOTES = 25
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
    if isinstance(cell, str):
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
    return (place for place, cell in _with_marks(cells) if _AMBIGUOUS[mark].fullmatch(cell))


def _with_marks(cells: Cells) -> Iterator[tuple[int, str]]:
    """The text that may hold a point or a comma, by position."""
    if cells.dtype == TEXT:
        return ((int(place), cells[place]) for place in np.flatnonzero(~np.strings.isalnum(cells)))
    texts = cells.tolist() if cells.dtype == object else []
    return ((position, cell) for position, cell in enumerate(texts) if isinstance(cell, str))


def parse_numbers(
    cells: Cells, decimal: str, na: Collection[str]
) -> tuple[Floats, NDArray[np.bool_]]:
    """Each cell's value, NaN where it has none, and a mask of the cells that hold words.

    ``na`` holds the folded spellings of a missing value that the user adds to the usual ones.
    """
    values = _plain_numbers(cells, decimal)
    is_word = np.zeros(len(cells), dtype=bool)
    if values is None:
        codes, distinct = pd.factorize(cells.astype(object), use_na_sentinel=False)
        parsed = [parse_number(cell, decimal) for cell in distinct]
        blank = MISSING_NUMBER | set(na)
        words = [
            value is None and fold(cell) not in blank
            for cell, value in zip(distinct, parsed, strict=True)
        ]
        values, is_word = np.array(parsed, dtype=np.float64)[codes], np.array(words)[codes]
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
