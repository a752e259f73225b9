"""The surrogate loss as a convex expression."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from advord._ordinal.inputs import check_ranks
from advord._ordinal.losses import resolve_loss
from advord._utils.typing import Floats
from advord.modeling._players import down, predictor_values, row_maxima, sides


def surrogate(F: Any, y: Any, *, loss: Any = "absolute", temperature: float = 0.0) -> cp.Expression:
    """``max_j (f_j + j) / 2 + max_l (f_l - l) / 2 - f_y``, Eq. (5), as a convex expression.

    Parameters
    ----------
    F : cvxpy expression or array of shape (n, K)
        The potentials; affine in your variables.
    y : array of shape (n,) or (n, K)
        The true labels, as ranks from 0, or for each row a distribution over the labels. That
        gives the expected loss.
    loss : str, Abstain, WeightedAbsolute or matrix, default="absolute"
        Another loss gives the value of its own game. Where that has too many pieces to list and
        ``F`` has variables, the expression holds the game's LP instead, and has a value only once
        it has been minimised.
    temperature : float, default=0.0
        ``tau``. Above 0, each maximum is ``tau logsumexp(. / tau)``.

    Returns
    -------
    cvxpy expression of shape (n,)
    """
    if not isinstance(F, cp.Expression):
        F = cp.Constant(np.asarray(F, dtype=np.float64))
        if not np.isfinite(F.value).all():
            raise ValueError("F contains NaN or infinity.")
    if F.ndim != 2 or F.shape[1] < 2:
        raise ValueError(f"F must have shape (n, K), with K >= 2; got {F.shape}.")
    n_rows, n_classes = F.shape
    game = resolve_loss(loss, n_classes, temperature)
    f_y = cp.sum(cp.multiply(F, _label_distributions(y, n_rows, n_classes)), axis=1)
    if game.slopes is not None:
        upper, lower = (
            share * row_maxima(F + down(tilt, n_rows), game.temperature)
            for share, tilt in sides(game)
        )
        return upper + lower - f_y
    if not F.variables():  # a callback, since F may hold parameters
        values = cp.CallbackParam(lambda: None if F.value is None else game.value(F.value), n_rows)
        return values - f_y
    if (pieces := game.pieces) is not None:
        payoffs = F @ sparse.csc_array(pieces.corners.T) + down(pieces.offsets, n_rows)
        return cp.max(payoffs, axis=1) - f_y
    value, constraints = predictor_values(F, game.matrix)
    return value - f_y + cp.transforms.indicator(constraints)


def _label_distributions(y: Any, n_rows: int, n_classes: int) -> Floats:
    if np.ndim(y) != 2:
        return np.eye(n_classes)[check_ranks(y, n_rows, n_classes)]
    shares = np.asarray(y, dtype=np.float64)
    if shares.shape != (n_rows, n_classes):
        raise ValueError(
            f"y must be {n_rows} ranks, or label distributions of shape {(n_rows, n_classes)}; "
            f"got shape {shares.shape}."
        )
    totals = shares.sum(axis=1, keepdims=True)
    if not ((shares >= 0).all() and (np.abs(totals - 1) <= 1e-6).all()):
        raise ValueError("Each row of y must be a distribution: not negative, with a sum of 1.")
    return shares / totals  # any excess would make the loss unbounded along f + constant
