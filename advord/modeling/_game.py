"""The zero-sum game of Eq. (3) as a linear program."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from advord._ordinal.inputs import check_potentials
from advord._ordinal.losses import resolve_loss
from advord._typing import Floats
from advord.modeling._backend import ClarabelProblem, require_size


@dataclass(frozen=True, eq=False)
class GameLP:
    """``predictor`` and ``value`` are variables; a batch has one row of each a game."""

    problem: cp.Problem
    predictor: cp.Variable
    value: cp.Variable
    _no_label_pays_more: cp.Constraint

    @property
    def adversary(self) -> Floats | None:
        """The adversary's strategy, which is the LP's dual solution. None before solving."""
        return self._no_label_pays_more.dual_value


def game_lp(potentials: Any, y: Any, *, loss: Any = "absolute") -> GameLP:
    """``min v  subject to  sum_a p_a L[a, j] + f_j - f_y <= v`` for each label ``j``: Eq. (3).

    Parameters
    ----------
    potentials : array of shape (K,) or (n, K)
        A batch becomes one LP, which minimises the sum of the games' values.
    y : int or array of shape (n,)
        The true labels, as ranks from 0.
    loss : str, Abstain or matrix, default="absolute"

    Returns
    -------
    model
        With ``problem``, the variables ``predictor`` and ``value``, and, once solved,
        the array ``adversary``.
    """
    F, ranks, single = check_potentials(potentials, y)
    L = resolve_loss(loss, F.shape[1]).matrix
    require_size(len(F) * L.size, 0, "advord.solve_game solves a large batch in blocks.")
    advantage = F - F[np.arange(len(F)), ranks, None]
    batch = () if single else (len(F),)

    predictor = cp.Variable((*batch, len(L)), nonneg=True, name="predictor")
    value = cp.Variable(batch, name="value")
    payoff = predictor @ L + advantage.reshape(*batch, -1)
    no_label_pays_more = payoff <= (value if single else across(value, F.shape[1]))
    constraints = [no_label_pays_more, cp.sum(predictor, axis=len(batch)) == 1]
    problem = ClarabelProblem(cp.Minimize(cp.sum(value)), constraints)
    return GameLP(problem, predictor, value, no_label_pays_more)


def across(column: cp.Expression, width: int) -> cp.Expression:
    """An (n,) expression repeated in ``width`` columns; cvxpy compiles broadcasting slowly."""
    return cp.reshape(column, (column.size, 1), order="C") @ np.ones((1, width))
