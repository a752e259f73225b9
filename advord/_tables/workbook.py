"""Excel workbooks, as rows of cells."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from advord._tables.block import Origin
from advord._tables.grid import SAMPLE_ROWS, Row, count_expected, filled_rows
from advord._tables.words import fold, listing, quote


def workbook_rows(stream: IO[bytes], origin: Origin) -> Iterator[Row]:
    """The filled rows of the sheet that holds the table. A formula gives its saved value."""
    import openpyxl  # slow to load, and most tables are text

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we skip
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        with closing(book):
            yield from _rows(_choose_sheet(book.worksheets, origin))
    except (BadZipFile, KeyError, OSError, ParseError) as error:
        raise ValueError(f"{origin.name} is not an xlsx workbook, or it is damaged.") from error


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    return filled_rows(sheet.iter_rows(values_only=True))


def _choose_sheet(sheets: list[Any], origin: Origin) -> Any:
    if (wanted := origin.options.sheet) is not None:
        for sheet in sheets:
            if fold(sheet.title) == fold(wanted):
                return sheet
        titles = listing([sheet.title for sheet in sheets])
        raise ValueError(f"{origin.name} has no sheet {quote(wanted)}. Its sheets are {titles}.")
    matches = {}
    for sheet in sheets:
        if sheet.sheet_state == "visible" and (sample := list(islice(_rows(sheet), SAMPLE_ROWS))):
            n_names = max(count_expected(cells, origin) for _, cells in sample)
            # A sheet of notes has one column, or one row.
            is_table = sum(len(cells) - cells.count(None) > 1 for _, cells in sample) > 1
            matches[sheet] = n_names, is_table
    if not matches:
        raise ValueError(f"{origin.name} is empty.")
    best = [sheet for sheet, match in matches.items() if match == max(matches.values())]
    if len(best) > 1:
        raise ValueError(
            f"{origin.name} has several sheets that could hold the table: "
            f"{listing([sheet.title for sheet in best])}. Choose one with "
            f"{origin.options.flag('sheet')}."
        )
    return best[0]
