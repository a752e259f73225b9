"""Solve the cvxpy statement of Eq. (10), and read the parameters off its solution."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from advord._ordinal.design import DesignMatrix, Gram
from advord._ordinal.problem import Problem, Solution
from advord._solvers.osqp_rounds import osqp_rounds
from advord._solvers.settings import Settings, progress
from advord.modeling._backend import clarabel_attempts, quadratic_program, solve_tightly
from advord.modeling._training import state_dual
from advord.modeling._training_set import TrainingSet, require_training_size


def solve_clarabel(problem: Problem, settings: Settings) -> Solution:
    return _solve(problem, settings, "clarabel")


def solve_osqp(problem: Problem, settings: Settings) -> Solution:
    return _solve(problem, settings, "osqp")


def answers(statement: Any, solver: str, unit: float, settings: Settings) -> Iterator[int]:
    """Load one answer after another into a cvxpy problem, and yield the iterations so far."""
    if solver == "osqp":
        yield from osqp_rounds(quadratic_program(statement), unit, settings.max_iter)
        return
    n_iter, limit = 0, {} if settings.max_iter is None else {"max_iter": settings.max_iter}
    for options in clarabel_attempts(statement):
        outcome = solve_tightly(statement, "CLARABEL", settings.verbose, **options, **limit)
        n_iter += outcome.n_iter
        if outcome:
            yield n_iter
        if outcome.n_iter == settings.max_iter:
            return


def _solve(problem: Problem, settings: Settings, solver: str) -> Solution:
    if isinstance(problem.design, DesignMatrix):
        X, n_scores = problem.design.X, problem.features.n_scores
        require_training_size(X.shape[0], X.size, min(X.shape), n_scores, problem.loss)
    dual = state_dual(problem.design, data := TrainingSet.of(problem))
    # If no run gives values, the certificate of this answer tells the user its worth.
    best, least_gap, n_iter = Solution(problem.origin(), data.truthful, 0), np.inf, 0
    with progress(settings, solver, "rounds") as record:
        for n_iter in answers(dual.problem, solver, problem.row_C.mean(), settings):
            solution = dual.solution(n_iter)
            record.record(gap := problem.certify(solution).gap)
            if gap < least_gap:
                best, least_gap = solution, gap
            if gap <= settings.tol:
                break
    best = replace(best, n_iter=n_iter, gaps=record.gaps)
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
