"""One point of the soft game's objective, at the temperature of the moment."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from advord._ordinal.losses import Soft
from advord._ordinal.problem import Problem, relative_gap
from advord._solvers.smooth.curvature import Curvature
from advord._solvers.spaces.space import Space
from advord._utils.typing import Floats


@dataclass(frozen=True, eq=False)
class Iterate:
    """``loss`` is the problem's own, or the same game at a higher temperature."""

    problem: Problem
    space: Space
    loss: Soft
    weights: Floats
    theta: Floats
    scores: Floats

    @cached_property
    def game(self) -> tuple[float, Floats]:
        """The summed loss, and the adversary's best reply as (2, K, n)."""
        problem = self.problem
        potentials = problem.features.potentials(self.scores, self.theta)
        maxima, pair = self.loss.soft_maxima(potentials)
        true = potentials[np.arange(len(potentials)), problem.ranks]
        return float(problem.row_C @ (self.loss.mixed(maxima) - true)), pair

    @cached_property
    def objective(self) -> float:
        return self.game[0] + self.squared_norm(self.weights, self.theta, self.problem.rho) / 2

    @cached_property
    def loss_gradients(self) -> tuple[Floats, Floats]:
        """By the scores, and by theta."""
        problem, mismatch = self.problem, self.loss.mixed(self.game[1])
        mismatch[problem.ranks, np.arange(len(problem.ranks))] -= 1
        mismatch *= problem.row_C
        return mismatch.T @ problem.features.A, mismatch.sum(axis=1) @ problem.features.B

    @cached_property
    def gradients(self) -> tuple[Floats, Floats]:
        by_scores, by_theta = self.loss_gradients
        by_weights = self.weights + self.space.combine(by_scores)
        return by_weights, self.problem.rho * self.theta + by_theta

    @cached_property
    def gap(self) -> float:
        """The relative duality gap against the adversary's best reply."""
        gap = self.squared_norm(*self.gradients, 1 / self.problem.rho) / 2
        return relative_gap(gap, self.objective, self.problem.total_C)

    def curvature(self) -> Curvature:
        weights = np.outer(self.loss.shares / self.loss.temperature, self.problem.row_C)
        return Curvature(self.problem.features, self.game[1], weights)

    def at_temperature(self, temperature: float) -> "Iterate":
        return replace(self, loss=Soft(self.loss.hard, temperature))

    def moved(
        self, length: float, d_weights: Floats, d_theta: Floats, d_scores: Floats
    ) -> "Iterate":
        weights, theta = self.weights + length * d_weights, self.theta + length * d_theta
        scores = self.scores + length * d_scores
        return type(self)(self.problem, self.space, self.loss, weights, theta, scores)

    def squared_norm(self, weights: Floats, theta: Floats, theta_weight: float) -> float:
        return self.space.inner(weights, weights) + theta_weight * float(theta.dot(theta))
