"""The options that commands share: how to read a table, its columns' roles, and the loss."""

import argparse
import csv
import math
import os
from dataclasses import MISSING, Field, fields, replace
from fractions import Fraction
from typing import Any

from advord._io.options import ReadOptions
from advord._ordinal.losses import NAMED_LOSSES, STATED_LOSSES, StatedLoss
from advord._utils.words import spell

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


def add_table_arguments(parser: argparse.ArgumentParser) -> Any:
    """Add the options that ``read_labelled`` obeys, and return their group."""
    group = parser.add_argument_group("labels and columns")
    scale = group.add_mutually_exclusive_group()
    scale.add_argument("--order", type=comma_list, metavar="A,B,C", help="the levels, lowest first")
    scale.add_argument(
        "--bins", type=int, metavar="K", help="cut a continuous target into K equally full levels"
    )
    add_columns(group, "--ignore", "columns to leave out")
    add_columns(group, "--categorical", "columns to take as categories, whatever they hold")
    add_columns(group, "--numeric", "columns to take as numbers, even if they look like ids")
    add_columns(group, "--text", "columns to take as free text")
    group.add_argument(
        "--weights", metavar="COLUMN", help="survey weights, of which only the ratios matter"
    )
    group.add_argument("--groups", metavar="COLUMN", help="rows of one subject or cluster")
    return group


def table_options(args: argparse.Namespace) -> ReadOptions:
    """How to read the file, with the kinds of column that the user named."""
    return replace(
        read_options(args),
        categorical=tuple(args.categorical or ()),
        numeric=tuple(args.numeric or ()),
        text=tuple(args.text or ()),
    )


def add_columns(group: Any, flag: str, summary: str) -> None:
    group.add_argument(flag, type=comma_list, action="extend", metavar="A,B", help=summary)


def number(text: str) -> Fraction | float:
    """A decimal or a fraction such as 1/3, as written. NaN and infinity are refused later."""
    try:
        return Fraction(text) if "/" in text or math.isfinite(float(text)) else float(text)
    except ZeroDivisionError:
        raise ValueError(text) from None  # argparse reports this kind


def numbers(text: str) -> list[Fraction | float]:
    """Numbers with commas between them."""
    return [number(item) for item in text.split(",")]


def loss_options() -> tuple[str, ...]:
    """The names of all the options that ``add_loss_arguments`` adds."""
    parameters = (each for kind in STATED_LOSSES.values() for each in fields(kind))
    return ("loss", *(each.metadata["flag"] for each in parameters))


def add_loss_arguments(parser: argparse.ArgumentParser, others: tuple[str, ...] = ()) -> None:
    """Add ``--loss``, and a flag for each parameter of each loss."""
    group = parser.add_argument_group("loss")
    group.add_argument(
        "--loss",
        help=f"{', '.join(_names(others))}, or a file that holds a matrix of costs with a row for "
        "each prediction and a column for each label (default: absolute)",
    )
    for kind in STATED_LOSSES.values():
        for each in fields(kind):
            parse, metavar = _PARSERS[each.metadata["kind"]]
            summary = each.metadata["summary"]
            if each.default not in (MISSING, None):
                summary += f" (default: {spell(each.default)})"
            group.add_argument(_flag(each), type=parse, metavar=metavar, help=summary)


def read_loss(args: argparse.Namespace, exact: bool = False, others: tuple[str, ...] = ()) -> Any:
    """A name, a loss with parameters, or the ``LossMatrix`` that a file holds."""
    name = args.loss and args.loss.lower().replace("-", "_")
    stated = None
    for kind in STATED_LOSSES.values():
        given = [each for each in fields(kind) if getattr(args, each.metadata["flag"]) is not None]
        if given and name not in (None, kind.name):
            flags = " and ".join(map(_flag, given))
            verb = "needs" if len(given) == 1 else "need"
            raise ValueError(f"{flags} {verb} --loss {kind.name}, not {args.loss or name}.")
        if given or (name == kind.name and name not in NAMED_LOSSES):
            name = kind.name
            stated = _stated(kind, args, exact)
    if stated or not name or name in _names(others):
        return stated or name or "absolute"
    if not os.path.exists(args.loss):
        raise ValueError(
            f"--loss takes {', '.join(_names(others))}, or a file that holds a matrix of costs; "
            f"{args.loss!r} is none of these."
        )
    from advord._io.loss_matrix import read_loss_matrix

    return read_loss_matrix(args.loss, exact)


def read_game_loss(args: argparse.Namespace, exact: bool) -> Any:
    """A value for ``loss=``. With no levels to order it by, a matrix keeps its file's order."""
    loss = read_loss(args, exact)
    return loss if isinstance(loss, str | StatedLoss) else loss.costs


def _stated(kind: type[StatedLoss], args: argparse.Namespace, exact: bool) -> StatedLoss:
    parameters = {}
    for each in fields(kind):
        value = getattr(args, each.metadata["flag"])
        if value is None and each.default is MISSING:
            raise ValueError(f"--loss {kind.name} needs {_flag(each)}: {each.metadata['summary']}.")
        if value is not None:
            parameters[each.name] = value
    # Floats first, so that a refusal shows a number as it was typed.
    rounded = kind(**{name: _in_floats(value) for name, value in parameters.items()})
    return kind(**parameters) if exact else rounded


def _in_floats(value: Any) -> Any:
    if isinstance(value, list):
        return [float(item) for item in value]
    return value if isinstance(value, str) else float(value)


def _names(others: tuple[str, ...]) -> list[str]:
    stated = (kind.name for kind in STATED_LOSSES.values())
    return list(dict.fromkeys((*NAMED_LOSSES, *others, *stated)))


def _flag(parameter: Field[Any]) -> str:
    return "--" + parameter.metadata["flag"].replace("_", "-")


_PARSERS: dict[type, tuple[Any, str]] = {
    float: (number, "NUMBER"),
    list: (numbers, "A,B,C"),
    str: (str, "TEXT"),
}
