"""How an estimator's rows become a solver's design, and the solver's weights become a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from advord._kernels import Kernel, checked_gram
from advord._memory import require_memory
from advord._ordinal.design import Design, DesignMatrix, Gram
from advord._typing import Floats, Ints, Matrix

_LANDMARK_ADVICE = "Set n_landmarks (500, say) to train on a low-rank approximation of the kernel."


@dataclass(frozen=True, eq=False)
class Basis:
    """A design for some rows of X.

    A linear design has had ``centre`` taken off its columns. A kernel design expands over the rows
    ``anchors`` of X, through ``whitening`` if they are landmarks.
    """

    design: Design
    centre: Floats | None = None
    anchors: Ints | None = None
    whitening: Floats | None = None

    def expansion(self, coef: Floats) -> tuple[Ints, Floats]:
        """The rows of X that a kernel model needs, and their coefficients."""
        assert self.anchors is not None
        if self.whitening is not None:
            return self.anchors, self.whitening @ coef
        used = coef.any(axis=1)
        return self.anchors[used], coef[used]


def linear_basis(X: Matrix, rows: Ints, weights: Floats, *, centred: bool) -> Basis:
    """The columns of ``X[rows]``; ``weights`` has one entry for each of those rows."""
    X = take_rows(X, rows)
    if not centred:
        return Basis(DesignMatrix(X), np.zeros(X.shape[1]))
    centre = X.T @ (weights / weights.sum())
    return Basis(DesignMatrix.centred(X, centre), centre)


def gram_basis(X: Matrix, rows: Ints, kernel: Kernel) -> Basis:
    """The exact kernel between the rows."""
    # The solver's largest system, or the checks' copies, can be as large as the matrix itself.
    n_copies = 2 if kernel.is_surely_psd else 4
    what = f"An exact kernel fit on {len(rows):,} rows"
    require_memory(8 * n_copies * len(rows) ** 2, what, _LANDMARK_ADVICE)
    return Basis(Gram(_gram(X, rows, kernel)), anchors=rows)


def landmark_basis(
    X: Matrix, rows: Ints, kernel: Kernel, n_landmarks: int, random_state: Any
) -> Basis:
    """Nystroem's columns, whose products equal the kernel wherever a landmark is involved."""
    count = min(n_landmarks, len(rows))
    what = f"A fit on {len(rows):,} rows with {count:,} landmarks"
    require_memory(8 * count * (1.5 * len(rows) + 5 * count), what, "Use fewer landmarks.")
    landmarks = np.sort(check_random_state(random_state).choice(rows, count, replace=False))
    values, vectors = np.linalg.eigh(_gram(X, landmarks, kernel))
    kept = values > 1e-12 * values[-1]
    if not kept.any():
        raise ValueError("The kernel is zero on every landmark, so there is nothing to learn from.")
    whitening = vectors[:, kept] / np.sqrt(values[kept])
    factor = kernel_scores(take_rows(X, rows), kernel, landmarks, X[landmarks], whitening)
    return Basis(DesignMatrix(factor), anchors=landmarks, whitening=whitening)


def kernel_scores(
    X: Matrix, kernel: Kernel, support: Ints, support_vectors: Matrix, coef: Floats
) -> Floats:
    """``k(X, support vectors) @ coef``. A precomputed X has a column for each training row."""
    if kernel.kind != "precomputed":
        return kernel.apply(X, support_vectors, coef)
    spread_out = np.zeros((X.shape[1], coef.shape[1]))
    spread_out[support] = coef
    return X @ spread_out


def take_rows(X: Matrix, rows: Ints) -> Matrix:
    """``X[rows]``, without a copy if that is all of X."""
    return X if len(rows) == X.shape[0] and (rows[1:] > rows[:-1]).all() else X[rows]


def _gram(X: Matrix, rows: Ints, kernel: Kernel) -> Floats:
    X = take_rows(X, rows)
    if kernel.kind == "precomputed":
        return checked_gram(X[:, rows] if sparse.issparse(X) else take_rows(X.T, rows).T)
    gram = kernel.matrix(X, X)
    return gram if kernel.is_surely_psd else checked_gram(gram)
