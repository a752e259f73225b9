"""One point of the Newton method, and the step from it to the next."""

from dataclasses import dataclass, replace
from functools import cached_property

from advord._solvers.newton.envelope import Envelope, Evaluation
from advord._solvers.newton.space import Space
from advord._typing import Floats


@dataclass(frozen=True, eq=False)
class Settled:
    """The loss of the rows that were set aside: a linear function of the parameters."""

    constant: float
    slopes: Floats
    theta_slopes: Floats


@dataclass(frozen=True, eq=False)
class Iterate:
    """Parameters, with the rows and the envelope that they are judged on."""

    space: Space
    envelope: Envelope
    rho: float
    weights: Floats
    theta: Floats
    scores: Floats
    settled: Settled | None = None

    @cached_property
    def here(self) -> Evaluation:
        return self.envelope.evaluate(self.scores, self.theta)

    @cached_property
    def gradients(self) -> tuple[Floats, Floats]:
        by_weights = self.weights + self.space.combine(self.here.score_slopes)
        by_theta = self.rho * self.theta + self.here.theta_slopes
        if self.settled is None:
            return by_weights, by_theta
        return by_weights + self.settled.slopes, by_theta + self.settled.theta_slopes

    @cached_property
    def objective(self) -> float:
        total = self.here.loss + self.norm(self.weights, self.theta, self.rho) / 2
        if self.settled is not None:
            total += self.settled.constant + float(self.settled.theta_slopes @ self.theta)
            total += self.space.inner(self.settled.slopes, self.weights)
        return total

    @property
    def value(self) -> float:
        """The objective with the envelope in place of the loss: what a round minimises."""
        return self.objective - self.here.slackness - self.here.proximal

    @cached_property
    def gap(self) -> float:
        """The duality gap against the best multipliers at this point."""
        return self.here.slackness + abs(self.norm(*self.gradients, 1 / self.rho)) / 2

    def best_multipliers(self) -> Floats:
        return self.envelope.best_multipliers(self.scores, self.theta)

    def next_round(self, penalty: float) -> "Iterate":
        """The same point with the multipliers updated, in place: this iterate is then spent."""
        self.envelope.multipliers[...] = self.best_multipliers()
        return replace(self, envelope=replace(self.envelope, penalty=penalty))

    def norm(self, weights: Floats, theta: Floats, theta_weight: float) -> float:
        return self.space.inner(weights, weights) + theta_weight * float(theta.dot(theta))
