"""``advord game``: solve one game from typed potentials, and check the answer."""

import argparse
import json

from advord._cli.loss_option import add_loss_arguments, read_loss
from advord._text_tables import text_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "potentials", metavar="POTENTIAL", type=float, nargs="+", help="one a level, lowest first"
    )
    parser.add_argument(
        "--label", metavar="RANK", type=int, required=True, help="the true label, counting from 0"
    )
    add_loss_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from advord._games import solve_game, verify_games
    from advord._tables.loss_matrix import LossMatrix

    loss = read_loss(args)
    if isinstance(loss, LossMatrix):
        loss = loss.costs
    solution = solve_game(args.potentials, args.label, loss=loss)
    report = verify_games(args.potentials, args.label, loss=loss)
    if args.json:
        answer = {
            "value": solution.value,
            "lp_value": float(report.lp_values[0]),
            "predictor": solution.predictor.tolist(),
            "adversary": solution.adversary.tolist(),
            "max_error": report.max_error,
            "ok": report.ok,
        }
        print(json.dumps(answer))
        return 0 if report.ok else 1
    rows = [["rank", "potential", "predictor", "adversary"]]
    for rank, share in enumerate(solution.predictor):
        if (extra := rank + 1 - len(args.potentials)) > 0:
            rows.append([f"extra {extra}", "", f"{share:.4f}"])
        else:
            potential, adversary = args.potentials[rank], solution.adversary[rank]
            rows.append([str(rank), f"{potential:.6g}", f"{share:.4f}", f"{adversary:.4f}"])
    print(text_table(rows, widths=(8, 12, 12, 12)))
    print(f"\n{report}")
    return 0 if report.ok else 1
