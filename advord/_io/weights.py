"""A column that says how many times each row counts."""

import numpy as np

from advord._io.block import Block
from advord._utils.typing import Floats


def read_weights(table: Block, name: str | None) -> Floats:
    """Each row's weight: 1 if no column is named, and NaN for an empty cell."""
    if name is None:
        return np.ones(len(table))
    weights = table.numbers(found := _column(table, name))
    for position in np.flatnonzero(weights < 0):
        raise ValueError(f"{table.place(found, position)}: a weight cannot be negative.")
    return weights


def require_weights(table: Block, name: str | None, weights: Floats) -> None:
    """Refuse an empty cell. The rows that have no label are gone by now, and need no weight."""
    if name is not None and (is_empty := np.isnan(weights)).any():
        place = table.place(_column(table, name), is_empty.argmax())
        raise ValueError(f"{place} is empty. Give the row a weight, or 0 to leave it out.")


def _column(table: Block, name: str) -> str:
    return table.require([name], f" for {table.provenance.options.flag('weights')}")[0]
