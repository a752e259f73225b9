"""Minimise the penalties plus any envelope's loss, from the best start that is to be had."""

from dataclasses import dataclass, replace

import numpy as np

from advord._ordinal.design import Design, DesignMatrix
from advord._ordinal.problem import Point
from advord._solvers.newton.envelope import Envelope
from advord._solvers.newton.iterate import Iterate
from advord._solvers.newton.rounds import Rounds
from advord._solvers.settings import Progress, Settings
from advord._solvers.spaces.choice import blas_threads, space_of

_DEFAULT_STEPS = 2000
# The first penalty, in units of the loss. A kink is rounded off over about one over this, which
# should match how far the start is from the answer.
_COLD_PENALTY = 0.2
_WARM_PENALTY = 5.0
_SAMPLE_TOLERANCE = 0.03  # a sample is no nearer than this to the whole anyway
_SAMPLE_PENALTY = 0.7  # over its error in a score, which falls as the root of its rows a column
_TOLERANCE_SHARE = 0.9  # the certificate is computed afresh, with other rounding
# Above how many rows a sample pays, and which part it takes. "kernels" is one for each class.
_SAMPLING = {"linear": (1500, 5), "kernel": (400, 3), "kernels": (150, 3)}
_SAMPLED_ROWS_A_CLASS = 8  # with fewer, a sample says little about the thresholds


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
    unit, tol = 1 / cold.penalty, _TOLERANCE_SHARE * settings.tol
    # An overflow shows in the gap, which is reported.
    with blas_threads(design), np.errstate(all="ignore"):
        rounds = Rounds(run.first_point(design, cold, settings.start), unit, tol, progress)
        return rounds.run(run.max_steps)


@dataclass(frozen=True, eq=False)
class _Run:
    rho: float
    origin: Point
    max_steps: int
    progress: Progress

    def first_point(self, design: Design, cold: Envelope, start: Point | None = None) -> Iterate:
        if start is not None:
            return self._point(design, cold, start, _WARM_PENALTY)
        if (point := self._from_sample(design, cold)) is not None:
            return point
        coef = np.zeros((design.n_coef, self.origin.coef.shape[1]))
        return self._point(
            design, cold, Point(coef, self.origin.theta, cold.multipliers), _COLD_PENALTY
        )

    def _from_sample(self, design: Design, cold: Envelope) -> Iterate | None:
        """The first rounds have most rows on a kink. A sample gets through them cheaply."""
        n_rows, n_scores = len(cold.ranks), self.origin.coef.shape[1]
        is_linear = isinstance(design, DesignMatrix)
        least, divisor = _SAMPLING[
            "linear" if is_linear else "kernel" if n_scores == 1 else "kernels"
        ]
        if n_rows <= max(least, _SAMPLED_ROWS_A_CLASS * divisor * len(self.origin.theta)):
            return None
        rows = np.sort(np.random.default_rng(0).choice(n_rows, n_rows // divisor, replace=False))
        sample = cold.take(rows)
        sample = replace(sample, row_C=sample.row_C * (cold.row_C.sum() / sample.row_C.sum()))
        first = self.first_point(design.take(rows), sample)
        rounds = Rounds(first, 1 / cold.penalty, _SAMPLE_TOLERANCE, self.progress)
        start, penalty = rounds.run(self.max_steps, rough=True), _WARM_PENALTY
        coef = start.coef
        if is_linear:
            penalty = max(penalty, _SAMPLE_PENALTY * np.sqrt(len(rows) / design.n_coef))
        else:
            coef = np.zeros((n_rows, n_scores))
            coef[rows] = start.coef
        return self._point(design, cold, Point(coef, start.theta), penalty)

    def _point(self, design: Design, cold: Envelope, start: Point, penalty: float) -> Iterate:
        space = space_of(design)
        weights, known = space.vector(start.coef), start.multipliers
        is_known = known is not None and known.shape == cold.multipliers.shape
        multipliers = np.array(known if is_known else cold.multipliers, np.float64, order="F")
        envelope = replace(cold, multipliers=multipliers, penalty=penalty * cold.penalty)
        scores = space.scores(weights)
        if not is_known:
            multipliers[...] = envelope.best_multipliers(scores, start.theta)
        envelope = replace(envelope, estimate=multipliers.astype(np.float32))
        return Iterate(space, envelope, self.rho, weights, start.theta.copy(), scores)
