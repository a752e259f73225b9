"""The soft game's Hessian, in each form that a way of solving the Newton system needs.

By a row's potentials it is ``sum_g weights[g] (diag(p_g) - p_g p_g')`` over the two softmax
distributions ``p_g``, so nothing here holds a K x K matrix for each row.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from advord._ordinal.design import DesignMatrix
from advord._ordinal.features import FeatureMap
from advord._ordinal.losses import Soft
from advord._solvers.linear_algebra import Hessian, Operator, factored
from advord._utils.memory import row_blocks
from advord._utils.typing import Floats, Ints


class Direction(NamedTuple):
    """A Newton step, and the change that it makes in the scores."""

    weights: Floats
    theta: Floats
    scores: Floats


@dataclass(eq=False)
class Curvature:
    """``pair`` is (2, K, n), and ``weights`` is (2, n).

    Set ``theta_ridge``, the diagonal added to theta's own block, before solving for theta.
    """

    features: FeatureMap
    pair: Floats
    weights: Floats
    theta_ridge: Floats = field(init=False)

    def times(self, change: Floats, rows: slice = slice(None)) -> Floats:
        """The (K, n) change in the gradient by the potentials, for a (K, n) change in them."""
        pair = self.pair[..., rows]
        means = np.einsum("gki,ki->gi", pair, change) * self.weights[:, rows]
        return self._mixed[:, rows] * change - np.einsum("gki,gi->ki", pair, means)

    @cached_property
    def _mixed(self) -> Floats:
        return np.einsum("gki,gi->ki", self.pair, self.weights)

    def respond(
        self, scores: Floats, theta: Floats, rows: slice = slice(None)
    ) -> tuple[Floats, Floats]:
        """The change in the gradient by the scores and by theta, for a change in those."""
        A, B = self.features.A, self.features.B
        response = self.times(A @ scores.T + (B @ theta)[:, None], rows)
        return (A.T @ response).T, response.sum(axis=1) @ B

    def best_theta(self, scores: Floats, theta_gradient: Floats | float) -> Floats:
        """The step of theta that goes best with this change in the scores."""
        pull = self.respond(scores, np.zeros(self.features.n_theta))[1]
        return -self._solve_theta(pull + theta_gradient)

    def eliminated(self, scores: Floats, theta_gradient: Floats | float) -> Floats:
        """The change in the gradient by the scores, when theta takes its best step too."""
        return self.respond(scores, self.best_theta(scores, theta_gradient))[0]

    @cached_property
    def _solve_theta(self) -> Operator:
        return factored(self.by_theta + np.diag(self.theta_ridge))

    def total(self) -> float:
        """The second derivatives by each score of each row, summed."""
        return float(np.vdot(self.features.A, self._by_potentials @ self.features.A))

    def variances(self, contrasts: Floats) -> Floats:
        """(n_contrasts, n): the second derivative along each column of potentials."""
        by_half = (contrasts**2).T @ self.pair - (contrasts.T @ self.pair) ** 2
        return np.einsum("gri,gi->ri", by_half, self.weights).clip(0)

    def principal_axes(self) -> tuple[Floats, Floats]:
        """The summed Hessian's eigenvectors in the scores, and each row's curvature on them."""
        A = self.features.A
        axes = np.linalg.eigh(A.T @ self._by_potentials @ A)[1] if A.shape[1] > 1 else np.eye(1)
        return axes, self.variances(A @ axes).T

    def by_score(self) -> list[tuple[Floats, Floats, Floats]]:
        """Each score's Hessian as if it were alone: by it twice, by it and theta, by theta twice.

        Theta is then that score's intercept, if it has one.
        """
        ridges = self.theta_ridge if len(self.theta_ridge) else None
        parts = []
        for r, second in enumerate(self.variances(self.features.A)):
            if ridges is None:
                parts.append((second, np.empty((0, len(second))), np.empty((0, 0))))
            else:
                parts.append((second, second[None], np.array([[second.sum() + ridges[r]]])))
        return parts

    def sample(self, sizes: Floats, count: int) -> tuple[Ints, "Curvature"]:
        """About ``count`` rows, drawn by their sizes, and their curvature, weighted to match."""
        ends = sizes.cumsum()
        if len(sizes) <= count or not 0 < ends[-1] < np.inf:
            return np.arange(len(sizes)), self
        spacing = ends[-1] / count
        chances = np.minimum(sizes / spacing, 1)
        rows = np.flatnonzero(np.random.default_rng(0).random(len(sizes)) < chances)
        weights = self.weights[:, rows] / chances[rows]
        return rows, Curvature(self.features, self.pair.take(rows, axis=2), weights)

    def count_rows(self, floor: Floats) -> int:
        return int(np.count_nonzero(self.variances(self.features.A)[0] > floor))

    @cached_property
    def by_theta(self) -> Floats:
        """The Hessian by theta alone."""
        return self.features.B.T @ self._by_potentials @ self.features.B

    @cached_property
    def _by_potentials(self) -> Floats:
        scaled = self.pair * np.sqrt(self.weights)[:, None]
        coupling = scaled[0] @ scaled[0].T + scaled[1] @ scaled[1].T
        # Each row sums to zero, which gives the diagonal without cancellation.
        np.fill_diagonal(coupling, 0)
        return np.diag(coupling.sum(axis=1)) - coupling

    def of_one_score(self, floor: Floats) -> Hessian:
        """One term a row, leaving out the rows whose second derivative is under ``floor``."""
        A, B = self.features.A, self.features.B
        centred = A - A.T @ self.pair
        weighted = centred * self.pair * self.weights[:, None]
        second = np.einsum("gki,gki->i", weighted, centred)
        rows = np.flatnonzero(second > floor)
        by_score = np.sqrt(second[rows, None])
        by_theta = (weighted[0] + weighted[1]).T[rows] @ B / by_score
        return Hessian(rows, by_score, by_theta, self.by_theta - by_theta.T @ by_theta)

    def term_sizes(self) -> Floats:
        """(2, K - 1, n): the pivots of each distribution's Cholesky factor, times its weight."""
        tails = self.pair[:, ::-1].cumsum(axis=1)[:, ::-1]
        return self.pair[:, :-1] * (tails[:, 1:] / tails[:, :-1]) * self.weights[:, None]

    def of_terms(self, sizes: Floats, floor: Floats) -> Hessian:
        """Term k of a distribution sets level k against the mean of the levels above it."""
        rows, which, level = np.nonzero((sizes > floor).transpose(2, 0, 1))
        ranks = np.arange(self.pair.shape[1])
        above = self.pair[which, :, rows] * (ranks > level[:, None])
        terms = (ranks == level[:, None]) - above / above.sum(axis=1, keepdims=True)
        terms *= np.sqrt(sizes[which, level, rows])[:, None]
        by_theta = terms @ self.features.B
        # The terms that were left out can be all that holds the intercept of a rare class.
        rest = self.by_theta - by_theta.T @ by_theta
        return Hessian(rows, terms @ self.features.A, by_theta, rest)

    def matrix(self, columns: DesignMatrix, rows: Ints) -> Floats:
        """The whole Hessian: by each score's weights in turn over these rows, then by theta."""
        A = self.features.A
        B = self.features.B
        width = columns.n_coef
        size = width * A.shape[1]
        (n_classes, n_scores) = A.shape
        system = np.zeros((size + B.shape[1],) * 2)
        for block in row_blocks(len(rows), size + 2 * n_classes, 2**24 + 2**12 * size):
            part = Curvature(
                self.features, self.pair[..., rows[block]], self.weights[:, rows[block]]
            )
            Z = columns.dense_rows(rows[block])
            for r in range(n_scores):
                response = part.times(np.broadcast_to(A[:, [r]], (n_classes, len(Z))))
                own = r * width
                weighted = ((response.T @ A[:, r:])[:, :, None] * Z[:, None]).reshape(len(Z), -1)
                system[own : own + width, own:size] += Z.T @ weighted
                system[own : own + width, size:] += Z.T @ (response.T @ B)
        system[size:, size:] = self.by_theta
        return np.where(np.tri(len(system), dtype=bool), system.T, system)


def hessian_diagonal(
    design: DesignMatrix, features: FeatureMap, loss: Soft, potentials: Floats, row_C: Floats
) -> Floats:
    """(d, n_scores): the summed loss's second derivative by each weight, without the ridge."""
    pair = loss.soft_maxima(potentials)[1]
    curvature = Curvature(features, pair, np.outer(loss.shares / loss.temperature, row_C))
    return design.column_squares(curvature.variances(features.A).T)
