"""Read cells as numbers, under either decimal mark and with thousands separators."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from advord._tables.words import MISSING_NUMBER, fold
from advord._typing import Floats

# Numbers, NumPy's variable-width text, or objects where a workbook mixes the two.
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


class Evidence(NamedTuple):
    """The decimal mark that a column shows; failing that, a cell that needs one to be known."""

    decimal: str | None
    ambiguous: int | None


def decimal_evidence(cells: Cells) -> Evidence:
    """Let the cells that are numbers under one mark only, such as 0,5 or 1,234.5, vote."""
    if cells.dtype.kind in "iuf":
        return Evidence(None, None)
    votes: Counter[str] = Counter()
    ambiguous = None
    for position, cell in enumerate(cells):
        if not isinstance(cell, str) or ("." not in cell and "," not in cell):
            continue
        marks = [mark for mark in ".," if parse_number(cell, mark) is not None]
        if len(marks) == 1:
            votes.update(marks)
            if votes.total() == _ENOUGH_VOTES:
                break
        elif marks and ambiguous is None:
            ambiguous = position
    return Evidence(votes.most_common(1)[0][0], None) if votes else Evidence(None, ambiguous)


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
