"""Weights as explicit (d, n_scores) arrays: linear models, and kernels through landmarks."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from advord._jit import compiled
from advord._memory import row_blocks
from advord._ordinal.design import DesignMatrix
from advord._solvers.newton.envelope import Curvature
from advord._solvers.newton.linear_algebra import (
    solve_iteratively,
    solve_on_kinks,
    solve_positive,
)
from advord._solvers.newton.space import along_kinks
from advord._typing import Floats, Ints

# Up to this size the system in the weights is cheap, and it alone is accurate on raw columns.
_ALWAYS_IN_WEIGHTS = 300
_LARGEST_FACTOR = 6000
_SPARSE_FACTOR_FLOPS = 3e9  # dearer than this, and conjugate gradients win on sparse rows


@dataclass(frozen=True, eq=False)
class ColumnSpace:
    columns: DesignMatrix

    def vector(self, coef: Floats) -> Floats:
        return coef

    def coef(self, vector: Floats) -> Floats:
        return vector

    def scores(self, vector: Floats) -> Floats:
        return self.columns.scores(vector)

    def inner(self, first: Floats, second: Floats) -> float:
        return float(np.vdot(first, second))

    def combine(self, row_weights: Floats) -> Floats:
        return self.columns.combine(row_weights)

    def tidy(self, vector: Floats, score_slopes: Floats) -> Floats:
        return vector

    def newton_step(
        self, curvature: Curvature, P: Floats, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        """Factor in the weights or on the kinks, whichever is cheaper, or else iterate."""
        n_kinks, size, width = len(curvature.rows), gradient.size, len(gradient)
        is_sparse = sparse.issparse(self.columns.X)
        flops = {self._iteratively: _SPARSE_FACTOR_FLOPS if is_sparse else np.inf}
        if size <= _LARGEST_FACTOR:
            factoring = n_kinks * width**2 + size**3 / 3
            flops[self._in_weights] = factoring if size > _ALWAYS_IN_WEIGHTS else 0
        if n_kinks <= _LARGEST_FACTOR:
            flops[self._on_kinks] = n_kinks**2 * (1000 if is_sparse else width) + n_kinks**3 / 3
        return min(flops, key=flops.__getitem__)(curvature, P, gradient, theta_gradient)

    def _in_weights(
        self, curvature: Curvature, P: Floats, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        width, n_scores = gradient.shape
        size = gradient.size
        system = self._one_score_system(curvature) if n_scores == 1 else self._blocks(curvature)
        system[size:, size:] += P
        system.ravel()[: size * (len(system) + 1) : len(system) + 1] += 1
        step = solve_positive(system, -np.concatenate([gradient.T.ravel(), theta_gradient]))
        return np.ascontiguousarray(step[:size].reshape(n_scores, width).T), step[size:]

    def _one_score_system(self, curvature: Curvature) -> Floats:
        width, T = self.columns.n_coef, curvature.by_theta
        system = np.zeros((width + T.shape[1],) * 2)
        for block in row_blocks(len(T), width, 2**21 + 2**14 * width):
            Z = self.columns.dense_rows(curvature.rows[block])
            Z *= curvature.by_score[block]
            system[:width, :width] += Z.T @ Z
            system[width:, :width] += T[block].T @ Z
        system[:width, width:] = system[width:, :width].T
        system[width:, width:] = T.T @ T
        return system

    def _blocks(self, curvature: Curvature) -> Floats:
        """The system for one score a class, ordered as each class's weights, then intercepts."""
        width, n_scores = self.columns.n_coef, curvature.by_score.shape[1]
        size = width * n_scores + curvature.by_theta.shape[1]
        system = np.zeros((size, size))
        for block in row_blocks(len(curvature.rows), width + n_scores**2 // 8, 2**26):
            rows = curvature.rows[block]
            _add_blocks(system, self.columns.dense_rows(rows), rows, curvature.by_score[block])
        return system

    def _on_kinks(
        self, curvature: Curvature, P: Floats, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        kinks, U = self.columns.take(curvature.rows), curvature.by_score
        gram = kinks.X @ kinks.X.T
        if sparse.issparse(gram):
            gram = gram.toarray(order="C")
        if kinks.centre is not None:
            shift = kinks.X @ kinks.centre - kinks.centre @ kinks.centre / 2
            gram -= shift[:, None] + shift
        gram *= U @ U.T
        kink_gradient = along_kinks(curvature, kinks.scores(gradient))
        z, d_theta = solve_on_kinks(gram, kink_gradient, curvature.by_theta, P, theta_gradient)
        return -gradient - kinks.combine(U * z[:, None]), d_theta

    def _iteratively(
        self, curvature: Curvature, P: Floats, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        rows, first, owner = np.unique(curvature.rows, return_index=True, return_inverse=True)
        kinks, U = self.columns.take(rows), curvature.by_score

        def by_row(by_kink: Floats) -> Floats:
            return by_kink if len(rows) == len(U) else np.add.reduceat(by_kink, first)

        # One value a column, so that the steps stay centred across the classes.
        X, squares = kinks.X, by_row(U**2).mean(axis=1, keepdims=True)
        diagonal = (X.power(2) if sparse.issparse(X) else X**2).T @ squares
        if kinks.centre is not None:
            centre = kinks.centre[:, None]
            diagonal += centre * (centre * squares.sum(axis=0) - 2 * (X.T @ squares))
        return solve_iteratively(
            lambda vector: along_kinks(curvature, kinks.scores(vector)[owner]),
            lambda z: kinks.combine(by_row(U * z[:, None])),
            self.inner,
            1 + np.maximum(diagonal, 0),
            gradient,
            curvature.by_theta,
            P,
            theta_gradient,
        )


@compiled
def _add_blocks(system: Floats, X: Floats, rows: Ints, U: Floats) -> None:
    """Add ``sum_t (u_t u_t') kron (x_t x_t')``, with a 1 after x where the system has intercepts.

    Each ``u`` sums to zero, so the pairs of different classes determine the diagonal blocks too,
    and one product of the pair's rows serves four blocks.
    """
    width, n_scores = X.shape[1], U.shape[1]
    side = len(system) // n_scores
    starts, members, weights = _group_by_pair(rows, U)
    longest = np.diff(starts).max()
    plain, weighted = np.ones((longest, side)), np.ones((longest, side))
    position = np.arange(n_scores * width).reshape(n_scores, width)
    position = np.hstack((position, n_scores * width + np.arange(n_scores).reshape(-1, 1)))
    for pair in np.flatnonzero(np.diff(starts)):
        first, count = starts[pair], starts[pair + 1] - starts[pair]
        for t in range(count):
            for a in range(width):
                plain[t, a] = X[members[first + t], a]
            for a in range(side):
                weighted[t, a] = plain[t, a] * weights[first + t]
        product = plain[:count].T @ weighted[:count]
        one, other = position[pair // n_scores], position[pair % n_scores]
        for a in range(side):
            for b in range(side):
                system[one[a], other[b]] += product[a, b]
                system[other[a], one[b]] += product[a, b]
                system[one[a], one[b]] -= product[a, b]
                system[other[a], other[b]] -= product[a, b]


@compiled
def _group_by_pair(rows: Ints, U: Floats) -> tuple[Ints, Ints, Floats]:
    """For each pair of classes, the rows that couple them and how strongly, by a counting sort."""
    n_scores = U.shape[1]
    starts, used = np.zeros(n_scores**2 + 2, np.intp), np.empty(n_scores + 1, np.intp)
    members, weights = np.empty(0, np.intp), np.empty(0)
    for counting in (True, False):
        first = 0
        while first < len(rows):
            last, n_used = first + 1, 0
            while last < len(rows) and rows[last] == rows[first]:
                last += 1
            for j in range(n_scores):
                used[n_used], size = j, 0.0
                for t in range(first, last):
                    size += abs(U[t, j])
                n_used += size > 0.0
            for a in range(n_used):
                for b in range(a + 1, n_used):
                    pair, weight = used[a] * n_scores + used[b], 0.0
                    if counting:
                        starts[pair + 2] += 1
                        continue
                    for t in range(first, last):
                        weight += U[t, used[a]] * U[t, used[b]]
                    members[starts[pair + 1]], weights[starts[pair + 1]] = first, weight
                    starts[pair + 1] += 1
            first = last
        if counting:
            starts = np.cumsum(starts)
            members, weights = np.empty(starts[-1], np.intp), np.empty(starts[-1])
    return starts[:-1], members, weights
