"""The training problem of a linear model."""

from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np

from advord._ordinal.design import DesignMatrix
from advord._ordinal.problem import Certificate, Point, Solution
from advord.modeling._backend import (
    ClarabelProblem,
    clarabel_attempts,
    require_stated,
    solve_tightly,
)
from advord.modeling._dual import state_dual
from advord.modeling._features import check_columns, check_joint_features
from advord.modeling._players import across, predictor_values
from advord.modeling._surrogate import surrogate
from advord.modeling._training_set import (
    TrainingSet,
    joint_classes,
    require_training_size,
    training_set,
)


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
    A, B = data.features.A, data.features.B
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
