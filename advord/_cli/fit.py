"""``advord fit``: from a table to a trained model and an estimate of its error."""

import argparse
import math
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from itertools import chain
from typing import Any

from advord._cli.arguments import (
    FILE_HELP,
    add_columns,
    add_loss_arguments,
    add_reading_arguments,
    add_table_arguments,
    loss_options,
    read_loss,
    table_options,
)
from advord._cli.output import MODEL, add_force_argument, check_output, plot
from advord._cli.report import fit_paragraphs, print_report
from advord._utils.options import option
from advord._utils.words import normalise, quote

# An option that is left at None takes the estimator's own default.
_ORDINAL = ("features", "C", "temperature")
_KERNEL = ("kernel", "gamma", "degree", "coef0", "n_landmarks")
_GAUSSIAN = ("shrinkage", "n_components")
_LOSS = loss_options()
_OPTIONS_OF = {
    "auto": (*_LOSS, "increasing", "decreasing"),
    "ordinal": (*_LOSS, *_ORDINAL, *_KERNEL, "tune"),
    "error": (*_GAUSSIAN, *_KERNEL, "tune"),
    "auc": (*_GAUSSIAN, *_KERNEL, "tune"),
}
_NONLINEAR = ("rbf", "laplacian", "poly")
_KERNELS_FOR = {
    "gamma": _NONLINEAR,
    "n_landmarks": _NONLINEAR,
    "degree": ("poly",),
    "coef0": ("poly",),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument("--target", metavar="COLUMN", help="the column to predict")
    parser.add_argument("--out", metavar="MODEL", help="save the model to this file")
    parser.add_argument("--plot", metavar="FILE.png", help="draw the plots that suit the model")
    add_force_argument(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")
    add_table_arguments(parser).add_argument(
        "--counts", metavar="COLUMN", help="in a frequency table, how often each row was observed"
    )
    _add_model_arguments(parser)
    add_reading_arguments(parser)


def _add_model_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model",
        choices=tuple(_OPTIONS_OF),
        help="auto: the most accurate, which tunes itself (the default, unless an option below "
        "needs the ordinal model); ordinal: one convex fit; error, auc: two classes, by error rate "
        "or by AUC",
    )
    for flag, direction in ("--increasing", "rise"), ("--decreasing", "fall"):
        add_columns(
            group, flag, f"columns with which the automatic model's level may only {direction}"
        )
    group.add_argument(
        "--folds",
        type=int,
        metavar="N",
        help="for the error's estimate (default: 5; the automatic model chooses its own)",
    )
    group.add_argument("--balanced", action="store_true", help="give each class the same weight")
    group.add_argument("--seed", type=int, default=0, help="for the folds and the model")
    group.add_argument(
        "--jobs",
        type=int,
        default=-1,
        metavar="N",
        help="threads of a search (default: one a core)",
    )
    add_loss_arguments(parser, others=("kappa",))
    group = parser.add_argument_group("ordinal model")
    group.add_argument(
        "--temperature",
        type=_number_or_word,
        metavar="T",
        help="auto (the default) gives probabilities under any loss; 0 is the paper's model",
    )
    group.add_argument(
        "--features", choices=("auto", "threshold", "multiclass"), help="the feature map"
    )
    group.add_argument("-C", "--C", type=float, help="larger fits more closely (default: 1)")
    group = parser.add_argument_group("ordinal, error and AUC models")
    group.add_argument(
        "--tune",
        action="store_true",
        default=None,
        help="search for C, gamma, or shrinkage and components, except any that you set",
    )
    group.add_argument("--kernel", choices=("linear", *_NONLINEAR), help="default: linear")
    group.add_argument("--gamma", type=_number_or_word, help="a number, or scale (the default)")
    group.add_argument("--degree", type=int, help="of the poly kernel (default: 3)")
    group.add_argument("--coef0", type=float, help="of the poly kernel (default: 1)")
    group.add_argument(
        "--n-landmarks", type=int, metavar="M", help="approximate the kernel, for many rows"
    )
    group = parser.add_argument_group("error and AUC models")
    group.add_argument("--shrinkage", type=_number_or_word, help="0 to 1, or auto (the default)")
    group.add_argument("--n-components", type=int, metavar="N", help="most Gaussians a class")


def _number_or_word(text: str) -> float | str:
    """The estimator judges the word."""
    try:
        return float(text)
    except ValueError:
        return text


def run(args: argparse.Namespace) -> int:
    if args.model is None and _given(args, (*_ORDINAL, *_KERNEL, "tune")):
        args.model = "ordinal"
    _check_arguments(args)
    if args.out is not None:
        check_output("--out", args.out, MODEL, args.file, force=args.force)
    with _killed_by_ctrl_c():
        if args.plot is not None:
            check_output("--plot", args.plot, plot("fit"), args.file, args.out, force=args.force)
        from advord._storage.model_file import save
        from advord._workflow.training import fit_table

        fit = fit_table(args.file, _options(args))
    if args.out is not None:
        save(fit.model, args.out)
    print_report(fit.report | {"out": args.out}, fit_paragraphs, args.json)
    if args.plot is not None:  # last, so that a failure to draw loses nothing else
        from advord._workflow.figure import write_figure

        write_figure(args.plot, fit)
    return 0


def _given(args: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    """Those of the options that the user set."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _check_arguments(args: argparse.Namespace) -> None:
    """Refuse an option that would have no effect, before the file is read."""
    model = args.model or "auto"
    for name in _given(args, dict.fromkeys(chain(*_OPTIONS_OF.values()))):
        if name not in _OPTIONS_OF[model]:
            flag = "--" + name.replace("_", "-")
            takers = " or ".join(other for other in _OPTIONS_OF if name in _OPTIONS_OF[other])
            raise ValueError(
                f"{flag} does not apply to --model {model}. It needs --model {takers}."
            )
    if model == "ordinal" and (args.loss or "").lower() == "kappa":
        raise ValueError("--loss kappa does not apply to --model ordinal. It needs --model auto.")
    for name in _given(args, _KERNELS_FOR):
        if args.kernel not in _KERNELS_FOR[name]:
            raise ValueError(f"{option(name)} needs --kernel {' or '.join(_KERNELS_FOR[name])}.")
    if both := {*map(normalise, args.increasing or ())} & {*map(normalise, args.decreasing or ())}:
        raise ValueError(f"--increasing and --decreasing both name {min(both)!r}.")
    if args.C is not None and not 0 < args.C < math.inf:
        raise ValueError(f"-C must be a finite number above 0; got {args.C:g}.")
    is_number = isinstance(args.temperature, float) and 0 <= args.temperature < math.inf
    if not (is_number or args.temperature in (None, "auto")):
        raise ValueError(
            f"--temperature must be auto, or a number from 0 up; got {quote(args.temperature)}."
        )
    if args.folds is not None and args.folds < 2:
        raise ValueError(f"--folds must be at least 2; got {args.folds}.")
    if args.out == "-":
        raise ValueError("--out needs a file's name: standard output carries the report.")


def _options(args: argparse.Namespace) -> Any:
    """An option that is not built here is the value of the flag of its name."""
    from advord._workflow.labelled import FitOptions

    monotone = dict.fromkeys(args.increasing or (), 1) | dict.fromkeys(args.decreasing or (), -1)
    values: dict[str, Any] = vars(args) | {
        "reading": table_options(args),
        "ignore": args.ignore or (),
        "loss": read_loss(args, others=("kappa",)),
        "monotone": monotone,
        "parameters": _given(args, (*_ORDINAL, *_KERNEL, *_GAUSSIAN)),
        "tune": bool(args.tune),
    }
    return FitOptions(**{field.name: values[field.name] for field in fields(FitOptions)})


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
