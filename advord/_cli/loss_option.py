"""The ``--loss`` option, which ``fit`` and ``game`` share."""

import argparse
import os
from typing import Any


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
        type=float,
        metavar="COST",
        help="the cost of abstaining, where a wrong answer costs 1",
    )
    group.add_argument(
        "--abstain-label",
        metavar="TEXT",
        help="the prediction that marks an abstention (default: abstain)",
    )


def read_loss(args: argparse.Namespace) -> Any:
    """A name, an ``Abstain``, or the ``LossMatrix`` that a file holds."""
    from advord._ordinal.losses import NAMED_LOSSES, Abstain

    abstains = args.abstain_cost is not None or args.abstain_label is not None
    given = args.loss or ("abstain" if abstains else "absolute")
    name = given.lower().replace("-", "_")
    if name == "abstain":
        if args.abstain_cost is None:
            raise ValueError("Abstention needs a cost, as in --loss abstain --abstain-cost 0.3.")
        return Abstain(args.abstain_cost, label=args.abstain_label or "abstain")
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

    return read_loss_matrix(given)
