"""The checks of a fitted model against cvxpy, which ``demo`` and ``verify`` print."""

from advord._estimators.ordinal import AdversarialOrdinalClassifier
from advord._games import verify_games
from advord._utils.typing import Floats, Ints
from advord.modeling import dual_qp

_OBJECTIVE_TOLERANCE = 2e-6


def report(what: str, error: float, tolerance: float) -> bool:
    """Print one line, and return whether the check passed."""
    passed = bool(error <= tolerance)
    print(f"  {'ok' if passed else 'FAILED':<7}{what}: {error:.1e} (at most {tolerance:g})")
    return passed


def check_games(name: str, potentials: Floats, ranks: Ints, loss: object = "absolute") -> bool:
    games = verify_games(potentials, ranks, loss=loss)
    return report(f"{name}, {len(ranks)} games against their LPs", games.max_error, games.tol)


def check_optimum(name: str, model: AdversarialOrdinalClassifier, gram: Floats, y: Ints) -> bool:
    """Compare a model that was fitted with a numeric ``intercept_penalty`` with Eq. (10)."""
    optimum = dual_qp(
        gram,
        y,
        n_classes=len(model.levels_),
        C=model.C,
        features=model.features_,
        fit_intercept=model.fit_intercept,
        intercept_penalty=float(model.intercept_penalty),
    ).problem.solve()
    what = f"{name}, objective {model.objective_:.4f} against {optimum:.4f} from Eq. (10)"
    return report(what, abs(model.objective_ / optimum - 1), _OBJECTIVE_TOLERANCE)
