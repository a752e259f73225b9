"""Functions from a problem to a solution. None of them marks its own work."""

from dataclasses import dataclass, replace
from importlib import import_module

from scipy.optimize import isotonic_regression

from advord._ordinal.features import FeatureMap
from advord._ordinal.losses import Loss
from advord._ordinal.pieces import MAX_PIECES, WITHOUT_PIECES
from advord._ordinal.problem import Point, Problem, Solution
from advord._solvers.settings import Settings
from advord._utils.options import option
from advord._utils.validation import check_choice


@dataclass(frozen=True)
class Solver:
    """What a solver supports. Its functions are named, since one needs numba and another cvxpy."""

    hard: str
    soft: str | None = None  # the function for a game with a temperature, if there is one
    needs_pieces: bool = False  # unless the loss has slopes
    needs_absolute: bool = False
    takes_gram: bool = True
    reads_tiles: bool = False  # whether ``soft`` only multiplies by the design
    uses_cvxpy: bool = False
    is_random: bool = False
    remedy: str = "Standardise the columns, lower C, or use solver='newton'."  # for a missed tol

    def refusal(self, loss: Loss, has_gram: bool) -> str | None:
        """Why it cannot fit this, or None if it can."""
        newton = option("solver", "newton")
        if loss.temperature and self.soft is None:
            return (
                f"cannot fit a temperature, which makes the loss smooth. Use {newton} or "
                f"{option('solver', 'clarabel')}, or {option('temperature', 0)}."
            )
        if self.needs_pieces and loss.slopes is None and loss.pieces is None:
            return (
                f"cannot handle this loss with {loss.n_classes} classes: its game has over "
                f"{MAX_PIECES:,} pieces, or they are too much work to list. On a small table use "
                f"{option('solver', 'clarabel')}, as {option('solver', 'auto')} does. "
                f"{WITHOUT_PIECES}"
            )
        if self.needs_absolute and not loss.is_absolute:
            return f"handles {option('loss', 'absolute')} only. Use {option('solver', 'auto')}."
        if has_gram and not self.takes_gram:
            return (
                f"needs {option('kernel', 'linear')} or {option('n_landmarks')}. Use {newton} for "
                "an exact kernel model."
            )
        return None


# "auto" stands for the first that can fit.
SOLVERS = {
    "newton": Solver(
        "newton.solve_newton",
        "smooth.solve_smooth",
        needs_pieces=True,
        reads_tiles=True,
        remedy="Standardise the columns, lower C, or raise max_iter.",
    ),
    "clarabel": Solver("convex.solve_clarabel", "convex.solve_clarabel", uses_cvxpy=True),
    "osqp": Solver("convex.solve_osqp", uses_cvxpy=True),
    "sag": Solver(
        "sag.solve_sag",
        needs_absolute=True,
        takes_gram=False,
        is_random=True,
        remedy="SAG has no guarantee on this loss: raise tol or max_iter, or use solver='newton'.",
    ),
}


def choose_solver(name: str, loss: Loss, features: FeatureMap, gram_side: int) -> str:
    """The solver that "auto" stands for. Refuses what cannot work, before allocating."""
    check_choice("solver", name, ("auto", *SOLVERS))
    if name == "auto":
        name = next(key for key, each in SOLVERS.items() if not each.refusal(loss, gram_side > 0))
    elif refusal := SOLVERS[name].refusal(loss, gram_side > 0):
        raise ValueError(f"{option('solver', name)} {refusal}")
    if SOLVERS[name].uses_cvxpy and gram_side:
        from advord.modeling._training_set import require_training_size

        require_training_size(gram_side, 0, gram_side, features.n_scores, loss)
    return name


def solve(problem: Problem, name: str, settings: Settings) -> Solution:
    """Run the solver that ``choose_solver`` named."""
    path = SOLVERS[name].soft if problem.loss.temperature else SOLVERS[name].hard
    assert path is not None
    module, function = path.split(".")
    solution = getattr(import_module(f"{__name__}.{module}"), function)(problem, settings)
    return replace(solution, point=with_ordered_thresholds(problem, solution.point))


def with_ordered_thresholds(problem: Problem, point: Point) -> Point:
    theta = point.theta
    if problem.is_separable and (theta[1:] < theta[:-1]).any():
        # The tied thresholds of an empty class can cross a little. Pooling them raises no term.
        return replace(point, theta=isotonic_regression(theta).x.copy())
    return point
