"""``advord verify``: check the fast code against cvxpy on seeded random problems."""

import argparse
from itertools import product

_CLASS_COUNTS = (2, 3, 5, 10, 30)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--games", metavar="N", type=int, default=100, help="games of each size (default: 100)"
    )
    parser.add_argument("--seed", type=int, default=0, help="seeds every problem (default: 0)")


def run(args: argparse.Namespace) -> int:
    import numpy as np
    from sklearn.metrics.pairwise import rbf_kernel

    from advord._cli.cross_checks import check_games, check_optimum
    from advord._estimators.ordinal import AdversarialOrdinalClassifier
    from advord._ordinal.losses import Abstain
    from advord._utils.validation import check_number

    check_number("--games", args.games, integer=True)
    check_number("--seed", args.seed, integer=True, strict=False)
    rng, passed = np.random.default_rng(args.seed), []

    print("Random games, half of them with ties: values and both strategies")
    games: list[tuple[str, object, int]] = [
        *(("absolute", "absolute", n_classes) for n_classes in _CLASS_COUNTS),
        ("squared", "squared", 5),
        ("zero-one", "zero_one", 5),
        ("abstention", Abstain(0.3), 5),
        ("a random matrix", rng.uniform(0, 3, size=(6, 5)), 5),
    ]
    for name, loss, n_classes in games:
        potentials = rng.normal(scale=2, size=(args.games, n_classes))
        potentials[::2] = potentials[::2].round()
        ranks = rng.integers(n_classes, size=args.games)
        passed.append(check_games(f"{name}, K = {n_classes}", potentials, ranks, loss))

    print("Random training problems: the Newton solver against cvxpy")
    X = rng.normal(size=(60, 3))
    y = (X.sum(axis=1) + rng.normal(size=60)).argsort().argsort() // 15
    grams = {"linear": X @ X.T, "rbf": rbf_kernel(X, gamma=0.5)}
    for features, kernel in product(("threshold", "multiclass"), grams):
        model = AdversarialOrdinalClassifier(
            features=features, kernel=kernel, gamma=0.5, temperature=0, intercept_penalty=1.0
        )
        passed.append(check_optimum(f"{features}, {kernel}", model.fit(X, y), grams[kernel], y))

    print("All checks passed." if all(passed) else f"{passed.count(False)} checks FAILED.")
    return 0 if all(passed) else 1
