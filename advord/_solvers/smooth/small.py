"""Newton steps on the soft game, for threshold features on a small dense table."""

import numpy as np

from advord._ordinal.losses import Soft
from advord._ordinal.problem import Point, Problem, relative_gap
from advord._solvers.newton.step import line_search
from advord._solvers.settings import Progress
from advord._solvers.smooth.thresholds import differentiate, play, workspace
from advord._solvers.spaces.small_system import SmallSystem
from advord._utils.typing import Floats

_MAX_STEPS = 20
_SHORT_STEP = 0.002  # the general method then heats the game up
# A full step falls by half the decrement on a parabola, and by more on the way to separating the
# classes. Then a longer one saves steps.
_LARGE_FALL, _LONG_STEP = 0.6, 2.0


def minimise_small(
    X: Floats,
    problem: Problem,
    loss: Soft,
    start: Point,
    reach: float,
    tol: float,
    max_steps: int,
    record: Progress,
) -> tuple[Point, Floats | None]:
    """The point reached and, if its gap is within ``tol``, the adversary's reply there."""
    system, row_C, n_theta = SmallSystem(X, problem.rho, start), problem.row_C, len(start.theta)
    pair, totals = np.empty((2, n_theta + 1, len(X))), np.empty((2, len(X)))
    game = loss.tilts, loss.shares, loss.temperature
    rows = problem.ranks, row_C, pair, totals, system.by_score, system.by_theta
    weights = loss.shares[:, None] * row_C
    log_weights, curvature_weights = loss.temperature * weights.ravel(), weights / loss.temperature
    objective = gap = first = decrement = 0.0

    def evaluate() -> float:
        nonlocal objective, gap
        system.by_score[:] = system.by_theta[:] = 0
        value = play(problem.features.B.dot(system.theta), *game, system.scores, *rows)
        penalty, residual, slope = system.complete_gradient()
        objective = value + float(np.log(totals.ravel()).dot(log_weights)) + penalty
        gap = relative_gap(residual, objective, problem.total_C)
        return slope

    def visit(length: float) -> tuple[float, float]:
        system.move(length)
        return evaluate() + decrement, first - objective

    evaluate()
    tails, theta_block = workspace(n_theta), np.empty((n_theta, n_theta))
    for _ in range(min(_MAX_STEPS, max_steps)):
        if gap <= tol:
            break
        system.curvatures[:] = theta_block[:] = 0
        differentiate(pair, curvature_weights, tails, system.curvatures, theta_block)
        first, decrement = objective, system.find_direction(reach, theta_block)
        if not 0 < decrement < np.inf:
            break
        length = line_search(visit, decrement, objective)
        fall = first - objective
        if length == 1 and fall > _LARGE_FALL * decrement and not visit(_LONG_STEP)[1] > fall:
            visit(1.0)
        record.record(gap)
        if length < _SHORT_STEP:
            break
    return system.point(), pair if gap <= tol else None
