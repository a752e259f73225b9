"""Joint features ``phi(x, y)``: Eq. (4), or any others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from advord._ordinal.design import Design
from advord._utils.memory import require_memory
from advord._utils.typing import Floats, Matrix
from advord._utils.validation import check_choice, check_number


def joint_features(X: Any, n_classes: int, *, features: str = "threshold") -> Floats:
    """``phi(x, y) = (y x, [y <= 1], ..., [y <= K - 1])`` for every row and label: Eq. (4).

    Parameters
    ----------
    X : matrix of shape (n, d)
    n_classes : int
        K. In the formula the labels count from 1.
    features : {"threshold", "multiclass"}, default="threshold"
        "multiclass" is ``([y = 1] x, ..., [y = K] x)``.

    Returns
    -------
    array of shape (n, K, d + K - 1) or (n, K, K d)
        ``phi @ w`` is the potentials, where ``w`` is a model's ``coef``, flattened, and then its
        thresholds.
    """
    check_number("n_classes", n_classes, minimum=1, integer=True)
    check_choice("features", features, ("threshold", "multiclass"))
    X = check_columns(X)
    n_rows, d = X.shape
    width = d + n_classes - 1 if features == "threshold" else n_classes * d
    advice = f"primal_problem(X, y, features={features!r}) does not form them."
    require_memory(8 * n_rows * n_classes * width, "An array of joint features", advice)
    X = X.toarray() if sparse.issparse(X) else X
    phi = np.zeros((n_rows, n_classes, width))
    for rank in range(n_classes):
        if features == "threshold":
            phi[:, rank, :d] = (rank + 1) * X
            phi[:, rank, d + rank :] = 1
        else:
            phi[:, rank, rank * d : (rank + 1) * d] = X
    return phi


def check_columns(X: Any) -> Matrix:
    X = sparse.csr_array(X, dtype=np.float64) if sparse.issparse(X) else np.asarray(X, np.float64)
    if X.ndim != 2 or not np.isfinite(X.data if sparse.issparse(X) else X).all():
        hint = " Joint features need features='joint'." if X.ndim == 3 else ""
        raise ValueError(f"X must be a matrix of shape (n, d) without NaN or infinity.{hint}")
    return X


def check_joint_features(phi: Any) -> tuple[Matrix, int, int]:
    """``phi`` as a sparse matrix with a row for each example and label; then n and K."""
    phi = phi if sparse.issparse(phi) else np.asarray(phi, dtype=np.float64)
    if phi.ndim != 3 or phi.shape[1] < 2 or 0 in phi.shape:
        raise ValueError(
            f"Joint features must have shape (n, K, m), with K >= 2; got {phi.shape}. "
            "joint_features(X, n_classes) makes them from a matrix."
        )
    rows = sparse.csr_array(phi.reshape(-1, phi.shape[2]), dtype=np.float64)
    if not np.isfinite(rows.data).all():
        raise ValueError("The joint features contain NaN or infinity.")
    return rows, phi.shape[0], phi.shape[1]


@dataclass(frozen=True, eq=False)
class JointDesign:
    """A design with a row for each example and label, seen as K scores for each example."""

    pairs: Design
    n_classes: int

    def scores(self, coef: Floats) -> Floats:
        return self.pairs.scores(coef).reshape(-1, self.n_classes)

    def combine(self, row_weights: Floats) -> Floats:
        return self.pairs.combine(row_weights.reshape(-1, 1))

    def squared_norm(self, coef: Floats) -> float:
        return self.pairs.squared_norm(coef)
