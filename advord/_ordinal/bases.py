"""Bases turn rows into a solver's design, and the solver's coefficients back into scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from advord._ordinal.design import Design, DesignMatrix, Gram
from advord._ordinal.model import KernelScores, LinearScores, ScoreFunction
from advord._ordinal.origin import find_origin, moved
from advord._ordinal.repeats import distinct_rows
from advord._utils.kernels import Kernel, Linear, Precomputed
from advord._utils.landmarks import choose_landmarks, whiten
from advord._utils.memory import require_memory, take_rows
from advord._utils.options import option
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import issparse
from advord.exceptions import ProblemTooLargeError

_LEAST_EIGENVALUE = 1e-12  # of the largest; a smaller one keeps under four digits
_TILED_ROWS = 500  # a smaller Gram matrix stays in cache, and is quickest to multiply whole
_MAX_EXACT_ROWS = 200_000  # each product with the Gram matrix then takes about a minute
_SHARED_ROWS = 8000  # with more, folds that share a whole Gram matrix would take gigabytes


class Rounding(NamedTuple):
    """For a score function that rounds otherwise than the design does.

    Their scores can differ by about ``by_column @ |coef|``. ``rows()`` gives the design's rows as
    the score function takes them.
    """

    by_column: Floats
    rows: Callable[[], Matrix]


class Reduction(NamedTuple):
    """``invert(coef)`` gives the score function, and by how much it exceeds the design's scores.

    With an ``origin``, both are for the rows less that point.
    """

    design: Design
    invert: Callable[[Floats], tuple[ScoreFunction, Floats]]
    origin: Floats | None = None
    rounding: Rounding | None = None


@dataclass(frozen=True, eq=False)
class Basis:
    kernel: Kernel
    is_linear = has_gram = draws_rows = False

    def apply(self, X: Matrix, rows: Ints, weights: Floats) -> Reduction:
        """The design of ``X[rows]``; ``weights`` has one entry for each of those rows."""
        raise NotImplementedError

    def shared(self, X: Matrix) -> tuple["Basis", Matrix]:
        """A basis and rows that give the same scores, with the work done that folds can share."""
        return self, X

    def _expansion(self, X: Matrix, support: Ints, coef: Floats) -> tuple[ScoreFunction, Floats]:
        scores = KernelScores(self.kernel, support, self.kernel.vectors(X, support), coef.T.copy())
        return scores, np.zeros(coef.shape[1])


@dataclass(frozen=True, eq=False)
class LinearBasis(Basis):
    """The columns themselves, less their weighted mean if ``centred``."""

    centred: bool
    is_linear = True

    def apply(self, X: Matrix, rows: Ints, weights: Floats) -> Reduction:
        X = take_rows(X, rows)
        shares = weights / weights.sum()
        centre = (
            DesignMatrix(X).combine(shares[:, None])[:, 0] if self.centred else np.zeros(X.shape[1])
        )
        if (origin := find_origin(X, shares, centre)) is not None:
            what = "A copy of X, to move the columns that lie far from zero,"
            require_memory(8 * X.size, what, "Subtract each column's mean first.")
            X = moved(X, origin)
            centre = X.T @ shares
        design = DesignMatrix.centred(X, centre) if self.centred else DesignMatrix(X)
        return Reduction(design, lambda coef: (LinearScores(coef.T.copy()), centre @ coef), origin)


class KernelBasis(Basis):
    """The exact kernel between the rows."""

    has_gram = True

    def apply(self, X: Matrix, rows: Ints, weights: Floats) -> Reduction:
        def invert(coef: Floats) -> tuple[ScoreFunction, Floats]:
            used = coef.any(axis=1)
            return self._expansion(X, rows[used], coef[used])

        return Reduction(self._gram(X, rows), invert)

    def shared(self, X: Matrix) -> tuple[Basis, Matrix]:
        rows = np.arange(X.shape[0])
        if len(rows) > _SHARED_ROWS and self.kernel.is_surely_psd:
            return self, X
        if (distinct := distinct_rows(X, rows)) is None:
            return _SharedGram(Precomputed()), self._matrix(X, rows)
        # Equal rows get exactly equal rows of the matrix, so that each fold can merge them.
        self._require_memory(len(rows))
        firsts, kinds = distinct
        return _SharedGram(Precomputed()), Gram(self._matrix(X, firsts)).take(kinds).matrix

    def _gram(self, X: Matrix, rows: Ints) -> Gram:
        # Other kernels must be checked whole, and sparse rows are slow to take a tile at a time.
        is_whole = not self.kernel.is_surely_psd or (issparse(X) and len(rows) <= _SHARED_ROWS)
        if is_whole or len(rows) <= _TILED_ROWS:
            return Gram(self._matrix(X, rows))
        if len(rows) > _MAX_EXACT_ROWS:
            raise ProblemTooLargeError(
                f"An exact kernel fit on {len(rows):,} rows would take hours: the limit is "
                f"{_MAX_EXACT_ROWS:,} distinct rows. {_landmark_advice()}"
            )
        from advord._ordinal.tiles import TiledGram, kernel_fill  # needs numba

        own = take_rows(X, rows)
        fill = kernel_fill(self.kernel, own, own)
        return TiledGram(len(rows), fill, lambda: self._matrix(X, rows))

    def _matrix(self, X: Matrix, rows: Ints) -> Floats:
        self._require_memory(len(rows))
        return self.kernel.gram(X, rows)

    def _require_memory(self, n_rows: int) -> None:
        # The solver's largest system, or the checks' copies, can be as large as the matrix itself.
        n_copies = 2 if self.kernel.is_surely_psd else 4
        what = f"An exact kernel fit on {n_rows:,} rows"
        require_memory(8 * n_copies * n_rows**2, what, _landmark_advice())


def _landmark_advice() -> str:
    return f"Set {option('n_landmarks', 500)}, say, to train on an approximation of it."


class _SharedGram(KernelBasis):
    """X is a Gram matrix that has been checked already."""

    def _gram(self, X: Matrix, rows: Ints) -> Gram:
        if len(rows) <= _TILED_ROWS:
            return Gram(X).take(rows)
        from advord._ordinal.tiles import TiledGram, part_fill  # needs numba

        return TiledGram(len(rows), part_fill(X, rows), lambda: Gram(X).take(rows).matrix)


@dataclass(frozen=True, eq=False)
class NystroemBasis(Basis):
    """Columns whose products equal the kernel wherever a landmark is involved."""

    n_landmarks: int
    random_state: Any
    memory_advice: str = "Use fewer landmarks."
    draws_rows = True

    def apply(self, X: Matrix, rows: Ints, weights: Floats) -> Reduction:
        count = min(self.n_landmarks, len(rows))
        kernel = self.kernel
        what = f"A fit on {len(rows):,} rows with {count:,} landmarks"
        require_memory(8 * 5 * count**2, what, self.memory_advice)
        landmarks = choose_landmarks(rows, count, self.random_state)
        values, whitening = whiten(kernel.gram(X, landmarks), _LEAST_EIGENVALUE)
        if kernel.is_surely_psd:
            from advord._ordinal.tiles import LandmarkColumns  # needs numba

            design: Design = LandmarkColumns(kernel, take_rows(X, rows), X[landmarks], whitening)
        else:  # a user's function may be slow, and not safe for threads to share
            require_memory(12 * count * len(rows), what, self.memory_advice)
            vectors = kernel.vectors(X, landmarks)
            design = DesignMatrix(kernel.apply(take_rows(X, rows), landmarks, vectors, whitening))
        # A row of the landmarks' kernel is no longer than the largest eigenvalue.
        by_column = np.finfo(float).eps * values[-1] / np.sqrt(values)
        return Reduction(
            design,
            lambda coef: self._expansion(X, landmarks, whitening @ coef),
            rounding=Rounding(by_column, lambda: take_rows(X, rows)),
        )


def choose_basis(
    kernel: Kernel, centred: bool, n_landmarks: int | None = None, random_state: Any = None
) -> Basis:
    if n_landmarks is None:
        return LinearBasis(kernel, centred) if kernel == Linear() else KernelBasis(kernel)
    if kernel == Linear():
        raise ValueError("n_landmarks approximates a kernel; kernel='linear' needs none.")
    return NystroemBasis(kernel, n_landmarks, random_state)
