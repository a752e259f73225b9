"""Damped Newton steps on the soft game, with continuation in the temperature.

The quadratic model holds only while the potentials move by about the temperature. So a low one is
reached through higher ones, and a run whose steps fall short heats up again.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from advord._ordinal.design import DesignMatrix, Gram
from advord._ordinal.losses import Soft
from advord._ordinal.problem import Point, Problem, Solution, relative_gap
from advord._ordinal.tiles import LandmarkColumns
from advord._solvers.curvature import Curvature, Direction
from advord._solvers.linear_algebra import (
    centre_across_classes,
    line_search,
    solve_in_weights,
    theta_damping,
    trust_radius,
)
from advord._solvers.settings import Progress, Settings, progress
from advord._solvers.small_system import SmallSystem, small_table
from advord._solvers.smooth.game import Iterate, ThresholdIterate, differentiate, play, workspace
from advord._solvers.smooth.kernel import KernelSystem
from advord._solvers.smooth.principal import PrincipalSystem
from advord._solvers.spaces import Space, blas_threads, space_of
from advord._utils.memory import require_memory
from advord._utils.typing import Floats
from advord._utils.validation import issparse

_DEFAULT_STEPS = 500
_FIRST_TEMPERATURE = 0.5  # in units of the loss; from here up a cold start needs no continuation
_COOLING = 3.0  # the ratio of one stage's temperature to the next one's
_STAGE_DECREMENT = 1e-3  # a stage ends when a step promises less than this of its entropy bonus
_SHORT_STEP = 0.02  # a shorter step shows the game too cold for the distance still to go
_MAX_REHEATS = 6  # so that heating and cooling cannot cycle
_SAMPLED_ROWS = 100_000  # with fewer, a sample's fit costs what it saves
_SAMPLED_ROWS_A_COLUMN = 200  # with fewer, a sample's answer is mostly noise
_SAMPLED_SHARE = 0.1
_SAMPLE_TOLERANCE = 0.1  # a sample is no nearer than this to the whole anyway
_PRIOR_SHARE = 1e-6  # what a class without rows counts as in the first thresholds
_STALLED_STEPS = 4  # lost in rounding, one after another
_MAX_TRIALS = 50  # enough to shorten a step until rounding hides it
_ARRAYS_A_POTENTIAL = 16  # at the peak of a step's memory
_SMALL_STEPS = 20  # on a small table, before the general method takes over
_SMALL_SHORT_STEP = 0.002  # it also takes over after a step this short, and heats the game up
# A full step falls by half the decrement on a parabola, and by more on the way to separating the
# classes. Then a longer one saves steps.
_LARGE_FALL = 0.55
_LENGTH_A_FALL = 8.0  # an exponential loss falls by 0.63, and gains from the longest step
_LONG_STEP = 2.0
# Beside the ridge's curvature of 1, rows that together add less than this change a step little.
_NEGLIGIBLE = 1e-3
_FACTORED_WEIGHTS = 1200  # of several scores on dense columns; with more, iterating is quicker
_FACTORED_TERMS = 500  # and likewise for a system with an equation for each of the Hessian's terms
_SPARSE_FACTOR_FLOPS = 1e8  # of a factor on sparse rows, which it reads as dense ones


def solve_smooth(problem: Problem, settings: Settings) -> Solution:
    loss = problem.loss
    (n_rows, features) = (len(problem.ranks), problem.features)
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
    first_loss, start = _start(problem, loss, settings.start or _from_sample(problem, loss))
    has_thresholds = problem.features.has_thresholds
    unit = loss.unit
    is_direct = has_thresholds and loss.temperature >= _FIRST_TEMPERATURE * unit
    if is_direct and (X := small_table(problem.design, len(start.theta))) is not None:
        limits = settings.aimed_gap, settings.max_iter or _DEFAULT_STEPS
        radius = trust_radius(unit, loss.temperature)
        start, pair = _minimise_small(X, problem, loss, start, radius, *limits, record)
        if pair is not None:
            return start, pair
    weights = (space := space_of(problem.design)).vector(start.coef)
    kind = ThresholdIterate if has_thresholds else Iterate
    point = kind(problem, space, first_loss, weights, start.theta.copy(), space.scores(weights))
    point = _minimise(point, loss, settings, record)
    return Point(np.ascontiguousarray(space.coef(point.weights)), point.theta), point.game[1]


def _from_sample(problem: Problem, loss: Soft) -> Point | None:
    """On a tall table, the rough answer on a part of the rows saves the first steps on all."""
    design = problem.design
    n_rows = len(problem.ranks)
    is_tall = n_rows >= max(_SAMPLED_ROWS, _SAMPLED_ROWS_A_COLUMN * design.n_coef)
    if not is_tall or loss.temperature < _FIRST_TEMPERATURE * loss.unit:
        return None
    rows = np.flatnonzero(np.random.default_rng(0).random(n_rows) < _SAMPLED_SHARE)
    row_C = problem.row_C[rows] * (problem.total_C / problem.row_C[rows].sum())
    sample = replace(problem, design=design.take(rows), ranks=problem.ranks[rows], row_C=row_C)
    return _solve(sample, loss, Settings(_SAMPLE_TOLERANCE), Progress())[0]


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
        B = problem.features.B
        theta = potentials[:-1] - potentials[1:]
        if not problem.features.has_thresholds:
            theta = np.linalg.lstsq(B - B.mean(axis=0), potentials)[0]
        start = Point(problem.origin().coef, theta)
    return loss, start


def _minimise(point: Iterate, loss: Soft, settings: Settings, record: Progress) -> Iterate:
    system = NewtonSystem(point.problem, point.space)
    total_C = point.problem.total_C
    last_stage: Iterate | None = None
    best: Iterate | None = None
    n_reheats = n_stalled = 0
    tol = settings.aimed_gap
    unit = loss.unit
    while len(record.gaps) < (settings.max_iter or _DEFAULT_STEPS) and n_stalled < _STALLED_STEPS:
        temperature = point.loss.temperature
        if temperature == loss.temperature and point.gap <= tol:
            return point
        point, length, decrement = _newton_step(point, system, trust_radius(unit, temperature), tol)
        record.record(point.gap)
        is_noise = not length * decrement > 1e-13 * abs(point.objective)
        if temperature == loss.temperature:
            gains = best is None or point.gap < 0.5 * best.gap
            n_stalled = n_stalled + 1 if is_noise and not gains else 0
            if best is None or point.gap < best.gap or not is_noise:
                best = point
        if length < _SHORT_STEP and not is_noise and n_reheats < _MAX_REHEATS:
            point = point.at_temperature(temperature * _COOLING)
            last_stage = None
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
    point: Iterate, system: "NewtonSystem", radius: float, tol: float
) -> tuple[Iterate, float, float]:
    """The next point, the step's length, and its Newton decrement."""
    gradient, theta_gradient = point.gradients
    curvature = point.curvature()
    damping = theta_damping(theta_gradient, curvature.by_theta.diagonal(), radius)
    curvature.theta_ridge = point.problem.rho + damping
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
        if length == 1 and fall > _LARGE_FALL * decrement:
            longer = point.moved(_longer(fall / decrement), d_weights, d_theta, d_scores)
            return longer if longer.objective < trial.objective else trial, length, decrement
        # Armijo's test. Where the fall is too small to measure, the gap judges the step instead.
        if fall >= 0.1 * length * decrement or (
            length * decrement < 1e-9 * abs(point.objective) and trial.gap < point.gap
        ):
            return trial, length, decrement
        # The least of the parabola through both values, within safe bounds.
        length *= np.fmin(np.fmax(length * decrement / (2 * (length * decrement - fall)), 0.2), 0.6)
    return point, 0.0, decrement


def _longer(share: float) -> float:
    """The length to try after a full step that fell by this share of the decrement."""
    return min(1 + _LENGTH_A_FALL * (share - 0.5), _LONG_STEP)


def _minimise_small(
    X: Floats,
    problem: Problem,
    loss: Soft,
    start: Point,
    radius: float,
    tol: float,
    max_steps: int,
    record: Progress,
) -> tuple[Point, Floats | None]:
    """The point reached and, if its gap is within ``tol``, the adversary's reply there."""
    system = SmallSystem(X, problem.rho, start)
    row_C = problem.row_C
    n_theta = len(start.theta)
    pair = np.empty((2, n_theta + 1, len(X)))
    totals = np.empty((2, len(X)))
    game = loss.tilts, loss.shares, loss.temperature
    rows = problem.ranks, row_C, pair, totals, system.by_score, system.by_theta
    weights = loss.shares[:, None] * row_C
    log_weights = loss.temperature * weights.ravel()
    curvature_weights = weights / loss.temperature
    objective = gap = first = decrement = 0.0

    def evaluate() -> float:
        nonlocal objective, gap
        system.by_score[:] = system.by_theta[:] = 0
        value = play(problem.features.B.dot(system.theta), *game, system.scores, *rows)
        ridge, residual, slope = system.complete_gradient()
        objective = value + float(np.log(totals.ravel()).dot(log_weights)) + ridge
        gap = relative_gap(residual, objective, problem.total_C)
        return slope

    def visit(length: float) -> tuple[float, float]:
        system.move(length)
        return evaluate() + decrement, first - objective

    evaluate()
    tails = workspace(n_theta)
    theta_block = np.empty((n_theta, n_theta))
    for _ in range(min(_SMALL_STEPS, max_steps)):
        if gap <= tol:
            break
        system.curvatures[:] = theta_block[:] = 0
        differentiate(pair, curvature_weights, tails, system.curvatures, theta_block)
        first = objective
        decrement = system.find_direction(radius, theta_block)
        if not 0 < decrement < np.inf:
            break
        length = line_search(visit, decrement, objective)
        fall = first - objective
        is_large = length == 1 and fall > _LARGE_FALL * decrement
        if is_large and not visit(_longer(fall / decrement))[1] > fall:
            visit(1.0)
        record.record(gap)
        if length < _SMALL_SHORT_STEP:
            break
    return system.point(), pair if gap <= tol else None


class NewtonSystem:
    """``(ridges + curvature) step = -gradient``, for the Hessians of one design."""

    def __init__(self, problem: Problem, space: Space) -> None:
        self._design = design = problem.design
        self._space = space
        self._row_C = problem.row_C
        self._iterative = (
            KernelSystem(design, problem.features.n_scores)
            if isinstance(design, Gram)
            else PrincipalSystem(design)
        )

    @cached_property
    def _floor(self) -> Floats:
        return self._row_C * (_NEGLIGIBLE / (self._design.total_squared_length(self._row_C) or 1.0))

    def solve(
        self, curvature: Curvature, gradient: Floats, theta_gradient: Floats, enough: float
    ) -> Direction:
        """An iteration may stop once the next gradient's squared norm is down to ``enough``."""
        steps = self._by_factor(curvature, gradient, theta_gradient)
        if steps is None:
            return self._iterative.solve(curvature, gradient, theta_gradient, enough)
        if curvature.features.name == "multiclass":  # other maps' scores are not one a class
            centre_across_classes(*steps)
        return Direction(*steps, self._space.scores(steps[0]))

    def _suits_terms(self, n_terms: int) -> bool:
        if isinstance(self._iterative, KernelSystem):
            return self._iterative.loses_to_factoring(n_terms)
        return n_terms <= _FACTORED_TERMS

    def _by_factor(
        self, curvature: Curvature, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats] | None:
        """The steps of the weights and of theta, or None where iterating is quicker."""
        design = self._design
        if isinstance(design, LandmarkColumns):
            return None
        n_scores = curvature.features.n_scores
        suits_weights = isinstance(design, DesignMatrix) and _suits_a_factor(design, n_scores)
        if n_scores == 1:
            if not suits_weights and not self._suits_terms(curvature.count_rows(self._floor)):
                return None
            hessian = curvature.of_one_score(self._floor)
        else:
            sizes = curvature.term_sizes()
            if suits_weights:
                assert isinstance(design, DesignMatrix)
                rows = np.flatnonzero(sizes.max(axis=(0, 1)) > self._floor)
                system = curvature.matrix(design, rows)
                system[gradient.size :, gradient.size :] += np.diag(curvature.theta_ridge)
                return solve_in_weights(system, gradient, theta_gradient)
            if not self._suits_terms(int((sizes > self._floor).sum())):
                return None
            hessian = curvature.of_terms(sizes, self._floor)
        hessian = hessian._replace(theta_only=hessian.theta_only + np.diag(curvature.theta_ridge))
        return self._space.newton_step(hessian, gradient, theta_gradient)


def _suits_a_factor(design: DesignMatrix, n_scores: int) -> bool:
    n_weights = design.n_coef * n_scores
    if issparse(design.X):
        return (
            design.n_rows * n_weights**2 <= _SPARSE_FACTOR_FLOPS and n_weights <= _FACTORED_WEIGHTS
        )
    return n_scores == 1 or n_weights <= _FACTORED_WEIGHTS
