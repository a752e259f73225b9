"""Choose a table's feature columns, and parse them. Nothing here is learnt from the rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from advord._tables.block import Block, Words
from advord._tables.grid import UNNAMED
from advord._tables.words import quote
from advord._typing import Floats, Ints, Matrix

MAX_CATEGORIES = 1000
# Beyond this many cells, a matrix that is mostly zeros stays sparse.
DENSE_CELLS = 2**25

_SURELY_CATEGORIES = 20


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


def select_features(table: Block, target: str, ignore: Sequence[str]) -> Selection:
    """Every column that has a name and varies, other than the target and those to ignore."""
    if table.sparse is not None:
        selection = _select_indices(table, ignore)
    else:
        selection = _select_columns(table, target, ignore)
    if not (selection.features.number_names or selection.features.words):
        raise ValueError(
            f"{table.origin.name} has no column to learn from: apart from the target, each is "
            "ignored, unnamed, empty or constant."
        )
    return selection


def _select_columns(table: Block, target: str, ignore: Sequence[str]) -> Selection:
    left_out = dict.fromkeys(table.require(ignore, " for --ignore"), "ignored")
    if target in left_out:
        raise ValueError(f"--ignore names the target, {quote(target)}.")
    numbers: dict[str, Floats] = {}
    words: dict[str, Words] = {}
    by_position = []
    for name in table.columns:
        if name == target or name in left_out:
            continue
        if name.startswith(UNNAMED):
            if table.words(name).values:
                left_out[name] = "has no name"
            continue
        by_position.append(name)
        column = table.infer(name)
        if isinstance(column, Words):
            _check_categories(table, name, column)
        if reason := _why_useless(column):
            left_out[name] = reason
        elif isinstance(column, Words):
            words[name] = column
        else:
            numbers[name] = column
    features = Features(list(numbers), side_by_side(list(numbers.values()), len(table)), words)
    return Selection(features, left_out, by_position)


def side_by_side(columns: list[Floats], n_rows: int) -> Floats:
    """The columns as a matrix, even if there are none."""
    return np.column_stack(columns) if columns else np.empty((n_rows, 0))


def pick_indices(matrix: Matrix, indices: Ints) -> Matrix:
    """Those columns of a CSR matrix, at a cost that does not grow with its width."""
    entries = matrix.tocoo()
    order = np.argsort(indices)
    places = order[np.searchsorted(indices, entries.col, sorter=order).clip(max=len(order) - 1)]
    kept = indices[places] == entries.col
    return type(matrix)(
        (entries.data[kept], (entries.row[kept], places[kept])), (matrix.shape[0], len(indices))
    )


def _select_indices(table: Block, ignore: Sequence[str]) -> Selection:
    if table.origin.options.categorical or not all(name.isdecimal() for name in ignore):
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


def _check_categories(table: Block, name: str, column: Words) -> None:
    n_values = len(column.values)
    found = f"The text column {quote(name)} has {n_values:,} different values"
    advice = f"If it is an id, a date or free text, pass --ignore {quote(name)}."
    if n_values > MAX_CATEGORIES:
        raise ValueError(f"{found}, and the limit is {MAX_CATEGORIES:,} categories. {advice}")
    if n_values > max(_SURELY_CATEGORIES, len(table) / 2):
        warnings.warn(f"{found} in {len(table):,} rows. {advice}", stacklevel=2)
