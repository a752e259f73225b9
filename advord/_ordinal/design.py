"""The training rows as a solver sees them: explicit columns, or a Gram matrix.

``coef`` is (d, n_scores) for columns and (n, n_scores) for a Gram matrix.
"""

from collections.abc import Callable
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
_SKIPPING_ENTRIES = 2**19  # in a smaller X, passing over the rows without weight saves nothing
_WEIGHTED_SHARE = 0.25  # nor does it if more of the rows than this have weight
_SPARSE_ENTRY_COST = 5  # dense entries that a product reads in the time of a sparse one
_LEAST_PIVOT = 1e-10  # of the diagonal; a smaller one is mostly rounding
_FIRST_PIVOTS = 32  # in a block; fewer cost more in calls than they gain by being better chosen
_MOST_PIVOTS = 128  # a larger block is no quicker

# From the scores of some rows: a weight for each of those scores, and any sums over the rows.
Response: TypeAlias = Callable[[Floats, slice], tuple[Floats, Floats]]


class DesignMatrix:
    """The matrix ``X - centre``, which is never formed where X is sparse or large."""

    centre: Floats | None = None

    def __init__(self, X: Matrix, centre: Floats | None = None) -> None:
        self.X = X
        self.centre = centre
        self.n_rows: int = X.shape[0]
        self.n_coef: int = X.shape[1]
        self.product_cost: int = X.size * (_SPARSE_ENTRY_COST if issparse(X) else 1)

    @classmethod
    def centred(cls, X: Matrix, centre: Floats) -> "DesignMatrix":
        if issparse(X) or X.nbytes > _COPY_TO_CENTRE_BYTES:
            return cls(X, centre)
        return cls(np.subtract(X, centre, order="C"))

    def stored(self) -> "DesignMatrix":
        """The same design with every entry at hand, for a solver that reads single rows."""
        return self

    def scores(self, coef: Floats) -> Floats:
        """(n, n_scores), column-major as the solvers read it."""
        X = self.X
        is_dense = isinstance(X, np.ndarray)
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

    def allows_single(self, total_curvature: float) -> bool:
        """Whether a Newton step may take its round trips in float32, and gain by it."""
        return False

    def round_trip(
        self, coef: Floats, respond: Response, single: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        """The scores, the rows combined by the response to those, and the response's sums."""
        scores = self.scores(coef)
        row_weights, sums = respond(scores, slice(0, self.n_rows))
        return scores, self.combine(row_weights), sums

    def squared_norm(self, coef: Floats, scores: Floats | None = None) -> float:
        return float(np.vdot(coef, coef))

    def column_squares(self, row_weights: Floats) -> Floats:
        """``sum_i row_weights[i] x_i^2``, by column and for each column of the weights."""
        if not issparse(self.X):
            rows = np.arange(len(self.X))
            blocks = row_blocks(*self.X.shape)
            return np.sum(
                [self.dense_rows(rows[b]).T ** 2 @ row_weights[b] for b in blocks], axis=0
            )
        squares = self._squared.T @ row_weights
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

    def dense_rows(self, rows: Ints, columns: Ints | None = None) -> Floats:
        """A new, centred, row-major array of these rows, in these columns or in all."""
        X = self.X
        if columns is not None:
            part = X[rows][:, columns].toarray() if issparse(X) else X[np.ix_(rows, columns)]
            return part if self.centre is None else part - self.centre[columns]
        block = np.empty((len(rows), self.n_coef))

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

    @cached_property
    def _squared(self) -> Matrix:
        X = self.X
        return type(X)((X.data**2, X.indices, X.indptr), X.shape)


def _combine_rows(X: Floats, row_weights: Floats) -> Floats:
    if X.size >= _SKIPPING_ENTRIES and row_weights.shape[1] == 1:
        rows = np.flatnonzero(row_weights != 0)
        if len(rows) < _WEIGHTED_SHARE * len(X):
            entries = row_weights[rows, 0], rows, [0, len(rows)]
            return (scipy.sparse.csr_array(entries, shape=(1, len(X))) @ X).T
    return X.T.dot(row_weights)


class Gram:
    """The kernel between every two rows; symmetric and row-major."""

    _low_rank: tuple[Floats, Floats] | None = None

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix
        self.n_coef = len(matrix)
        self.product_cost = matrix.size

    @property
    def known_rank(self) -> int:
        return len(self._low_rank[0]) if self._low_rank else 0

    def low_rank(self, rank: int) -> tuple[Floats, Floats]:
        """``F`` of about this many rows and ``rest``, with ``F'F + diag(rest)`` near the matrix.

        This is Cholesky's method, on blocks of pivots drawn by what the diagonal still lacks (Chen,
        Epperly, Tropp and Webber, 2022). The factor is kept, and a later call extends it.
        """
        known, rest = self._low_rank or (np.empty((0, self.n_coef)), self.diagonal.copy())
        if len(known) >= rank or not rest.max() > (floor := _LEAST_PIVOT * self.diagonal.max()):
            return known, rest
        self._low_rank = None
        factor = np.empty((rank, self.n_coef))
        count = len(known)
        factor[:count] = known
        del known
        rng = np.random.default_rng(count)
        while count < rank and rest.max() > floor:
            size = min(max(count // 2, _FIRST_PIVOTS), _MOST_PIVOTS, rank - count)
            keys = rng.standard_exponential(self.n_coef) / np.maximum(rest, _LEAST_PIVOT * floor)
            pivots = np.argpartition(keys, size - 1)[:size]
            block = self.rows(pivots)
            block -= factor[:count, pivots].T @ factor[:count]
            lower, order, size, _ = scipy.linalg.lapack.dpstrf(block[:, pivots], floor, lower=1)
            if not size:
                break
            inverse = scipy.linalg.lapack.dtrtri(np.tril(lower[:size, :size]), lower=1)[0]
            new = np.matmul(inverse, block[order[:size] - 1], out=factor[count : count + size])
            rest = np.maximum(rest - np.einsum("ri,ri->i", new, new), 0)
            count += size
        self._low_rank = factor[:count], rest
        return self._low_rank

    @cached_property
    def diagonal(self) -> Floats:
        return self.matrix.diagonal()

    def stored(self) -> "Gram":
        return self

    def rows(self, rows: Ints) -> Floats:
        return self.matrix[rows]

    def scores(self, coef: Floats) -> Floats:
        return self.matrix @ coef

    def combine(self, row_weights: Floats) -> Floats:
        """The ``coef`` of ``sum_i row_weights[i] phi(x_i)``."""
        return row_weights

    def squared_norm(self, coef: Floats, scores: Floats | None = None) -> float:
        """Passing the scores of ``coef`` saves a product."""
        return float(np.vdot(coef, self.scores(coef) if scores is None else scores))

    def total_squared_length(self, row_weights: Floats) -> float:
        return float(self.diagonal @ row_weights)

    def take(self, rows: Ints) -> "Gram":
        part = np.empty((len(rows), len(rows)))
        for block in row_blocks(len(rows), len(self.matrix), 2**18):
            self.matrix[rows[block]].take(rows, axis=1, out=part[block], mode="clip")
        return Gram(part)


Design: TypeAlias = DesignMatrix | Gram
