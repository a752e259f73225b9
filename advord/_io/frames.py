"""Data frames, whose columns already have types."""

from dataclasses import replace
from typing import Any

import numpy as np

from advord._io.block import Block
from advord._io.header import column_names
from advord._io.notation import with_notation
from advord._io.numbers import as_cells
from advord._io.options import Declared, Provenance, ReadOptions
from advord._utils.words import fold


def read_frame(frame: Any, options: ReadOptions, name: str = "The data frame") -> Block:
    """A pandas or polars data frame as one block, which is ready to be parsed."""
    if not len(frame):
        raise ValueError(f"{name} has no rows.")
    (block,) = with_notation([frame_block(frame, Provenance(name, options))])
    return block


def frame_block(frame: Any, provenance: Provenance, first_row: int = 1) -> Block:
    """The cells of a data frame, with the orders that it declares in their provenance."""
    names = column_names(list(frame.columns), provenance.name)
    columns, orders = {}, {}
    for place, name in enumerate(names):  # by place, since several may have no name
        column = frame.iloc[:, place] if hasattr(frame, "iloc") else frame[:, place]
        if getattr(column.dtype, "ordered", False) or type(column.dtype).__name__ == "Enum":
            order = column.dtype.categories.to_list()
            orders[name] = Declared([v for v in order if fold(v) not in provenance.na], True)
        elif provenance.name not in ("X", "The data frame") and column.dtype == "category":
            orders[name] = Declared(None, False)
        values = column.to_numpy()
        # Whole numbers with gaps come as floats, which round a long id.
        is_rounded = values.dtype.kind == "f" and (np.abs(values) >= 2**53).any()
        columns[name] = as_cells(column.to_list() if is_rounded else values)
    return Block(replace(provenance, declared=orders), first_row + np.arange(len(frame)), columns)
