"""The ``--loss`` option, which ``fit``, ``game`` and ``derive`` share."""

import argparse
import math
import os
from dataclasses import MISSING, Field, fields
from fractions import Fraction
from typing import Any

from advord._ordinal.losses import NAMED_LOSSES, STATED_LOSSES, StatedLoss
from advord._utils.words import spell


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
