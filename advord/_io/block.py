"""Consecutive rows of a table, whose columns are read as numbers or as words on request."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from advord._io.dialect import Dialect
from advord._io.numbers import TEXT, Cells, parse_numbers, shown_mark, split_unit
from advord._io.options import ReadOptions
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.words import MISSING, count, fold, listing, nearest, quote, spell

# Stands, before its address, for a workbook's formula that has no saved value.
UNCALCULATED = "#UNCALCULATED! "

# What a spreadsheet shows for a broken formula, in its larger languages.
_BROKEN = re.compile(
    r"#[\u00a1\u00bf]?(ref|rif|bezug|div/0|value|valeur|valor|valore|wert|name|nom|nome|nombre|num"
    r"|zahl|null|spill|calc)[!?]"
)
_FEW_CATEGORIES = 12
_MOST_ROWS_TO_SKIP = 5


@dataclass(frozen=True)
class Provenance:
    """What the blocks of one file share."""

    name: str
    options: ReadOptions
    dialect: Dialect = field(default_factory=Dialect)
    # The order of a column's categories, where the file declares one.
    orders: dict[str, list[Any]] = field(default_factory=dict)

    @cached_property
    def na(self) -> frozenset[str]:
        return frozenset(map(fold, self.options.na))

    @cached_property
    def units(self) -> dict[str, str]:
        return dict(self.dialect.units)

    def written(self, **findings: Any) -> "Provenance":
        """With more of its dialect known."""
        return replace(self, dialect=replace(self.dialect, **findings))


class Words(NamedTuple):
    """A column of text: its distinct values, and each row's place among them, or -1 if empty."""

    values: list[str]
    codes: Ints


@dataclass
class Block:
    """Columns by name, and each row's number as a spreadsheet would show it.

    A LIBSVM file has its labels in ``columns``, and its features in ``sparse`` by their index.
    """

    provenance: Provenance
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
        if name in self.columns or (key := fold(name)) in self._names_by_key:
            return name if name in self.columns else self._names_by_key[key]
        if len(self.provenance.dialect.header_rows or ()) < 2 or self.provenance.options.saved:
            return None
        # Either end of a name that was joined from several rows will do, if no other has it.
        ends = [
            spelling
            for other, spelling in self._names_by_key.items()
            if other.startswith(f"{key} ") or other.endswith(f" {key}")
        ]
        return ends[0] if len(ends) == 1 else None

    def require(self, names: Sequence[str], purpose: str) -> list[str]:
        """The file's spellings of ``names``, or an error that names those it lacks.

        Names that a list on the command line cut at their commas are put together again.
        """
        found = [self.find(name) for name in names]
        if None in found and (whole := self._rejoined(names)) != list(names):
            return self.require(whole, purpose)
        if missing := [name for name, match in zip(names, found, strict=True) if match is None]:
            raise ValueError(
                f"{self.provenance.name} has no column{'s' * (len(missing) > 1)} {listing(missing)}"
                f"{purpose}. {self._hint(missing[0], self.columns.keys() - set(found))}"
            )
        return [match for match in found if match is not None]

    def place(self, name: str, position: Any) -> str:
        """Where a cell is, for a message."""
        return f"{self.provenance.name}, row {self.rows[position]}, column {quote(name)}"

    def amounts(self, name: str) -> Cells:
        """A column's cells without its unit."""
        cells = self.columns[name]
        if not (unit := self.provenance.units.get(name)) or cells.dtype.kind in "iuf":
            return cells
        codes, distinct = pd.factorize(cells.astype(object), use_na_sentinel=False)
        parts = zip(distinct, map(split_unit, distinct), strict=True)
        return as_cells([amount if own == unit else cell for cell, (amount, own) in parts])[codes]

    def numbers(self, name: str, as_text: str | None = None) -> Floats:
        """A column that must be numbers, with NaN for its empty cells.

        ``as_text`` is the option that an error offers for reading the column as text.
        """
        cells = self.columns[name]
        values, is_word = self._parse(name, self.provenance.dialect.decimal)
        if is_word.any():
            self.require_calculated(name)
            cell, n_more = cells[is_word.argmax()], int(is_word.sum()) - 1
            others = f", like {count(n_more, 'more cell')} below it" if n_more else ""
            raise ValueError(
                f"{self.place(name, is_word.argmax())}: {quote(cell)} is not a number{others}."
                f"{self.header_advice(is_word)} {self._na_advice(cell)}"
                + (f" If the column is text, pass {as_text}." if as_text else "")
            )
        for position in np.flatnonzero(np.isinf(values)):
            raise ValueError(
                f"{self.place(name, position)}: {quote(spell(cells[position]))} is not a finite "
                f"number. {self._na_advice(cells[position])}"
            )
        return values

    def words(self, name: str, never_missing: Collection[str] = ()) -> Words:
        """A column as text. Spellings that fold alike take the commonest of them."""
        self.require_calculated(name)
        codes, distinct = pd.factorize(self.columns[name].astype(object), use_na_sentinel=False)
        declared = {*never_missing, *map(fold, self.provenance.orders.get(name, ()))} - {""}
        blank = (MISSING | self.provenance.na) - declared
        keys = [fold(cell) for cell in distinct]
        spellings: dict[str, Counter[str]] = {}
        for code, (key, n_rows) in enumerate(zip(keys, np.bincount(codes), strict=True)):
            if key in blank:
                continue
            if _BROKEN.fullmatch(key) and key not in declared:
                raise ValueError(
                    f"{self.place(name, np.argmax(codes == code))}: {quote(distinct[code])} is the "
                    f"result of a broken formula. {self._na_advice(distinct[code])}"
                )
            spellings.setdefault(key, Counter())[spell(distinct[code])] += n_rows
        places = {key: place for place, key in enumerate(sorted(spellings))}
        values = [spellings[key].most_common(1)[0][0] for key in places]
        return Words(values, np.array([places.get(key, -1) for key in keys], dtype=np.intp)[codes])

    def holds_numbers(self, name: str) -> bool:
        """Whether a column is mostly numbers, under the decimal mark that suits it best."""
        cells = self.amounts(name)
        decimal = self.provenance.options.decimal or (shown_mark(cells) or ".")[0]
        values, is_word = self._parse(name, decimal)
        return not is_word.any() or _mostly_numbers(values[~np.isnan(values)], cells[is_word])

    def infer(self, name: str, as_text: str | None = None) -> Floats | Words:
        """A column as numbers or as text, whichever it is. A mixture is an error."""
        if name in self.categorical:
            return self.words(name)
        as_text = as_text or self.provenance.options.flag("categorical", name)
        values, is_word = self._parse(name, self.provenance.dialect.decimal)
        if not is_word.any() and not np.isinf(values).any():
            return values
        if self.holds_numbers(name):
            return self.numbers(name, as_text)
        words = self.words(name)
        with_unit = {value: unit for value in words.values if (unit := split_unit(value)[1])}
        if self.are_many(len(with_unit)) and len(with_unit) > len(words.values) / 2:
            units = Counter(with_unit.values())
            usual = max(with_unit, key=lambda value: units[with_unit[value]])
            is_odd = np.array(
                [with_unit.get(v) != with_unit[usual] for v in words.values] + [False]
            )
            position = is_odd[words.codes].argmax()
            raise ValueError(
                f"{self.place(name, position)}: {quote(self.columns[name][position])} stands among "
                f"numbers with a unit, such as {quote(usual)}. Give all cells the same unit, or "
                f"pass {as_text} if they are categories."
            )
        return words

    def are_many(self, n_distinct: int) -> bool:
        """Whether this many different values are too many to be categories such as 3G and 4G."""
        return n_distinct > min(_FEW_CATEGORIES, len(self) / 2)

    @cached_property
    def categorical(self) -> set[str]:
        """The columns that are text whatever they hold."""
        options = self.provenance.options
        asked = self.require(options.categorical, f" for {options.flag('categorical')}")
        return {*asked, *self.provenance.orders}

    def require_calculated(self, name: str) -> None:
        """Refuse a column in which a workbook's formula has no saved value."""
        is_workbook = self.provenance.dialect.sheet is not None
        for position, cell in enumerate(self.columns[name].tolist() if is_workbook else ()):
            if isinstance(cell, str) and cell.startswith(UNCALCULATED):
                raise ValueError(
                    f"{self.place(name, position)}: the formula in cell "
                    f"{cell.removeprefix(UNCALCULATED)} has no saved value. Open the workbook in "
                    "a spreadsheet and save it, which calculates its formulas."
                )

    def header_advice(self, is_odd: Any) -> str:
        """If only the first rows are odd, the options that keep them out of the data."""
        header, flag = self.provenance.dialect.header_rows, self.provenance.options.flag
        n_rows = int(self.rows[is_odd][-1]) - max(header or (0,))
        if not header or n_rows > _MOST_ROWS_TO_SKIP or is_odd[-1]:
            return ""
        top = self.take(self.rows <= header[-1] + n_rows).columns.values()
        if any(not np.isnan(parse_numbers(cells, ".", ())[0]).all() for cells in top):
            return ""
        every = *header, *range(header[-1] + 1, header[-1] + n_rows + 1)
        return (
            f" If the header goes on, pass {flag('skip_rows', n_rows)} to drop the rest of it, or "
            f"{flag('header_row', every)} to join its rows."
        )

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return {fold(name): name for name in self.columns}

    def _parse(self, name: str, decimal: str | None) -> tuple[Floats, Any]:
        return parse_numbers(self.amounts(name), decimal or ".", self.provenance.na)

    def _rejoined(self, names: Sequence[str]) -> list[str]:
        def bare(name: str) -> str:
            return re.sub(r'[\s"]', "", fold(name))

        text = f",{','.join(map(bare, names))},"
        whole = list(names)
        for name in sorted(self.columns, key=len, reverse=True):
            if re.search('[,"]', name) and f",{bare(name)}," in text:
                n_parts = name.count(",") + 1
                for start in range(len(whole)):
                    if bare(",".join(whole[start : start + n_parts])) == bare(name):
                        whole[start : start + n_parts] = [name]
        return whole

    def _hint(self, name: str, others: Collection[str]) -> str:
        flag, dialect, names = (
            self.provenance.options.flag,
            self.provenance.dialect,
            list(self.columns),
        )
        if dialect.delimiter and len(names) == 1 and fold(name) in fold(names[0]).split():
            return f"If spaces separate its cells, pass {flag('delimiter', 'space')}."
        if guess := nearest(name, others):
            return f"Did you mean {quote(guess)}?"
        hint = f"Its columns are {listing(names, 20)}."
        if name.isdecimal() and dialect.header_rows:
            hint += f" If it has no header, pass {flag('header_row', 0)}."
        return hint

    def _na_advice(self, cell: Any) -> str:
        options = self.provenance.options
        if options.saved and not options.command_line:  # a model's methods take no such argument
            return "Correct it, or leave the cell empty."
        flag = options.flag("na", spell(cell)[:200])
        return f"Correct it, or pass {flag} if it means no value."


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
    is_typed = isinstance(cell, int | float | Decimal | np.integer | np.floating)
    is_huge = isinstance(cell, int) and cell.bit_length() > 1023  # as text it reads as infinite
    return is_typed and not isinstance(cell, bool) and not is_huge


def _mostly_numbers(numbers: Floats, words: Cells) -> bool:
    """By cells, or by distinct values: one word may fill most of a column of measurements."""
    return len(numbers) > len(words) or len(np.unique(numbers)) > len(set(words.tolist()))
