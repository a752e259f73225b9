"""The options that say how to read a table."""

import argparse
import csv

from advord._io.options import ReadOptions

FILE_HELP = "CSV, TSV, xlsx, Parquet, JSON, ARFF, Stata, SPSS or LIBSVM; - for standard input"


def comma_list(text: str) -> list[str]:
    """Items with commas between them. One that holds a comma goes in double quotes."""
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True), [])]


def row_numbers(text: str) -> list[int]:
    """Whole numbers with commas between them."""
    return [int(number) for number in text.split(",")]


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that settle an ambiguous file."""
    group = parser.add_argument_group("reading the file (needed only where it is ambiguous)")
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    group.add_argument("--delimiter", metavar="CHAR", help="between cells; or tab, or space")
    group.add_argument("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    group.add_argument("--encoding", metavar="NAME", help="if neither Unicode nor Windows-1252")
    group.add_argument(
        "--header-row",
        type=row_numbers,
        metavar="N",
        help="the row of column names, counted from 1; 1,2 joins two rows; 0 if there is none",
    )
    group.add_argument(
        "--skip-rows", type=int, metavar="N", help="drop this many rows under the header"
    )
    group.add_argument(
        "--na",
        action="append",
        default=[],
        metavar="TEXT",
        help="one more spelling of a missing value; may be repeated",
    )


def read_options(args: argparse.Namespace) -> ReadOptions:
    """What ``add_reading_arguments`` collected."""
    names = "sheet", "delimiter", "decimal", "encoding", "header_row", "skip_rows"
    given = {name: getattr(args, name) for name in names}
    return ReadOptions(**given, na=tuple(args.na))
