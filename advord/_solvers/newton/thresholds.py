"""The Moreau envelope of the absolute loss under threshold features.

The optimal thresholds are ordered, so the loss splits over them. With ``g = theta_k - score``,

    AL = sum_k max over p in [0, 1] of  (p - [y <= k]) g + min(p, 1 - p)

so the multiplier ``p`` is the adversary's probability of a label up to ``k``, and updating it is
two clips. The multipliers are column-major, so that each compiled loop runs down the rows in SIMD.
"""

from dataclasses import dataclass

import numpy as np

from advord._solvers.newton import threshold_loops as loops
from advord._solvers.newton.envelope import Envelope, Evaluation, Mover, one_score_hessian
from advord._solvers.spaces.space import Hessian
from advord._typing import Floats


@dataclass(eq=False)
class ThresholdEnvelope(Envelope):
    """``multipliers`` is (n, K - 1)."""

    def evaluate(self, scores: Floats, theta: Floats) -> Evaluation:
        by_score, by_theta = np.empty((len(scores), 1)), np.empty(len(theta))
        active = np.empty(len(scores), np.intp)
        data = self.estimate.T, self.ranks, self.row_C, by_score.ravel(), by_theta, active
        loss, slackness, proximal = loops.evaluate(*self._state(scores, theta), *data)
        return Evaluation(by_score, by_theta, loss, slackness, proximal, active)

    def hessian(
        self, scores: Floats, theta: Floats, evaluation: Evaluation, min_secant: float
    ) -> tuple[Hessian, Mover]:
        rows = evaluation.active.nonzero()[0]
        multipliers, estimate = self.multipliers.T.take(rows, 1), self.estimate.T.take(rows, 1)
        state = scores.ravel()[rows], theta, multipliers, self.penalty, estimate
        curvatures = np.empty_like(multipliers)
        loops.curvatures(*state, self.row_C[rows], min_secant, curvatures)

        def move(d_scores: Floats, d_theta: Floats, share: float) -> None:
            loops.move_estimate(*state, d_scores.ravel()[rows], d_theta, share, min_secant)
            self.estimate.T[:, rows] = estimate

        return one_score_hessian(rows, curvatures), move

    def best_multipliers(self, scores: Floats, theta: Floats) -> Floats:
        best = self.multipliers.T.copy()
        loops.update_multipliers(scores.ravel(), theta, best, self.penalty)
        return best.T

    def update_multipliers(self, scores: Floats, theta: Floats) -> None:
        loops.update_multipliers(*self._state(scores, theta))

    def clearance(self, scores: Floats, theta: Floats) -> Floats:
        clearance = np.full(len(scores), np.inf)
        loops.clearance(scores.ravel(), theta, self.multipliers.T, clearance)
        return clearance

    def adversary(self) -> Floats:
        """The (n, K) distributions whose cumulative sums are the multipliers."""
        cumulative = self.multipliers.T
        shares = np.empty((len(cumulative) + 1, len(self.ranks)))
        shares[:-1], shares[-1] = cumulative, 1
        shares[1:] -= cumulative
        return shares.T

    def _state(self, scores: Floats, theta: Floats) -> tuple[Floats, Floats, Floats, float]:
        return scores.ravel(), theta, self.multipliers.T, self.penalty
