"""Excel workbooks, as rows of cells."""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile

from advord._io.block import Block
from advord._io.column import UNCALCULATED
from advord._io.grid import grid_blocks
from advord._io.header import SAMPLE_ROWS, Row, count_expected, filled_rows
from advord._io.options import Provenance
from advord._utils.words import describe, fold, listing, quote

MAX_ROWS = 2**20  # Excel's own
MAX_CELLS = 50_000_000
MAX_UNPACKED_BYTES = 2**31
# Real sheets pack about tenfold. Beyond the first bytes, a file may not unpack to more than this.
MAX_RATIO, _FREE_BYTES = 100, 2**25

_STRICT = b"http://purl.oclc.org/ooxml/"


class _LimitError(ValueError):
    """A workbook is sound, as far as we know, and refused all the same."""


def workbook_blocks(stream: IO[bytes], provenance: Provenance, block_cells: int) -> Iterator[Block]:
    """The table in the sheet that holds it. A formula gives its saved value."""
    import openpyxl  # slow to load, and most tables are text

    with ExitStack() as stack:

        @cache
        def book(data_only: bool) -> Any:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we skip
                opened = openpyxl.load_workbook(
                    stream, read_only=True, data_only=data_only, keep_links=False
                )
            return stack.enter_context(closing(opened))

        def rows(title: str) -> Iterator[Row]:
            with _blaming(provenance):
                yield from filled_rows(_values(book, title, provenance))

        with _blaming(provenance):
            _check_archive(stream, provenance.name)
            states = {sheet.title: sheet.sheet_state for sheet in book(True).worksheets}
        title = _choose_sheet(states, rows, provenance)
        yield from grid_blocks(rows(title), provenance.written(sheet=title), block_cells)


def _check_archive(stream: IO[bytes], name: str) -> None:
    with ZipFile(stream) as archive:
        unpacked = sum(part.file_size for part in archive.infolist())
        if unpacked > min(MAX_UNPACKED_BYTES, _FREE_BYTES + MAX_RATIO * stream.seek(0, 2)):
            raise _LimitError(
                f"{name} unpacks to {unpacked / 2**20:,.0f} MiB. The limit for a workbook is "
                f"{MAX_UNPACKED_BYTES // 2**30} GiB, and {MAX_RATIO} times its size. Save the "
                "sheet as CSV."
            )
        if "_rels/.rels" in archive.namelist() and _STRICT in archive.read("_rels/.rels"):
            raise _LimitError(
                f"{name} is a Strict Open XML workbook. Save it as an ordinary xlsx workbook, or "
                "as CSV."
            )


def _cells(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    return enumerate(sheet.iter_rows(), 1)


def _values(book: Any, title: str, provenance: Provenance) -> Iterator[list[Any]]:
    """A formula without a saved value looks like an empty cell, so those are read again."""
    from openpyxl.cell.read_only import EMPTY_CELL

    formulas, n_cells = None, 0
    for number, cells in _cells(book(True)[title]):
        if number > MAX_ROWS or (n_cells := n_cells + len(cells)) > MAX_CELLS:
            raise _LimitError(
                f"{provenance.name}, sheet {quote(title)} is too large: the limit is "
                f"{MAX_ROWS:,} rows and {MAX_CELLS:,} cells, empty ones included."
            )
        if not cells:
            yield []
            continue
        values = [cell.value for cell in cells]
        doubtful = [
            cell
            for cell in (cells if None in values else ())
            if cell is not EMPTY_CELL and cell.value is None and cell.data_type == "n"
        ]
        if doubtful:
            formulas = formulas or _cells(book(False)[title])
            written = next(row for other, row in formulas if other == number)
            for cell in doubtful:
                if written[cell.column - 1].data_type == "f":
                    values[cell.column - 1] = UNCALCULATED + cell.coordinate
        yield values


def _choose_sheet(states: dict[str, str], rows: Any, provenance: Provenance) -> str:
    if (wanted := provenance.options.sheet) is not None:
        for title in states:
            if fold(title) == fold(wanted):
                return title
        titles = listing(list(states))
        raise ValueError(
            f"{provenance.name} has no sheet {quote(wanted)}. Its sheets are {titles}."
        )
    matches = {}
    for title, state in states.items():
        if state == "visible" and (sample := list(islice(rows(title), SAMPLE_ROWS))):
            n_names = max(count_expected(cells, provenance) for _, cells in sample)
            # A sheet of notes has one column, or one row.
            is_table = sum(len(cells) - cells.count(None) > 1 for _, cells in sample) > 1
            matches[title] = n_names, is_table, title == provenance.options.fallback.sheet
    if not matches:
        raise ValueError(f"{provenance.name} is empty.")
    best = [title for title, match in matches.items() if match == max(matches.values())]
    if len(best) > 1:
        raise ValueError(
            f"{provenance.name} has several sheets that could hold the table: {listing(best)}. "
            f"Choose one with {provenance.options.flag('sheet')}."
        )
    return best[0]


@contextmanager
def _blaming(provenance: Provenance) -> Iterator[None]:
    """openpyxl has no exception of its own for a file that it cannot follow."""
    try:
        yield
    except (_LimitError, MemoryError):
        raise
    except Exception as error:
        cause = describe(root := error.__cause__ or error)
        if isinstance(root, zlib.error):
            cause = "its compressed data is corrupt"
        elif isinstance(root, IndexError):
            cause = "it refers to a shared string or a style that it lacks"
        elif "openpyxl.styles" in cause:
            cause = "its styles are malformed, which saving it again from a spreadsheet mends"
        raise ValueError(
            f"{provenance.name} is not an xlsx workbook, or it is damaged: {cause}."
        ) from error
