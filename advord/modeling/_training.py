"""The training problem of a linear model, and its dual, Eq. (10).

With ``m_i = alpha_i + beta_i - C s_i e_{y_i}``, the equation's double sum is the squared length of
``sum_ij m_ij phi(x_i, j)``. Both feature maps factor as ``(A' e_j x', B' e_j)``, which turns it
into a quadratic form in the n x n Gram matrix for each column of ``m A``, and a term for ``theta``.
"""

from dataclasses import dataclass, field
from math import prod
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from advord._ordinal.design import Design, DesignMatrix, Gram
from advord._ordinal.problem import Certificate, Point, Solution
from advord._utils.kernels import checked_gram, require_square
from advord._utils.typing import Floats
from advord.modeling._backend import (
    ClarabelProblem,
    clarabel_attempts,
    require_stated,
    solve_tightly,
)
from advord.modeling._games import surrogate
from advord.modeling._players import Adversary, across, predictor_values, state_adversary
from advord.modeling._training_set import (
    TrainingSet,
    check_columns,
    check_joint_features,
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

    def potentials(self, gram: Any) -> Floats:
        """The solved model's potentials for new rows, from their kernel with the training rows.

        Parameters
        ----------
        gram : array of shape (new rows, n), or (new rows, K, n, K) for a joint kernel

        Returns
        -------
        array of shape (new rows, K)
            For the absolute loss without a temperature, the highest is the prediction.
        """
        require_stated(self.problem, self._stated.problem)
        data = self._stated.data
        n_rows, n_classes = data.observed.shape
        gram = gram.toarray() if sparse.issparse(gram) else np.asarray(gram, dtype=np.float64)
        shape = (n_classes, n_rows, n_classes) if data.is_joint else (n_rows,)
        if gram.shape[1:] != shape:
            raise ValueError(
                "gram must hold the kernel between new rows and the training rows, in shape "
                f"(new rows, {', '.join(map(str, shape))}); got {gram.shape}."
            )
        if not np.isfinite(gram).all():
            raise ValueError("gram contains NaN or infinity.")
        point = self._stated.solution().point
        scores = gram.reshape(-1, len(point.coef)) @ point.coef
        A = data.features.A
        B = data.features.B
        return scores.reshape(len(gram), A.shape[1]) @ A.T + B @ point.theta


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
        With ``problem``, ``certify()``, ``potentials(gram)`` for new rows, and the (n, K)
        expressions ``alpha`` and ``beta`` (None unless the loss is absolute) and ``adversary``,
        whose rows are distributions.
    """
    gram = gram if hasattr(gram, "ndim") else np.asarray(gram, dtype=np.float64)
    if features != "joint":
        require_square(gram)
    elif gram.ndim == 4 and gram.shape[:2] == gram.shape[2:]:
        n_classes = joint_classes(n_classes, gram.shape[1])
    else:
        raise ValueError(f"A joint kernel must have shape (n, K, n, K); got {gram.shape}.")
    n_rows = gram.shape[0]
    side = prod(gram.shape[: gram.ndim // 2])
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
        by_score = mismatch @ data.features.A
        row_C = data.row_C
    by_row = cp.Variable(by_score.shape)
    n_scores = by_score.shape[1]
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


@dataclass(frozen=True, eq=False)
class PrimalProblem:
    """``coef`` is (1 or K, d), or (m,) for joint features. ``theta`` is None if there is none."""

    problem: cp.Problem
    coef: cp.Variable
    theta: cp.Variable | None
    _stated: tuple[ClarabelProblem, DesignMatrix, TrainingSet] = field(repr=False)

    def certify(self) -> Certificate:
        """Bound the optimum from the solved problem's values, whatever the solver's status.

        Returns
        -------
        certificate
            ``primal`` is the objective at ``coef`` and ``theta``. ``dual`` is the bound that an
            adversary gives, for which Eq. (10) is solved too. ``gap`` is their relative distance.
        """
        stated, design, data = self._stated
        require_stated(self.problem, stated)
        dual = state_dual(design, data.at_current_C())
        is_solved = solve_tightly(dual.problem, None, **clarabel_attempts(dual.problem)[0])
        claim = dual.solution().adversary if is_solved else data.truthful
        theta = np.zeros(0) if self.theta is None else np.asarray(self.theta.value)
        point = Point(np.array(self.coef.value, ndmin=2).T, theta)
        return data.judge(design).certify(Solution(point, claim, 0))


def primal_problem(
    X: Any,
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
) -> PrimalProblem:
    """``min |w|^2 / 2 + rho |theta|^2 / 2 + C sum_i s_i AL(f(x_i), y_i)`` for a linear model.

    Parameters
    ----------
    X : matrix of shape (n, d), or array of shape (n, K, m)
        Dense or sparse, and used as given. With ``features="joint"`` it is any ``phi(x_i, j)``,
        and the potentials are ``X @ coef``.
    y, n_classes, C, features, fit_intercept, intercept_penalty, sample_weight, loss, temperature
        As for :func:`dual_qp`.

    Returns
    -------
    model
        With ``problem``, ``certify()``, and the variables ``coef``, of shape (1, d), (K, d) or
        (m,), and ``theta``: the thresholds, the intercepts, or None where there are neither.
    """
    if features == "joint":
        X, n_rows, n_labels = check_joint_features(X)
        n_classes = joint_classes(n_classes, n_labels)
    else:
        n_rows = (X := check_columns(X)).shape[0]
    options = features, fit_intercept, intercept_penalty, sample_weight, loss, temperature
    data = training_set(n_rows, y, n_classes, C, *options)
    A = data.features.A
    B = data.features.B
    n_scores = 1 if data.is_joint else A.shape[1]
    n_nonzeros = X.size * len(A) // A.shape[1]  # each label's potential repeats the row
    require_training_size(n_rows, n_nonzeros, min(X.shape), n_scores, data.loss)

    if data.is_joint:
        coef = cp.Variable(X.shape[1], name="coef")
        F = cp.reshape(X @ coef, data.observed.shape, order="C")
    else:
        coef = cp.Variable((n_scores, X.shape[1]), name="coef")
        F = X @ coef.T @ A.T
    theta = cp.Variable(B.shape[1], name="theta") if B.size else None
    penalty = cp.sum_squares(coef) / 2
    if theta is not None:
        F = F + across(B @ theta, n_rows).T
        penalty += data.rho * cp.sum_squares(theta) / 2
    constraints: list[cp.Constraint] = []
    if data.loss.slopes is not None:
        losses = surrogate(F, data.ranks, loss=data.loss)
    else:  # the game itself, which owes nothing to the pieces that the fast solver uses
        value, constraints = predictor_values(F, data.loss.matrix)
        losses = value - cp.sum(cp.multiply(F, data.observed), axis=1)
    objective = penalty + data.factor * (data.row_C @ losses)
    problem = ClarabelProblem(cp.Minimize(objective), constraints)
    return PrimalProblem(problem, coef, theta, (problem, DesignMatrix(X), data))
