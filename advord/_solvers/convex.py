"""Solve the cvxpy statement of Eq. (10), and read the parameters off its solution.

OSQP converges fast if its step ``rho`` is large on the constraints that bind and small on the rest,
and slowly under any one step for all. It has no such setting, but scaling a constraint's row by
``sqrt(rho)`` has the same effect. So it runs in short rounds, and the rows are scaled between them.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import osqp

from advord._ordinal.design import DesignMatrix, Gram
from advord._ordinal.problem import Problem, Solution
from advord._solvers.settings import Settings, progress
from advord.modeling._backend import (
    QuadraticProgram,
    clarabel_attempts,
    osqp_lock,
    quadratic_program,
    solve_tightly,
)
from advord.modeling._training import state_dual
from advord.modeling._training_set import TrainingSet, require_training_size

_MOST_CLARABEL_ITERATIONS = 2**32 - 1  # it counts them in 32 bits
_OSQP_ITERATIONS = 10_000  # by default; the reference problems take under 3,000
_ROUND = 50  # iterations, enough to show which constraints bind
_GROWTH = 3.0  # of a binding constraint's step, from round to round
_LARGEST_STEP = 1e5  # more unequal steps would cost the linear solves their accuracy
_EQUALITY_FACTOR = 1e3  # OSQP's own, on the step of an equality

# The caller judges each round, so none of OSQP's own tests may end one.
_OSQP_SETTINGS = {
    "verbose": False,
    "scaling": 0,
    "adaptive_rho": False,
    "rho": 1.0,
    "sigma": 1e-4,  # at the default, such unequal steps cost the linear solves their accuracy
    "check_termination": 0,
    **dict.fromkeys(["eps_abs", "eps_rel", "eps_prim_inf", "eps_dual_inf"], 1e-30),
}


def solve_clarabel(problem: Problem, settings: Settings) -> Solution:
    return _solve(problem, settings, "clarabel")


def solve_osqp(problem: Problem, settings: Settings) -> Solution:
    return _solve(problem, settings, "osqp")


def answers(statement: Any, solver: str, unit: float, settings: Settings) -> Iterator[int]:
    """Load one answer after another into a cvxpy problem, and yield the iterations so far."""
    if solver == "osqp":
        yield from osqp_rounds(quadratic_program(statement), unit, settings.max_iter)
        return
    n_iter = 0
    limit = (
        {}
        if settings.max_iter is None
        else {"max_iter": min(settings.max_iter, _MOST_CLARABEL_ITERATIONS)}
    )
    for options in clarabel_attempts(statement):
        outcome = solve_tightly(statement, "CLARABEL", settings.verbose, **options, **limit)
        n_iter += outcome.n_iter
        if outcome:
            yield n_iter
        if outcome.n_iter == settings.max_iter:
            return


def _solve(problem: Problem, settings: Settings, solver: str) -> Solution:
    if isinstance(problem.design, DesignMatrix):
        X = problem.design.X
        n_scores = problem.features.n_scores
        require_training_size(X.shape[0], X.size, min(X.shape), n_scores, problem.loss)
    dual = state_dual(problem.design, data := TrainingSet.of(problem))
    # If no run gives values, the certificate of this answer tells the user its worth.
    best = Solution(problem.origin(), data.truthful, 0)
    least_gap = np.inf
    n_iter = 0
    with progress(settings, solver, "rounds") as record:
        for n_iter in answers(dual.problem, solver, problem.row_C.mean(), settings):
            solution = dual.solution(n_iter)
            record.record(gap := problem.certify(solution).gap)
            if gap < least_gap:
                best = solution
                least_gap = gap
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


def osqp_rounds(program: QuadraticProgram, unit: float, max_iter: int | None) -> Iterator[int]:
    """Load each round's answer into the program's variables, and yield the iterations so far.

    ``unit`` is the size of one row's share in the objective.
    """
    A = program.A.sorted_indices()
    lower = program.lower
    upper = program.upper
    P = program.P / unit
    q = program.q / unit
    # A step must outweigh the curvature of the variables that it holds.
    stiffness = np.sqrt(np.maximum(P.diagonal(), 1))
    row_sizes = abs(A.multiply(1 / stiffness)).max(axis=1).toarray().ravel()
    row_sizes[row_sizes == 0] = 1
    is_equality = lower == upper
    steps = np.where(is_equality, _LARGEST_STEP / _EQUALITY_FACTOR, 1.0)
    growth = np.full(len(steps), _GROWTH)
    was_binding = None

    scale = np.sqrt(steps) / row_sizes
    scaled = A.copy()
    scaled.data *= scale[A.indices]
    solver = osqp.OSQP()
    solver.setup(P, q, scaled, lower * scale, upper * scale, **_OSQP_SETTINGS)
    n_iter = 0
    limit = max_iter or _OSQP_ITERATIONS
    while n_iter < limit:
        solver.update_settings(max_iter=min(_ROUND, limit - n_iter))
        with osqp_lock:
            result = solver.solve(raise_error=False)
        n_iter += result.info.iter
        x = result.x.copy()
        y = result.y * scale
        result.x = x
        result.y = y * unit
        if not program.load(result):
            return
        yield n_iter

        binds = np.abs(y) * row_sizes > 1e-12
        if was_binding is not None:  # a constraint that comes and goes must settle, not cycle
            growth = np.where(binds == was_binding, np.minimum(growth**1.2, _GROWTH), growth**0.5)
        was_binding = binds
        moved = np.where(binds, steps * growth, steps / growth)
        steps = np.where(is_equality, steps, moved.clip(1 / _LARGEST_STEP, _LARGEST_STEP))
        scale = np.sqrt(steps) / row_sizes
        solver.update(Ax=A.data * scale[A.indices], l=lower * scale, u=upper * scale)
        solver.warm_start(x, y / scale)
