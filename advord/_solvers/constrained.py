"""Minimise the objective under the user's constraints and penalty, and bound the optimum.

The soft game takes proximal Newton steps, because Clarabel stalls on the exponential cones of a
thousand rows. The losses are smooth, so it is given their quadratic model instead, a problem the
size of the parameters, until that stops moving.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from advord._ordinal.losses import Soft
from advord._ordinal.problem import Certificate, Point, Problem
from advord._solvers.convex import answers
from advord._solvers.curvature import Curvature
from advord._solvers.linear_algebra import theta_damping, trust_radius
from advord._solvers.settings import Settings, progress
from advord._utils.typing import Floats
from advord.modeling._constrained import (
    MAX_NEWTON_PARAMETERS,
    ConstrainedProblem,
    Feasible,
    Restrictions,
)

_DEFAULT_STEPS = 200
_COOLING = 3.0
_STAGE_FALL = 1e-4  # a stage ends when a step gains less than this share of its entropy bonus
_NOISE = 1e-11  # a relative fall within the tolerance to which Clarabel solves each model
_STALLED_STEPS = 3
_HALVINGS = 40
_FLOORS = (1e-5, 1e-7, 1e-9)  # under which weights become zero: the highest that the gap allows


def solve_constrained(
    problem: Problem, centre: Floats, restrictions: Restrictions, solver: str, settings: Settings
) -> tuple[Point, Certificate, int, list[float]]:
    """The best feasible parameters, their certificate, the iterations, and each round's gap."""
    constrained = ConstrainedProblem(problem, centre, restrictions)
    best, bound = constrained.start()
    n_iter = 0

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
            bound = max(bound, constrained.lower_bound(claim))
            n_iter = count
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


def proximal_newton(
    constrained: ConstrainedProblem, point: Feasible, max_iter: int | None
) -> Iterator[tuple[Feasible, Floats, int]]:
    """Each step's parameters, the adversary's best reply to them, and the count of steps."""
    problem = constrained.problem
    loss = constrained.problem.loss
    assert isinstance(loss, Soft)
    # The model holds only while potentials move by about the temperature, so start from a high one.
    temperature = max(loss.temperature, loss.unit / 2)
    n_stalled = 0
    radius = first_radius = trust_radius(loss.unit, temperature)
    for n_steps in range(1, (max_iter or _DEFAULT_STEPS) + 1):
        stage = replace(problem, loss=Soft(loss.hard, temperature))
        before = point.objective(stage)
        theta = point.point.theta
        point = _step(constrained, stage, point, radius)
        radius = max(first_radius, 2 * np.abs(point.point.theta - theta).max(initial=0))
        yield point, _best_reply(stage, point).reshape(2 * loss.n_classes, -1).T, n_steps
        fall = before - point.objective(stage)
        if temperature == loss.temperature:
            n_stalled = 0 if fall > _NOISE * abs(before) else n_stalled + 1
            if n_stalled == _STALLED_STEPS:
                return
        elif not fall > _STAGE_FALL * min(temperature * problem.total_C, abs(before)):
            temperature = max(temperature / _COOLING, loss.temperature)


def _best_reply(stage: Problem, point: Feasible) -> Floats:
    """The adversary's two distributions, (2, K, n)."""
    assert isinstance(stage.loss, Soft)
    scores = stage.design.scores(point.point.coef)
    return stage.loss.soft_maxima(stage.features.potentials(scores, point.point.theta))[1]


def _step(
    constrained: ConstrainedProblem, stage: Problem, point: Feasible, radius: float
) -> Feasible:
    loss = stage.loss
    pair = _best_reply(stage, point)
    assert isinstance(loss, Soft)
    gradient = constrained.mismatch(loss.mixed(pair).T)
    weights = np.outer(loss.slopes.shares, stage.row_C) / loss.temperature
    rows = np.arange(len(stage.ranks))
    hessian = Curvature(stage.features, pair, weights).matrix(constrained.design, rows)
    theta = np.arange(point.point.coef.size, len(gradient))
    hessian[theta, theta] += theta_damping(gradient[theta], hessian[theta, theta], radius)
    if not np.isfinite(hessian).all():
        return point
    if (target := constrained.model_minimum(point, gradient, hessian)) is None:
        return point

    # The objective is convex along the step, so halving finds its least value within a factor of 2.
    before = point.objective(stage)
    best = target
    least_value = target.objective(stage)
    if abs(least_value - before) <= _NOISE * abs(before):
        return target  # too near the optimum for the objective to judge, though the gap still falls
    for share in 0.5 ** np.arange(1, _HALVINGS):
        trial = constrained.between(point, target, share)
        if (value := trial.objective(stage)) >= least_value and least_value < before:
            break
        best = trial
        least_value = value
    return best if least_value < before else point
