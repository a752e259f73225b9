"""The training rows as a solver sees them: explicit columns, or a Gram matrix.

``coef`` is (d, n_scores) for columns and (n, n_scores) for a Gram matrix.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TypeAlias

import numpy as np
import scipy

from advord._utils.kernels import squared_lengths
from advord._utils.memory import row_blocks
from advord._utils.threads import map_spans
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import issparse

_COPY_TO_CENTRE_BYTES = 2**25
# Rows without weight are passed over where X is far larger than the cache, and most have none.
_SKIPPING_ENTRIES, _WEIGHTED_SHARE = 2**19, 0.25


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """The matrix ``X - centre``, which is never formed where X is sparse or large."""

    X: Matrix
    centre: Floats | None = None

    @classmethod
    def centred(cls, X: Matrix, centre: Floats) -> "DesignMatrix":
        if issparse(X) or X.nbytes > _COPY_TO_CENTRE_BYTES:
            return cls(X, centre)
        return cls(np.subtract(X, centre, order="C"))

    @property
    def n_coef(self) -> int:
        return int(self.X.shape[1])

    def scores(self, coef: Floats) -> Floats:
        """(n, n_scores), column-major as the solvers read it."""
        X, is_dense = self.X, isinstance(self.X, np.ndarray)
        scores = np.empty((coef.shape[1], X.shape[0]))

        def fill(rows: slice) -> None:
            if is_dense:
                np.matmul(coef.T, X[rows].T, out=scores[:, rows])
            else:
                scores[...] = (X @ coef).T
            if self.centre is not None:
                scores[:, rows] -= self.centre.dot(coef)[:, None]

        map_spans(fill, X.shape[0], X.shape[1] if is_dense else 0)
        return scores.T

    def combine(self, row_weights: Floats) -> Floats:
        """The ``coef`` of ``sum_i row_weights[i] x_i``."""
        X = self.X
        # With so small a result ``@`` holds the GIL. ``dot`` frees it, but copies a strided array.
        if isinstance(X, np.ndarray) and X.flags.c_contiguous:
            parts = map_spans(lambda rows: _combine_rows(X[rows], row_weights[rows]), *X.shape)
            coef = reduce(np.add, parts)
        elif isinstance(X, np.ndarray) and X.flags.f_contiguous:
            coef = np.vstack(map_spans(lambda columns: X.T[columns].dot(row_weights), *X.T.shape))
        else:
            coef = X.T @ row_weights
        if self.centre is not None:
            coef -= np.outer(self.centre, row_weights.sum(axis=0))
        return coef

    def squared_norm(self, coef: Floats) -> float:
        return float(np.vdot(coef, coef))

    def column_squares(self, row_weights: Floats) -> Floats:
        """``sum_i row_weights[i] x_i^2``, by column and for each column of the weights."""
        if not issparse(self.X):
            rows = np.arange(len(self.X))
            blocks = row_blocks(*self.X.shape)
            return np.sum(
                [self.dense_rows(rows[b]).T ** 2 @ row_weights[b] for b in blocks], axis=0
            )
        squares = self.X.power(2).T @ row_weights
        if self.centre is not None:
            centre = self.centre[:, None]
            squares += centre * (centre * row_weights.sum(axis=0) - 2 * (self.X.T @ row_weights))
        return squares

    def total_squared_length(self, row_weights: Floats) -> float:
        if self.centre is None:
            return float(squared_lengths(self.X).dot(row_weights))
        return float(self.column_squares(row_weights[:, None]).clip(0).sum())

    def take(self, rows: Ints) -> "DesignMatrix":
        if issparse(self.X):
            return DesignMatrix(self.X[rows], self.centre)
        return DesignMatrix(self.dense_rows(rows))

    def dense_rows(self, rows: Ints) -> Floats:
        """A new, centred, row-major array of these rows."""
        X, block = self.X, np.empty((len(rows), self.n_coef))

        def fill(span: slice) -> None:
            if not isinstance(X, np.ndarray):
                X[rows[span]].toarray(out=block[span])
            elif X.flags.c_contiguous:
                X.take(rows[span], axis=0, out=block[span], mode="clip")
            else:  # take() would first copy all of X
                block[span] = X[rows[span]]
            if self.centre is not None:
                block[span] -= self.centre

        map_spans(fill, *block.shape)
        return block


def _combine_rows(X: Floats, row_weights: Floats) -> Floats:
    if X.size >= _SKIPPING_ENTRIES and row_weights.shape[1] == 1:
        rows = np.flatnonzero(row_weights != 0)
        if len(rows) < _WEIGHTED_SHARE * len(X):
            entries = row_weights[rows, 0], rows, [0, len(rows)]
            return (scipy.sparse.csr_array(entries, shape=(1, len(X))) @ X).T
    return X.T.dot(row_weights)


class PrincipalColumns(DesignMatrix):
    """Dense, uncentred columns that are nearly orthogonal, in ascending order of size."""

    @cached_property
    def single(self) -> Matrix:
        """The columns in float32, which a path over C converts once."""
        return self.X.astype(np.float32)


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
