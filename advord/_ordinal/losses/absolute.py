"""The absolute error and its weighted forms, whose game is two maxima: hard, or soft."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from advord._ordinal.losses.base import (
    Loss,
    NamedLoss,
    Slopes,
    StatedLoss,
    distributions,
    parameter,
    two_point_mix,
)
from advord._ordinal.pieces import Pieces
from advord._utils.labels import Scale
from advord._utils.options import option
from advord._utils.typing import Exact, Floats, Ints, Labels
from advord._utils.validation import check_number

MAE_IN_UNITS = "mean absolute error"


@dataclass(frozen=True)
class WeightedAbsolute(StatedLoss):
    """The absolute error with unequal costs for too low and too high, or with uneven levels.

    ``under (v_y - v_p)`` for predicting p below the label y, and ``over (v_p - v_y)`` above it.

    The best decision is the ``under / (under + over)`` quantile of the label. The game has a closed
    form at any number of levels, and takes a temperature.

    Parameters
    ----------
    under, over : float, default=1.0
        What a prediction costs for each unit by which it is too low, or too high. Above 0.
    values : sequence of float, optional
        ``v``: where each level lies, in ascending order. By default the levels are one apart.

    Examples
    --------
    >>> from advord import WeightedAbsolute, surrogate_loss
    >>> surrogate_loss([0, 0, 0], 0, loss=WeightedAbsolute(under=3, values=[0, 1, 4]))
    3.0
    """

    name = "absolute"

    under: float = parameter("under", "the absolute loss of each unit too low", default=1.0)
    over: float = parameter("over", "the absolute loss of each unit too high", default=1.0)
    values: Any = parameter(
        "values", "where each level lies for the absolute loss, lowest first", list, default=None
    )

    def __post_init__(self) -> None:
        check_number(option("under"), self.under)
        check_number(option("over"), self.over)
        if self.values is None:
            return
        if np.ndim(self.values) != 1 or len(self.values) < 2:
            raise ValueError(
                f"{option('values')} must list a number for each level; got {self.values!r}."
            )
        values = tuple(np.asarray(self.values, dtype=object).tolist())
        for value in values:
            check_number(f"Each of {option('values')}", value, minimum=-np.inf)
        if not (np.diff(np.array(values, dtype=np.float64)) > 0).all():
            raise ValueError(
                f"{option('values')} must rise from the lowest level on; got {list(values)}."
            )
        object.__setattr__(self, "values", values)

    @property
    def _n_classes(self) -> int | None:
        return self.values and len(self.values)

    def _costs(self, ranks: Exact) -> Exact:
        values = ranks if self.values is None else np.array(self.values, dtype=object)
        too_low = values - values[:, None]
        return np.maximum(self.under * too_low, -self.over * too_low)

    def _game(self, n_classes: int) -> "Weighted":
        return Weighted(self, n_classes)


class TwoMaxima(Loss):
    """``[b max_j (f_j + a v_j) + a max_l (f_l - b v_l)] / (a + b)``, for slopes ``a`` and ``b``."""

    has_closed_form = True
    slopes: Slopes

    def value(self, potentials: Floats) -> Floats:
        up, down = ((potentials + tilt).max(axis=1) for tilt in self.slopes.tilts)
        return self.slopes.shares[0] * up + self.slopes.shares[1] * down

    def strategies(self, potentials: Floats) -> tuple[Floats, Floats]:
        up, down = (potentials + tilt for tilt in self.slopes.tilts)
        labels = up.argmax(axis=1), down.argmax(axis=1)
        predictor = rounded_at_random(self.slopes, up.max(axis=1) - down.max(axis=1))
        return predictor, two_point_mix(self.n_classes, *labels, self.slopes.shares[0])

    @cached_property
    def pieces(self) -> Pieces:
        weights = 2 * self.slopes.shares[:, None]
        corners = np.vstack([weight * np.eye(self.n_classes) for weight in weights])
        return Pieces(corners, (weights * self.slopes.tilts).ravel(), n_groups=2)


class Absolute(TwoMaxima, NamedLoss):
    """``|prediction - label|``, whose value is Eq. (5)."""

    name = "absolute"
    decides_by_potential = True

    def __init__(self, n_classes: int) -> None:
        super().__init__(n_classes)
        self.slopes = Slopes(1.0, 1.0, self.ranks)

    @staticmethod
    def formula(predicted: Any, true: Any) -> Any:
        return np.abs(predicted - true)

    def costs(self, scale: Scale, actions: Ints, labels: Labels) -> Floats:
        """In the labels' own units, if they have any."""
        return self.formula(scale.positions(scale.levels)[actions], scale.positions(labels))

    def metric(self, scale: Scale) -> str:
        return MAE_IN_UNITS if scale.has_units else f"{MAE_IN_UNITS} in ranks"


class Weighted(TwoMaxima):
    """The game of a ``WeightedAbsolute``."""

    name = "weighted_absolute"

    def __init__(self, stated: WeightedAbsolute, n_classes: int) -> None:
        given = range(1, n_classes + 1) if stated.values is None else stated.values
        if len(given) != n_classes:
            raise ValueError(
                f"The loss has {len(given)} values, but there are {n_classes} levels. If some "
                f"level has no rows, declare them all with {option('classes')}."
            )
        self.slopes = Slopes(float(stated.under), float(stated.over), np.array(given, np.float64))
        super().__init__(self._cost(self.slopes.values[:, None], self.slopes.values))
        if not np.isfinite(self.matrix).all():
            raise ValueError("The costs of this WeightedAbsolute overflow; use a larger unit.")

    @classmethod
    def recognised(cls, matrix: Floats) -> "Weighted | None":
        """The loss that has this matrix, if there is one."""
        if matrix.shape[0] != matrix.shape[1]:
            return None
        values = matrix[0]
        under = matrix[0, 1]
        over = matrix[1, 0]
        if min(under, over, np.diff(values).min()) <= 0:
            return None
        if not np.diff(values / under).all():
            return None
        loss = cls(WeightedAbsolute(under, over, values / under), len(values))
        return loss if np.allclose(loss.matrix, matrix, rtol=1e-12, atol=0) else None

    def costs(self, scale: Scale, actions: Ints, labels: Labels) -> Floats:
        """A number that training never saw lies between its neighbours, or one step beyond."""
        values = self.slopes.values
        padded = np.r_[2 * values[0] - values[1], values, 2 * values[-1] - values[-2]]
        true = np.interp(scale.fractional_ranks(labels), np.arange(-1, len(values) + 1), padded)
        return self._cost(values[actions], true)

    def fields(self) -> dict[str, Any]:
        return self.slopes._asdict()

    @classmethod
    def from_fields(cls, n_classes: int, under: float, over: float, values: Floats) -> Loss:  # type: ignore[override]
        return cls(WeightedAbsolute(under, over, values), n_classes)

    def _cost(self, predicted: Floats, true: Floats) -> Floats:
        with np.errstate(over="ignore"):
            too_low = true - predicted
            too_high = predicted - true
            return np.maximum(self.slopes.under * too_low, self.slopes.over * too_high)


def rounded_at_random(slopes: Slopes, difference: Floats) -> Floats:
    """The predictor's strategy, from the first maximum less the second.

    It plays the two levels around the value ``difference / (under + over)``, with that as its mean.
    """
    ranks = np.arange(len(slopes.values))
    mean = difference / (slopes.under + slopes.over)
    mean_rank = np.interp(mean, slopes.values - slopes.values[0], ranks)
    return np.maximum(1 - np.abs(mean_rank[:, None] - ranks), 0)


class Soft(Loss):
    """``hard``, with each of its two maxima replaced by ``tau logsumexp(. / tau)``.

    The adversary plays a mix of the two softmax distributions ``u`` and ``d``. Where the expected
    loss is least that mix is ``P(y | x)``, so the decision is the Bayes decision under it.
    """

    has_closed_form = True
    pieces = None
    slopes: Slopes

    def __init__(self, hard: Loss, temperature: float) -> None:
        if hard.slopes is None:
            raise ValueError(
                "A temperature above 0 needs the absolute loss, weighted or not. For this loss use "
                f"{option('temperature', 0)}, or in a fit {option('temperature', 'auto')}, which "
                "gives probabilities and decides under any costs."
            )
        super().__init__(hard.matrix, hard.extra_actions)
        self.hard = hard
        self.temperature = temperature
        self.name = hard.name
        self.slopes = hard.slopes
        self.shares = hard.slopes.shares
        self.tilts = hard.slopes.tilts

    def soft_maxima(self, potentials: Floats) -> tuple[Floats, Floats]:
        """The two soft maxima, (2, n), and their distributions ``u`` and ``d``, (2, K, n)."""
        shares = np.add(potentials.T, self.tilts[:, :, None], order="C")
        top = shares.max(axis=1)
        shares -= top[:, None]
        # Far below the top, exp would give subnormal numbers, which slow every later product.
        np.maximum(shares, -300 * self.temperature, out=shares)
        shares /= self.temperature
        totals = np.exp(shares, out=shares).sum(axis=1)
        shares /= totals[:, None]
        return top + self.temperature * np.log(totals), shares

    def value(self, potentials: Floats) -> Floats:
        return self.shares @ self.soft_maxima(potentials)[0]

    def strategies(self, potentials: Floats) -> tuple[Floats, Floats]:
        (up, down), pair = self.soft_maxima(potentials)
        return rounded_at_random(self.slopes, up - down), self.mixed(pair).T

    def probabilities(self, potentials: Floats) -> Floats:
        """The adversary's (n, K) strategy."""
        return np.ascontiguousarray(self.mixed(self.soft_maxima(potentials)[1]).T)

    def mixed(self, pair: Floats) -> Floats:
        """The adversary's mix of a value for ``u`` and one for ``d``."""
        return self.shares[0] * pair[0] + self.shares[1] * pair[1]

    def risk(self, adversary: Floats) -> tuple[Floats, Floats]:
        """``adversary`` is (n, 2K): ``u`` beside ``d``. Their entropy adds to the risk."""
        pair = distributions(adversary.reshape(len(adversary), 2, -1))
        gains = np.einsum("igk,igk->gi", pair, self.tilts - self.temperature * np.log(pair))
        return self.mixed(pair.swapaxes(0, 1)), self.mixed(gains)

    def decide(self, potentials: Floats) -> Ints:
        return (self._leads(potentials) > 0).sum(axis=1)

    def preferences(self, potentials: Floats) -> Floats:
        """Running sums of the leads, which are highest at the decision."""
        return np.pad(self._leads(potentials).cumsum(axis=1), ((0, 0), (1, 0)))

    def costs(self, scale: Scale, actions: Ints, labels: Labels) -> Floats:
        return self.hard.costs(scale, actions, labels)

    def metric(self, scale: Scale) -> str:
        return self.hard.metric(scale)

    def fields(self) -> dict[str, Any]:
        return self.hard.fields()

    def _leads(self, potentials: Floats) -> Floats:
        """(n, K - 1), positive where the Bayes decision lies above level k.

        That is where ``under P_d(> k) > over P_u(<= k)``. At a low temperature both are so small
        that the mixed probabilities round to a tie, so their logarithms are compared.
        """
        tilted = potentials + self.tilts[:, None]
        up, down = (tilted - tilted.max(axis=2, keepdims=True)) / self.temperature
        below = np.logaddexp.accumulate(up, axis=1)
        above = np.logaddexp.accumulate(down[:, ::-1], axis=1)[:, ::-1]
        odds = (above[:, 1:] - above[:, :1]) - (below[:, :-1] - below[:, -1:])
        return self.temperature * (odds + np.log(self.slopes.under / self.slopes.over))
