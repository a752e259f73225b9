"""Choose a table's feature columns, and parse them. Nothing here is learnt from the rows."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from advord._io.block import Block, Words
from advord._io.header import UNNAMED, is_filled
from advord._io.libsvm import pick_indices
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.words import quote, spell

MAX_CATEGORIES = 100_000
# Beyond this many cells, a matrix that is mostly zeros stays sparse.
DENSE_CELLS = 2**25

_SURELY_CATEGORIES = 20
_FEWEST_TO_COUNT = 15
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|(?:19|20)\d\d[-/][01]\d|\d\d?([-/.])\d\d?\1(?:\d\d){{1,2}}"
    rf"|(?:\d\d?[-. ]*)?{_MONTH}[- ]*(?:\d\d?,? )?(?:\d\d){{1,2}})(?:[ T,]+\d\d?:\d\d.*)?"
    r"|(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Features:
    """The number columns side by side, sparse or with NaN for empty cells, and the text columns."""

    number_names: list[str]
    numbers: Matrix
    words: dict[str, Words]

    def take(self, positions: Ints | slice) -> "Features":
        """Some of the rows."""
        words = {name: Words(v, codes[positions]) for name, (v, codes) in self.words.items()}
        return Features(self.number_names, self.numbers[positions], words)


@dataclass(frozen=True, eq=False)
class Selection:
    """The features, why each other column is not one, and how a LIBSVM file lines up with them.

    ``by_position`` names the column that each LIBSVM index stands for. It is None if the table is
    itself LIBSVM, whose columns are named by their indices.
    """

    features: Features
    left_out: dict[str, str]
    by_position: list[str] | None


def select_features(table: Block, target: str | None, set_aside: Mapping[str, str]) -> Selection:
    """Every other column that has a name and varies. ``set_aside`` has a reason by column."""
    if table.sparse is not None:
        selection = _select_indices(table, set_aside)
    else:
        selection = _select_columns(table, target, set_aside)
    if not (selection.features.number_names or selection.features.words):
        raise ValueError(
            f"{table.provenance.name} has no column to learn from: "
            f"{'apart from the target, ' if target else ''}each is ignored, unnamed, empty or "
            "constant."
        )
    return selection


def candidate_columns(
    table: Block, target: str | None, set_aside: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """The other columns that have a name, and why each of the rest is left out."""
    names, left_out = [], dict(set_aside)
    for name, cells in table.columns.items():
        if name == target or name in left_out:
            continue
        if not name.startswith(UNNAMED):
            names.append(name)
        elif any(is_filled(cell) and cell == cell for cell in cells):
            left_out[name] = "has no name"
    return names, left_out


def _select_columns(table: Block, target: str | None, set_aside: Mapping[str, str]) -> Selection:
    by_position, left_out = candidate_columns(table, target, set_aside)
    numbers: dict[str, Floats] = {}
    words: dict[str, Words] = {}
    for name in by_position:
        column = table.infer(name)
        if reason := _why_useless(column):
            left_out[name] = reason
            continue
        _check_column(table, name, column)
        if isinstance(column, Words):
            words[name] = column
        else:
            numbers[name] = column
    features = Features(list(numbers), side_by_side(list(numbers.values()), len(table)), words)
    return Selection(features, left_out, by_position)


def side_by_side(columns: list[Floats], n_rows: int) -> Floats:
    """The columns as a matrix, even if there are none."""
    return np.column_stack(columns) if columns else np.empty((n_rows, 0))


def _select_indices(table: Block, ignore: Mapping[str, str]) -> Selection:
    if table.provenance.options.categorical or not all(name.isdecimal() for name in ignore):
        raise ValueError("A LIBSVM file holds numbers only, in columns named by their indices.")
    ignored = [int(name) for name in ignore]
    indices = np.setdiff1d(table.sparse.indices[table.sparse.data != 0], ignored).astype(np.intp)
    left_out = dict.fromkeys(map(str, ignored), "ignored")
    if not len(indices):
        return Selection(Features([], None, {}), left_out, None)
    numbers = pick_indices(table.sparse, indices)
    n_cells = len(table) * len(indices)
    if n_cells <= max(DENSE_CELLS, 3 * numbers.nnz) or np.isnan(numbers.data).any():
        numbers = numbers.toarray()
        reasons = [_why_useless(column) for column in numbers.T]
        left_out |= {str(index): why for index, why in zip(indices, reasons, strict=True) if why}
        varies = np.array([reason is None for reason in reasons])
        numbers, indices = np.ascontiguousarray(numbers[:, varies]), indices[varies]
    return Selection(Features(list(map(str, indices)), numbers, {}), left_out, None)


def _why_useless(column: Floats | Words) -> str | None:
    values = column.codes if isinstance(column, Words) else column[~np.isnan(column)]
    if not len(values) or (isinstance(column, Words) and not column.values):
        return "empty"
    return "constant" if values.min() == values.max() else None


def counts_rows(values: Floats) -> bool:
    """Whether different whole numbers go in equal steps, or fill most of their range."""
    if len(values) < _FEWEST_TO_COUNT or not (np.abs(values) < 2**53).all() or (values % 1).any():
        return False
    is_dense = np.ptp(values) < 1.5 * len(values)
    return len(np.unique(values)) == len(values) and bool(is_dense or not np.diff(values, 2).any())


def _check_column(table: Block, name: str, column: Floats | Words) -> None:
    """Warn of a column that tells the rows apart, and so can give their labels away."""
    is_text, options = isinstance(column, Words), table.provenance.options
    ignore = f"pass {options.flag('ignore', name)}" if options.command_line else "drop it"
    values = column.values if isinstance(column, Words) else column[~np.isnan(column)]
    found = f"The text column {quote(name)} has {len(values):,} different values"
    advice = f"If it is an id, a date or free text, {ignore}."
    if is_text and len(values) > MAX_CATEGORIES:
        raise ValueError(f"{found}, and the limit is {MAX_CATEGORIES:,} categories. {advice}")
    if name not in table.categorical and all(_DATE.fullmatch(spell(value)) for value in values):
        warnings.warn(
            f"The column {quote(name)} holds dates, such as {quote(values[0])}, which count as "
            f"{'unrelated categories' if is_text else 'plain numbers'}. Turn them into a number "
            f"of days, or {ignore}.",
            stacklevel=2,
        )
    elif is_text and len(values) > max(_SURELY_CATEGORIES, len(table) / 2):
        warnings.warn(f"{found} in {len(table):,} rows. {advice}", stacklevel=2)
    elif not isinstance(column, Words) and counts_rows(column):
        warnings.warn(
            f"The column {quote(name)} only counts the rows. If they are sorted, it gives their "
            f"labels away and the error looks too good. Unless it is a measurement, {ignore}.",
            stacklevel=2,
        )
