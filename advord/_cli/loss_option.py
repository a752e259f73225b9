"""The ``--loss`` option, which ``fit``, ``game`` and ``derive`` share."""

import argparse
import math
import os
from fractions import Fraction
from typing import Any


def number(text: str) -> Fraction | float:
    """A decimal or a fraction such as 1/3, as written. NaN and infinity are refused later."""
    try:
        return Fraction(text) if "/" in text or math.isfinite(float(text)) else float(text)
    except ZeroDivisionError:
        raise ValueError(text) from None  # argparse reports this kind


def add_loss_arguments(parser: argparse.ArgumentParser) -> None:
    """Add ``--loss`` and the two options of abstention."""
    group = parser.add_argument_group("loss")
    group.add_argument(
        "--loss",
        help="absolute (the default), squared, zero_one, abstain, or a file that holds a matrix "
        "of costs with a row for each prediction and a column for each label",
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


def read_loss(args: argparse.Namespace, exact: bool = False) -> Any:
    """A name, an ``Abstain``, or the ``LossMatrix`` that a file holds."""
    from advord._ordinal.losses import NAMED_LOSSES, Abstain

    abstains = args.abstain_cost is not None or args.abstain_label is not None
    given = args.loss or ("abstain" if abstains else "absolute")
    name = given.lower().replace("-", "_")
    if name == "abstain":
        if args.abstain_cost is None:
            raise ValueError("Abstention needs a cost, as in --loss abstain --abstain-cost 0.3.")
        cost = args.abstain_cost if exact else float(args.abstain_cost)
        return Abstain(cost, label=args.abstain_label or "abstain")
    if abstains:
        raise ValueError(f"--abstain-cost and --abstain-label need --loss abstain, not {given}.")
    if name in NAMED_LOSSES:
        return name
    if not os.path.exists(given):
        raise ValueError(
            f"--loss takes {', '.join(NAMED_LOSSES)}, abstain, or a file that holds a matrix of "
            f"costs; {given!r} is none of these."
        )
    from advord._tables.loss_matrix import read_loss_matrix

    return read_loss_matrix(given, exact)


def read_game_loss(args: argparse.Namespace, exact: bool) -> Any:
    """A value for ``loss=``. With no levels to order it by, a matrix keeps its file's order."""
    from advord._tables.loss_matrix import LossMatrix

    loss = read_loss(args, exact)
    return loss.costs if isinstance(loss, LossMatrix) else loss
