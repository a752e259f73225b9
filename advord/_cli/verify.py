"""``advord verify``: check the fast code against cvxpy on seeded random problems."""

import argparse
from itertools import product
from typing import Any

_CLASS_COUNTS = (2, 3, 5, 10, 30)
_OBJECTIVE_TOLERANCE = 2e-6  # the fast fit's own gap, and as much again for cvxpy's


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--games", metavar="N", type=int, default=100, help="games of each size (default: 100)"
    )
    parser.add_argument("--seed", type=int, default=0, help="seeds every problem (default: 0)")


def run(args: argparse.Namespace) -> int:
    import numpy as np
    from sklearn.metrics.pairwise import rbf_kernel

    from advord._estimators.ordinal import AdversarialOrdinalClassifier
    from advord._ordinal.losses import Abstain
    from advord._utils.validation import check_number

    check_number("--games", args.games, integer=True)
    check_number("--seed", args.seed, integer=True, strict=False)
    rng = np.random.default_rng(args.seed)
    passed = []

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
        optimum = state_dual(model.fit(X, y), grams[kernel], y).problem.solve()
        passed.append(check_optimum(f"{features}, {kernel}", model.objective_, optimum))
    return conclude(passed)


def check(what: str, error: float, tolerance: float) -> bool:
    """Print one line, and return whether the check passed."""
    passed = bool(error <= tolerance)
    print(f"  {'ok' if passed else 'FAILED':<7}{what}: {error:.1e} (at most {tolerance:.2g})")
    return passed


def check_games(name: str, potentials: Any, ranks: Any, loss: object = "absolute") -> bool:
    from advord._games import verify_games

    report = verify_games(potentials, ranks, loss=loss)
    what = f"{name}, {len(ranks)} games against their LPs"
    return check(what, report.max_error, report.tol * report.unit)


def check_optimum(name: str, objective: float, optimum: float) -> bool:
    what = f"{name}, objective {objective:.4f} against {optimum:.4f} from Eq. (10)"
    return check(what, abs(objective / optimum - 1), _OBJECTIVE_TOLERANCE)


def state_dual(model: Any, gram: Any, y: Any) -> Any:
    """Eq. (10) in cvxpy, for a model that was fitted with a numeric ``intercept_penalty``."""
    from advord.modeling import dual_qp

    return dual_qp(
        gram,
        y,
        n_classes=len(model.levels_),
        C=model.C,
        features=model.features_,
        fit_intercept=model.fit_intercept,
        intercept_penalty=model.intercept_penalty,
    )


def conclude(passed: list[bool]) -> int:
    """Print the verdict, and return the exit status."""
    print("\nAll checks passed." if all(passed) else f"\n{passed.count(False)} checks FAILED.")
    return 0 if all(passed) else 1
