"""The soft game: a weighted absolute loss, with an entropy bonus for the adversary."""

from typing import Any

import numpy as np

from advord._ordinal.losses.absolute import rounded_at_random
from advord._ordinal.losses.base import Loss, Slopes, distributions
from advord._utils.labels import Scale
from advord._utils.options import option
from advord._utils.typing import Floats, Ints, Labels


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
