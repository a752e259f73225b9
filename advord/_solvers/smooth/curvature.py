"""The soft game's Hessian, in each form that a way of solving the Newton system needs.

By a row's potentials it is ``sum_g weights[g] (diag(p_g) - p_g p_g')`` over the two softmax
distributions ``p_g``, so nothing here holds a K x K matrix for each row.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from advord._ordinal.design import DesignMatrix
from advord._ordinal.features import FeatureMap
from advord._ordinal.losses import Soft
from advord._solvers.spaces.space import Hessian
from advord._utils.memory import row_blocks
from advord._utils.typing import Floats, Ints


@dataclass(frozen=True, eq=False)
class Curvature:
    """``pair`` is (2, K, n), and ``weights`` is (2, n)."""

    features: FeatureMap
    pair: Floats
    weights: Floats

    def times(self, change: Floats) -> Floats:
        """The (K, n) change in the gradient by the potentials, for a (K, n) change in them."""
        centred = change - np.einsum("gki,ki->gi", self.pair, change)[:, None]
        return np.einsum("gki,gki,gi->ki", self.pair, centred, self.weights)

    @cached_property
    def by_theta(self) -> Floats:
        """The Hessian by theta alone."""
        scaled = self.pair * np.sqrt(self.weights)[:, None]
        coupling = scaled[0] @ scaled[0].T + scaled[1] @ scaled[1].T
        # Each row sums to zero, which gives the diagonal without cancellation.
        np.fill_diagonal(coupling, 0)
        return self.features.B.T @ (np.diag(coupling.sum(axis=1)) - coupling) @ self.features.B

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
        A, B, width = self.features.A, self.features.B, columns.n_coef
        size, (n_classes, n_scores) = width * A.shape[1], A.shape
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
    variances = (features.A**2).T @ pair - (features.A.T @ pair) ** 2
    by_row = loss.mixed(variances).clip(0) * (row_C / loss.temperature)
    return design.column_squares(by_row.T)
