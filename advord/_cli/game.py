"""``advord game``: solve one game from typed potentials, and check the answer."""

import argparse
import json
import re

from advord._cli.loss_option import add_loss_arguments, read_loss


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Left to itself, argparse takes -2e-1 for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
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
    n_classes = len(args.potentials)
    print(f"{'rank':>8}{'potential':>12}{'predictor':>12}{'adversary':>12}")
    for rank, share in enumerate(solution.predictor):
        if rank < n_classes:
            potential, adversary = args.potentials[rank], solution.adversary[rank]
            print(f"{rank:>8}{potential:>12.6g}{share:>12.4f}{adversary:>12.4f}")
        else:
            print(f"{f'extra {rank - n_classes + 1}':>8}{'':>12}{share:>12.4f}")
    print(f"\n{report}")
    return 0 if report.ok else 1
