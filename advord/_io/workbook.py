"""Excel workbooks, as rows of cells."""

import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile

from advord._io.block import Block
from advord._io.column import UNCALCULATED
from advord._io.grid import SAMPLE_ROWS, Row, count_expected, grid_blocks, is_filled
from advord._io.options import Provenance
from advord._io.sources import RefusedError, require_few_cells
from advord._utils.options import option
from advord._utils.words import describe, listing, normalise, quote

MAX_ROWS = 2**20  # Excel's own
MAX_UNPACKED_BYTES = 2**31
# Real sheets pack about tenfold. Beyond the first bytes, a file may not unpack to more than this.
MAX_RATIO = 100
_FREE_BYTES = 2**18

_STRICT = b"http://purl.oclc.org/ooxml/"
# openpyxl reports this flag as set where the file leaves it out.
_ASKS_TO_CALCULATE = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")


def workbook_blocks(stream: IO[bytes], provenance: Provenance, block_cells: int) -> Iterator[Block]:
    """The table in the sheet that holds it. A formula gives its saved value."""
    import openpyxl  # slow to load, and most tables are text

    n_bytes = stream.seek(0, 2)
    with _blaming(provenance), warnings.catch_warnings():
        asks_to_calculate = _check_archive(stream, n_bytes, provenance.name)
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we skip
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
    with closing(book):

        def rows(sheet: Any) -> Iterator[Row]:
            with _blaming(provenance):
                yield from _rows(sheet, asks_to_calculate, n_bytes, provenance.name)

        sheet = _choose_sheet(book.worksheets, rows, provenance)
        n_cells = 0
        for block in grid_blocks(
            rows(sheet), provenance.with_dialect(sheet=sheet.title), block_cells
        ):
            n_cells += len(block) * len(block.columns)  # short rows are filled up by now
            require_few_cells(n_cells, n_bytes, provenance.name)
            yield block


def _check_archive(stream: IO[bytes], n_bytes: int, name: str) -> bool:
    """Refuse what is no ordinary workbook, and say whether it asks to be calculated on opening."""
    with ZipFile(stream) as archive:
        parts = archive.namelist()
        if "[Content_Types].xml" not in parts or "xl/workbook.bin" in parts:
            raise RefusedError(
                f"{name} is a zip archive, but not an xlsx workbook. Unpack the table, or save it "
                "as xlsx or CSV."
            )
        unpacked = sum(part.file_size for part in archive.infolist())
        if unpacked > min(MAX_UNPACKED_BYTES, _FREE_BYTES + MAX_RATIO * n_bytes):
            raise RefusedError(
                f"{name} unpacks to {unpacked / 2**20:,.1f} MiB. The limit for a workbook is "
                f"{MAX_UNPACKED_BYTES // 2**30} GiB, and {MAX_RATIO} times its size. Save the "
                "sheet as CSV."
            )
        if "_rels/.rels" in parts and _STRICT in archive.read("_rels/.rels"):
            raise RefusedError(
                f"{name} is a Strict Open XML workbook. Save it as an ordinary xlsx workbook, or "
                "as CSV."
            )
        books = (archive.read(part) for part in parts if part.endswith("workbook.xml"))
        return any(map(_ASKS_TO_CALCULATE.search, books))


def _stored_rows(sheet: Any) -> Iterator[tuple[int, list[dict[str, Any]]]]:
    """Only the cells that the file holds, each with whether it is a formula.

    ``iter_rows`` makes up every empty row and cell, and gives a formula or its value but not both.
    """
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> Any:
            cell = super().parse_cell(element)
            cell["is_formula"] = element.find(FORMULA_TAG) is not None
            return cell

    book = sheet.parent
    with sheet._get_source() as source:
        yield from Parser(
            source,
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        ).parse()


def _rows(sheet: Any, asks_to_calculate: bool, n_bytes: int, name: str) -> Iterator[Row]:
    """The rows that hold anything, up to their last value."""
    from openpyxl.utils import get_column_letter

    @cache
    def calculated_columns() -> set[int]:
        cells = (cell for _, row in _stored_rows(sheet) for cell in row)
        return {cell["column"] for cell in cells if cell["is_formula"] and not _is_zero(cell)}

    def is_uncalculated(cell: dict[str, Any]) -> bool:
        if cell["value"] is None:
            return bool(cell["data_type"] == "n")  # a saved text may be empty
        # Some writers save 0 for every formula, and leave the work to the spreadsheet.
        return asks_to_calculate and _is_zero(cell) and cell["column"] not in calculated_columns()

    n_cells = 0
    previous = 0
    for number, cells in _stored_rows(sheet):
        if number > MAX_ROWS:
            raise RefusedError(f"{name} is too large: the limit is {MAX_ROWS:,} rows.")
        if number <= previous:
            raise ValueError("its rows are out of order")
        previous = number
        values = {}
        for cell in cells:
            if cell["is_formula"] and is_uncalculated(cell):
                cell["value"] = f"{UNCALCULATED}{get_column_letter(cell['column'])}{number}"
            if cell["value"] is not None:
                values[cell["column"]] = cell["value"]
        if any(map(is_filled, values.values())):
            n_cells += max(values)
            require_few_cells(n_cells, n_bytes, name)
            yield number, list(map(values.get, range(1, max(values) + 1)))


def _is_zero(cell: dict[str, Any]) -> bool:
    """With a date's format, 0 reads as midnight."""
    return not cell["value"] or str(cell["value"]) == "00:00:00"


def _choose_sheet(sheets: list[Any], rows: Any, provenance: Provenance) -> Any:
    if (wanted := provenance.options.sheet) is not None:
        for sheet in sheets:
            if normalise(sheet.title) == normalise(wanted):
                return sheet
        titles = listing([sheet.title for sheet in sheets])
        raise ValueError(
            f"{provenance.name} has no sheet {quote(wanted)}. Its sheets are {titles}."
        )
    scores = {}
    for sheet in sheets:
        if sheet.sheet_state == "visible" and (sample := list(islice(rows(sheet), SAMPLE_ROWS))):
            filled = [[cell for cell in cells if cell is not None] for _, cells in sample]
            n_names = max(count_expected(cells, provenance) for cells in filled)
            # A sheet of notes has one column, or one row.
            is_table = sum(len(cells) > 1 for cells in filled) > 1
            scores[sheet] = n_names, is_table, sheet.title == provenance.options.fallback.sheet
    if not scores:
        raise ValueError(f"{provenance.name} is empty.")
    best = [sheet for sheet, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise ValueError(
            f"{provenance.name} has several sheets that could hold the table: "
            f"{listing([sheet.title for sheet in best])}. Choose one, as in "
            f"{option('sheet', best[0].title)}."
        )
    return best[0]


@contextmanager
def _blaming(provenance: Provenance) -> Iterator[None]:
    """openpyxl has no exception of its own for a file that it cannot follow."""
    try:
        yield
    except (RefusedError, MemoryError):
        raise
    except Exception as error:
        cause = describe(root := error.__cause__ or error)
        if isinstance(root, zlib.error):
            cause = "its compressed data is corrupt"
        elif isinstance(root, IndexError):
            cause = "it refers to a shared string or a style that it lacks"
        elif "openpyxl.styles" in cause:
            raise ValueError(
                f"{provenance.name} cannot be read: its styles are malformed, which saving it "
                "again from a spreadsheet mends."
            ) from error
        raise ValueError(
            f"{provenance.name} is not an xlsx workbook, or it is damaged: {cause}."
        ) from error
