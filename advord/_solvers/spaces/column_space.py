"""Weights as explicit (d, n_scores) arrays: linear models, and kernels through landmarks."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from advord._jit import compiled
from advord._memory import row_blocks
from advord._ordinal.design import DesignMatrix
from advord._solvers.spaces.linear_algebra import (
    conjugate_gradients,
    solve_positive,
    solve_woodbury,
)
from advord._solvers.spaces.space import Hessian
from advord._typing import Floats, Ints

# Up to this size the system in the weights is cheap, and it alone is accurate on raw columns.
_ALWAYS_CHOLESKY = 300
_LARGEST_FACTOR = 6000  # about 300 MB
_SPARSE_FACTOR_FLOPS = 3e9  # dearer than this, and conjugate gradients win on sparse rows
_SPARSE_ROW_FLOPS = 1000  # dense flops in the time of one product of two sparse rows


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

    def prune(self, vector: Floats, score_gradient: Floats) -> Floats:
        return vector

    def newton_step(
        self, hessian: Hessian, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        """Factor in the weights or in the Hessian's terms, whichever is cheaper, or iterate."""
        n_terms, size, width = len(hessian.rows), gradient.size, len(gradient)
        is_sparse = sparse.issparse(self.columns.X)
        flops = {self._conjugate_gradients: _SPARSE_FACTOR_FLOPS if is_sparse else np.inf}
        if size <= _LARGEST_FACTOR:
            factoring = n_terms * width**2 + size**3 / 3
            flops[self._cholesky] = factoring if size > _ALWAYS_CHOLESKY else 0
        if n_terms <= _LARGEST_FACTOR:
            row_flops = _SPARSE_ROW_FLOPS if is_sparse else width
            flops[self._woodbury] = n_terms**2 * row_flops + n_terms**3 / 3
        return min(flops, key=flops.__getitem__)(hessian, gradient, theta_gradient)

    def _cholesky(
        self, hessian: Hessian, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        width, n_scores = gradient.shape
        size = gradient.size
        system = self._one_score_system(hessian) if n_scores == 1 else self._blocks(hessian)
        system[size:, size:] += hessian.theta_only
        system.ravel()[: size * (len(system) + 1) : len(system) + 1] += 1
        step = solve_positive(system, -np.concatenate([gradient.T.ravel(), theta_gradient]))
        return np.ascontiguousarray(step[:size].reshape(n_scores, width).T), step[size:]

    def _one_score_system(self, hessian: Hessian) -> Floats:
        width, T = self.columns.n_coef, hessian.by_theta
        system = np.zeros((width + T.shape[1],) * 2)
        for block in row_blocks(len(T), width, 2**21 + 2**14 * width):
            Z = self.columns.dense_rows(hessian.rows[block])
            Z *= hessian.by_score[block]
            system[:width, :width] += Z.T @ Z
            system[width:, :width] += T[block].T @ Z
        system[:width, width:] = system[width:, :width].T
        system[width:, width:] = T.T @ T
        return system

    def _blocks(self, hessian: Hessian) -> Floats:
        """The system for one score a class, ordered as each class's weights, then intercepts."""
        width, n_scores = self.columns.n_coef, hessian.by_score.shape[1]
        size = width * n_scores + hessian.by_theta.shape[1]
        system = np.zeros((size, size))
        for block in row_blocks(len(hessian.rows), width + n_scores**2 // 8, 2**26):
            rows = hessian.rows[block]
            _add_blocks(system, self.columns.dense_rows(rows), rows, hessian.by_score[block])
        return system

    def _woodbury(
        self, hessian: Hessian, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        part, U = self.columns.take(hessian.rows), hessian.by_score
        gram = part.X @ part.X.T
        if sparse.issparse(gram):
            gram = gram.toarray(order="C")
        if part.centre is not None:
            shift = part.X @ part.centre - part.centre @ part.centre / 2
            gram -= shift[:, None] + shift
        gram *= U @ U.T
        terms = hessian.terms(part.scores(gradient))
        z, d_theta = solve_woodbury(gram, terms, hessian, theta_gradient)
        return -gradient - part.combine(U * z[:, None]), d_theta

    def _conjugate_gradients(
        self, hessian: Hessian, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        rows, first, owner = np.unique(hessian.rows, return_index=True, return_inverse=True)
        part, U = self.columns.take(rows), hessian.by_score

        def by_row(by_term: Floats) -> Floats:
            return by_term if len(rows) == len(U) else np.add.reduceat(by_term, first)

        # One value a column, so that the steps stay centred across the classes.
        X, squares = part.X, by_row(U**2).mean(axis=1, keepdims=True)
        diagonal = (X.power(2) if sparse.issparse(X) else X**2).T @ squares
        if part.centre is not None:
            centre = part.centre[:, None]
            diagonal += centre * (centre * squares.sum(axis=0) - 2 * (X.T @ squares))
        return conjugate_gradients(
            lambda vector: hessian.terms(part.scores(vector)[owner]),
            lambda z: part.combine(by_row(U * z[:, None])),
            self.inner,
            1 + np.maximum(diagonal, 0),
            hessian,
            gradient,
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
