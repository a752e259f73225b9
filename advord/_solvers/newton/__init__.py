"""The semismooth Newton augmented Lagrangian method, for piecewise linear losses.

Li, Sun and Toh, "A highly efficient semismooth Newton augmented Lagrangian method for solving Lasso
problems", SIAM Journal on Optimization 28 (2018), 433-458.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from advord._ordinal.design import Design, DesignMatrix, Gram
from advord._ordinal.problem import Point, Problem, Solution
from advord._solvers.newton.coordinate_ascent import start_by_ascent
from advord._solvers.newton.envelope import Envelope, Iterate, column_major_copy
from advord._solvers.newton.rounds import SMALL_MULTIPLIERS, SMALL_STEPS, Rounds, SmallRounds
from advord._solvers.newton.simplices import PieceTable, SimplexEnvelope
from advord._solvers.newton.step import Schedule
from advord._solvers.newton.thresholds import ThresholdEnvelope
from advord._solvers.settings import Progress, Settings, progress
from advord._solvers.small_system import small_table
from advord._solvers.spaces import blas_threads, space_of
from advord._utils.memory import require_memory
from advord._utils.typing import Floats

_DEFAULT_STEPS = 2000
# The first sharpness, in units of the loss. A kink is rounded off over about one over this, which
# should match how far the start is from the answer.
_COLD_SHARPNESS = 0.2
_WARM_SHARPNESS = 5.0
_SAMPLE_TOLERANCE = 0.03  # a sample is no nearer than this to the whole anyway
_SAMPLE_SHARPNESS = 0.7  # over its error in a score, which falls as the root of its rows a column
# Above how many rows a sample pays, and which part it takes. "kernels" is one for each class.
_SAMPLING = {"linear": (1500, 5), "kernel": (400, 3), "kernels": (150, 3)}
_TALL_ROWS_A_COLUMN = 10_000  # from here a smaller part of the rows is still accurate enough
_TALL_DIVISOR = 8
_SAMPLED_ROWS_A_CLASS = 8  # with fewer, a sample says little about the thresholds


def solve_newton(problem: Problem, settings: Settings) -> Solution:
    envelope = _cold_envelope(problem)
    with progress(settings, "newton", "steps") as record:
        point = minimise(problem.design, envelope, problem.rho, problem.origin(), settings, record)
    assert point.multipliers is not None
    adversary = replace(envelope, multipliers=point.multipliers).adversary()
    return Solution(point, adversary, len(record.gaps), record.gaps)


def _cold_envelope(problem: Problem) -> ThresholdEnvelope | SimplexEnvelope:
    """The envelope in which the adversary plays the true labels."""
    loss = problem.loss
    pieces = None if problem.is_separable else problem.loss.pieces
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


def minimise(
    design: Design,
    cold: Envelope,
    rho: float,
    origin: Point,
    settings: Settings,
    progress: Progress,
) -> Point:
    """``min |w|^2 / 2 + rho |theta|^2 / 2 + loss``, with the multipliers that go with the answer.

    ``cold`` has the multipliers of a loss of zero, in any type, and one over the size of a step in
    the loss as its sharpness. ``origin`` holds zeros of the parameters' shapes.
    """
    run = _Run(rho, origin, settings.max_iter or _DEFAULT_STEPS, progress)
    # An overflow shows in the gap, which is reported.
    with blas_threads(design), np.errstate(all="ignore"):
        return run.solve(design, cold, settings.aimed_gap, settings.start)


@dataclass(frozen=True, eq=False)
class _Run:
    rho: float
    origin: Point
    max_steps: int
    progress: Progress

    def solve(
        self,
        design: Design,
        cold: Envelope,
        tol: float,
        start: Point | None = None,
        *,
        rough: bool = False,
    ) -> Point:
        start, sharpness = self._start(design, cold, start)
        space = space_of(design, few_change=True)
        weights = space.vector(start.coef)
        scores = space.scores(weights)
        envelope = _envelope_at(start, scores, cold, sharpness)
        schedule = Schedule(1 / cold.sharpness, float(cold.row_C.sum()), tol, rough)
        if (X := self._small_table(design, cold)) is not None:
            rounds = SmallRounds(X, envelope, self.rho, start)
            is_complete = rounds.run(schedule, self.progress)
            start = rounds.point()
            if is_complete:
                return start
            weights = start.coef
            scores = design.scores(start.coef)
        point = Iterate(space, envelope, self.rho, weights, start.theta.copy(), scores)
        general = Rounds(point, schedule, self.progress)
        del point, scores  # several numbers a row, which the first step outdates
        return general.run(self.max_steps)

    def _small_table(self, design: Design, cold: Envelope) -> Floats | None:
        suits = isinstance(cold, ThresholdEnvelope) and cold.multipliers.size <= SMALL_MULTIPLIERS
        # The small rounds keep no best point, for a run that is cut short.
        has_time = len(self.progress.gaps) + SMALL_STEPS < self.max_steps
        return small_table(design, len(self.origin.theta)) if suits and has_time else None

    def _start(self, design: Design, cold: Envelope, warm: Point | None) -> tuple[Point, float]:
        """A first point, and the sharpness for its distance from the answer."""
        ascent = cold, self.rho, warm, self.progress, self.max_steps
        if isinstance(design, Gram) and (found := start_by_ascent(design, *ascent)):
            return found
        if warm is not None:
            return warm, _WARM_SHARPNESS
        zeros = np.zeros((design.n_coef, self.origin.coef.shape[1]))
        truthful = Point(zeros, self.origin.theta, cold.multipliers), _COLD_SHARPNESS
        return self._from_sample(design, cold) or truthful

    def _from_sample(self, design: Design, cold: Envelope) -> tuple[Point, float] | None:
        """The first rounds have most rows on a kink. A sample gets through them cheaply."""
        n_rows = len(cold.ranks)
        n_scores = self.origin.coef.shape[1]
        is_linear = isinstance(design, DesignMatrix)
        least, divisor = _SAMPLING[
            "linear" if is_linear else "kernel" if n_scores == 1 else "kernels"
        ]
        if is_tall := n_rows > _TALL_ROWS_A_COLUMN * design.n_coef:
            divisor = _TALL_DIVISOR
        if n_rows <= max(least, _SAMPLED_ROWS_A_CLASS * divisor * len(self.origin.theta)):
            return None
        rng = np.random.default_rng(0)
        count = n_rows // divisor
        if is_tall:  # one of each run of rows, which needs no shuffle and no sort
            rows = divisor * np.arange(count) + rng.integers(divisor, size=count)
        else:
            rows = np.sort(rng.choice(n_rows, count, replace=False))
        sample = cold.take(rows)
        sample.row_C *= cold.row_C.sum() / sample.row_C.sum()
        start = self.solve(design.take(rows), sample, _SAMPLE_TOLERANCE, rough=True)
        if is_linear:
            sharpness = max(_WARM_SHARPNESS, _SAMPLE_SHARPNESS * np.sqrt(len(rows) / design.n_coef))
            return Point(start.coef, start.theta), sharpness
        coef = np.zeros((n_rows, n_scores))
        coef[rows] = start.coef
        return Point(coef, start.theta), _WARM_SHARPNESS


def _envelope_at(start: Point, scores: Floats, cold: Envelope, sharpness: float) -> Envelope:
    """A copy with the start's multipliers, or else with the best ones for its parameters."""
    known = start.multipliers
    is_known = known is not None and known.shape == cold.multipliers.shape
    multipliers = column_major_copy(known if is_known else cold.multipliers, np.float64)
    envelope = replace(cold, multipliers=multipliers, sharpness=float(sharpness * cold.sharpness))
    if not is_known:
        envelope.update_multipliers(scores, start.theta)
    envelope.estimate = column_major_copy(multipliers, np.float32)
    return envelope
