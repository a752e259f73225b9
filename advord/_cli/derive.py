"""``advord derive``: print a loss's closed form, its consistency and its regret constant."""

import argparse
import json

from advord._cli.loss_option import add_loss_arguments, read_loss
from advord._ordinal.losses import StatedLoss

_NO_VERDICT = "The actions are not the labels, so argmax f is no decision for this loss."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--classes",
        metavar="K",
        type=int,
        help="the number of classes, unless the loss is a file or has level values",
    )
    add_loss_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from advord._games.consistency import decide_consistency
    from advord._games.derivation import bayes_risk
    from advord._ordinal.inputs import implied_n_classes

    loss = read_loss(args, exact=True)
    names_labels = True
    if not isinstance(loss, str | StatedLoss):
        names_labels = loss.names_every_label
        loss = loss.costs
    n_classes = implied_n_classes(loss) if args.classes is None else args.classes
    if n_classes is None or n_classes < 2:
        raise ValueError("Give at least 2 classes, as in --classes 4 or as columns of a loss file.")
    risk = bayes_risk(loss, n_classes)
    surrogate = risk.surrogate()
    if not args.json:  # first, since the verdict can still be refused
        print(f"The surrogate loss has {len(surrogate.offsets):,} pieces:\n\n{surrogate}\n")
    verdict = decide_consistency(risk) if risk.predicts_labels and names_labels else None
    if args.json:
        answer = vars(surrogate) | (vars(verdict) if verdict is not None else {"consistent": None})
        if answer.get("regret_constant") is not None:
            answer["regret_constant"] = str(answer["regret_constant"])  # JSON has no infinity
        print(json.dumps(answer, default=lambda fractions: fractions.astype(str).tolist()))
    else:
        print(_NO_VERDICT if verdict is None else verdict)
    return 0
