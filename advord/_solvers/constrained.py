"""Minimise the objective under the user's constraints and penalty, and bound the optimum."""

from collections.abc import Iterator

from advord._ordinal.problem import Certificate, Point, Problem
from advord._solvers.convex import answers
from advord._solvers.proximal_newton import proximal_newton
from advord._solvers.settings import Settings, progress
from advord._utils.typing import Floats
from advord.modeling._constrained import (
    MAX_NEWTON_PARAMETERS,
    ConstrainedProblem,
    Feasible,
    Restrictions,
)

_FLOORS = (1e-5, 1e-7, 1e-9)  # under which weights become zero: the highest that the gap allows


def solve_constrained(
    problem: Problem, centre: Floats, restrictions: Restrictions, solver: str, settings: Settings
) -> tuple[Point, Certificate, int, list[float]]:
    """The best feasible parameters, their certificate, the iterations, and each round's gap."""
    constrained = ConstrainedProblem(problem, centre, restrictions)
    (best, bound), n_iter = constrained.start(), 0

    def certificate(feasible: Feasible) -> Certificate:
        return Certificate.between(feasible.objective(problem), bound, problem.total_C)

    rounds: Iterator[tuple[Feasible | None, Floats, int]]
    if (
        problem.loss.temperature
        and best.point.coef.size + best.point.theta.size <= MAX_NEWTON_PARAMETERS
    ):
        rounds = proximal_newton(constrained, best, settings.max_iter)
    else:
        rounds = _whole_problem(constrained, solver, settings)
    with progress(settings, solver, "rounds") as record:
        for feasible, claim, count in rounds:
            if feasible is not None:
                best = min(feasible, best, key=lambda each: each.objective(problem))
            bound, n_iter = max(bound, constrained.lower_bound(claim)), count
            record.record(certificate(best).gap)
            if record.gaps[-1] <= settings.tol:
                break
    # These solvers never return an exact zero, which is the point of a sign or an L1 penalty.
    candidates = filter(None, (constrained.pruned(best, floor) for floor in _FLOORS))
    best = next((each for each in candidates if certificate(each).gap <= settings.tol), best)
    return best.point, certificate(best), n_iter, record.gaps


def _whole_problem(
    constrained: ConstrainedProblem, solver: str, settings: Settings
) -> Iterator[tuple[Feasible | None, Floats, int]]:
    statement, games = constrained.state()
    if solver == "osqp" and not statement.is_qp():
        raise ValueError(
            "solver='osqp' needs linear constraints, and a penalty that is quadratic or piecewise "
            "linear. Use solver='clarabel'."
        )
    for n_iter in answers(statement, solver, constrained.problem.row_C.mean(), settings):
        yield constrained.nearest_feasible(), games.claim(), n_iter
