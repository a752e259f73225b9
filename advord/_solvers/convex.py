"""Solve the cvxpy statement of Eq. (10), and read the parameters off its solution."""

from dataclasses import replace
from typing import Any

import numpy as np

from advord._ordinal.design import DesignMatrix, Gram
from advord._ordinal.problem import Point, Problem, Solution
from advord._solvers.settings import Settings
from advord.modeling._backend import solve_tightly
from advord.modeling._dual import state_dual
from advord.modeling._training_set import TrainingSet, require_training_size

# Tried in turn until our own gap is met. OSQP's adaptive step often loses to a fixed one here.
_ATTEMPTS: dict[str, list[dict[str, Any]]] = {
    "CLARABEL": [{}],
    "OSQP": [{"adaptive_rho": False, "rho": 0.3}, {}],
}


def solve_clarabel(problem: Problem, settings: Settings) -> Solution:
    return _solve(problem, settings, "CLARABEL")


def solve_osqp(problem: Problem, settings: Settings) -> Solution:
    return _solve(problem, settings, "OSQP")


def _solve(problem: Problem, settings: Settings, backend: str) -> Solution:
    if isinstance(problem.design, DesignMatrix):
        X = problem.design.X
        require_training_size(X.shape[0], X.size, min(X.shape), problem.features, problem.loss)
    data = TrainingSet(problem.ranks, problem.row_C, problem.features, problem.rho, problem.loss)
    dual = state_dual(problem.design, data)
    limit = {} if settings.max_iter is None else {"max_iter": settings.max_iter}
    # If no attempt gives values, the certificate of this answer tells the user its worth.
    best, least_gap, n_iter = Solution(problem.origin(), data.observed, 0), np.inf, 0
    for options in _ATTEMPTS[backend]:
        if not solve_tightly(
            dual.model.problem, backend, verbose=settings.verbose, **options, **limit
        ):
            continue
        n_iter += dual.model.problem.solver_stats.num_iters or 0
        solution = Solution(Point(*dual.parameters()), np.asarray(dual.model.adversary.value), 0)
        if (gap := problem.certify(solution).gap) < least_gap:
            best, least_gap = solution, gap
        if gap <= settings.tol:
            break
    best = replace(best, n_iter=n_iter)
    return _pruned(problem, best, settings.tol) if isinstance(problem.design, Gram) else best


def _pruned(problem: Problem, solution: Solution, tol: float) -> Solution:
    """These solvers never return an exact zero. Drop the small rows if the gap can afford it."""
    coef = solution.point.coef
    sizes = np.abs(coef).max(axis=1, keepdims=True) / problem.row_C[:, None]
    for floor in (1e-6, 1e-8, 1e-10, 1e-12):
        pruned = replace(solution, point=replace(solution.point, coef=coef * (sizes > floor)))
        if problem.certify(pruned).gap <= tol:
            return pruned
    return solution
