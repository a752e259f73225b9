"""Each player's side of a batch of games, as cvxpy expressions."""

from dataclasses import dataclass
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from advord._ordinal.losses import Loss
from advord._utils.typing import Floats


class Side(NamedTuple):
    """One of the two terms of Eq. (5): ``share * max_j (f_j + tilt_j)``."""

    share: float
    tilt: Floats


def sides(loss: Loss) -> tuple[Side, Side]:
    """The term that draws the adversary up the scale, and the one that draws it down."""
    assert loss.slopes is not None
    under, over, values = loss.slopes
    values = values - values.mean()  # a shift cancels between the terms, and would cost digits
    return Side(over / (under + over), under * values), Side(under / (under + over), -over * values)


def row_maxima(payoffs: cp.Expression, temperature: float) -> cp.Expression:
    """Each row's maximum, or ``tau logsumexp(. / tau)`` at a temperature."""
    if temperature:
        return temperature * cp.log_sum_exp(payoffs / temperature, axis=1)
    return cp.max(payoffs, axis=1)


def across(column: cp.Expression, width: int) -> cp.Expression:
    """An (n,) expression repeated in ``width`` columns; cvxpy compiles broadcasting slowly."""
    return cp.reshape(column, (column.size, 1), order="C") @ np.ones((1, width))


def down(row: Floats, height: int) -> Floats:
    """A (K,) array repeated in ``height`` rows."""
    return np.tile(row, (height, 1))


def predictor_values(F: cp.Expression, L: Floats) -> tuple[cp.Expression, list[cp.Constraint]]:
    """What the best label pays against a predictor that is a variable of the problem."""
    predictor = cp.Variable((F.shape[0], len(L)), nonneg=True, name="predictor")
    return cp.max(predictor @ L + F, axis=1), [cp.sum(predictor, axis=1) == 1]


@dataclass(frozen=True, eq=False)
class Adversary:
    """A distribution over the labels for each row, and the loss that it forces on any predictor.

    For an absolute loss it mixes two ``parts``, one for each side. At a temperature, ``risk``
    includes their entropy. ``claim`` is what a certificate takes.
    """

    distribution: cp.Expression
    risk: cp.Expression
    constraints: list[cp.Constraint]
    parts: list[cp.Expression]
    claim: cp.Expression


def state_adversary(n_rows: int, loss: Loss) -> Adversary:
    shape = n_rows, loss.n_classes
    if loss.slopes is None:
        shares = cp.Variable(shape, nonneg=True, name="adversary")
        risk = cp.Variable(n_rows)
        no_action_does_better = across(risk, loss.n_actions) <= shares @ loss.matrix.T
        constraints = [cp.sum(shares, axis=1) == 1, no_action_does_better]
        return Adversary(shares, risk, constraints, [], shares)
    plays = []
    parts = []
    gains = []
    for share, tilt in sides(loss):
        plays.append(play := cp.Variable(shape, nonneg=True))
        parts.append(share * play)
        gains.append(share * play @ tilt)
        if loss.temperature:
            gains.append(share * loss.temperature * cp.sum(cp.entr(play), axis=1))
    distribution = parts[0] + parts[1]
    claim = cp.hstack(plays) if loss.temperature else distribution
    constraints = [cp.sum(play, axis=1) == 1 for play in plays]
    return Adversary(distribution, cp.sum(gains), constraints, parts, claim)


@dataclass(frozen=True, eq=False)
class Epigraph:
    """Bounds on the games' values. The multipliers of ``replies`` are the adversary's play."""

    values: cp.Expression
    constraints: list[cp.Constraint]
    replies: list[cp.Constraint]
    is_soft: bool

    def claim(self) -> Floats:
        """The adversary, once ``values`` have been minimised, as a certificate takes it."""
        parts = [np.maximum(reply.dual_value, 1e-300) for reply in self.replies]
        plays = parts if self.is_soft else [np.sum(parts, axis=0)]
        return np.hstack([play / play.sum(axis=1, keepdims=True) for play in plays])


def state_epigraph(F: cp.Expression, loss: Loss) -> Epigraph:
    n_rows, n_classes = F.shape
    if loss.slopes is None:
        predictor = cp.Variable((n_rows, loss.n_actions), nonneg=True)
        values = cp.Variable(n_rows)
        reply = predictor @ loss.matrix + F <= across(values, n_classes)
        return Epigraph(values, [reply, cp.sum(predictor, axis=1) == 1], [reply], False)
    terms = []
    replies = []
    ceiling: cp.Expression
    for share, tilt in sides(loss):
        if loss.temperature:
            maxima = row_maxima(ceiling := cp.Variable(F.shape), loss.temperature)
        else:
            ceiling = across(maxima := cp.Variable(n_rows), n_classes)
        replies.append(F + down(tilt, n_rows) <= ceiling)
        terms.append(share * maxima)
    return Epigraph(cp.sum(terms), replies, replies, bool(loss.temperature))
