"""Weights as explicit (d, n_scores) arrays: linear models, and kernels through landmarks."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from advord._ordinal.design import DesignMatrix
from advord._solvers.spaces.class_pairs import class_system
from advord._solvers.spaces.column_terms import ColumnTerms
from advord._solvers.spaces.linear_algebra import (
    conjugate_gradients,
    solve_positive,
    solve_woodbury,
)
from advord._solvers.spaces.space import Hessian
from advord._typing import Floats

# Up to this size the system in the weights is cheap, and it alone is accurate on raw columns.
_ALWAYS_CHOLESKY = 300
_LARGEST_FACTOR = 6000  # about 300 MB
_BLOCK_ENTRIES, _BLOCK_ROWS = 2**15, 1024
_SPARSE_FACTOR_FLOPS = 3e9  # dearer than this, and conjugate gradients win on sparse rows
_SPARSE_ROW_FLOPS = 1000  # dense flops in the time of one product of two sparse rows


@dataclass(eq=False)
class ColumnSpace:
    columns: DesignMatrix
    n_iterations: int = 0

    def vector(self, coef: Floats) -> Floats:
        return coef

    def coef(self, vector: Floats) -> Floats:
        return vector

    def scores(self, vector: Floats) -> Floats:
        return self.columns.scores(vector)

    def inner(self, first: Floats, second: Floats) -> float:
        return float(first.ravel().dot(second.ravel()))

    def combine(self, row_weights: Floats) -> Floats:
        return self.columns.combine(row_weights)

    def prune(self, vector: Floats, score_gradient: Floats) -> Floats:
        return vector

    def newton_step(
        self, hessian: Hessian, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        """Factor in the weights or in the Hessian's terms, whichever is cheaper, or iterate."""
        n_terms, size, width = len(hessian.rows), gradient.size, len(gradient)
        if size <= _ALWAYS_CHOLESKY:
            return self._cholesky(hessian, gradient, theta_gradient)
        is_sparse = sparse.issparse(self.columns.X)
        flops = {self._conjugate_gradients: _SPARSE_FACTOR_FLOPS if is_sparse else np.inf}
        if size <= _LARGEST_FACTOR:
            flops[self._cholesky] = n_terms * width**2 + size**3 / 3
        if n_terms <= _LARGEST_FACTOR:
            row_flops = _SPARSE_ROW_FLOPS if is_sparse else width
            flops[self._woodbury] = n_terms**2 * row_flops + n_terms**3 / 3
        self.n_iterations = 0
        return min(flops, key=flops.__getitem__)(hessian, gradient, theta_gradient)

    def _cholesky(
        self, hessian: Hessian, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        width, n_scores = gradient.shape
        size = gradient.size
        system = (
            self._one_score_system(hessian)
            if n_scores == 1
            else class_system(self.columns, hessian)
        )
        system[size:, size:] += hessian.theta_only
        system.ravel()[: size * (len(system) + 1) : len(system) + 1] += 1
        step = solve_positive(system, -np.concatenate([gradient.T.ravel(), theta_gradient]))
        return np.ascontiguousarray(step[:size].reshape(n_scores, width).T), step[size:]

    def _one_score_system(self, hessian: Hessian) -> Floats:
        rows, by_score, by_theta, _ = hessian
        step = max(_BLOCK_ROWS, _BLOCK_ENTRIES // (self.columns.n_coef + by_theta.shape[1]))
        for start in range(0, len(rows) or 1, step):
            block = slice(start, start + step)
            Z = self.columns.dense_rows(rows[block])
            Z *= by_score[block]
            Z = np.concatenate((Z, by_theta[block]), axis=1)
            if start == 0:
                system = Z.T.dot(Z)
            else:
                system += Z.T.dot(Z)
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
        terms = ColumnTerms(self.columns, hessian)
        step, d_theta, self.n_iterations = conjugate_gradients(
            terms.apply,
            terms.transposed,
            self.inner,
            terms.preconditioner(),
            hessian,
            gradient,
            theta_gradient,
        )
        return step, d_theta
