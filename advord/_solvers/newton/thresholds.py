"""The Moreau envelope of the absolute loss under threshold features.

The optimal thresholds are ordered, so the loss splits over them. With ``g = theta_k - score``,

    AL = sum_k max over p in [0, 1] of  (p - [y <= k]) g + min(p, 1 - p)

so the multiplier ``p`` is the adversary's probability of a label up to ``k``, and updating it is
two clips. The multipliers are column-major, so that each compiled loop runs down the rows in SIMD.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from advord._solvers.newton import threshold_loops as loops
from advord._solvers.newton.envelope import (
    Envelope,
    Evaluation,
    Mover,
    column_major_copy,
    one_score_hessian,
    put_column_major,
)
from advord._solvers.spaces.space import Hessian
from advord._utils.threads import map_spans, summed
from advord._utils.typing import Floats

_COPIED_SHARE = 0.3  # with more of the rows active, sweeping them all is quicker than copying those
_COPY_OVERHEAD = 200  # rows that could be copied in the time that starting to takes
_SPAN_THRESHOLDS = 32  # more would shorten a span's columns until memory delivers them slowly


@dataclass(eq=False)
class ThresholdEnvelope(Envelope):
    """``multipliers`` is (n, K - 1)."""

    def evaluate(self, scores: Floats, theta: Floats) -> Evaluation:
        by_score, active = np.empty(len(scores)), np.empty(len(scores), np.intp)
        data = *self._state(scores, theta), self.estimate.T, self.ranks, self.row_C, by_score

        def of_span(rows: slice) -> tuple[Any, ...]:
            by_theta = np.empty(len(theta))
            return by_theta, *loops.evaluate(*data, by_theta, active, rows.start, rows.stop)

        by_theta, loss, slackness, proximal = summed(self._by_span(of_span))
        return Evaluation(by_score[:, None], by_theta, loss, slackness, proximal, active)

    def hessian(
        self, scores: Floats, theta: Floats, evaluation: Evaluation, min_secant: float
    ) -> tuple[Hessian, Mover]:
        rows = (evaluation.active != 0).nonzero()[0]
        is_part = len(rows) + _COPY_OVERHEAD < _COPIED_SHARE * len(scores)
        part, rows = (self.take(rows), rows) if is_part else (self, np.arange(len(scores)))
        state = *part._state(scores[rows], theta), part.estimate.T
        curvatures = np.empty_like(part.multipliers.T)
        part._sweep(loops.curvatures, *state, part.row_C, min_secant, curvatures)

        def move(d_scores: Floats, d_theta: Floats, share: float) -> None:
            direction = d_scores.ravel()[rows], d_theta
            part._sweep(loops.move_estimate, *state, *direction, share, min_secant)
            if is_part:
                put_column_major(self.estimate, rows, part.estimate)

        return one_score_hessian(rows, curvatures), move

    def best_multipliers(self, scores: Floats, theta: Floats) -> Floats:
        best = column_major_copy(self.multipliers, np.float64)
        self._sweep(loops.update_multipliers, scores.ravel(), theta, best.T, self.penalty)
        return best

    def update_multipliers(self, scores: Floats, theta: Floats) -> None:
        self._sweep(loops.update_multipliers, *self._state(scores, theta))

    def clearance(self, scores: Floats, theta: Floats) -> Floats:
        clearance = np.empty(len(scores))
        self._sweep(loops.clearance, scores.ravel(), theta, self.multipliers.T, clearance)
        return clearance

    def adversary(self) -> Floats:
        """The (n, K) distributions whose cumulative sums are the multipliers."""
        cumulative = self.multipliers.T
        shares = np.empty((len(cumulative) + 1, len(self.ranks)))

        def fill(rows: slice) -> None:
            shares[0, rows], shares[-1, rows] = cumulative[0, rows], 1 - cumulative[-1, rows]
            np.subtract(cumulative[1:, rows], cumulative[:-1, rows], out=shares[1:-1, rows])

        map_spans(fill, *shares.T.shape)
        return shares.T

    def _sweep(self, loop: Callable[..., None], *arrays: Any) -> None:
        self._by_span(lambda rows: loop(*arrays, rows.start, rows.stop))

    def _by_span(self, function: Callable[[slice], Any]) -> list[Any]:
        n_rows, n_theta = self.multipliers.shape
        return map_spans(function, n_rows, min(n_theta, _SPAN_THRESHOLDS))

    def _state(self, scores: Floats, theta: Floats) -> tuple[Floats, Floats, Floats, float]:
        return scores.ravel(), theta, self.multipliers.T, self.penalty
