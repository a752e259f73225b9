"""The ``--loss`` option, which ``fit``, ``game`` and ``derive`` share."""

import argparse
import math
import os
from fractions import Fraction
from itertools import pairwise
from typing import Any


def number(text: str) -> Fraction | float:
    """A decimal or a fraction such as 1/3, as written. NaN and infinity are refused later."""
    try:
        return Fraction(text) if "/" in text or math.isfinite(float(text)) else float(text)
    except ZeroDivisionError:
        raise ValueError(text) from None  # argparse reports this kind


def numbers(text: str) -> list[Fraction | float]:
    """Numbers with commas between them."""
    return [number(item) for item in text.split(",")]


def add_loss_arguments(parser: argparse.ArgumentParser, others: tuple[str, ...] = ()) -> None:
    """Add ``--loss`` and the options of abstention and of the weighted absolute loss."""
    group = parser.add_argument_group("loss")
    group.add_argument(
        "--loss",
        help=f"absolute (the default), squared, zero_one, {', '.join((*others, 'abstain'))}, or a "
        "file that holds a matrix of costs with a row for each prediction and a column for each "
        "label",
    )
    group.add_argument(
        "--abstain-cost",
        type=number,
        metavar="COST",
        help="the cost of abstaining, where a wrong answer costs 1",
    )
    group.add_argument(
        "--abstain-label",
        metavar="TEXT",
        help="the prediction that marks an abstention (default: abstain)",
    )
    for flag, side in ("--under", "low"), ("--over", "high"):
        summary = f"weighs the absolute loss: the cost of each unit too {side} (default: 1)"
        group.add_argument(flag, type=number, metavar="COST", help=summary)
    group.add_argument(
        "--values",
        type=numbers,
        metavar="A,B,C",
        help="where each level lies for the absolute loss, lowest first (default: one apart)",
    )


def read_loss(args: argparse.Namespace, exact: bool = False, others: tuple[str, ...] = ()) -> Any:
    """A name, an ``Abstain``, a ``WeightedAbsolute``, or the ``LossMatrix`` that a file holds."""
    from advord._ordinal.losses import NAMED_LOSSES, Abstain

    abstains = args.abstain_cost is not None or args.abstain_label is not None
    given = args.loss or ("abstain" if abstains else "absolute")
    name = given.lower().replace("-", "_")
    if any(getattr(args, option) is not None for option in ("under", "over", "values")):
        if name != "absolute" or abstains:
            other = "abstain" if abstains else given
            raise ValueError(f"--under, --over and --values weigh the absolute loss, not {other}.")
        return _weighted_absolute(args, exact)
    if name == "abstain":
        if args.abstain_cost is None:
            raise ValueError("Abstention needs a cost, as in --loss abstain --abstain-cost 0.3.")
        cost = args.abstain_cost if exact else float(args.abstain_cost)
        return Abstain(cost, label=args.abstain_label or "abstain")
    if abstains:
        raise ValueError(f"--abstain-cost and --abstain-label need --loss abstain, not {given}.")
    names = dict.fromkeys((*NAMED_LOSSES, *others))
    if name in names:
        return name
    if not os.path.exists(given):
        raise ValueError(
            f"--loss takes {', '.join(names)}, abstain, or a file that holds a matrix of "
            f"costs; {given!r} is none of these."
        )
    from advord._io.loss_matrix import read_loss_matrix

    return read_loss_matrix(given, exact)


def _weighted_absolute(args: argparse.Namespace, exact: bool) -> Any:
    from advord._ordinal.losses import WeightedAbsolute

    as_typed: Any = (lambda value: value) if exact else float
    for name, cost in ("under", args.under), ("over", args.over):
        if cost is not None and not 0 < cost < math.inf:
            raise ValueError(f"--{name} must be a finite number above 0; got {float(cost):g}.")
    values = args.values and [as_typed(value) for value in args.values]
    if values and (
        len(values) < 2 or not all(-math.inf < a < b < math.inf for a, b in pairwise(values))
    ):
        raise ValueError("--values needs a finite number for each level, in rising order.")
    return WeightedAbsolute(as_typed(args.under or 1), as_typed(args.over or 1), values)


def read_game_loss(args: argparse.Namespace, exact: bool) -> Any:
    """A value for ``loss=``. With no levels to order it by, a matrix keeps its file's order."""
    from advord._io.loss_matrix import LossMatrix

    loss = read_loss(args, exact)
    return loss.costs if isinstance(loss, LossMatrix) else loss
