"""Functions from a problem to a solution. None of them marks its own work."""

from dataclasses import replace
from importlib import import_module

from scipy.optimize import isotonic_regression

from advord._ordinal.features import FeatureMap
from advord._ordinal.losses import Loss
from advord._ordinal.pieces import MAX_PIECES, WITHOUT_PIECES
from advord._ordinal.problem import Point, Problem, Solution
from advord._solvers.settings import Settings
from advord._utils.validation import check_choice

# Imported when chosen, since one needs numba and another cvxpy.
_SOLVERS = {
    "newton": ("newton.setup", "solve_newton"),
    "sag": ("sag", "solve_sag"),
    "clarabel": ("convex", "solve_clarabel"),
    "osqp": ("convex", "solve_osqp"),
}
_SMOOTH = ("smooth.newton", "solve_smooth")


def choose_solver(name: str, loss: Loss, features: FeatureMap, gram_side: int) -> str:
    """The solver that "auto" stands for. Refuses what cannot work, before allocating."""
    check_choice("solver", name, ("auto", *_SOLVERS))
    if loss.temperature and name in ("sag", "osqp"):
        raise ValueError(
            f"solver={name!r} cannot fit a temperature, which makes the loss smooth. Use "
            "solver='newton' or solver='clarabel', or temperature=0."
        )
    if loss.slopes is not None and name in ("auto", "newton"):
        return "newton"
    if name == "auto":
        name = "clarabel" if loss.pieces is None else "newton"
    if name == "newton" and loss.pieces is None:
        raise ValueError(
            f"solver='newton' cannot handle this loss with {loss.n_classes} classes: its game has "
            f"over {MAX_PIECES:,} pieces, or they are too much work to list. On a small table use "
            f"solver='clarabel', as solver='auto' does. {WITHOUT_PIECES}"
        )
    if name == "sag" and not loss.is_absolute:
        raise ValueError("solver='sag' handles loss='absolute' only. Use solver='auto'.")
    if name == "sag" and gram_side:
        raise ValueError(
            "solver='sag' needs kernel='linear' or n_landmarks. Use solver='newton' for an exact "
            "kernel model."
        )
    if name != "newton" and gram_side:
        from advord.modeling._training_set import require_training_size

        require_training_size(gram_side, 0, gram_side, features.n_scores, loss)
    return name


def solve(problem: Problem, name: str, settings: Settings) -> Solution:
    """Run the solver that ``choose_solver`` named."""
    module, function = _SMOOTH if name == "newton" and problem.loss.temperature else _SOLVERS[name]
    solution = getattr(import_module(f"{__name__}.{module}"), function)(problem, settings)
    return replace(solution, point=with_ordered_thresholds(problem, solution.point))


def with_ordered_thresholds(problem: Problem, point: Point) -> Point:
    theta = point.theta
    if problem.is_separable and (theta[1:] < theta[:-1]).any():
        # The tied thresholds of an empty class can cross a little. Pooling them raises no term.
        return replace(point, theta=isotonic_regression(theta).x.copy())
    return point
