"""``advord predict``: a saved model's predictions for a table, as CSV."""

import argparse
import gc
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import lru_cache
from typing import Any

from advord._cli.arguments import FILE_HELP, add_reading_arguments, comma_list, read_options
from advord._cli.output import TAB_SUFFIXES, add_force_argument, check_output, predictions
from advord._storage.atomic import atomic_write, held_back
from advord._utils.words import count, normalise, printable, spell

# These start as a formula does, and are none: signs alone, and a number or an amount.
_NO_FORMULA = re.compile(r"[-+=/ ]+|[+-][$\u00a3\u20ac]?[\d.,]+([eE][+-]?\d+| ?[%\u20ac])?")
# A spreadsheet in another locale cuts at semicolons or tabs, and some programs at any line end.
_NEEDS_QUOTES = re.compile('[,";\t-\r\x1c-\x1e\x85\u2028\u2029]')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from advord fit or advord.save")
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument(
        "--out", default="-", metavar="FILE", help="a CSV or TSV file (default: standard output)"
    )
    add_force_argument(parser)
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
    parser.add_argument(
        "--reasons",
        type=int,
        metavar="N",
        help="add the N columns that move each row's expected level most, and by how much",
    )
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with _imports_kept_from_collection():
        from advord._workflow.saved_model import SavedModel, predict_table

    if args.out != "-":
        check_output("--out", args.out, predictions(), args.model, args.file, force=args.force)
    model = SavedModel.open(args.model)
    _check_outputs(args, model.predictor)
    answers = predict_table(
        model,
        args.file,
        read_options(args),
        args.keep,
        proba=args.proba,
        coverage=args.interval,
        n_reasons=args.reasons or 0,
    )
    is_shown = args.out == "-" or (os.path.exists(args.out) and not os.path.isfile(args.out))
    delimiter = "\t" if args.out.lower().endswith(TAB_SUFFIXES) else ","
    n_rows = first_row = last_row = 0
    # Standard output is held back too, so that a bad row cannot leave half a file behind a ">".
    with held_back(sys.stdout.buffer) if args.out == "-" else atomic_write(args.out) as file:
        for block, output in answers:
            names = block.require(args.keep, " to keep")
            if not n_rows:
                _check_columns(args, block, output)
                # As typed, unless a name was cut at its comma.
                header = args.keep if len(names) == len(args.keep) else names
                file.write(
                    _lines([[_cell(name)] for name in [*header, *output]], delimiter, is_shown)
                )
            for name in names:
                block.column(name).require_calculated()
            columns = [*(block.columns[name] for name in names), *output.values()]
            file.write(_lines(list(map(_cells, columns)), delimiter, is_shown))
            n_rows += len(block)
            first_row = first_row or block.rows[0]
            last_row = block.rows[-1]
    if n_skipped := last_row - first_row + 1 - n_rows:
        warnings.warn(
            f"Skipped {count(n_skipped, 'empty row')}, so the predictions do not line up with the "
            "file's rows. --keep COLUMN copies an id beside them.",
            stacklevel=1,
        )
    return 0


@contextmanager
def _imports_kept_from_collection() -> Iterator[None]:
    """The garbage collector would search the modules' objects again and again, and at the exit."""
    if "pandas" in sys.modules or not gc.isenabled():  # the process belongs to a caller
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _check_outputs(args: argparse.Namespace, predictor: Any) -> None:
    if args.interval is not None and not 0 < args.interval < 1:
        raise ValueError(
            f"--interval must lie between 0 and 1, as 0.9 does; got {args.interval:g}."
        )
    if args.interval is not None and not predictor.has_intervals:
        raise ValueError(f"{args.model} has no ranges for --interval. Fit it with --model auto.")
    if args.reasons is not None and args.reasons < 1:
        raise ValueError(f"--reasons must be at least 1; got {args.reasons}.")
    if (args.proba or args.reasons) and not predictor.has_probabilities:
        raise ValueError(
            f"{args.model} has no probabilities for {'--proba' if args.proba else '--reasons'}. "
            "Fit the automatic model, or the ordinal one at its default temperature."
        )


def _check_columns(args: argparse.Namespace, block: Any, output: Iterable[str]) -> None:
    if clashes := set(map(normalise, args.keep)).intersection(map(normalise, output)):
        raise ValueError(
            f"--keep cannot copy a column named {min(clashes)!r}: the output has its own."
        )
    if args.out != "-":  # only now can another program's predictions be told from ours
        check_output("--out", args.out, predictions(block.find), force=args.force)


def _lines(columns: list[list[str]], delimiter: str, is_shown: bool) -> bytes:
    """``is_shown`` says that the text may reach a terminal, directly or through a pipe."""
    lines = map(delimiter.join, zip(*columns, strict=True))
    text = "\n".join([line or '""' for line in lines]) + "\n"
    return (printable(text) if is_shown else text).encode(errors="backslashreplace")


def _cells(column: Any) -> list[str]:
    values = column.tolist()
    if column.dtype == "float64":  # most probabilities differ, so a cache would only cost
        return [repr(value) if 0 < value < 1 else _cell(value) for value in values]
    return list(map(_cell, values))


@lru_cache(maxsize=2048, typed=True)
def _cell(value: Any) -> str:
    """The value as text. An apostrophe keeps a spreadsheet from running it as a formula."""
    if value is None or value != value:
        return ""
    if isinstance(value, Decimal):
        value = format(value, "f")
    text = value if isinstance(value, str) else spell(value)
    if normalise(text).startswith(("=", "+", "-", "@")) and not _NO_FORMULA.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
