"""``advord fit``: from a table to a trained model and an estimate of its error."""

import argparse
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any

from advord._cli.fit_report import paragraphs
from advord._cli.loss_option import read_loss
from advord._cli.model_options import PARAMETERS, add_model_arguments, check_model_arguments, given
from advord._cli.output import MODEL, add_force_argument, check_output, plot
from advord._cli.printing import print_report
from advord._cli.reading import FILE_HELP, add_reading_arguments, comma_list, read_options
from advord._cli.wording import in_flags
from advord._workflow.options import FitOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument("--target", metavar="COLUMN", help="the column to predict")
    parser.add_argument("--out", metavar="MODEL", help="save the model to this file")
    parser.add_argument("--plot", metavar="FILE.png", help="draw the plots that suit the model")
    add_force_argument(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")
    columns = parser.add_argument_group("labels and columns")
    scale = columns.add_mutually_exclusive_group()
    scale.add_argument("--order", type=comma_list, metavar="A,B,C", help="the levels, lowest first")
    scale.add_argument(
        "--bins", type=int, metavar="K", help="cut a continuous target into K equally full levels"
    )
    for flag, summary in (
        ("--ignore", "columns to leave out, such as an id"),
        ("--categorical", "columns to treat as categories even if they hold numbers"),
    ):
        columns.add_argument(
            flag, type=comma_list, action="extend", default=[], metavar="A,B", help=summary
        )
    columns.add_argument("--weights", metavar="COLUMN", help="how many times each row counts")
    columns.add_argument(
        "--groups", metavar="COLUMN", help="rows of one subject, which stay in one fold"
    )
    add_model_arguments(parser)
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> int:
    check_model_arguments(args)
    if args.out == "-":
        raise ValueError("--out needs a file's name: standard output carries the report.")
    if args.out is not None:
        check_output("--out", args.out, MODEL, args.file, force=args.force)
    with _killed_by_ctrl_c():
        if args.plot is not None:
            check_output("--plot", args.plot, plot("fit"), args.file, args.out, force=args.force)
        from advord._storage.model_file import save
        from advord._workflow.training import fit_table

        try:
            fit = fit_table(args.file, _options(args))
        except (ValueError, MemoryError) as error:
            raise ValueError(in_flags(str(error)) or "Out of memory.") from error
    for caution in fit.cautions:
        warnings.warn(in_flags(str(caution)), type(caution), stacklevel=1)
    if args.out is not None:
        save(fit.model, args.out)
    problem = fit.report["degenerate"] and in_flags(fit.report["degenerate"])
    print_report(fit.report | {"degenerate": problem, "out": args.out}, paragraphs, args.json)
    if args.plot is not None:  # last, so that a failure to draw loses nothing else
        from advord._workflow.figure import write_figure

        write_figure(args.plot, fit)
    return 0


def _options(args: argparse.Namespace) -> FitOptions:
    """An option that is not built here is the value of the flag of its name."""
    values: dict[str, Any] = vars(args) | {
        "reading": replace(read_options(args), categorical=tuple(args.categorical)),
        "loss": read_loss(args),
        "parameters": given(args, PARAMETERS),
    }
    return FitOptions(**{option.name: values[option.name] for option in fields(FitOptions)})


@contextmanager
def _killed_by_ctrl_c() -> Iterator[None]:
    """Python would wait for a long matrix product or for other threads, with nothing to save."""
    ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not ours or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
