"""One point of the Newton method."""

from dataclasses import dataclass, field

from advord._solvers.newton.envelope import Envelope, Evaluation
from advord._solvers.spaces.space import Space
from advord._utils.typing import Floats


@dataclass(frozen=True, eq=False)
class InactiveLoss:
    """The loss of the rows outside the active set: a linear function of the parameters."""

    constant: float
    gradient: Floats
    theta_gradient: Floats


@dataclass(eq=False, slots=True)
class Iterate:
    """Parameters, with the rows and the envelope that they are judged on."""

    space: Space
    envelope: Envelope
    rho: float
    weights: Floats
    theta: Floats
    scores: Floats
    inactive: InactiveLoss | None = None
    evaluation: Evaluation = field(init=False)
    objective: float = field(init=False)
    _derivatives: tuple[Floats, Floats, float] | None = field(init=False)

    def __post_init__(self) -> None:
        self.evaluation, self._derivatives = self.envelope.evaluate(self.scores, self.theta), None
        self.objective = self.evaluation.loss + self.norm(self.weights, self.theta, self.rho) / 2
        if (inactive := self.inactive) is not None:
            self.objective += inactive.constant + float(inactive.theta_gradient.dot(self.theta))
            self.objective += self.space.inner(inactive.gradient, self.weights)

    @property
    def gradients(self) -> tuple[Floats, Floats]:
        return (self._derivatives or self._differentiate())[:2]

    @property
    def gap(self) -> float:
        """The duality gap against the best multipliers at this point."""
        return (self._derivatives or self._differentiate())[2]

    @property
    def lagrangian(self) -> float:
        """The augmented Lagrangian, with the envelope for the loss: what a round minimises."""
        return self.objective - self.evaluation.slackness - self.evaluation.proximal

    def best_multipliers(self) -> Floats:
        return self.envelope.best_multipliers(self.scores, self.theta)

    def moved(self, weights: Floats, theta: Floats, scores: Floats) -> "Iterate":
        return Iterate(self.space, self.envelope, self.rho, weights, theta, scores, self.inactive)

    def with_penalty(self, penalty: float) -> "Iterate":
        """The envelope changes in place, so this iterate is then spent."""
        self.envelope.penalty = penalty
        return self.moved(self.weights, self.theta, self.scores)

    def norm(self, weights: Floats, theta: Floats, theta_weight: float) -> float:
        return self.space.inner(weights, weights) + theta_weight * float(theta.dot(theta))

    def _differentiate(self) -> tuple[Floats, Floats, float]:
        """A pass over the columns, which a point that the line search rejects never needs."""
        by_weights = self.weights + self.space.combine(self.evaluation.score_gradient)
        by_theta = self.rho * self.theta + self.evaluation.theta_gradient
        if self.inactive is not None:
            by_weights += self.inactive.gradient
            by_theta += self.inactive.theta_gradient
        gap = self.evaluation.slackness + abs(self.norm(by_weights, by_theta, 1 / self.rho)) / 2
        self._derivatives = by_weights, by_theta, gap
        return self._derivatives
