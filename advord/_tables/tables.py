"""Read a table as people save it, whole or in blocks."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from advord._memory import require_memory
from advord._tables.block import Block, Origin, Words
from advord._tables.delimited import delimited_rows
from advord._tables.frames import parquet_blocks
from advord._tables.grid import UNNAMED, grid_blocks
from advord._tables.libsvm import is_libsvm, libsvm_blocks
from advord._tables.numbers import Cells
from advord._tables.options import ReadOptions
from advord._tables.sources import Source, open_bytes, open_text, peek, source_name
from advord._tables.words import fold, quote
from advord._tables.workbook import workbook_rows

BLOCK_CELLS = 2**18

_TOTALS = ("total", "totals", "grand total", "sum")


def read_table(
    source: Source,
    *,
    sheet: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    na: Iterable[str] = (),
    categorical: Iterable[str] = (),
) -> pd.DataFrame:
    """Read CSV, TSV, xlsx, Parquet or LIBSVM text, gzipped or not, as the command line does.

    The format, the encoding, the separator, the decimal mark and the header's row are found from
    the contents. The arguments settle them where a file is ambiguous, and the error says which.

    Parameters
    ----------
    source : path, open file, or "-" for standard input
    sheet : str, optional
        The sheet of a workbook that has several.
    delimiter : str, optional
        The character between cells, or "tab" or "space".
    decimal : {".", ","}, optional
        The decimal mark. The other one then separates thousands.
    encoding : str, optional
        Needed for text that is neither Unicode nor Windows-1252.
    header_row : int, optional
        The row of the column names, counted from 1. With 0 there is none, and the columns are
        named "1", "2" and so on.
    na : list of str
        Further spellings of a missing value.
    categorical : list of str
        Columns to read as text, even if they hold numbers.

    Returns
    -------
    pandas.DataFrame
        Each column holds numbers or text, with NaN where a value is missing. Text that differs
        only in letter case or spacing takes its commonest spelling. A LIBSVM file gives a column
        for each index and one named "label".

    Raises
    ------
    ValueError
        If the file is empty, ragged, ambiguous or damaged, repeats a column name, or has a word
        in a column of numbers. The message gives the row and the column.
    """
    options = ReadOptions(
        sheet, delimiter, decimal, encoding, header_row, _texts(na), _texts(categorical)
    )
    table = read_whole(source, options)
    frame = pd.DataFrame({name: _series(table, name) for name in table.columns})
    frame = frame[[n for n in frame if not n.startswith(UNNAMED) or frame[n].notna().any()]]
    return frame if table.sparse is None else pd.concat([_dense_features(table), frame], axis=1)


def read_blocks(source: Source, options: ReadOptions) -> Iterator[Block]:
    """The table in blocks of bounded size. There is at least one, and none is empty."""
    origin = Origin(source_name(source), options)
    with closing(_blocks(source, origin)) as blocks:
        if (first := next(blocks, None)) is None:
            raise ValueError(f"{origin.name} has a header but no rows.")
        yield from chain([first], blocks)


def read_whole(source: Source, options: ReadOptions) -> Block:
    """The table as one block."""
    blocks = list(read_blocks(source, options))
    first = blocks[0]
    columns = {
        name: _join([block.columns.pop(name) for block in blocks]) for name in list(first.columns)
    }
    table = Block(first.origin, np.concatenate([block.rows for block in blocks]), columns)
    if first.sparse is not None:
        width = max(block.sparse.shape[1] for block in blocks)
        for block in blocks:
            block.sparse.resize(len(block), width)
        table.sparse = sparse.vstack([block.sparse for block in blocks], format="csr")
    table.require(options.categorical, f" for {options.flag('categorical')}")
    _refuse_totals(table)
    return table


def _blocks(source: Source, origin: Origin) -> Any:
    with open_bytes(source) as stream:
        magic = peek(stream, 4)
        if magic == b"PAR1":
            yield from parquet_blocks(stream, origin, BLOCK_CELLS)
        elif magic == b"PK\x03\x04":
            yield from grid_blocks(workbook_rows(stream, origin), origin, BLOCK_CELLS)
        elif magic == b"\xd0\xcf\x11\xe0":
            raise ValueError(
                f"{origin.name} is an old .xls workbook, or one with a password. Save it as xlsx "
                "or CSV."
            )
        else:
            with open_text(stream, origin.name, origin.options) as text:
                if is_libsvm(text):
                    yield from libsvm_blocks(text, origin, BLOCK_CELLS)
                else:
                    yield from grid_blocks(delimited_rows(text, origin), origin, BLOCK_CELLS)


def _join(parts: list[Cells]) -> Cells:
    kinds = {part.dtype.kind for part in parts}
    if len(kinds) > 1 and not kinds <= set("iuf"):
        parts = [part.astype(object) for part in parts]
    return np.concatenate(parts)


def _refuse_totals(table: Block) -> None:
    """A row of sums would train as an enormous example."""
    name, cells = next(iter(table.columns.items()))
    if (key := fold(cells[-1])) in _TOTALS and key not in map(fold, set(cells[:-1].tolist())):
        raise ValueError(
            f"{table.place(name, -1)}: {quote(cells[-1])} looks like the start of a row of totals. "
            "Delete the row, or rename the cell if the row is an example."
        )


def _series(table: Block, name: str) -> pd.Series:
    column = table.infer(name)
    if isinstance(column, Words):
        if order := table.origin.orders.get(name):
            codes = pd.Index(order, dtype=object).get_indexer(table.columns[name].astype(object))
            return pd.Series(pd.Categorical.from_codes(codes, order, ordered=True))
        return pd.Series(np.array([*column.values, np.nan], dtype=object)[column.codes])
    if (column == np.round(column)).all():
        if np.abs(column).max() < 2**53:
            return pd.Series(column.astype(np.int64))
        cells = table.columns[name].tolist()
        if all(str(cell).strip().isdecimal() for cell in cells):  # ids that a float would round
            return pd.Series([int(cell) for cell in cells])
    return pd.Series(column)


def _dense_features(table: Block) -> pd.DataFrame:
    n_rows, width = table.sparse.shape
    require_memory(
        16 * n_rows * width,
        f"A data frame of {n_rows:,} rows and {width:,} columns",
        "sklearn.datasets.load_svmlight_file keeps a LIBSVM file sparse.",
    )
    first = 0 if (table.sparse.indices == 0).any() else 1
    names = [str(index) for index in range(first, width)]
    return pd.DataFrame(table.sparse[:, first:].toarray(), columns=names)


def _texts(values: Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(map(str, values))
