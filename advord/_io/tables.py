"""Read a table as people save it, whole or in blocks."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pandas as pd
import scipy

from advord._io import typed_files
from advord._io.block import Block
from advord._io.column import UNNAMED, Column
from advord._io.delimited import delimited_rows
from advord._io.grid import SAMPLE_ROWS, grid_blocks
from advord._io.libsvm import is_libsvm, libsvm_blocks
from advord._io.notation import with_notation
from advord._io.numbers import Cells, as_cells
from advord._io.options import Provenance, ReadOptions
from advord._io.sources import (
    MAX_LINE,
    Source,
    bounded_lines,
    find_encoding,
    open_bytes,
    open_text,
    peek,
    source_name,
    take_text,
)
from advord._io.workbook import workbook_blocks
from advord._utils.memory import require_memory
from advord._utils.options import option
from advord._utils.words import normalise, quote

# Large enough to hide the cost of a block, and a few megabytes as text.
BLOCK_CELLS = 2**18

_JSON_OPENING = 1024  # characters, which leaves room for any indentation
_TOTALS = {"total", "totals", "grand total", "sum"}
_TYPED_READERS = {
    typed_files.PARQUET: typed_files.parquet_blocks,
    typed_files.STATA: typed_files.stata_blocks,
    typed_files.SPSS: typed_files.spss_blocks,
}


def read_table(
    source: Source,
    *,
    sheet: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | Sequence[int] | None = None,
    skip_rows: int | None = None,
    na: Iterable[str] = (),
    categorical: Iterable[str] = (),
) -> pd.DataFrame:
    """Read delimited text, xlsx, Parquet, JSON, ARFF, Stata, SPSS or LIBSVM, as the commands do.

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
    header_row : int or list of int, optional
        The row of the column names, counted from 1. The names in several rows are joined. With 0
        there is no header, and the columns are named "1", "2" and so on.
    skip_rows : int, optional
        The number of rows to drop under the header, such as a survey's questions or the units.
    na : list of str
        Further spellings of a missing value.
    categorical : list of str
        Columns to read as text, even if they hold numbers.

    Returns
    -------
    pandas.DataFrame
        Each column holds numbers or text, with NaN where a value is missing. Text that differs
        only in letter case or spacing takes its commonest spelling. Values with a declared order
        are ordered categories. A LIBSVM file gives a column for each index and one named "label".

    Raises
    ------
    ValueError
        If the file is empty, ragged, ambiguous or damaged, repeats a column name, or has a word
        in a column of numbers. The message gives the row and the column.
    """
    options = ReadOptions(
        sheet, delimiter, decimal, encoding, header_row, skip_rows, _texts(na), _texts(categorical)
    )
    table = read_whole(source, options)
    frame = pd.DataFrame({name: _plain(table.column(name)) for name in table.columns})
    frame = frame[[n for n in frame if not n.startswith(UNNAMED) or frame[n].notna().any()]]
    return frame if table.sparse is None else pd.concat([_dense_features(table), frame], axis=1)


def read_blocks(source: Source, options: ReadOptions) -> Iterator[Block]:
    """The table in blocks of bounded size. There is at least one, and none is empty."""
    return with_notation(raw_blocks(source, options))


def read_whole(source: Source, options: ReadOptions) -> Block:
    """The table as one block."""
    blocks = list(raw_blocks(source, options))
    first = blocks[0]
    columns = {
        name: _join([block.columns.pop(name) for block in blocks]) for name in list(first.columns)
    }
    table = Block(first.provenance, np.concatenate([block.rows for block in blocks]), columns)
    if first.sparse is not None:
        width = max(block.sparse.shape[1] for block in blocks)
        for block in blocks:
            block.sparse.resize(len(block), width)
        table.sparse = scipy.sparse.vstack([block.sparse for block in blocks], format="csr")
    (table,) = with_notation([table])
    return table


def raw_blocks(source: Source, options: ReadOptions) -> Iterator[Block]:
    """The blocks before their units and decimal mark are known."""
    provenance = Provenance(source_name(source), options)
    last = None
    totals_above = set()
    with open_bytes(source) as opened, closing(_parse(*opened, provenance)) as blocks:
        for block in blocks:
            if options.skip_rows and block.provenance.dialect.header_rows is None:
                raise ValueError(f"{option('skip_rows')} is only for text and workbooks.")
            if not block.columns:
                raise ValueError(f"{provenance.name} is empty.")
            if len(block):
                name, cells = next(iter(block.columns.items()))
                totals_above |= _totals_in(cells[:-1]) | (_totals_in(last[2]) if last else set())
                last = block.column(name).locate(-1), name, cells[-1:]
                yield block
    if last is None:
        raise ValueError(f"{provenance.name} has a header but no rows.")
    _check_totals(*last, totals_above, options)


def _parse(stream: IO[bytes], encoding: str | None, provenance: Provenance) -> Any:
    """The blocks of whichever format the contents show."""
    magic = peek(stream, 11)
    options = provenance.options
    if read := next((read for start, read in _TYPED_READERS.items() if start.match(magic)), None):
        yield from read(stream, provenance, BLOCK_CELLS)
    elif magic.startswith(b"PK\x03\x04"):
        yield from workbook_blocks(stream, provenance, BLOCK_CELLS)
    elif magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError(
            f"{provenance.name} is an old .xls workbook, or one with a password. Save it as xlsx "
            "or CSV."
        )
    else:
        encoding = encoding or options.encoding or find_encoding(stream, options.fallback.encoding)
        provenance = provenance.with_dialect(encoding=encoding)
        with open_text(stream, encoding, provenance) as text:
            is_json = typed_files.JSON.match(text.read(_JSON_OPENING))
            text.seek(0)
            if is_json:
                yield typed_files.json_block(text.read(), provenance)
                return
            lines = bounded_lines(text, provenance.name)
            head = take_text(islice(lines, 4 * SAMPLE_ROWS), MAX_LINE)
            if typed_files.is_arff(head):
                yield from typed_files.arff_blocks(chain(head, lines), provenance, BLOCK_CELLS)
            elif is_libsvm(head):
                yield from libsvm_blocks(chain(head, lines), provenance, BLOCK_CELLS)
            else:
                yield from grid_blocks(*delimited_rows(head, lines, provenance), BLOCK_CELLS)


def _join(parts: list[Cells]) -> Cells:
    kinds = {part.dtype.kind for part in parts}
    if kinds & set("mM"):
        return as_cells(pd.concat([pd.Series(part) for part in parts]))
    if len(kinds) > 1 and not kinds <= set("iuf"):
        parts = [part.astype(object) for part in parts]
    return np.concatenate(parts)


def _totals_in(cells: Cells) -> set[str]:
    texts = (cell for cell in set(cells.tolist()) if isinstance(cell, str))
    return _TOTALS.intersection(normalise(text) for text in texts if not text[-1:].isdigit())


def _check_totals(
    location: str, name: str, last: Cells, above: set[str], options: ReadOptions
) -> None:
    """A row of sums would train, or be scored, as an enormous example."""
    known = options.known_values.get(normalise(name), ())
    if (keys := _totals_in(last) - above) and keys.isdisjoint(map(normalise, known)):
        finding = f"{location}: {quote(last[0])} looks like the start of a row of totals."
        if options.labelled:
            raise ValueError(f"{finding} Delete the row, or rename the cell if it is an example.")
        warnings.warn(f"{finding} It gets a prediction like any other.", stacklevel=2)


def _plain(column: Column) -> Any:
    """The column as ``read_table`` promises it: numbers, text or declared categories."""
    declared = column.provenance.declared.get(column.name)
    if declared and declared.order is not None:
        return column.categories(declared.ordered is not False and not column.is_categorical)
    if declared and declared.ordered:
        warnings.warn(
            f"Column {quote(column.name)} was saved as ordered categories, but the file does not "
            "hold their order.",
            stacklevel=3,
        )
    if column.is_categorical or (declared and not column.holds_numbers()):
        return np.asarray(column.categories(ordered=False), dtype=object)
    try:
        if not column.holds_numbers():
            return column.text(tidy_free_text=True)
        as_text = option("categorical", [column.name])
        return column.exact_numbers(column.numbers(as_text))
    except ValueError:
        if not column.name.startswith(UNNAMED):
            raise
        return column.free_text()  # notes in a margin may mix numbers and words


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
