"""``advord fit``: from a table to a trained model and an estimate of its error."""

import argparse
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from advord._cli.model_options import add_model_arguments, check_model_arguments
from advord._cli.printing import print_report
from advord._cli.reading import FILE_HELP, add_reading_arguments, check_output, comma_list


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument("--target", metavar="COLUMN", help="the column to predict")
    parser.add_argument("--out", metavar="MODEL", help="save the model to this file")
    parser.add_argument("--plot", metavar="FILE.png", help="draw the plots that suit the model")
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
    add_model_arguments(parser)
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> int:
    check_model_arguments(args)
    if args.out == "-":
        raise ValueError("--out needs a file's name: standard output carries the report.")
    if args.out is not None:
        check_output(args.out, args.file)
    with _killed_by_ctrl_c():
        if args.plot is not None:
            from advord._cli.fit_plot import check_plot, write_plot

            check_plot(args)
        from advord._cli.fit_report import build_report, paragraphs
        from advord._cli.training import load_training_set, train
        from advord._storage.model_file import save

        data = load_training_set(args)
        model, validation, search = train(data, args)
        report = build_report(args, data, model, validation)
    if args.out is not None:
        save(model, args.out)
    print_report(report, paragraphs, args.json)
    if args.plot is not None:  # last, so that a failure to draw loses nothing else
        write_plot(args.plot, data, model, report, search)
    return 0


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
