"""``advord game`` and ``advord derive``: one game of a loss, and the closed form of them all."""

import argparse
import json
from typing import Any

from advord._cli.arguments import add_loss_arguments, number, read_game_loss, read_loss
from advord._cli.report import aligned
from advord._ordinal.losses import StatedLoss

_NO_VERDICT = "The actions are not the labels, so argmax f is no decision for this loss."


def add_game_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "potentials",
        metavar="POTENTIAL",
        type=number,
        nargs="+",
        help="one a level, lowest first; a decimal, or a fraction such as 1/3",
    )
    parser.add_argument(
        "--label", metavar="RANK", type=int, required=True, help="the true label, counting from 0"
    )
    parser.add_argument(
        "--temperature", metavar="T", type=float, default=0.0, help="above 0, solve the soft game"
    )
    parser.add_argument(
        "--exact", action="store_true", help="solve and prove in fractions; 0.1 means 1/10"
    )
    add_loss_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run_game(args: argparse.Namespace) -> int:
    from advord._games import solve_game, verify_games

    potentials = args.potentials if args.exact else list(map(float, args.potentials))
    game = {"loss": read_game_loss(args, args.exact), "temperature": args.temperature}
    solution = solve_game(potentials, args.label, method="exact" if args.exact else "auto", **game)
    claims: dict[str, Any] = vars(solution) | {"tol": 0} if args.exact else {}
    report = verify_games(potentials, args.label, **game, **claims)
    if args.json:
        answer = {
            "value": solution.value,
            "lp_value": report.lp_values.item(),
            "predictor": solution.predictor.tolist(),
            "adversary": solution.adversary.tolist(),
            "max_error": report.max_error,
            "ok": report.ok,
        }
        print(json.dumps(answer, default=str))  # a fraction is text, such as "1/3"
    else:
        print(_strategies(potentials, solution, args.exact), end="\n\n")
        proof = f"value {solution.value}, proved: neither strategy concedes anything"
        print(proof if args.exact and report.ok else report)
    return 0 if report.ok else 1


def _strategies(potentials: list[Any], solution: Any, exact: bool) -> str:
    size, share = ("  {!s}",) * 2 if exact else ("{:.6g}", "{:.4f}")
    rows = [["rank", "potential", "predictor", "adversary"]]
    for rank, played in enumerate(map(share.format, solution.predictor)):
        if (extra := rank + 1 - len(potentials)) > 0:
            rows.append([f"extra {extra}", "", played])
        else:
            against = share.format(solution.adversary[rank])
            rows.append([str(rank), size.format(potentials[rank]), played, against])
    return aligned("", rows, n_left=0)


def add_derive_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--classes",
        metavar="K",
        type=int,
        help="the number of classes, unless the loss is a file or has level values",
    )
    add_loss_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run_derive(args: argparse.Namespace) -> int:
    from advord._games.derivation import bayes_risk, decide_consistency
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
