"""The dual quadratic program of Eq. (10).

With ``m_i = alpha_i + beta_i - C s_i e_{y_i}``, the equation's double sum is the squared length of
``sum_ij m_ij phi(x_i, j)``. Both feature maps factor as ``(A' e_j x', B' e_j)``, which turns it
into a quadratic form in the n x n Gram matrix for each column of ``m A``, and a term for ``theta``.
"""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from advord._kernels import checked_gram, require_square
from advord._ordinal.design import Design, Gram
from advord._typing import Floats
from advord.modeling._backend import ClarabelProblem
from advord.modeling._game import across
from advord.modeling._training_set import TrainingSet, require_training_size, training_set


@dataclass(frozen=True, eq=False)
class DualQP:
    """Expressions of shape (n, K). ``alpha`` and ``beta`` exist for the absolute loss only."""

    problem: cp.Problem
    alpha: cp.Expression | None
    beta: cp.Expression | None
    adversary: cp.Expression


@dataclass(frozen=True, eq=False)
class StatedDual:
    """The model, with what it takes to read the primal parameters off its solution."""

    model: DualQP
    row_weights: cp.Expression
    coef_link: cp.Constraint | None
    theta_link: cp.Constraint | None

    def parameters(self) -> tuple[Floats, Floats]:
        # A multiplier keeps the solver's accuracy; dividing a mismatch by a small rho would not.
        coef = (-self.row_weights).value if self.coef_link is None else self.coef_link.dual_value
        theta = np.zeros(0) if self.theta_link is None else self.theta_link.dual_value
        return np.ascontiguousarray(coef), np.atleast_1d(theta)


def dual_qp(
    gram: Any,
    y: Any,
    *,
    n_classes: int | None = None,
    C: float = 1.0,
    features: str = "threshold",
    fit_intercept: bool = False,
    intercept_penalty: float = 1.0,
    sample_weight: Any = None,
    loss: Any = "absolute",
) -> DualQP:
    """``max sum_ij j (alpha_ij - beta_ij) - |sum_ij (alpha_ij + beta_ij) d_ij|^2 / 2``: Eq. (10).

    Here ``d_ij = phi(x_i, j) - phi(x_i, y_i)``, and ``alpha`` and ``beta`` are non-negative with
    rows that sum to ``C s_i / 2``. The optimal value is that of :func:`primal_problem`.

    Parameters
    ----------
    gram : array of shape (n, n)
        The kernel between the training rows; symmetric and positive semidefinite.
    y : array of shape (n,)
        The labels, as ranks from 0.
    n_classes : int, optional
        K. By default the width of a loss matrix, or else the highest rank plus one.
    C : float, default=1.0
    features : {"threshold", "multiclass"}, default="threshold"
    fit_intercept : bool, default=False
        Whether multiclass features have an intercept for each class.
    intercept_penalty : float, default=1.0
        ``rho``, the penalty on the thresholds or intercepts.
    sample_weight : array of shape (n,), optional
    loss : str, Abstain or matrix, default="absolute"
        For another loss, the first term is the least expected loss against the adversary.

    Returns
    -------
    model
        With ``problem``, and the (n, K) expressions ``alpha`` and ``beta`` (None for another loss)
        and ``adversary``, whose rows are distributions over the labels.
    """
    gram = gram if hasattr(gram, "ndim") else np.asarray(gram, dtype=np.float64)
    require_square(gram)
    n_rows = gram.shape[0]
    data = training_set(
        n_rows, y, n_classes, C, features, fit_intercept, intercept_penalty, sample_weight, loss
    )
    require_training_size(n_rows, 0, n_rows, data.features, data.loss)
    return state_dual(Gram(checked_gram(gram)), data).model


def state_dual(design: Design, data: TrainingSet) -> StatedDual:
    """Eq. (10) for a Gram matrix, or for explicit columns, whose Gram matrix is never formed."""
    shape = data.observed.shape
    row_C = np.broadcast_to(data.row_C[:, None], shape)
    alpha: cp.Expression | None
    beta: cp.Expression | None
    # The variables are distributions whatever C is, which keeps the problem well scaled.
    if data.loss.slopes is not None:
        up, down = cp.Variable(shape, nonneg=True), cp.Variable(shape, nonneg=True)
        constraints = [cp.sum(up, axis=1) == 1, cp.sum(down, axis=1) == 1]
        alpha, beta = cp.multiply(row_C / 2, up), cp.multiply(row_C / 2, down)
        adversary = (up + down) / 2
        objective = cp.sum((alpha - beta) @ np.arange(1, shape[1] + 1))
    else:
        alpha = beta = None
        adversary, risk = cp.Variable(shape, nonneg=True), cp.Variable(shape[0])
        expected_losses = adversary @ data.loss.matrix.T
        constraints = [
            cp.sum(adversary, axis=1) == 1,
            across(risk, data.loss.n_actions) <= expected_losses,
        ]
        objective = data.row_C @ risk

    A, B = data.features.A, data.features.B
    mismatch = adversary - data.observed
    by_row = cp.Variable((shape[0], A.shape[1]))
    constraints.append(by_row == mismatch @ A)
    row_weights = cp.multiply(row_C[:, : A.shape[1]], by_row)
    coef_link = theta_link = None
    if isinstance(design, Gram):
        weighted_gram = cp.psd_wrap(design.matrix * np.outer(data.row_C, data.row_C))
        objective -= sum(cp.quad_form(by_row[:, r], weighted_gram) for r in range(A.shape[1])) / 2
    else:
        moments = design.X.T @ row_weights
        if design.centre is not None:
            total = cp.Variable((1, A.shape[1]))
            constraints.append(total == cp.sum(row_weights, axis=0, keepdims=True))
            moments -= design.centre[:, None] @ total
        by_column = cp.Variable(moments.shape)
        constraints.append(coef_link := by_column == moments)
        objective -= cp.sum_squares(by_column) / 2
    if B.size:
        by_theta = cp.Variable(B.shape[1])
        constraints.append(theta_link := by_theta == data.row_C @ mismatch @ B)
        objective -= cp.sum_squares(by_theta) / (2 * data.rho)
    model = DualQP(ClarabelProblem(cp.Maximize(objective), constraints), alpha, beta, adversary)
    return StatedDual(model, row_weights, coef_link, theta_link)
