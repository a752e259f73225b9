"""Consecutive rows of a table, whose columns are read as numbers or as words on request."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from advord._tables.numbers import TEXT, Cells, decimal_evidence, parse_number, parse_numbers
from advord._tables.options import ReadOptions
from advord._tables.words import MISSING, count, fold, listing, nearest, quote, spell
from advord._typing import Floats, Ints, Matrix

_CURRENCY = "[$\u20ac\u00a3\u00a5]"
_WITH_UNIT = re.compile(
    rf"[+-]?{_CURRENCY} ?[+-]?\d[\d.,' ]*|[+-]?\d[\d.,' ]*(?:%|{_CURRENCY}|[^\W\d_]{{1,4}})"
)
_FEW_CATEGORIES = 12


@dataclass
class Origin:
    """What the blocks of one file share."""

    name: str
    options: ReadOptions
    delimiter: str | None = None
    # The order of a column's categories, where the file declares one.
    orders: dict[str, list[Any]] = field(default_factory=dict)
    # A column keeps the decimal mark that it was first read with, so that blocks cannot disagree.
    decimals: dict[str, str] = field(default_factory=dict)

    @cached_property
    def na(self) -> frozenset[str]:
        return frozenset(map(fold, self.options.na))


class Words(NamedTuple):
    """A column of text: its distinct values, and each row's place among them, or -1 if empty."""

    values: list[str]
    codes: Ints


@dataclass
class Block:
    """Columns by name, and each row's number as a spreadsheet would show it.

    A LIBSVM file has its labels in ``columns``, and its features in ``sparse`` by their index.
    """

    origin: Origin
    rows: Ints
    columns: dict[str, Cells]
    sparse: Matrix = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Any) -> "Block":
        """Some of the rows."""
        columns = {name: cells[positions] for name, cells in self.columns.items()}
        sparse = None if self.sparse is None else self.sparse[positions]
        return replace(self, rows=self.rows[positions], columns=columns, sparse=sparse)

    def find(self, name: str) -> str | None:
        """The file's own spelling of a column's name."""
        return name if name in self.columns else self._names_by_key.get(fold(name))

    def require(self, names: Sequence[str], purpose: str) -> list[str]:
        """The file's spellings of ``names``, or an error that names those it lacks."""
        found = [self.find(name) for name in names]
        if missing := [name for name, match in zip(names, found, strict=True) if match is None]:
            guess = nearest(missing[0], self.columns.keys() - set(found))
            hint = f"Its columns are {listing(list(self.columns), 20)}."
            raise ValueError(
                f"{self.origin.name} has no column{'s' * (len(missing) > 1)} {listing(missing)}"
                f"{purpose}. {f'Did you mean {quote(guess)}?' if guess else hint}"
            )
        return [match for match in found if match is not None]

    def place(self, name: str, position: Any) -> str:
        """Where a cell is, for a message."""
        return f"{self.origin.name}, row {self.rows[position]}, column {quote(name)}"

    def numbers(self, name: str) -> Floats:
        """A column that must be numbers, with NaN for its empty cells."""
        values, is_word = parse_numbers(self.columns[name], self._decimal(name), self.origin.na)
        self._refuse_strays(name, values, is_word, advice="")
        return values

    def words(self, name: str, never_missing: Collection[str] = ()) -> Words:
        """A column as text. Spellings that fold alike take the commonest of them."""
        codes, distinct = pd.factorize(self.columns[name].astype(object), use_na_sentinel=False)
        blank = (MISSING | self.origin.na) - set(never_missing)
        keys = [fold(cell) for cell in distinct]
        spellings: dict[str, Counter[str]] = {}
        for key, cell, n_rows in zip(keys, distinct, np.bincount(codes), strict=True):
            if key not in blank:
                spellings.setdefault(key, Counter())[spell(cell)] += n_rows
        places = {key: place for place, key in enumerate(sorted(spellings))}
        values = [spellings[key].most_common(1)[0][0] for key in places]
        return Words(values, np.array([places.get(key, -1) for key in keys], dtype=np.intp)[codes])

    def infer(self, name: str, as_text: str | None = None) -> Floats | Words:
        """A column as numbers or as text, whichever it is. A mixture is an error.

        ``as_text`` is the option that the error offers for reading the column as text.
        """
        options, cells = self.origin.options, self.columns[name]
        if name in self.origin.orders or fold(name) in map(fold, options.categorical):
            return self.words(name)
        as_text = as_text or options.flag("categorical", name)
        # Which cells are words hardly depends on the mark, so text is never called ambiguous.
        guess = options.decimal or decimal_evidence(cells).decimal or "."
        values, is_word = parse_numbers(cells, guess, self.origin.na)
        if not is_word.any() or _mostly_numbers(values[~np.isnan(values)], cells[is_word]):
            if (decimal := self._decimal(name)) != guess:
                values, is_word = parse_numbers(cells, decimal, self.origin.na)
            self._refuse_strays(name, values, is_word, f" If the column is text, pass {as_text}.")
            return values
        words = self.words(name)
        with_unit = [value for value in words.values if _WITH_UNIT.fullmatch(value)]
        if len(with_unit) > max(min(_FEW_CATEGORIES, len(self) / 2), len(words.values) / 2):
            raise ValueError(
                f"{self.origin.name}, column {quote(name)} holds numbers with a unit, such as "
                f"{quote(with_unit[0])}. Remove the unit, or pass {as_text} if they are categories."
            )
        return words

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return {fold(name): name for name in self.columns}

    @cached_property
    def _decimals_shown(self) -> set[str]:
        marks = (decimal_evidence(cells).decimal for cells in self.columns.values())
        return {mark for mark in marks if mark} | set(self.origin.decimals.values())

    def _decimal(self, name: str) -> str:
        origin, cells = self.origin, self.columns[name]
        if known := origin.options.decimal or origin.decimals.get(name):
            return known
        decimal, ambiguous = decimal_evidence(cells)
        if decimal is None:
            if ambiguous is None:
                return "."
            cell, shown = cells[ambiguous], self._decimals_shown
            if len(shown) == 1:
                (decimal,) = shown
            elif "." in cell and origin.delimiter != ";":
                decimal = "."
            else:
                readings = [
                    f"{origin.options.flag('decimal', mark)} for {spell(parse_number(cell, mark))}"
                    for mark in ".,"
                ]
                raise ValueError(
                    f"{self.place(name, ambiguous)}: {quote(cell)} is ambiguous, because the file "
                    f"does not show its decimal mark. Pass {' or '.join(readings)}."
                )
        origin.decimals[name] = decimal
        return decimal

    def _refuse_strays(self, name: str, values: Floats, is_word: Any, advice: str) -> None:
        if is_word.any():
            position, n_more = is_word.argmax(), int(is_word.sum()) - 1
            cell = self.columns[name][position]
            others = f", like {count(n_more, 'more cell')} below it" if n_more else ""
            raise ValueError(
                f"{self.place(name, position)}: {quote(cell)} is not a number{others}. Correct "
                f"it, or pass {self.origin.options.flag('na', spell(cell))} if it means no value."
                f"{advice}"
            )
        if np.isinf(values).any():
            position = np.isinf(values).argmax()
            cell = spell(self.columns[name][position])
            raise ValueError(
                f"{self.place(name, position)}: {quote(cell)} is not a finite number. Correct it, "
                f"or pass {self.origin.options.flag('na', cell)} if it means no value."
            )


def as_cells(values: Any) -> Cells:
    """A column of a workbook or of a data frame. Numbers stay numbers, and the rest is text."""
    array = np.asarray(values) if hasattr(values, "dtype") else np.array(values, dtype=object)
    if array.dtype.kind in "iuf":
        return array
    series = pd.Series(array)
    cells = [
        "" if empty else cell if _is_number(cell) else str(cell)
        for cell, empty in zip(series.tolist(), series.isna(), strict=True)
    ]
    return np.array(cells, dtype=TEXT if set(map(type, cells)) <= {str} else object)


def _is_number(cell: Any) -> bool:
    return isinstance(cell, int | float | np.integer | np.floating) and not isinstance(cell, bool)


def _mostly_numbers(numbers: Floats, words: Cells) -> bool:
    """By cells, or by distinct values: one word may fill most of a column of measurements."""
    return len(numbers) > len(words) or len(np.unique(numbers)) > len(set(words.tolist()))
