"""The Hessian's terms as an operator on explicit weights, for conjugate gradients."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from advord._ordinal.design import DesignMatrix
from advord._solvers.spaces.space import Hessian
from advord._utils.typing import Floats

_MAX_BLOCK_SCORES = 12  # with more, a block for each column costs more than it saves


class ColumnTerms:
    """``Z``, as the rows' scores followed by a sparse map from those to the terms."""

    def __init__(self, columns: DesignMatrix, hessian: Hessian) -> None:
        rows, owner = np.unique(hessian.rows, return_inverse=True)
        part, U = columns.take(rows), hessian.by_score
        self._part = part
        # SciPy checks a matrix each time that it is transposed.
        self._X, self._XT, self._centre = part.X, part.X.T, part.centre
        self._shape, (term, score) = (len(rows), U.shape[1]), U.nonzero()
        entries = U[term, score], (term, owner[term] * U.shape[1] + score)
        self._to_terms = sparse.csr_array(entries, shape=(len(U), len(rows) * U.shape[1]))
        self._from_terms, self._U = self._to_terms.T, np.asfortranarray(U)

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
