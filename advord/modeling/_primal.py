"""The surrogate loss as a convex expression, and the training problem built on it."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from advord._ordinal.inputs import check_ranks
from advord._ordinal.losses import resolve_loss
from advord._typing import Floats
from advord.modeling._backend import ClarabelProblem
from advord.modeling._game import across
from advord.modeling._training_set import require_training_size, training_set


@dataclass(frozen=True, eq=False)
class PrimalProblem:
    """``coef`` is (1 or K, d). ``theta`` is None for multiclass features without intercepts."""

    problem: cp.Problem
    coef: cp.Variable
    theta: cp.Variable | None


def surrogate(F: Any, y: Any, *, loss: Any = "absolute") -> cp.Expression:
    """``max_j (f_j + j) / 2 + max_l (f_l - l) / 2 - f_y``, Eq. (5), as a convex expression.

    Parameters
    ----------
    F : cvxpy expression or array of shape (n, K)
        The potentials; affine in your variables.
    y : array of shape (n,)
        The true labels, as ranks from 0.
    loss : str, Abstain or matrix, default="absolute"
        Another loss gives the value of its own game. Where that has too many pieces to list, the
        expression holds the game's LP instead, and has a value only once it has been minimised.

    Returns
    -------
    cvxpy expression of shape (n,)
    """
    F = F if isinstance(F, cp.Expression) else cp.Constant(np.asarray(F, dtype=np.float64))
    if F.ndim != 2 or F.shape[1] < 2:
        raise ValueError(f"F must have shape (n, K), with K >= 2; got {F.shape}.")
    n_rows, n_classes = F.shape
    game = resolve_loss(loss, n_classes)
    f_y = cp.sum(cp.multiply(F, np.eye(n_classes)[check_ranks(y, n_rows, n_classes)]), axis=1)
    if game.slopes is not None:
        j = np.tile(np.arange(1, n_classes + 1), (n_rows, 1))
        return cp.max(F + j, axis=1) / 2 + cp.max(F - j, axis=1) / 2 - f_y
    if (pieces := game.pieces) is not None:
        offsets = np.tile(pieces.offsets, (n_rows, 1))
        return cp.max(F @ sparse.csc_array(pieces.corners.T) + offsets, axis=1) - f_y
    value, constraints = _game_values(F, game.matrix)
    return value - f_y + cp.transforms.indicator(constraints)


def primal_problem(
    X: Any,
    y: Any,
    *,
    n_classes: int | None = None,
    C: float = 1.0,
    features: str = "threshold",
    fit_intercept: bool = False,
    intercept_penalty: float = 1.0,
    sample_weight: Any = None,
    loss: Any = "absolute",
) -> PrimalProblem:
    """``min |w|^2 / 2 + rho |theta|^2 / 2 + C sum_i s_i AL(f(x_i), y_i)`` for a linear model.

    ``X`` is (n, d), dense or sparse, and is used as given. The other parameters are those of
    :func:`dual_qp`.

    Returns
    -------
    model
        With ``problem`` and the variables ``coef``, of shape (1, d) or (K, d), and ``theta``:
        the thresholds, the intercepts, or None where there are neither.
    """
    X = sparse.csr_array(X, dtype=np.float64) if sparse.issparse(X) else np.asarray(X, np.float64)
    if X.ndim != 2 or not np.isfinite(X.data if sparse.issparse(X) else X).all():
        raise ValueError("X must be a matrix of shape (n, d) without NaN or infinity.")
    n_rows, width = X.shape
    data = training_set(
        n_rows, y, n_classes, C, features, fit_intercept, intercept_penalty, sample_weight, loss
    )
    A, B = data.features.A, data.features.B
    n_nonzeros = X.size * len(A) // A.shape[1]  # each label's potential repeats the row
    require_training_size(n_rows, n_nonzeros, min(X.shape), data.features, data.loss)

    coef = cp.Variable((A.shape[1], width), name="coef")
    theta = cp.Variable(B.shape[1], name="theta") if B.size else None
    F, penalty = X @ coef.T @ A.T, cp.sum_squares(coef) / 2
    if theta is not None:
        F = F + across(B @ theta, n_rows).T
        penalty += data.rho * cp.sum_squares(theta) / 2
    constraints: list[cp.Constraint] = []
    if data.loss.slopes is not None:
        losses = surrogate(F, data.ranks)
    else:  # the game itself, which owes nothing to the pieces that the fast solver uses
        value, constraints = _game_values(F, data.loss.matrix)
        losses = value - cp.sum(cp.multiply(F, data.observed), axis=1)
    problem = ClarabelProblem(cp.Minimize(penalty + data.row_C @ losses), constraints)
    return PrimalProblem(problem, coef, theta)


def _game_values(F: cp.Expression, L: Floats) -> tuple[cp.Expression, list[cp.Constraint]]:
    """What the best label pays against a predictor that is a variable of the problem."""
    predictor = cp.Variable((F.shape[0], len(L)), nonneg=True, name="predictor")
    return cp.max(predictor @ L + F, axis=1), [cp.sum(predictor, axis=1) == 1]
