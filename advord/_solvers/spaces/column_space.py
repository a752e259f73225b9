"""Weights as explicit (d, n_scores) arrays: linear models, and kernels through landmarks."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from advord._ordinal.design import DesignMatrix
from advord._solvers.spaces.column_terms import ColumnTerms
from advord._solvers.spaces.linear_algebra import (
    solve_by_schur_complement,
    solve_in_weights,
    solve_woodbury,
)
from advord._solvers.spaces.space import Hessian
from advord._solvers.spaces.systems import class_system, one_score_system
from advord._utils.typing import Floats

# Up to this size the system in the weights is cheap, and it alone is accurate on raw columns.
_ALWAYS_CHOLESKY = 300
_LARGEST_FACTOR = 6000  # about 300 MB
_SPARSE_FACTOR_FLOPS = 3e9  # dearer than this, and conjugate gradients win on sparse rows
_SPARSE_ROW_FLOPS = 1000  # dense flops in the time of one product of two sparse rows
_UPDATED_ENTRIES, _UPDATED_WIDTH = 2**21, 16  # a smaller X is read as fast as changes are found


@dataclass(eq=False)
class ColumnSpace:
    """``few_change`` says that most rows keep their weights from one ``combine`` to the next."""

    columns: DesignMatrix
    few_change: bool = False
    n_iterations: int = 0
    _last_combination: tuple[Floats, Floats] | None = None

    def vector(self, coef: Floats) -> Floats:
        return coef

    def coef(self, vector: Floats) -> Floats:
        return vector

    def scores(self, vector: Floats) -> Floats:
        return self.columns.scores(vector)

    def inner(self, first: Floats, second: Floats) -> float:
        return float(first.ravel().dot(second.ravel()))

    def combine(self, row_weights: Floats) -> Floats:
        width = self.columns.n_coef
        if not (
            self.few_change
            and row_weights.shape[1] == 1
            and width >= _UPDATED_WIDTH
            and self.columns.X.size >= _UPDATED_ENTRIES
        ):
            return self.columns.combine(row_weights)
        last_weights, last = self._last_combination or (0.0, 0.0)
        combination = last + self.columns.combine(row_weights - last_weights)
        self._last_combination = row_weights, combination
        return combination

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
        assemble = one_score_system if gradient.shape[1] == 1 else class_system
        system = assemble(self.columns, hessian)
        system[gradient.size :, gradient.size :] += hessian.theta_only
        return solve_in_weights(system, gradient, theta_gradient)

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
        step, d_theta, self.n_iterations = solve_by_schur_complement(
            terms.apply,
            terms.transposed,
            self.inner,
            terms.preconditioner(),
            hessian,
            gradient,
            theta_gradient,
        )
        return step, d_theta
