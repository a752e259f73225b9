"""Damped Newton steps on the soft game, with continuation in the temperature.

The quadratic model holds only while the potentials move by about the temperature. So a low one is
reached through higher ones, and a run whose steps fall short heats up again.
"""

import numpy as np

from advord._ordinal.losses import Soft
from advord._ordinal.problem import Point, Problem, Solution
from advord._solvers.settings import Progress, Settings, progress
from advord._solvers.smooth.direction import NewtonSystem
from advord._solvers.smooth.iterate import Iterate
from advord._solvers.smooth.small import minimise_small
from advord._solvers.smooth.thresholds import ThresholdIterate
from advord._solvers.spaces.choice import blas_threads, space_of
from advord._solvers.spaces.small_system import small_table
from advord._utils.memory import require_memory
from advord._utils.typing import Floats

_DEFAULT_STEPS = 500
_FIRST_TEMPERATURE = 0.5  # in units of the loss; from here up a cold start needs no continuation
_COOLING = 3.0
_STAGE_DECREMENT = 1e-3  # a stage ends when a step promises less than this of its entropy bonus
_SHORT_STEP = 0.02
_MAX_REHEATS = 6
_THETA_REACH = 10.0  # the farthest that one step moves theta, in temperatures and units of the loss
_PRIOR_SHARE = 1e-6  # what a class without rows counts as in the first thresholds
_STALLED_STEPS = 4
_MAX_TRIALS = 50
_ARRAYS_A_POTENTIAL = 16


def solve_smooth(problem: Problem, settings: Settings) -> Solution:
    loss, (n_rows, features) = problem.loss, (len(problem.ranks), problem.features)
    assert isinstance(loss, Soft)
    n_numbers = n_rows * loss.n_classes + problem.design.n_coef * features.n_scores
    what = f"A fit on {n_rows:,} rows with {loss.n_classes:,} classes"
    require_memory(
        8 * _ARRAYS_A_POTENTIAL * n_numbers, what, "Use fewer rows, or merge neighbouring levels."
    )
    # An overflow shows in the gap, which is reported.
    with (
        progress(settings, "newton", "steps") as record,
        blas_threads(problem.design),
        np.errstate(all="ignore"),
    ):
        answer, pair = _solve(problem, loss, settings, record)
    adversary = pair.reshape(-1, n_rows).T
    return Solution(answer, adversary, len(record.gaps), record.gaps)


def _solve(
    problem: Problem, loss: Soft, settings: Settings, record: Progress
) -> tuple[Point, Floats]:
    """The answer, and the adversary's reply to it."""
    first_loss, start = _start(problem, loss, settings.start)
    has_thresholds, unit = problem.features.has_thresholds, loss.unit
    is_direct = has_thresholds and loss.temperature >= _FIRST_TEMPERATURE * unit
    if is_direct and (X := small_table(problem.design, len(start.theta))) is not None:
        limits = settings.aimed_gap, settings.max_iter or _DEFAULT_STEPS
        reach = _THETA_REACH * (loss.temperature + unit)
        start, pair = minimise_small(X, problem, loss, start, reach, *limits, record)
        if pair is not None:
            return start, pair
    weights = (space := space_of(problem.design)).vector(start.coef)
    kind = ThresholdIterate if has_thresholds else Iterate
    point = kind(problem, space, first_loss, weights, start.theta.copy(), space.scores(weights))
    point = _minimise(point, loss, settings, record)
    return Point(np.ascontiguousarray(space.coef(point.weights)), point.theta), point.game[1]


def _start(problem: Problem, loss: Soft, start: Point | None) -> tuple[Soft, Point]:
    """The first stage's game, and a point."""
    if start is None:
        if loss.temperature < (first := _FIRST_TEMPERATURE * loss.unit):
            loss = Soft(loss.hard, first)
        # Near the best model without weights, whose adversary plays the labels' own shares.
        totals = np.bincount(problem.ranks, problem.row_C, loss.n_classes)
        totals += _PRIOR_SHARE * totals.sum()
        potentials = (
            loss.temperature * np.log(totals) - loss.matrix[(loss.matrix @ totals).argmin()]
        )
        B, theta = problem.features.B, potentials[:-1] - potentials[1:]
        if not problem.features.has_thresholds:
            theta = np.linalg.lstsq(B - B.mean(axis=0), potentials)[0]
        start = Point(problem.origin().coef, theta)
    return loss, start


def _minimise(point: Iterate, loss: Soft, settings: Settings, record: Progress) -> Iterate:
    system, total_C = NewtonSystem(point.problem, point.space), point.problem.total_C
    last_stage: Iterate | None = None
    best: Iterate | None = None
    n_reheats = n_stalled = 0
    tol, unit = settings.aimed_gap, loss.unit
    while len(record.gaps) < (settings.max_iter or _DEFAULT_STEPS) and n_stalled < _STALLED_STEPS:
        temperature = point.loss.temperature
        if temperature == loss.temperature and point.gap <= tol:
            return point
        point, length, decrement = _newton_step(
            point, system, _THETA_REACH * (temperature + unit), tol
        )
        record.record(point.gap)
        is_noise = not length * decrement > 1e-13 * abs(point.objective)
        if temperature == loss.temperature:
            gains = best is None or point.gap < 0.5 * best.gap
            n_stalled = n_stalled + 1 if is_noise and not gains else 0
            if best is None or point.gap < best.gap or not is_noise:
                best = point
        if length < _SHORT_STEP and not is_noise and n_reheats < _MAX_REHEATS:
            point, last_stage = point.at_temperature(temperature * _COOLING), None
            n_reheats += 1
        elif temperature > loss.temperature and (
            is_noise or decrement < _STAGE_DECREMENT * min(temperature * total_C, point.objective)
        ):
            point, last_stage = _cooled(point, last_stage, loss.temperature), point
    point = point.at_temperature(loss.temperature)
    return point if best is None or point.gap < best.gap else best


def _cooled(point: Iterate, last_stage: Iterate | None, target: float) -> Iterate:
    """The start of the next stage. The optimum is nearly linear in a low temperature."""
    temperature = point.loss.temperature
    lower = temperature / _COOLING
    cooled = point.at_temperature(target if lower < 1.2 * target else lower)
    if last_stage is None:
        return cooled
    share = (cooled.loss.temperature - temperature) / (temperature - last_stage.loss.temperature)
    moves = point.weights - last_stage.weights, point.theta - last_stage.theta
    predicted = cooled.moved(share, *moves, point.scores - last_stage.scores)
    return predicted if predicted.objective < cooled.objective else cooled


def _newton_step(
    point: Iterate, system: NewtonSystem, reach: float, tol: float
) -> tuple[Iterate, float, float]:
    """The next point, the step's length, and its Newton decrement."""
    (gradient, theta_gradient), curvature = point.gradients, point.curvature()
    # A threshold far from every row has only rho to hold it, and would take the step over.
    curvature.theta_ridge = point.problem.rho + np.maximum(
        np.abs(theta_gradient) / reach - curvature.by_theta.diagonal(), 0
    )
    try:
        d_weights, d_theta, d_scores = system.solve(
            curvature, gradient, theta_gradient, tol * abs(point.objective)
        )
    except np.linalg.LinAlgError:
        return point, 0.0, 0.0
    decrement = -point.space.inner(gradient, d_weights) - float(theta_gradient @ d_theta)
    length = 1.0
    for _ in range(_MAX_TRIALS if 0 < decrement < np.inf else 0):
        trial = point.moved(length, d_weights, d_theta, d_scores)
        fall = point.objective - trial.objective
        # Armijo's test. Where the fall is too small to measure, the gap judges the step instead.
        if fall >= 0.1 * length * decrement or (
            length * decrement < 1e-9 * abs(point.objective) and trial.gap < point.gap
        ):
            return trial, length, decrement
        # The least of the parabola through both values, within safe bounds.
        length *= np.fmin(np.fmax(length * decrement / (2 * (length * decrement - fall)), 0.2), 0.6)
    return point, 0.0, decrement
