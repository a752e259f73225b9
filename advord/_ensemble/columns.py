"""Decide what each column of a table is, and read it as one number a row.

A number stays itself, a date becomes days, and a category its place in a list. A blank is NaN.
Frames and files both arrive as blocks, so the same rows give the same numbers either way.
"""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from advord._ensemble.dates import DURATION, date_formats, days
from advord._io.block import Block, Words
from advord._io.features import counts_rows
from advord._io.preprocessing import unseen_message
from advord._utils.typing import Floats, Ints
from advord._utils.words import fold, listing, quote, spell

UNSEEN = -1.0

_FEW_CATEGORIES = 20
_ROWS_TO_TELL_AN_ID = 15


@dataclass(frozen=True, eq=False)
class Column:
    """``kind`` is one of ``KINDS``. ``left_out`` says why the model does not use the column."""

    KINDS = ("number", "date", "duration", "ordered", "text")

    name: str
    kind: str
    categories: tuple[str, ...] = ()
    date_format: str = ""
    left_out: str = ""

    def read(self, block: Block, found: str, unseen: Counter[tuple[str, str]]) -> Floats:
        """The block's column ``found``. Rows of a new category are counted in ``unseen``."""
        if self.kind == "number":
            return block.numbers(found)
        texts, codes = block.words(found, never_missing=self._places)
        if self.date_format:
            values = days(texts, self.date_format)
            for stray in np.flatnonzero(np.isnan(values)):
                raise ValueError(
                    f"{block.place(found, np.argmax(codes == stray))}: {quote(texts[stray])} is "
                    f"not a {self.kind} in the form of the training rows ({self.date_format!r})."
                )
        else:
            values = np.array([self._places.get(fold(text), UNSEEN) for text in texts], dtype=float)
            n_rows = np.bincount(codes + 1)[1:]
            unseen.update({(self.name, texts[i]): n_rows[i] for i in np.flatnonzero(values < 0)})
            if self.kind == "ordered":
                values[values < 0] = np.nan
        return np.append(values, np.nan)[codes]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {fold(category): place for place, category in enumerate(self.categories)}


def find_columns(block: Block, rows: Ints) -> tuple[tuple[Column, ...], Floats]:
    """What these rows show each column to be, and their values as ``read_columns`` gives them."""
    block = block.take(rows)
    columns, values = [], np.full((len(block), len(block.columns)), np.nan)
    for place, name in enumerate(block.columns):
        column = _identify(block, name)
        read = column.read(block, name, Counter())
        if reason := _why_useless(column, read):
            column = Column(name, column.kind, left_out=reason)
        else:
            values[:, place] = read
        columns.append(column)
    reasons = [f"{quote(one.name)} {one.left_out}" for one in columns if one.left_out]
    summary = "; ".join(reasons[:8]) + (f"; and {len(reasons) - 8:,} more" * (len(reasons) > 8))
    if len(reasons) == len(columns):
        raise ValueError(f"{block.provenance.name} has no column to learn from: {summary}.")
    if reasons:
        warnings.warn(f"Left out of the model: {summary}.", stacklevel=4)
    return tuple(columns), values


def read_columns(
    columns: Sequence[Column], block: Block, unseen: Counter[tuple[str, str]]
) -> Floats:
    """(n, d) values, found by name. A column that was left out is blank, and need not be there."""
    used = {place: column for place, column in enumerate(columns) if not column.left_out}
    names = block.require([column.name for column in used.values()], ", which the model needs")
    values = np.full((len(block), len(columns)), np.nan)
    for (place, column), found in zip(used.items(), names, strict=True):
        values[:, place] = column.read(block, found, unseen)
    return values


def warn_of_unseen(unseen: Counter[tuple[str, str]]) -> None:
    """One warning for each column in which ``read_columns`` met new categories."""
    for name in dict.fromkeys(name for name, _ in unseen):
        rows = Counter({text: int(n) for (column, text), n in unseen.items() if column == name})
        warnings.warn(unseen_message(name, rows.total(), rows), stacklevel=5)


def _identify(block: Block, name: str) -> Column:
    if name in block.provenance.orders:
        return Column(name, "ordered", tuple(map(spell, block.provenance.orders[name])))
    options = block.provenance.options
    if name in block.categorical:
        return Column(name, "text", tuple(block.words(name).values))
    try:
        if not isinstance(words := block.infer(name), Words):
            return Column(name, "number")
    except ValueError:
        # A few answers such as 2, 4 and "more" are categories. Many may be a damaged measurement.
        words = block.words(name)
        is_many = len(words.values) > _FEW_CATEGORIES
        infinite = [code for code, word in enumerate(words.values) if word in ("inf", "-inf")]
        if (is_many or infinite) and options.command_line:
            raise
        if infinite:
            raise ValueError(
                f"{block.place(name, np.isin(words.codes, infinite).argmax())}: infinity is not a "
                "value to learn from. Replace it with a number, or with NaN if it means no value."
            ) from None
        if is_many:
            examples = listing([words.values[0], words.values[-1]])
            warnings.warn(
                f"Column {quote(name)} is taken as {len(words.values):,} categories, such as "
                f"{examples}. If it is a measurement, make every cell a number or a blank. If not, "
                f"pass {options.flag('categorical', name)}.",
                stacklevel=5,
            )
    forms = date_formats(words.values) if words.values else []
    if len(forms) > 1:
        raise ValueError(
            f"{block.provenance.name}, column {quote(name)} holds dates such as "
            f"{quote(words.values[0])}, and none shows whether the day or the month comes first. "
            f"Write them as YYYY-MM-DD, or pass {options.flag('categorical', name)}."
        )
    if forms:
        return Column(name, "duration" if forms == [DURATION] else "date", date_format=forms[0])
    return Column(name, "text", tuple(words.values))


def _why_useless(column: Column, values: Floats) -> str:
    filled = values[~np.isnan(values)]
    if not len(filled):
        return "is blank"
    if len(filled) == len(values) and filled.min() == filled.max():
        return "is constant"
    if column.kind == "number" and counts_rows(values):
        return "only counts the rows"
    if column.kind == "text" and len(column.categories) == len(filled) >= _ROWS_TO_TELL_AN_ID:
        return "is different in every row"
    return ""
