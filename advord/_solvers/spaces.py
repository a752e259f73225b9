"""The weights, however they are stored, and the Newton system in them."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from advord._ordinal.design import Design, DesignMatrix, Gram
from advord._ordinal.tiles import LandmarkColumns, TiledGram
from advord._solvers.linear_algebra import (
    Hessian,
    solve_by_schur_complement,
    solve_in_weights,
    solve_woodbury,
)
from advord._solvers.systems import class_system, one_score_system
from advord._utils.jit import compiled
from advord._utils.threads import one_blas_thread
from advord._utils.typing import Floats, Ints

_THREADED_COLUMNS = 200  # from here NumPy's products gain more from threads than waking them costs
_THREADED_ENTRIES = 5_000_000  # if the table is this large too
_THREADED_GRAM_ROWS = 5000  # and from here SciPy's factors do
# Up to this size the system in the weights is cheap, and it alone is accurate on raw columns.
_ALWAYS_CHOLESKY = 300
_LARGEST_FACTOR = 6000  # about 300 MB
_SPARSE_FACTOR_FLOPS = 3e9  # dearer than this, and conjugate gradients win on sparse rows
_SPARSE_ROW_FLOPS = 1000  # dense flops in the time of one product of two sparse rows
_UPDATED_ENTRIES = 2**21  # a smaller X is read as fast as the rows that changed are found
_UPDATED_WIDTH = 16  # and so is a narrower one
_MAX_BLOCK_SCORES = 12  # with more, a block for each column costs more than it saves
# Several terms a row can make the system larger than the Gram matrix. Past this size that memory
# has not been checked for, so such a system is solved without being formed.
_ALWAYS_FACTORED = 4000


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
        """Solve the system of ``linear_algebra``. ``theta_only`` includes theta's ridge."""


def space_of(design: Design, *, few_change: bool = False) -> Space:
    if isinstance(design, DesignMatrix):
        return ColumnSpace(design, few_change)
    return KernelSpace(design, few_change)


def blas_threads(design: Design) -> AbstractContextManager[None]:
    if isinstance(design, LandmarkColumns | TiledGram):
        return one_blas_thread()
    if isinstance(design, DesignMatrix):
        is_large = design.n_coef >= _THREADED_COLUMNS and design.X.size >= _THREADED_ENTRIES
        return one_blas_thread("numpy" if is_large else None)
    return one_blas_thread("scipy" if design.n_coef >= _THREADED_GRAM_ROWS else None)


@dataclass(eq=False)
class ColumnSpace:
    """Weights as (d, n_scores) arrays: linear models, and kernels through landmarks.

    ``few_change`` says that most rows keep their weights from one ``combine`` to the next.
    """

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
        is_updated = self.few_change and row_weights.shape[1] == 1
        if (
            not is_updated
            or self.columns.n_coef < _UPDATED_WIDTH
            or self.columns.X.size < _UPDATED_ENTRIES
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
        n_terms = len(hessian.rows)
        size = gradient.size
        width = len(gradient)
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
        part = self.columns.take(hessian.rows)
        U = hessian.by_score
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


class ColumnTerms:
    """``Z``, as the rows' scores followed by a sparse map from those to the terms."""

    def __init__(self, columns: DesignMatrix, hessian: Hessian) -> None:
        rows, owner = np.unique(hessian.rows, return_inverse=True)
        part = columns.take(rows)
        U = hessian.by_score
        self._part = part
        # SciPy checks a matrix each time that it is transposed.
        self._X = part.X
        self._XT = part.X.T
        self._centre = part.centre
        self._shape = (len(rows), U.shape[1])
        (term, score) = U.nonzero()
        entries = U[term, score], (term, owner[term] * U.shape[1] + score)
        self._to_terms = sparse.csr_array(entries, shape=(len(U), len(rows) * U.shape[1]))
        self._from_terms = self._to_terms.T
        self._U = np.asfortranarray(U)

    def apply(self, vector: Floats) -> Floats:
        terms = self._to_terms @ (self._X @ vector).ravel()
        if self._centre is not None:
            terms -= self._U.dot(self._centre.dot(vector))
        return terms

    def transposed(self, terms: Floats) -> Floats:
        vector = self._XT @ (self._from_terms @ terms).reshape(self._shape)
        if self._centre is not None:
            vector -= np.outer(self._centre, terms.dot(self._U))
        return vector

    def preconditioner(self) -> Callable[[Floats], Floats]:
        """Block Jacobi: the inverse of ``I + Z'Z`` within each column's weights."""
        n_rows, n_scores = self._shape
        if not 1 < n_scores <= _MAX_BLOCK_SCORES:
            # One value a column, so that the steps stay centred across the classes.
            squares = self._to_terms.power(2).sum(axis=0).reshape(self._shape)
            diagonal = 1 + self._part.column_squares(squares.mean(axis=1, keepdims=True)).clip(0)
            return lambda residual: residual / diagonal
        by_row = (self._from_terms @ np.ascontiguousarray(self._U)).reshape(n_rows, n_scores**2)
        blocks = self._part.column_squares(by_row).reshape(-1, n_scores, n_scores)
        # The ridge covers rounding, which could leave a block indefinite.
        ridge = 1 + 1e-10 * np.abs(np.einsum("ajj->a", blocks))
        inverses = np.linalg.inv(blocks + ridge[:, None, None] * np.eye(n_scores))
        return lambda residual: np.einsum("ajl,al->aj", inverses, residual)


class KernelSpace:
    """Weights as combinations of the training rows in a kernel's feature space.

    A vector is (2, n_scores, n): the coefficients, then the scores that they give. Carrying both
    means that a step reads only the Gram matrix's rows for the examples that changed.
    """

    def __init__(self, gram: Gram, few_change: bool) -> None:
        self._design = gram
        self._few_change = few_change
        self._last_combination: Floats | None = None
        self.n_iterations = 0

    def vector(self, coef: Floats) -> Floats:
        if self._few_change:
            return self._expand(np.arange(len(coef)), coef)
        return np.array([coef.T, self._design.scores(coef).T])

    def coef(self, vector: Floats) -> Floats:
        return vector[0].T

    def scores(self, vector: Floats) -> Floats:
        return vector[1].T

    def inner(self, first: Floats, second: Floats) -> float:
        return float(np.vdot(first[0], second[1]))

    def combine(self, row_weights: Floats) -> Floats:
        last = self._last_combination
        if last is None or not self._few_change:
            combination = self.vector(row_weights)
        else:
            combination = last + self.vector(row_weights - last[0].T)
            combination[0] = row_weights.T
        self._last_combination = combination
        return combination

    def prune(self, vector: Floats, score_gradient: Floats) -> Floats:
        """Drop the rows that are no support vectors, where short steps have left a remainder."""
        self._last_combination = None
        return self.vector(vector[0].T * score_gradient.any(axis=1, keepdims=True))

    def newton_step(
        self, hessian: Hessian, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        rows, U = hessian.rows, hessian.by_score

        def to_terms(vector: Floats) -> Floats:
            return hessian.terms(vector[1].T[rows])

        def from_terms(z: Floats) -> Floats:
            return self._expand(rows, U * z[:, None])

        self.n_iterations = 0
        if len(rows) > max(_ALWAYS_FACTORED, self._design.n_coef):
            step, d_theta, self.n_iterations = solve_by_schur_complement(
                to_terms, from_terms, self.inner, np.copy, hessian, gradient, theta_gradient
            )
            return step, d_theta
        term_gram = np.empty((len(rows), len(rows)))
        _fill_term_gram(
            self._design.matrix, rows.view(np.uintp), np.ascontiguousarray(U.T), term_gram
        )
        z, d_theta = solve_woodbury(term_gram, to_terms(gradient), hessian, theta_gradient)
        return -gradient - from_terms(z), d_theta

    def _expand(self, rows: Ints, weights: Floats) -> Floats:
        """The vector ``sum_t weights[t] phi(x[rows[t]])``."""
        vector = np.zeros((2, weights.shape[1], self._design.n_coef))
        _add_rows(self._design.matrix, rows, np.ascontiguousarray(weights), vector[0], vector[1])
        return vector


@compiled
def _add_rows(gram: Floats, rows: Ints, weights: Floats, coef: Floats, scores: Floats) -> None:
    for t in range(len(rows)):
        i = rows[t]
        for r in range(len(coef)):
            weight = weights[t, r]
            if weight != 0.0:
                coef[r, i] += weight
                for j in range(len(gram)):
                    scores[r, j] += weight * gram[i, j]


@compiled
def _fill_term_gram(gram: Floats, rows: Ints, U: Floats, out: Floats) -> None:
    """``gram[rows, rows] * (U' U)``, elementwise. A column of U has few non-zeros."""
    for a in range(len(rows)):
        for b in range(len(rows)):
            out[a, b] = 0.0
        for r in range(len(U)):
            weight = U[r, a]
            if weight != 0.0:
                for b in range(len(rows)):
                    out[a, b] += weight * U[r, b]
        source = gram[rows[a]]
        for b in range(len(rows)):
            out[a, b] *= source[rows[b]]
