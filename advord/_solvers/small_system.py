"""The Newton system of one score on a small dense table, in a few compiled calls.

There a step's arithmetic takes less time than a space's calls and allocations. So ``(w, theta)`` is
one vector here, and every array is reused.
"""

import numpy as np

from advord._ordinal.design import Design, DesignMatrix
from advord._ordinal.problem import Point
from advord._solvers.linear_algebra import theta_damping
from advord._utils.jit import compiled, helper
from advord._utils.typing import Floats

_MAX_PARAMETERS = 128  # LAPACK factors larger systems much faster
_MAX_ENTRIES = 1_000_000  # the terms are formed all at once
_JITTER = 1e-14  # relative, as in ``linear_algebra.cholesky``

helper(theta_damping)


def small_table(design: Design, n_theta: int) -> Floats | None:
    """The design as a dense array, if it is small enough for a ``SmallSystem``."""
    size = design.n_coef + n_theta
    if type(design) is not DesignMatrix or size > _MAX_PARAMETERS:
        return None
    X = design.X
    n_rows = design.X.shape[0]
    if n_rows * size > _MAX_ENTRIES:
        return None
    is_ready = isinstance(X, np.ndarray) and X.flags.carray and design.centre is None
    return X if is_ready else design.dense_rows(np.arange(n_rows))


class SmallSystem:
    """The caller fills ``by_score`` and ``by_theta`` with its loss's gradient, and ``curvatures``
    with minus the second derivatives by each threshold and each row's score.
    """

    def __init__(self, X: Floats, rho: float, start: Point) -> None:
        (n_rows, width) = X.shape
        n_theta = len(start.theta)
        self._X = X
        self._parameters = np.concatenate((start.coef.ravel(), start.theta))
        self._ridges, self._direction, self._gradient = np.ones((3, width + n_theta))
        self._ridges[width:] = rho
        self.theta = self._parameters[width:]
        self.d_theta = self._direction[width:]
        self._d_weights = self._direction[:width]
        self._by_weights, self.by_theta = self._gradient[:width], self._gradient[width:]
        self.scores = X.dot(start.coef.ravel())
        self.by_score, self.d_scores, self._row_curvatures = np.empty((3, n_rows))
        self.curvatures = np.empty((n_theta, n_rows))
        self._terms = np.empty((n_rows, width + n_theta))
        self._diagonal_block = np.zeros((n_theta, n_theta))

    def point(self, multipliers: Floats | None = None) -> Point:
        return Point(self._parameters[: len(self._d_weights), None], self.theta, multipliers)

    def complete_gradient(self) -> tuple[float, float, float]:
        """The ridge term, the gradient's part of the gap, and the slope along the direction."""
        self.by_score.dot(self._X, self._by_weights)
        return _add_ridges(self._ridges, self._parameters, self._direction, self._gradient)

    def find_direction(self, radius: float, theta_block: Floats | None = None) -> float:
        """Return the decrement. By default the loss is a sum over the thresholds."""
        diagonal = self._diagonal_block
        count = _fill_terms(self._X, self.curvatures, self._row_curvatures, self._terms, diagonal)
        terms = self._terms[:count]
        block = diagonal if theta_block is None else theta_block
        decrement = _solve(
            terms.T.dot(terms), block, self._ridges, radius, self._gradient, self._direction
        )
        self._X.dot(self._d_weights, self.d_scores)
        self._origin = self._parameters.copy(), self.scores
        return float(decrement)

    def move(self, length: float) -> None:
        """Go this far from where the direction was found."""
        parameters, scores = self._origin
        np.add(parameters, length * self._direction, self._parameters)
        self.scores = scores + length * self.d_scores


@compiled
def _add_ridges(
    ridges: Floats, parameters: Floats, direction: Floats, gradient: Floats
) -> tuple[float, float, float]:
    norm = dual_norm = slope = 0.0
    for a in range(len(ridges)):
        gradient[a] += ridges[a] * parameters[a]
        norm += ridges[a] * parameters[a] * parameters[a]
        dual_norm += gradient[a] * gradient[a] / ridges[a]
        slope += gradient[a] * direction[a]
    return norm / 2, dual_norm / 2, slope


@compiled
def _fill_terms(
    X: Floats, curvatures: Floats, totals: Floats, terms: Floats, theta_block: Floats
) -> int:
    """Write a row of ``[Z T]`` for each row that has curvature, and count them.

    ``theta_block`` gets the sums of the curvatures on its diagonal.
    """
    (n_rows, width) = X.shape
    count = 0
    for k in range(len(curvatures)):
        total = 0.0
        for i in range(n_rows):
            totals[i] = curvatures[k, i] + (totals[i] if k else 0.0)
            total += curvatures[k, i]
        theta_block[k, k] = total
    for i in range(n_rows):
        if totals[i] > 0.0:
            root = np.sqrt(totals[i])
            for a in range(width):
                terms[count, a] = root * X[i, a]
            for k in range(len(curvatures)):
                terms[count, width + k] = -curvatures[k, i] / root
            count += 1
    return count


@compiled
def _solve(
    system: Floats,
    theta_block: Floats,
    ridges: Floats,
    radius: float,
    gradient: Floats,
    direction: Floats,
) -> float:
    """Set the direction by Cholesky's method, and return the decrement; NaN if a pivot fails.

    ``theta_block`` replaces the system's own, and is damped.
    """
    size = len(system)
    decrement = 0.0
    width = size - len(theta_block)
    for a in range(size):
        diagonal = system[a, a]
        if a >= width:
            diagonal = theta_block[a - width, a - width]
            diagonal += theta_damping(gradient[a], diagonal, radius)
        diagonal = (diagonal + ridges[a]) * (1.0 + _JITTER)
        for b in range(a + 1):
            entry = (
                diagonal
                if b == a
                else (system[a, b] if b < width else theta_block[a - width, b - width])
            )
            for c in range(b):
                entry -= system[a, c] * system[b, c]
            system[a, b] = entry * system[b, b] if b < a else 1.0 / np.sqrt(entry)  # inverted
        entry = -gradient[a]
        for c in range(a):
            entry -= system[a, c] * direction[c]
        direction[a] = entry * system[a, a]
        decrement += direction[a] * direction[a]
    for back in range(size):
        a = size - 1 - back
        direction[a] = entry = direction[a] * system[a, a]
        for c in range(a):
            direction[c] -= system[a, c] * entry
    return decrement
