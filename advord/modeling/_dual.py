"""The dual quadratic program of Eq. (10).

With ``m_i = alpha_i + beta_i - C s_i e_{y_i}``, the equation's double sum is the squared length of
``sum_ij m_ij phi(x_i, j)``. Both feature maps factor as ``(A' e_j x', B' e_j)``, which turns it
into a quadratic form in the n x n Gram matrix for each column of ``m A``, and a term for ``theta``.
"""

from dataclasses import dataclass, field
from math import prod
from typing import Any

import cvxpy as cp
import numpy as np

from advord._ordinal.design import Design, Gram
from advord._ordinal.problem import Certificate, Point, Solution
from advord._utils.kernels import checked_gram, require_square
from advord.modeling._backend import ClarabelProblem, require_stated
from advord.modeling._players import Adversary, state_adversary
from advord.modeling._training_set import (
    TrainingSet,
    joint_classes,
    require_training_size,
    training_set,
)


@dataclass(frozen=True, eq=False)
class StatedDual:
    """Eq. (10), with what it takes to read the primal parameters off its solution."""

    problem: ClarabelProblem
    design: Design
    data: TrainingSet
    adversary: Adversary
    row_weights: cp.Expression
    coef_link: cp.Constraint | None
    theta_link: cp.Constraint | None

    def solution(self, n_iter: int = 0) -> Solution:
        # A multiplier keeps the solver's accuracy; dividing a mismatch by a small rho would not.
        coef = (-self.row_weights).value if self.coef_link is None else self.coef_link.dual_value
        theta = np.zeros(0) if self.theta_link is None else self.theta_link.dual_value
        point = Point(np.ascontiguousarray(coef), np.atleast_1d(theta))
        return Solution(point, np.asarray(self.adversary.claim.value), n_iter)


@dataclass(frozen=True, eq=False)
class DualQP:
    """Expressions of shape (n, K). ``alpha`` and ``beta`` exist for absolute losses only."""

    problem: cp.Problem
    alpha: cp.Expression | None
    beta: cp.Expression | None
    adversary: cp.Expression
    _stated: StatedDual = field(repr=False)

    def certify(self) -> Certificate:
        """Bound the optimum from the solved problem's values, whatever the solver's status.

        Returns
        -------
        certificate
            ``dual`` is the objective at the adversary, once that is made feasible. ``primal`` is
            that of the model which the solution implies, and ``gap`` their relative distance.
        """
        stated = self._stated
        require_stated(self.problem, stated.problem)
        return stated.data.judge(stated.design).certify(stated.solution())


def dual_qp(
    gram: Any,
    y: Any,
    *,
    n_classes: int | None = None,
    C: float | cp.Parameter = 1.0,
    features: str = "threshold",
    fit_intercept: bool = False,
    intercept_penalty: float = 1.0,
    sample_weight: Any = None,
    loss: Any = "absolute",
    temperature: float = 0.0,
) -> DualQP:
    """``max sum_ij j (alpha_ij - beta_ij) - |sum_ij (alpha_ij + beta_ij) d_ij|^2 / 2``: Eq. (10).

    Here ``d_ij = phi(x_i, j) - phi(x_i, y_i)``, and ``alpha`` and ``beta`` are non-negative with
    rows that sum to ``C s_i / 2``. The optimal value is that of :func:`primal_problem`.

    Parameters
    ----------
    gram : array of shape (n, n) or (n, K, n, K)
        The kernel between the training rows; symmetric and positive semidefinite. With
        ``features="joint"``, entry ``[i, j, k, l]`` is ``phi(x_i, j) . phi(x_k, l)``.
    y : array of shape (n,)
        The labels, as ranks from 0.
    n_classes : int, optional
        K. By default that of the joint kernel or the loss, or else the highest rank plus one.
    C : float or cvxpy.Parameter, default=1.0
        With ``cp.Parameter(nonneg=True)``, the problem compiles once for every value.
    features : {"threshold", "multiclass", "joint"}, default="threshold"
    fit_intercept : bool, default=False
        Whether multiclass or joint features have an intercept for each class.
    intercept_penalty : float, default=1.0
        ``rho``, the penalty on the thresholds or intercepts.
    sample_weight : array of shape (n,), optional
    loss : str, Abstain, WeightedAbsolute or matrix, default="absolute"
        For another loss, the first term is the least expected loss against the adversary.
    temperature : float, default=0.0
        ``tau``. Each row of ``alpha`` and ``beta`` earns its sum times ``tau`` times its entropy
        as a distribution, and the problem has exponential cones.

    Returns
    -------
    model
        With ``problem``, ``certify()``, and the (n, K) expressions ``alpha`` and ``beta`` (None
        unless the loss is absolute) and ``adversary``, whose rows are distributions.
    """
    gram = gram if hasattr(gram, "ndim") else np.asarray(gram, dtype=np.float64)
    if features != "joint":
        require_square(gram)
    elif gram.ndim == 4 and gram.shape[:2] == gram.shape[2:]:
        n_classes = joint_classes(n_classes, gram.shape[1])
    else:
        raise ValueError(f"A joint kernel must have shape (n, K, n, K); got {gram.shape}.")
    n_rows, side = gram.shape[0], prod(gram.shape[: gram.ndim // 2])
    options = features, fit_intercept, intercept_penalty, sample_weight, loss, temperature
    data = training_set(n_rows, y, n_classes, C, *options)
    n_scores = 1 if data.is_joint else data.features.n_scores
    require_training_size(n_rows, 0, side, n_scores, data.loss)
    gram = checked_gram(gram.reshape(side, side) if data.is_joint else gram)
    stated = state_dual(Gram(gram), data)
    row_C = np.broadcast_to(data.row_C[:, None], data.observed.shape)
    parts = [data.factor * cp.multiply(row_C, part) for part in stated.adversary.parts]
    alpha, beta = parts or (None, None)
    return DualQP(stated.problem, alpha, beta, stated.adversary.distribution, stated)


def state_dual(design: Design, data: TrainingSet) -> StatedDual:
    """Eq. (10) for a Gram matrix, or for explicit columns, whose Gram matrix is never formed."""
    # The variables are distributions whatever C is, which keeps the problem well scaled.
    adversary = state_adversary(len(data.ranks), data.loss)
    objective = data.factor * (data.row_C @ adversary.risk)
    mismatch = data.factor * (adversary.distribution - data.observed)
    if data.is_joint:
        by_score = cp.reshape(mismatch, (mismatch.size, 1), order="C")
        row_C = np.repeat(data.row_C, data.loss.n_classes)
    else:
        by_score, row_C = mismatch @ data.features.A, data.row_C
    by_row, n_scores = cp.Variable(by_score.shape), by_score.shape[1]
    constraints = [*adversary.constraints, by_row == by_score]
    row_weights = cp.multiply(np.broadcast_to(row_C[:, None], by_row.shape), by_row)
    coef_link = theta_link = None
    if isinstance(design, Gram):
        weighted_gram = cp.psd_wrap(design.matrix * np.outer(row_C, row_C))
        objective -= sum(cp.quad_form(by_row[:, r], weighted_gram) for r in range(n_scores)) / 2
    else:
        moments = design.X.T @ row_weights
        if design.centre is not None:
            total = cp.Variable((1, n_scores))
            constraints.append(total == cp.sum(row_weights, axis=0, keepdims=True))
            moments -= design.centre[:, None] @ total
        by_column = cp.Variable(moments.shape)
        constraints.append(coef_link := by_column == moments)
        objective -= cp.sum_squares(by_column) / 2
    if data.features.n_theta:
        by_theta = cp.Variable(data.features.n_theta)
        constraints.append(theta_link := by_theta == data.row_C @ mismatch @ data.features.B)
        objective -= cp.sum_squares(by_theta) / (2 * data.rho)
    problem = ClarabelProblem(cp.Maximize(objective), constraints)
    return StatedDual(problem, design, data, adversary, row_weights, coef_link, theta_link)
