"""The training rows as a solver sees them: explicit columns, or a Gram matrix.

``coef`` is (d, n_scores) for columns and (n, n_scores) for a Gram matrix.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from advord._memory import row_blocks
from advord._typing import Floats, Ints, Matrix

_COPY_TO_CENTRE_BYTES = 2**25


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """The matrix ``X - centre``, which is never formed where X is sparse or large."""

    X: Matrix
    centre: Floats | None = None

    @classmethod
    def centred(cls, X: Matrix, centre: Floats) -> "DesignMatrix":
        if sparse.issparse(X) or X.nbytes > _COPY_TO_CENTRE_BYTES:
            return cls(X, centre)
        return cls(np.subtract(X, centre, order="C"))

    @property
    def n_coef(self) -> int:
        return int(self.X.shape[1])

    def scores(self, coef: Floats) -> Floats:
        """(n, n_scores), column-major as the solvers read it."""
        scores = np.asfortranarray(
            self.X @ coef if sparse.issparse(self.X) else (coef.T @ self.X.T).T
        )
        if self.centre is not None:
            scores -= self.centre @ coef
        return scores

    def combine(self, row_weights: Floats) -> Floats:
        """The ``coef`` of ``sum_i row_weights[i] x_i``."""
        coef = self.X.T @ row_weights
        if self.centre is not None:
            coef -= np.outer(self.centre, row_weights.sum(axis=0))
        return coef

    def squared_norm(self, coef: Floats) -> float:
        return float(np.vdot(coef, coef))

    def column_squares(self, row_weights: Floats) -> Floats:
        """``sum_i row_weights[i] x_i^2``, by column, for (n, 1) weights."""
        if not sparse.issparse(self.X):
            rows = np.arange(len(self.X))
            blocks = row_blocks(*self.X.shape)
            return np.sum(
                [self.dense_rows(rows[b]).T ** 2 @ row_weights[b] for b in blocks], axis=0
            )
        squares = self.X.power(2).T @ row_weights
        if self.centre is not None:
            centre = self.centre[:, None]
            squares += centre * (centre * row_weights.sum() - 2 * (self.X.T @ row_weights))
        return np.maximum(squares, 0)

    def total_squared_length(self, row_weights: Floats) -> float:
        return float(self.column_squares(row_weights[:, None]).sum())

    def take(self, rows: Ints) -> "DesignMatrix":
        if sparse.issparse(self.X):
            return DesignMatrix(self.X[rows], self.centre)
        return DesignMatrix(self.dense_rows(rows))

    def dense_rows(self, rows: Ints) -> Floats:
        """A new, centred, row-major array of these rows."""
        if sparse.issparse(self.X):
            block = self.X[rows].toarray()
        else:  # take() is faster, but would first copy all of a column-major X
            block = self.X.take(rows, axis=0) if self.X.flags.c_contiguous else self.X[rows]
        if self.centre is not None:
            block -= self.centre
        return np.ascontiguousarray(block)


@dataclass(frozen=True, eq=False)
class Gram:
    """The kernel between every two rows; symmetric and row-major."""

    matrix: Floats

    @property
    def n_coef(self) -> int:
        return len(self.matrix)

    def scores(self, coef: Floats) -> Floats:
        return self.matrix @ coef

    def combine(self, row_weights: Floats) -> Floats:
        """The ``coef`` of ``sum_i row_weights[i] phi(x_i)``."""
        return row_weights

    def squared_norm(self, coef: Floats) -> float:
        return float(np.vdot(coef, self.matrix @ coef))

    def total_squared_length(self, row_weights: Floats) -> float:
        return float(self.matrix.diagonal() @ row_weights)

    def take(self, rows: Ints) -> "Gram":
        part = np.empty((len(rows), len(rows)))
        for block in row_blocks(len(rows), len(self.matrix), 2**18):
            self.matrix[rows[block]].take(rows, axis=1, out=part[block], mode="clip")
        return Gram(part)


Design: TypeAlias = DesignMatrix | Gram
