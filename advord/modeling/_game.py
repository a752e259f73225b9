"""The zero-sum game of Eq. (3) as a linear program."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from advord._ordinal.inputs import check_potentials
from advord._ordinal.losses import resolve_loss
from advord._utils.typing import Floats
from advord.modeling._backend import ClarabelProblem, require_size
from advord.modeling._players import across, down, row_maxima, sides


@dataclass(frozen=True, eq=False)
class GameLP:
    """``predictor`` and ``value`` are variables; a batch has one row of each a game."""

    problem: cp.Problem
    predictor: cp.Variable
    value: cp.Variable
    _no_label_pays_more: list[cp.Constraint]

    @property
    def adversary(self) -> Floats | None:
        """The adversary's strategy, which is the LP's dual solution. None before solving."""
        duals = [constraint.dual_value for constraint in self._no_label_pays_more]
        return None if duals[0] is None else np.sum(duals, axis=0).reshape(*self.value.shape, -1)


def game_lp(potentials: Any, y: Any, *, loss: Any = "absolute", temperature: float = 0.0) -> GameLP:
    """``min v  subject to  sum_a p_a L[a, j] + f_j - f_y <= v`` for each label ``j``: Eq. (3).

    Parameters
    ----------
    potentials : array of shape (K,) or (n, K)
        A batch becomes one LP, which minimises the sum of the games' values.
    y : int or array of shape (n,)
        The true labels, as ranks from 0.
    loss : str, Abstain, WeightedAbsolute or matrix, default="absolute"
    temperature : float, default=0.0
        Above 0, ``v`` must also cover the soft maximum of what the labels pay if the predictor's
        mean is too low, and if it is too high. The problem then has exponential cones.

    Returns
    -------
    model
        With ``problem``, the variables ``predictor`` and ``value``, and, once solved,
        the array ``adversary``.
    """
    F, ranks, single = check_potentials(potentials, y)
    game = resolve_loss(loss, F.shape[1], temperature)
    L, (n_games, n_classes) = game.matrix, F.shape
    require_size(n_games * L.size, "advord.solve_game solves a large batch in blocks.")
    advantage = F - F[np.arange(n_games), ranks, None]
    batch = () if single else (n_games,)

    predictor = cp.Variable((*batch, len(L)), nonneg=True, name="predictor")
    value = cp.Variable(batch, name="value")
    plays = cp.reshape(predictor, (n_games, len(L)), order="C")
    no_label_pays_more = [plays @ L + advantage <= across(value, n_classes)]
    constraints = [cp.sum(plays, axis=1) == 1]
    for _, tilt in sides(game) if game.temperature else ():
        payoffs = cp.Variable(F.shape)
        excess = down(tilt, n_games) - across(plays @ tilt, n_classes)
        no_label_pays_more.append(excess + advantage <= payoffs)
        constraints.append(row_maxima(payoffs, game.temperature) <= value)
    problem = ClarabelProblem(cp.Minimize(cp.sum(value)), no_label_pays_more + constraints)
    return GameLP(problem, predictor, value, no_label_pays_more)
