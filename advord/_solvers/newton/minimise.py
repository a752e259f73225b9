"""Minimise the penalties plus any envelope's loss, from the best start that is to be had."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from advord._ordinal.design import Design, DesignMatrix, Gram
from advord._ordinal.problem import Point
from advord._solvers.newton import small
from advord._solvers.newton.coordinate_ascent import coordinate_ascent
from advord._solvers.newton.envelope import Envelope, column_major_copy
from advord._solvers.newton.iterate import Iterate
from advord._solvers.newton.rounds import Rounds
from advord._solvers.newton.schedule import Schedule
from advord._solvers.newton.thresholds import ThresholdEnvelope
from advord._solvers.settings import Progress, Settings
from advord._solvers.spaces.choice import blas_threads, space_of
from advord._solvers.spaces.small_system import small_table
from advord._utils.typing import Floats

_DEFAULT_STEPS = 2000
# The first penalty, in units of the loss. A kink is rounded off over about one over this, which
# should match how far the start is from the answer.
_COLD_PENALTY = 0.2
_WARM_PENALTY = 5.0
_SAMPLE_TOLERANCE = 0.03  # a sample is no nearer than this to the whole anyway
_SAMPLE_PENALTY = 0.7  # over its error in a score, which falls as the root of its rows a column
# Above how many rows a sample pays, and which part it takes. "kernels" is one for each class.
_SAMPLING = {"linear": (1500, 5), "kernel": (400, 3), "kernels": (150, 3)}
_TALL_ROWS_A_COLUMN, _TALL_DIVISOR = 10_000, 8  # there a smaller part is still accurate enough
_SAMPLED_ROWS_A_CLASS = 8  # with fewer, a sample says little about the thresholds
_UNMERGED_THRESHOLDS, _THRESHOLD_DIVISOR = 200, 8  # with more, a start on a part of them pays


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
    the loss as its penalty. ``origin`` holds zeros of the parameters' shapes.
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
        start, penalty = self._start(design, cold, start)
        space = space_of(design, few_change=True)
        weights = space.vector(start.coef)
        scores = space.scores(weights)
        envelope = _envelope_at(start, scores, cold, penalty)
        schedule = Schedule(1 / cold.penalty, float(cold.row_C.sum()), tol, rough)
        if (X := self._small_table(design, cold)) is not None:
            rounds = small.SmallRounds(X, envelope, self.rho, start)
            is_complete, start = rounds.run(schedule, self.progress), rounds.point()
            if is_complete:
                return start
            weights, scores = start.coef, design.scores(start.coef)
        point = Iterate(space, envelope, self.rho, weights, start.theta.copy(), scores)
        general = Rounds(point, schedule, self.progress)
        del point, scores  # several numbers a row, which the first step outdates
        return general.run(self.max_steps)

    def _small_table(self, design: Design, cold: Envelope) -> Floats | None:
        suits = (
            isinstance(cold, ThresholdEnvelope) and cold.multipliers.size <= small.MAX_MULTIPLIERS
        )
        # The small rounds keep no best point, for a run that is cut short.
        has_time = len(self.progress.gaps) + small.MAX_STEPS < self.max_steps
        return small_table(design, len(self.origin.theta)) if suits and has_time else None

    def _start(self, design: Design, cold: Envelope, warm: Point | None) -> tuple[Point, float]:
        """A first point, and the penalty for its distance from the answer."""
        ascent = cold, self.rho, warm, self.progress, self.max_steps
        if isinstance(design, Gram) and (found := coordinate_ascent(design, *ascent)):
            return found
        if warm is not None:
            return warm, _WARM_PENALTY
        zeros = np.zeros((design.n_coef, self.origin.coef.shape[1]))
        truthful = Point(zeros, self.origin.theta, cold.multipliers), _COLD_PENALTY
        return self._from_fewer_levels(design, cold) or self._from_sample(design, cold) or truthful

    def _from_fewer_levels(self, design: Design, cold: Envelope) -> tuple[Point, float] | None:
        """Each threshold is a binary problem in the same weights, so a few can stand for all."""
        n_theta = len(self.origin.theta)
        suits = isinstance(cold, ThresholdEnvelope) and isinstance(design, DesignMatrix)
        if not suits or n_theta <= _UNMERGED_THRESHOLDS:
            return None
        kept = np.linspace(0, n_theta - 1, n_theta // _THRESHOLD_DIVISOR).round().astype(np.intp)
        truth: Any = cold.multipliers.T[kept].T
        ranks, times = np.searchsorted(kept, cold.ranks), n_theta / len(kept)
        merged = ThresholdEnvelope(ranks, times * cold.row_C, truth, truth, cold.penalty)
        origin = Point(self.origin.coef, np.zeros(len(kept)))
        run = replace(self, rho=times * self.rho, origin=origin)
        start = run.solve(design, merged, _SAMPLE_TOLERANCE, rough=True)
        below = np.bincount(cold.ranks, cold.row_C, n_theta + 1).cumsum()[:-1]
        return Point(start.coef, np.interp(below, below[kept], start.theta)), _WARM_PENALTY

    def _from_sample(self, design: Design, cold: Envelope) -> tuple[Point, float] | None:
        """The first rounds have most rows on a kink. A sample gets through them cheaply."""
        n_rows, n_scores = len(cold.ranks), self.origin.coef.shape[1]
        is_linear = isinstance(design, DesignMatrix)
        least, divisor = _SAMPLING[
            "linear" if is_linear else "kernel" if n_scores == 1 else "kernels"
        ]
        if is_tall := n_rows > _TALL_ROWS_A_COLUMN * design.n_coef:
            divisor = _TALL_DIVISOR
        if n_rows <= max(least, _SAMPLED_ROWS_A_CLASS * divisor * len(self.origin.theta)):
            return None
        rng, count = np.random.default_rng(0), n_rows // divisor
        if is_tall:  # one of each run of rows, which needs no shuffle and no sort
            rows = divisor * np.arange(count) + rng.integers(divisor, size=count)
        else:
            rows = np.sort(rng.choice(n_rows, count, replace=False))
        sample = cold.take(rows)
        sample.row_C *= cold.row_C.sum() / sample.row_C.sum()
        start = self.solve(design.take(rows), sample, _SAMPLE_TOLERANCE, rough=True)
        if is_linear:
            penalty = max(_WARM_PENALTY, _SAMPLE_PENALTY * np.sqrt(len(rows) / design.n_coef))
            return Point(start.coef, start.theta), penalty
        coef = np.zeros((n_rows, n_scores))
        coef[rows] = start.coef
        return Point(coef, start.theta), _WARM_PENALTY


def _envelope_at(start: Point, scores: Floats, cold: Envelope, penalty: float) -> Envelope:
    """A copy with the start's multipliers, or else with the best ones for its parameters."""
    known = start.multipliers
    is_known = known is not None and known.shape == cold.multipliers.shape
    multipliers = column_major_copy(known if is_known else cold.multipliers, np.float64)
    envelope = replace(cold, multipliers=multipliers, penalty=float(penalty * cold.penalty))
    if not is_known:
        envelope.update_multipliers(scores, start.theta)
    envelope.estimate = column_major_copy(multipliers, np.float32)
    return envelope
