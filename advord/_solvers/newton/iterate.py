"""One point of the Newton method."""

from dataclasses import dataclass, replace
from functools import cached_property

from advord._solvers.newton.envelope import Envelope, Evaluation
from advord._solvers.spaces.space import Space
from advord._typing import Floats


@dataclass(frozen=True, eq=False)
class InactiveLoss:
    """The loss of the rows outside the active set: a linear function of the parameters."""

    constant: float
    gradient: Floats
    theta_gradient: Floats


@dataclass(frozen=True, eq=False)
class Iterate:
    """Parameters, with the rows and the envelope that they are judged on."""

    space: Space
    envelope: Envelope
    rho: float
    weights: Floats
    theta: Floats
    scores: Floats
    inactive: InactiveLoss | None = None

    @cached_property
    def evaluation(self) -> Evaluation:
        return self.envelope.evaluate(self.scores, self.theta)

    @cached_property
    def gradients(self) -> tuple[Floats, Floats]:
        by_weights = self.weights + self.space.combine(self.evaluation.score_gradient)
        by_theta = self.rho * self.theta + self.evaluation.theta_gradient
        if self.inactive is None:
            return by_weights, by_theta
        return by_weights + self.inactive.gradient, by_theta + self.inactive.theta_gradient

    @cached_property
    def objective(self) -> float:
        total = self.evaluation.loss + self.norm(self.weights, self.theta, self.rho) / 2
        if self.inactive is not None:
            total += self.inactive.constant + float(self.inactive.theta_gradient @ self.theta)
            total += self.space.inner(self.inactive.gradient, self.weights)
        return total

    @property
    def lagrangian(self) -> float:
        """The augmented Lagrangian, with the envelope for the loss: what a round minimises."""
        return self.objective - self.evaluation.slackness - self.evaluation.proximal

    @cached_property
    def gap(self) -> float:
        """The duality gap against the best multipliers at this point."""
        return self.evaluation.slackness + abs(self.norm(*self.gradients, 1 / self.rho)) / 2

    def best_multipliers(self) -> Floats:
        return self.envelope.best_multipliers(self.scores, self.theta)

    def next_round(self, penalty: float) -> "Iterate":
        """The same point with the multipliers updated, in place: this iterate is then spent."""
        self.envelope.multipliers[...] = self.best_multipliers()
        return replace(self, envelope=replace(self.envelope, penalty=penalty))

    def norm(self, weights: Floats, theta: Floats, theta_weight: float) -> float:
        return self.space.inner(weights, weights) + theta_weight * float(theta.dot(theta))
