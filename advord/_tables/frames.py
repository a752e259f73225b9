"""Parquet files and data frames, whose columns already have types."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pandas as pd

from advord._optional import import_extra
from advord._tables.block import Block, Origin, as_cells
from advord._tables.grid import column_names


def frame_block(frame: Any, origin: Origin, first_row: int = 1) -> Block:
    """A pandas or polars data frame as one block."""
    names = column_names(list(frame.columns), origin.name)
    columns = {}
    for name, label in zip(names, frame.columns, strict=True):
        column = frame[label]
        if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
            origin.orders.setdefault(name, column.dtype.categories.tolist())
        columns[name] = as_cells(column.to_numpy())
    return Block(origin, first_row + np.arange(len(frame)), columns)


def parquet_blocks(stream: IO[bytes], origin: Origin, block_cells: int) -> Iterator[Block]:
    """The rows of a Parquet file, in blocks of about ``block_cells`` cells."""
    parquet = import_extra("pyarrow.parquet", "parquet", "Reading a Parquet file")
    arrow = import_extra("pyarrow", "parquet", "Reading a Parquet file")
    try:
        file = parquet.ParquetFile(stream)
        names = column_names(file.schema_arrow.names, origin.name)
        row_names = [name for name in names if name.startswith("__index_level_")]
        first_row = 1
        for batch in file.iter_batches(max(1, block_cells // max(len(names), 1))):
            frame = batch.to_pandas(ignore_metadata=True).drop(columns=row_names)
            yield frame_block(frame, origin, first_row)
            first_row += len(frame)
    except (arrow.ArrowException, OSError) as error:
        raise ValueError(f"{origin.name} is a truncated or damaged Parquet file.") from error
