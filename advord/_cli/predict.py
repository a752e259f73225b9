"""``advord predict``: a saved model's predictions for a table, as CSV."""

import argparse
import os
import re
import sys
import warnings
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import Any

from advord._cli.checks import check_output
from advord._cli.reading import FILE_HELP, add_reading_arguments, comma_list, read_options
from advord._storage.atomic import atomic_write, held_back
from advord._utils.words import count, fold, printable, spell

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# A spreadsheet in another locale cuts at semicolons or tabs, and some programs at any line end.
_NEEDS_QUOTES = re.compile('[,";\t-\r\x1c-\x1e\x85\u2028\u2029]')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from advord fit or advord.save")
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument(
        "--out", default="-", metavar="CSV", help="where to write (default: standard output)"
    )
    parser.add_argument(
        "--keep",
        type=comma_list,
        action="extend",
        default=[],
        metavar="A,B",
        help="columns to copy beside the predictions, such as an id",
    )
    parser.add_argument(
        "--proba", action="store_true", help="add each level's probability, in columns p_LEVEL"
    )
    parser.add_argument(
        "--interval",
        type=float,
        metavar="COVERAGE",
        help="add the lowest and the highest level of a range that holds the label this often",
    )
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from advord._workflow.saved_model import SavedModel, predict_table

    if args.out != "-":
        check_output("--out", args.out, args.model, args.file)
    model = SavedModel.open(args.model)
    _check_outputs(args, model.predictor)
    answers = predict_table(
        model, args.file, read_options(args), args.keep, proba=args.proba, coverage=args.interval
    )
    is_shown = args.out == "-" or (os.path.exists(args.out) and not os.path.isfile(args.out))
    n_rows = first_row = last_row = 0
    # Standard output is held back too, so that a bad row cannot leave half a file behind a ">".
    with held_back(sys.stdout.buffer) if args.out == "-" else atomic_write(args.out) as file:
        for block, output in answers:
            for name in {*map(fold, args.keep)}.intersection(map(fold, output)):
                raise ValueError(
                    f"--keep cannot copy a column named {name!r}: the output has its own."
                )
            names = block.require(args.keep, " to keep")
            if not n_rows:  # as typed, unless a name was cut at its comma
                header = args.keep if len(names) == len(args.keep) else names
                file.write(_csv([[*header, *output]], is_shown))
            for name in names:
                block.column(name).require_calculated()
            columns = [*(block.columns[name] for name in names), *output.values()]
            file.write(_csv(zip(*(column.tolist() for column in columns), strict=True), is_shown))
            n_rows += len(block)
            first_row, last_row = first_row or block.rows[0], block.rows[-1]
    if n_skipped := last_row - first_row + 1 - n_rows:
        warnings.warn(
            f"Skipped {count(n_skipped, 'empty row')}, so the predictions do not line up with the "
            "file's rows. --keep COLUMN copies an id beside them.",
            stacklevel=1,
        )
    return 0


def _check_outputs(args: argparse.Namespace, predictor: Any) -> None:
    if args.interval is not None and not 0 < args.interval < 1:
        raise ValueError(
            f"--interval must lie between 0 and 1, as 0.9 does; got {args.interval:g}."
        )
    if args.interval is not None and not predictor.has_intervals:
        raise ValueError(f"{args.model} has no ranges for --interval. Fit it with --model auto.")
    if args.proba and not predictor.has_probabilities:
        raise ValueError(
            f"{args.model} has no probabilities for --proba. Fit an ordinal model with "
            "--temperature 1, or use --model auto."
        )


def _csv(rows: Iterable[Iterable[Any]], is_shown: bool) -> bytes:
    """``is_shown`` says that the text may reach a terminal, directly or through a pipe."""
    text = "".join((",".join(map(_cell, row)) or '""') + "\n" for row in rows)
    return (printable(text) if is_shown else text).encode(errors="backslashreplace")


@lru_cache(maxsize=2048, typed=True)
def _cell(value: Any) -> str:
    """The value as text. An apostrophe keeps a spreadsheet from running it as a formula."""
    if value is None or value != value:
        return ""
    if isinstance(value, Decimal):
        value = format(value, "f")
    text = value if isinstance(value, str) else spell(value)
    if fold(text).startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
