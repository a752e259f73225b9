"""The Moreau envelope of a sum of hinges in one score and several thresholds, for the baselines.

A hinge is ``max over p in [0, 1] of p v``, where ``v`` is how far the row falls short of its
margin, so updating its multiplier ``p`` is one clip.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from advord._solvers.linear_algebra import Hessian
from advord._solvers.newton.envelope import Envelope, Evaluation, Mover, one_score_hessian
from advord._utils.jit import compiled
from advord._utils.typing import Floats, Ints

# A convex function of theta alone: its value, its gradient and its second derivative.
ThetaTerm: TypeAlias = Callable[[Floats], tuple[float, Floats, Floats]]


@dataclass(frozen=True, eq=False)
class Hinges:
    """``sum_k weights[k, y] max(0, margins[k, y] - signs[k, y] (score - theta[k]))`` for rank y.

    Each table is (n_theta, K), of float64 and row-major.
    """

    signs: Floats
    margins: Floats
    weights: Floats

    def shortfalls(self, ranks: Ints, scores: Floats, theta: Floats) -> Floats:
        """(n_theta, n): what is inside each hinge's maximum."""
        beyond = scores.ravel() - theta[:, None]
        return self.margins.take(ranks, axis=1) - self.signs.take(ranks, axis=1) * beyond


@dataclass(eq=False)
class HingeEnvelope(Envelope):
    """``multipliers`` is (n, n_theta), and stays zero for a hinge without weight."""

    hinges: Hinges
    theta_term: ThetaTerm

    def evaluate(self, scores: Floats, theta: Floats) -> Evaluation:
        slopes = np.zeros((len(scores), 1))
        active = np.zeros(len(scores), np.intp)
        extra, theta_gradient, _ = self.theta_term(theta)
        loss, slackness, moves = _evaluate(
            (self.hinges.signs, self.hinges.margins, self.hinges.weights),
            np.ascontiguousarray(scores.ravel()),
            theta,
            self.multipliers.T,
            self.sharpness,
            self.estimate.T,
            self.ranks,
            self.row_C,
            slopes.ravel(),
            theta_gradient,
            active,
        )
        proximal = moves / (2 * self.sharpness)
        return Evaluation(slopes, theta_gradient, loss + extra, slackness, proximal, active)

    def hessian(
        self, scores: Floats, theta: Floats, evaluation: Evaluation, min_secant: float
    ) -> tuple[Hessian, Mover]:
        rows = np.flatnonzero(evaluation.active)
        part = self.take(rows)
        unclipped = part._unclipped(scores[rows], theta)
        estimate = part.estimate.T
        best = unclipped.clip(0, 1)
        secants = np.divide(
            best - estimate, unclipped - estimate, out=np.ones_like(best), where=best != unclipped
        )
        secants[secants < min_secant] = 0

        def move(d_scores: Floats, d_theta: Floats, share: float) -> None:
            signs = self.hinges.signs.take(part.ranks, axis=1)
            change = signs * (d_theta[:, None] - d_scores[rows, 0])
            target = (best + self.sharpness * secants * change).clip(0, 1)
            target += (1 - share) * (estimate - target)
            self.estimate[rows] = np.where(secants > 0, target, best).T

        weights = self.hinges.weights.take(part.ranks, axis=1) * (self.sharpness * part.row_C)
        hessian = one_score_hessian(rows, secants * weights)
        hessian.theta_only[...] += self.theta_term(theta)[2]
        return hessian, move

    def best_multipliers(self, scores: Floats, theta: Floats) -> Floats:
        return self._unclipped(scores, theta).clip(0, 1).T

    def clearance(self, scores: Floats, theta: Floats) -> Floats:
        shortfalls = self._shortfalls(scores, theta)
        current = self.multipliers.T
        return np.where(current == 0, -shortfalls, np.where(current == 1, shortfalls, 0)).min(0)

    def _shortfalls(self, scores: Floats, theta: Floats) -> Floats:
        shortfalls = self.hinges.shortfalls(self.ranks, scores, theta)
        shortfalls[(self.hinges.weights == 0).take(self.ranks, axis=1)] = -np.inf
        return shortfalls

    def _unclipped(self, scores: Floats, theta: Floats) -> Floats:
        return self.multipliers.T + self.sharpness * self._shortfalls(scores, theta)


@compiled
def _evaluate(
    tables: tuple[Floats, Floats, Floats],
    scores: Floats,
    theta: Floats,
    multipliers: Floats,
    sharpness: float,
    estimate: Floats,
    ranks: Ints,
    row_C: Floats,
    slopes: Floats,
    theta_gradient: Floats,
    active: Ints,
) -> tuple[float, float, float]:
    loss = slackness = moves = 0.0
    for k in range(len(theta)):
        signs = tables[0][k]
        margins = tables[1][k]
        weights = tables[2][k]
        total = 0.0
        for i in range(len(scores)):
            y = np.uintp(ranks[i])
            cost = row_C[i] * weights[y]
            current = multipliers[k, i]
            shortfall = margins[y] - signs[y] * (scores[i] - theta[k])
            p = min(max(current + sharpness * shortfall, 0.0), 1.0)
            loss += cost * max(shortfall, 0.0)
            slackness += cost * (max(shortfall, 0.0) - p * shortfall)
            moves += cost * (p - current) ** 2
            total += cost * p * signs[y]
            slopes[i] -= cost * p * signs[y]
            active[i] += (cost > 0.0) & (((p > 0.0) & (p < 1.0)) | (p != estimate[k, i]))
        theta_gradient[k] += total
    return loss, slackness, moves
