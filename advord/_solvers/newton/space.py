"""What the Newton method needs from the weights, however they are stored."""

from typing import Protocol

import numpy as np

from advord._solvers.newton.envelope import Curvature
from advord._typing import Floats


class Space(Protocol):
    """Vectors are arrays that add and scale as the weights they stand for do."""

    def vector(self, coef: Floats) -> Floats: ...

    def coef(self, vector: Floats) -> Floats: ...

    def scores(self, vector: Floats) -> Floats: ...

    def inner(self, first: Floats, second: Floats) -> float: ...

    def combine(self, row_weights: Floats) -> Floats:
        """The vector ``sum_i row_weights[i] phi(x_i)``."""

    def tidy(self, vector: Floats, score_slopes: Floats) -> Floats:
        """The vector in the form that a model keeps, free of accumulated rounding."""

    def newton_step(
        self, curvature: Curvature, P: Floats, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        """Solve the system of ``linear_algebra``."""


def along_kinks(curvature: Curvature, kink_scores: Floats) -> Floats:
    """``Z w``, from the scores of the kinks' rows."""
    return np.einsum("tr,tr->t", curvature.by_score, kink_scores)
