"""``advord game``: solve one game from typed potentials, and check the answer."""

import argparse
import json
from typing import Any

from advord._cli.loss_option import add_loss_arguments, number, read_game_loss
from advord._cli.printing import aligned


def add_arguments(parser: argparse.ArgumentParser) -> None:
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


def run(args: argparse.Namespace) -> int:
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
