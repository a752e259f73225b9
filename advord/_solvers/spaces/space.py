"""What a Newton method needs from the weights, however they are stored."""

from typing import NamedTuple, Protocol

import numpy as np

from advord._utils.typing import Floats, Ints


class Hessian(NamedTuple):
    """A loss's second derivative along ``(ds, dtheta)``, as a sum of squared terms:

    ``sum_t (by_score[t] . ds[rows[t]] + by_theta[t] . dtheta)^2 + dtheta' theta_only dtheta``

    ``rows`` is sorted. With several scores, each row of ``by_score`` sums to zero, and ``theta``
    is empty or an intercept for each score.
    """

    rows: Ints
    by_score: Floats
    by_theta: Floats
    theta_only: Floats
    theta_gram: Floats | None = None  # ``by_theta.T @ by_theta``, if that is at hand

    def terms(self, scores: Floats) -> Floats:
        """``Z w``, from the scores of ``rows``."""
        return np.einsum("tr,tr->t", self.by_score, scores)


class Space(Protocol):
    """Vectors are arrays that add and scale as the weights they stand for do."""

    n_iterations: int  # of conjugate gradients, in the last step

    def vector(self, coef: Floats) -> Floats: ...

    def coef(self, vector: Floats) -> Floats: ...

    def scores(self, vector: Floats) -> Floats: ...

    def inner(self, first: Floats, second: Floats) -> float: ...

    def combine(self, row_weights: Floats) -> Floats:
        """The vector ``sum_i row_weights[i] phi(x_i)``."""

    def prune(self, vector: Floats, score_gradient: Floats) -> Floats:
        """The vector in the form that a model keeps, free of accumulated rounding."""

    def newton_step(
        self, hessian: Hessian, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        """Solve the system of ``linear_algebra``. ``theta_only`` includes theta's penalty."""
