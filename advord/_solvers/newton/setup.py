"""State a ``Problem`` to the Newton method, and its answer as a ``Solution``."""

from dataclasses import replace
from typing import Any

import numpy as np

from advord._ordinal.problem import Problem, Solution
from advord._solvers.newton.minimise import minimise
from advord._solvers.newton.simplices import PieceTable, SimplexEnvelope
from advord._solvers.newton.thresholds import ThresholdEnvelope
from advord._solvers.settings import Settings, progress
from advord._utils.memory import require_memory


def solve_newton(problem: Problem, settings: Settings) -> Solution:
    envelope = _cold_envelope(problem)
    with progress(settings, "newton", "steps") as record:
        point = minimise(problem.design, envelope, problem.rho, problem.origin(), settings, record)
    assert point.multipliers is not None
    adversary = replace(envelope, multipliers=point.multipliers).adversary()
    return Solution(point, adversary, len(record.gaps), record.gaps)


def _cold_envelope(problem: Problem) -> ThresholdEnvelope | SimplexEnvelope:
    """The envelope in which the adversary plays the true labels."""
    loss, pieces = problem.loss, None if problem.is_separable else problem.loss.pieces
    n_rows = len(problem.ranks)
    width = loss.n_classes if pieces is None else len(pieces.offsets)
    what = f"A fit on {n_rows:,} rows with {loss.n_classes:,} classes"
    n_numbers = 5 * n_rows * width + 12 * problem.design.n_coef * problem.features.n_scores
    require_memory(8 * n_numbers, what, "Use fewer rows, or merge neighbouring levels.")
    truth: Any  # booleans, an eighth of the size of the numbers that the solver makes of them
    if pieces is None:
        truth = (np.arange(loss.n_classes - 1)[:, None] >= problem.ranks).T
        return ThresholdEnvelope(problem.ranks, problem.row_C, truth, truth, 1.0)
    is_pure = np.count_nonzero(pieces.corners, axis=1)[:, None] == 1
    truth = (is_pure & (pieces.corners > 0)).take(problem.ranks, axis=1).T
    unit = np.ptp(loss.matrix, axis=0).max() / (loss.n_classes - 1) or 1.0
    table = PieceTable(pieces, problem.features)
    return SimplexEnvelope(problem.ranks, problem.row_C, truth, truth, 1 / unit, table)
