"""The games: with matched moments, Eq. (2); of one example, Eq. (3); in closed form, Eq. (5)."""

from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from advord._ordinal.inputs import check_potentials, check_ranks
from advord._ordinal.losses import resolve_loss
from advord._utils.typing import Floats
from advord._utils.validation import check_number, check_sample_weight
from advord.modeling._backend import ClarabelProblem, require_size
from advord.modeling._players import (
    across,
    down,
    predictor_values,
    row_maxima,
    sides,
    state_adversary,
)
from advord.modeling._training_set import (
    check_joint_features,
    require_training_size,
)


@dataclass(frozen=True, eq=False)
class MomentGame:
    """``adversary`` is an (n, K) expression whose rows are distributions over the labels."""

    problem: cp.Problem
    adversary: cp.Expression
    _moments: cp.Constraint = field(repr=False)

    def weights(self) -> Floats:
        """The multipliers of the moments, which are the weights ``w`` of the best predictor.

        Returns
        -------
        array of shape (m,)
            The potentials are ``phi @ w``.
        """
        if self._moments.dual_value is None:
            raise ValueError("The game has not been solved: call game.problem.solve() first.")
        return np.array(self._moments.dual_value, ndmin=1)


def moment_game(
    phi: Any,
    y: Any,
    *,
    loss: Any = "absolute",
    slack: Any = 0.0,
    norm: Any = None,
    sample_weight: Any = None,
) -> MomentGame:
    """``max_q min_p E[L(p, q)]`` subject to ``|E_q[phi] - E_data[phi]| <= slack``: Eq. (2).

    The value bounds the best predictor's mean loss on these inputs, under every distribution of
    the labels that meets the constraint. It equals ``min_w mean AL + slack |w|`` in the dual norm.

    Parameters
    ----------
    phi : array of shape (n, K, m)
        The features of each row with each label, as from :func:`joint_features`.
    y : array of shape (n,)
        The labels, as ranks from 0.
    loss : str, Abstain, WeightedAbsolute or matrix, default="absolute"
    slack : float, array of shape (m,) or cvxpy.Parameter, default=0.0
        How far the adversary's moments may be from the data's. With one for each feature, each
        moment is measured in units of its own slack, and the penalty is ``|slack * w|``.
    norm : {1, 2, numpy.inf}, optional
        The norm that measures this. By default it is 2 for one slack, and for an array
        ``numpy.inf``, which keeps each moment within its own slack.
    sample_weight : array of shape (n,), optional
        The weights of the rows in every mean.

    Returns
    -------
    game
        With ``problem``, the (n, K) expression ``adversary`` and, once solved, ``weights()``.
    """
    pairs, n_rows, n_classes = check_joint_features(phi)
    observed = np.eye(n_classes)[check_ranks(y, n_rows, n_classes)]
    slack = _checked_slack(slack, pairs.shape[1])
    if norm is None:
        norm = np.inf if slack.shape else 2
    if isinstance(norm, bool) or np.ndim(norm) or norm not in (1, 2, np.inf, "inf"):
        raise ValueError(f"norm must be 1, 2 or numpy.inf; got {norm!r}.")
    shares = check_sample_weight(sample_weight, n_rows)
    shares /= shares.sum()
    game = resolve_loss(loss, n_classes)
    require_training_size(n_rows, pairs.size, min(pairs.shape), 1, game)

    adversary = state_adversary(n_rows, game)
    excess = cp.vec(adversary.distribution - observed, order="C")
    moments = pairs.T @ cp.multiply(np.repeat(shares, n_classes), excess)
    direction = cp.Variable(moments.shape)  # in the unit ball, which has an interior at any slack
    link = cp.multiply(slack, direction) == moments
    constraints = [*adversary.constraints, cp.norm(direction, norm) <= 1, link]
    problem = ClarabelProblem(cp.Maximize(shares @ adversary.risk), constraints)
    return MomentGame(problem, adversary.distribution, link)


def _checked_slack(slack: Any, n_features: int) -> Any:
    if not isinstance(slack, cp.Parameter):
        for each in np.array(slack, dtype=object).flat:
            check_number("slack", each, strict=False)
        slack = np.asarray(slack, dtype=np.float64)
    elif not slack.is_nonneg():
        raise ValueError(f"slack must hold numbers or be cp.Parameter(nonneg=True); got {slack!r}.")
    if slack.shape not in ((), (n_features,)):
        raise ValueError(
            f"slack must be one number, or one for each of the {n_features} features; got shape "
            f"{slack.shape}."
        )
    return slack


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
    L = game.matrix
    n_games, n_classes = F.shape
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
