"""One column of a file, read as numbers, as text, or as whichever of the two it holds."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from advord._columns.cells import Frame
from advord._columns.text import Text
from advord._io.numbers import (
    Cells,
    as_cells,
    has_numbers,
    is_number,
    is_symbol,
    parse_numbers,
    shown_mark,
    split_unit,
)
from advord._io.options import Provenance
from advord._utils.options import option
from advord._utils.typing import Floats, Ints
from advord._utils.words import MISSING, count, listing, normalise, quote, spell

# Stands, before its index, for the name of a column that has none, as in pandas.
UNNAMED = "Unnamed: "
# Stands, before its address, for a workbook's formula that has no saved value.
UNCALCULATED = "#UNCALCULATED! "

# What a spreadsheet shows for a broken formula, in its larger languages.
_BROKEN = re.compile(
    r"#[\u00a1\u00bf]?(ref|rif|bezug|div/0|value|valeur|valor|valore|wert|name|nom|nome|nombre|num"
    r"|zahl|null|spill|calc)[!?]"
)
# More values than this are not a list of codes such as 3G and 4G, nor of set answers.
_FEW_CATEGORIES = 12
_DATE_NAME = re.compile(r"(?<![a-z])(date|day)(?![a-z])", re.IGNORECASE)
_SERIAL_DAYS = 20_000, 60_000  # as a spreadsheet counts them: from 1954 to 2064
# Above this, a float no longer holds every whole number.
_EXACT_INTEGERS = 2**53


class Factorized(NamedTuple):
    """A column of text: its distinct values, and each row's index among them, or -1 if empty."""

    values: list[str]
    codes: Ints


@dataclass(frozen=True, eq=False)
class Column:
    """The cells under one name, with each row's number as a spreadsheet would show it."""

    provenance: Provenance
    name: str
    rows: Ints
    cells: Cells
    is_categorical: bool = False  # by the user's word

    def locate(self, index: Any) -> str:
        """Where a cell is, for a message."""
        return f"{self.provenance.name}, row {self.rows[index]}, column {quote(self.name)}"

    def is_empty(self) -> bool:
        """Whether no cell holds anything that shows."""
        return not any(self._spelled)

    def typed(self) -> Any:
        """The array that ``Block.frame`` holds for this column."""
        options = self.provenance.options
        kind = options.kinds.get(normalise(self.name))
        if self.cells.dtype.kind in "mM" and not self.is_categorical:
            return self.cells
        if kind == "text":
            return self.free_text()
        if options.numbers is not None:
            return self._as_in_training(kind, options.known_values.get(normalise(self.name), ()))
        if kind == "numeric":
            return self._numbers_and_words()
        declared = self.provenance.declared.get(self.name)
        if declared and declared.ordered and self.cells.dtype.kind in "iuf":
            declared = None  # numbers whose declared order is lost still have their own
        if declared or self.is_categorical:
            return self.categories(bool(declared and declared.ordered) and not self.is_categorical)
        return self._numbers_and_words() if self.holds_numbers() else self.text()

    def numbers(self, as_text: str | None = None) -> Floats:
        """A column that must be numbers, with NaN for its empty cells.

        ``as_text`` is the option that an error offers for reading the column as text.
        """
        return self._checked_numbers(self._parsed[1], as_text)

    def exact_numbers(self, values: Floats) -> Any:
        """The column's ``values`` as integers if all are whole, with every digit of a long id."""
        if not (values == np.round(values)).all():
            return values
        if np.abs(values).max(initial=0) < _EXACT_INTEGERS:
            return values.astype(np.int64)
        cells = self.cells.tolist()
        if all(str(cell).strip().isdecimal() for cell in cells):
            return pd.Series([int(cell) for cell in cells]).to_numpy()
        return values

    def words(self, never_missing: Collection[Any] = (), *, merge: bool = True) -> Factorized:
        """The column as tidy text, sorted.

        With ``merge``, spellings that differ only in letter case take the commonest of them.
        """
        codes = self._distinct[0]
        keys = self._keys(never_missing)
        if not merge:
            keys = [key and text for key, text in zip(keys, self._spelled, strict=True)]
        n_rows: Counter[tuple[str, str]] = Counter()
        for key, text, n in zip(keys, self._spelled, np.bincount(codes).tolist(), strict=True):
            n_rows[key, text] += n
        commonest = {key: text for (key, text), _ in reversed(n_rows.most_common()) if key}
        indices = {key: index for index, key in enumerate(sorted(commonest))}
        by_code = np.array([indices.get(key, -1) for key in keys], dtype=np.intp)
        return Factorized([commonest[key] for key in indices], by_code[codes])

    def text(self, tidy_free_text: bool = False) -> Any:
        """A column that is not numbers, as strings. In free text, #NAME? is only a word."""
        if self._is_free_text():
            if not tidy_free_text:
                return self.free_text()
            return _strings(self.words([cell for cell in self._distinct[1] if "#" in str(cell)]))
        self._require_one_unit()
        self._warn_of_lookalikes()
        return _strings(self.words())

    def free_text(self) -> Any:
        """The cells as they were typed, with NaN for a missing value."""
        self.require_calculated()
        codes, cells = self._distinct
        blank = MISSING | self.provenance.na
        longest = 2 * max(map(len, blank))  # spares a long cell the cost of being normalised
        texts = [cell if isinstance(cell, str) else spell(cell) for cell in cells]
        kept = [
            np.nan if len(text.strip()) <= longest and normalise(text) in blank else text
            for text in texts
        ]
        return np.array(kept, dtype=object)[codes]

    def categories(self, ordered: bool) -> pd.Categorical:
        """Each spelling as a category of its own, in the file's order if it lists them."""
        declared = self.provenance.declared.get(self.name)
        if declared and declared.order is not None:
            listed = pd.Index(declared.order, dtype=object)
            codes = listed.get_indexer(pd.Index(self.cells, dtype=object))
            return pd.Categorical.from_codes(codes, declared.order, ordered=ordered)
        values, codes = self.words(self._distinct[1] if declared else (), merge=False)
        return pd.Categorical.from_codes(codes, values)

    def amounts(self) -> Cells:
        """The cells without the column's unit."""
        unit = self.provenance.units.get(self.name)
        if not unit or self.cells.dtype.kind in "iuf":
            return self.cells
        codes, cells = self._distinct
        parts = zip(cells, map(split_unit, cells), strict=True)
        return as_cells([amount if own == unit else cell for cell, (amount, own) in parts])[codes]

    def holds_numbers(self) -> bool:
        """Whether the column is mostly numbers, under the decimal mark that suits it best.

        Either by cells or by distinct values: one word may fill most of a column of measurements.
        """
        values, is_word = self._parsed
        if not is_word.any():
            return True
        cells = self.amounts()
        decimal = self.provenance.options.decimal or (shown_mark(cells) or ".")[0]
        if decimal != (self.provenance.dialect.decimal or "."):
            values, is_word = parse_numbers(cells, decimal, self.provenance.na)
        numbers = values[~np.isnan(values)]
        words = cells[is_word].tolist()
        return len(numbers) > len(words) or len(np.unique(numbers)) > len(set(words))

    def units(self) -> dict[str, list[Any]]:
        """The distinct cells that are a number with a unit, by that unit."""
        by_unit: dict[str, list[Any]] = {}
        for cell in self._distinct[1] if self._parsed[1].any() else ():
            if (unit := split_unit(cell)[1]) and normalise(cell) not in self.provenance.na:
                by_unit.setdefault(unit, []).append(cell)
        return by_unit

    def bare_numbers(self) -> Floats:
        """The distinct numbers that are written without a unit."""
        values = self._parsed[0]
        return np.unique(values[~np.isnan(values)])

    def are_many(self, n_distinct: int) -> bool:
        """Whether this many different values are too many to be categories such as 3G and 4G."""
        return n_distinct > min(_FEW_CATEGORIES, len(self.cells) / 2)

    def require_calculated(self) -> None:
        """Refuse a column in which a workbook's formula has no saved value."""
        is_workbook = self.provenance.dialect.sheet is not None
        for cell in self._distinct[1] if is_workbook else ():
            if isinstance(cell, str) and cell.startswith(UNCALCULATED):
                raise ValueError(
                    f"{self._locate_first(cell)}: the formula in cell "
                    f"{cell.removeprefix(UNCALCULATED)} has no saved value. Open the workbook in "
                    "a spreadsheet, recalculate it and save it."
                )

    @cached_property
    def _distinct(self) -> tuple[Ints, list[Any]]:
        """Each row's index among the distinct cells, and those cells. An empty one is ""."""
        codes, cells = pd.factorize(np.asarray(self.cells, dtype=object))
        if (codes < 0).any():
            return np.where(codes < 0, len(cells), codes), [*cells.tolist(), ""]
        return codes, cells.tolist()

    @cached_property
    def _spelled(self) -> list[str]:
        return [spell(cell) for cell in self._distinct[1]]

    @cached_property
    def _normalised(self) -> list[str]:
        return [normalise(cell) for cell in self._distinct[1]]

    @cached_property
    def _parsed(self) -> tuple[Floats, Any]:
        decimal = self.provenance.dialect.decimal or "."
        return parse_numbers(self.amounts(), decimal, self.provenance.na)

    def _locate_first(self, cell: Any) -> str:
        codes, cells = self._distinct
        return self.locate(np.argmax(codes == cells.index(cell)))

    def _keys(self, never_missing: Collection[Any]) -> list[str]:
        """The normalised spelling of each distinct cell, or "" if it means no value."""
        self.require_calculated()
        cells = self._distinct[1]
        keys = self._normalised
        blank = MISSING | self.provenance.na
        doubtful = {key for key in keys if key in blank or _BROKEN.fullmatch(key)} - {""}
        if doubtful:
            declared = self.provenance.declared.get(self.name)
            values = map(normalise, [*never_missing, *((declared and declared.order) or ())])
            doubtful -= set(values) - self.provenance.options.own_na
        if broken := doubtful - blank:
            cell = next(cell for cell, key in zip(cells, keys, strict=True) if key in broken)
            raise ValueError(
                f"{self._locate_first(cell)}: {quote(cell)} is the result of a broken formula. "
                f"{self._na_advice(cell)}"
            )
        return ["" if key in doubtful else key for key in keys]

    def _as_in_training(self, kind: str | None, known: Collection[Any]) -> Any:
        """A later file's column. Its kind is the model's, so no row depends on the others."""
        if kind == "numeric":
            # Unless training had words too, a word may be a mistyped number.
            allowed = {*map(normalise, known), "true", "false"}
            is_bad = self._words_that(
                lambda word: normalise(word) not in allowed and (not known or self._is_fault(word))
            )
            return self._with_words(self._checked_numbers(is_bad))
        if has_numbers(known):
            return self._with_words(self._parsed[0])
        return _strings(self.words(known, merge=False))

    def _numbers_and_words(self) -> Any:
        """Numbers, among which a word stays a word unless it is a miswritten number."""
        as_text = option("categorical", [self.name])
        is_word = self._parsed[1]
        values = self._checked_numbers(self._words_that(self._is_fault), as_text)
        words = [spell(word) for word, _ in Counter(self.cells[is_word].tolist()).most_common()]
        if words and self.are_many(len(self.bare_numbers())):
            warnings.warn(
                f"Column {quote(self.name)} has words among its numbers in "
                f"{count(int(is_word.sum()), 'row')}: {listing(words, 3)}. If a word means no "
                f"value, pass {option('na', words[:1])}.",
                stacklevel=2,
            )
        low, high = _SERIAL_DAYS
        is_serial = ((low < values) & (values < high))[~np.isnan(values)]
        if _DATE_NAME.search(self.name) and is_serial.any() and is_serial.all():
            warnings.warn(
                f"Column {quote(self.name)} may hold a spreadsheet's serial numbers of dates. They "
                "count as plain numbers, without weekday or season, unless saved as dates.",
                stacklevel=2,
            )
        return self._with_words(values)

    def _words_that(self, holds: Callable[[Any], bool]) -> Any:
        """A mask of the rows with such a word among the numbers."""
        is_word = self._parsed[1]
        if not is_word.any():
            return is_word
        self.require_calculated()
        codes, cells = self._distinct
        return np.isin(codes, [code for code in np.unique(codes[is_word]) if holds(cells[code])])

    def _is_fault(self, word: Any) -> bool:
        """Whether it is a number in another notation, a broken formula or a repeated header."""
        amount, unit = split_unit(word)
        if unit and is_number(amount) and (is_symbol(unit) or self.name in self.provenance.units):
            return True
        key = normalise(word)
        return is_number(word) or bool(_BROKEN.fullmatch(key)) or key == normalise(self.name)

    def _with_words(self, values: Floats) -> Any:
        is_word = self._parsed[1]
        if not is_word.any():
            return self.exact_numbers(values)
        mixed = values.astype(object)
        is_whole = (np.abs(values) < _EXACT_INTEGERS) & (values == np.round(values))
        mixed[is_whole] = values[is_whole].astype(np.int64)
        words = Column(self.provenance, self.name, self.rows[is_word], self.cells[is_word])
        mixed[is_word] = _strings(words.words(merge=self.provenance.options.numbers is None))
        return mixed

    def _checked_numbers(self, is_bad: Any, as_text: str | None = None) -> Floats:
        values = self._parsed[0]
        if is_bad.any():
            self.require_calculated()
            cell = self.cells[is_bad.argmax()]
            n_more = int(is_bad.sum()) - 1
            others = f", like {count(n_more, 'more cell')} below it" if n_more else ""
            raise ValueError(
                f"{self.locate(is_bad.argmax())}: {quote(cell)} is not a number{others}. "
                f"{self._na_advice(cell)}"
                + (f" If the column is text, pass {as_text}." if as_text else "")
            )
        if (is_infinite := np.isinf(values)).any():
            cell = spell(self.cells[is_infinite.argmax()])
            raise ValueError(
                f"{self.locate(is_infinite.argmax())}: {quote(cell)} is not a finite number. "
                f"{self._na_advice(cell)}"
            )
        return values

    def _is_free_text(self) -> bool:
        """By the rule of the models, so that the two agree."""
        frame = Frame(pd.DataFrame({self.name: pd.Series(self.cells, dtype=object)}))
        return Text.detect(frame.cells(0, self.name)) is not None

    def _require_one_unit(self) -> None:
        """Amounts in several units would otherwise pass as categories."""
        by_unit = self.units()
        n_amounts = sum(map(len, by_unit.values()))
        if not self.are_many(n_amounts) or n_amounts <= len(self._distinct[1]) / 2:
            return
        usual = max(by_unit.values(), key=len)
        alike = set(usual)
        other = [
            cell
            for cell in self._distinct[1]
            if cell not in alike and is_number(split_unit(cell)[0])
        ]
        if other:
            as_text = option("categorical", [self.name])
            raise ValueError(
                f"{self._locate_first(other[0])}: {quote(other[0])} stands among numbers with a "
                f"unit, such as {quote(usual[0])}. Give all cells the same unit, or pass {as_text} "
                "if they are categories."
            )

    def _warn_of_lookalikes(self) -> None:
        """Name spellings that were merged, and those that were not but differ by a full stop."""
        spellings: dict[str, set[str]] = {}
        for key, text in zip(self._keys(()), self._spelled, strict=True):
            if key:
                spellings.setdefault(key, set()).add(text)
        if len(most := max(spellings.values(), key=len, default=set())) > 1:
            warnings.warn(
                f"In column {quote(self.name)}, spellings such as {listing(sorted(most), 4)} are "
                f"merged into one value. To keep them apart, pass "
                f"{option('categorical', [self.name])}.",
                stacklevel=2,
            )
        if stopped := [key for key in spellings if key.endswith(".") and key[:-1] in spellings]:
            warnings.warn(
                f"Column {quote(self.name)} has both {quote(stopped[0][:-1])} and "
                f"{quote(stopped[0])}, which count as two values.",
                stacklevel=2,
            )

    def _na_advice(self, cell: Any) -> str:
        advice = option("na", [spell(cell)[:200]])
        return f"Correct it, or pass {advice} if it means no value."


def _strings(words: Factorized) -> Any:
    return np.array([*words.values, np.nan], dtype=object)[words.codes]
