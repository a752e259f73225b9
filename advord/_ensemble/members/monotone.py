"""Members whose every ``P(label >= level)`` is monotone in the columns that the user named.

With one score, both halves of the adversary's strategy are exponential families in it, so each
such probability rises with the score. The score is a kernel on the free coordinates, plus rules
that move the right way along every monotone coordinate and have weights of at least zero.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from advord._ensemble.members import Fit, Inputs, Member
from advord._ensemble.members.kernels import AxesMember
from advord._utils.stored import require, require_shape
from advord._utils.typing import Floats, Ints

if TYPE_CHECKING:
    from advord._ensemble.training import Training

_FREE_DISTANCE = 0.5  # the bandwidth of the kernel, as for a member without monotone columns
_N_RAMPS = 12  # for each monotone coordinate
_N_PRODUCTS = 300
_MOST_FACTORS = 4
_RAMP_WIDTH = 0.6  # of a product's factors, in coordinates whose spread is about 1
_KNOT_ROWS = 2000  # enough to find a coordinate's range
_KNOT_DECIMALS = 6  # closer knots would make a ramp too steep


class RampsMember(Member, tag="ramps"):
    """Each monotone column adds its own curve to the score.

    Rule ``r`` is ``heights[r]`` times the product over ``k`` of the ramps
    ``clip(slopes[r, k] * x[indices[r, k]] + intercepts[r, k], 0, 1)``.
    """

    is_monotone: ClassVar[bool] = True

    free: AxesMember
    indices: Ints
    slopes: Floats
    intercepts: Floats
    heights: Floats

    def __post_init__(self) -> None:
        require_shape("indices", self.indices, *self.heights.shape, _MOST_FACTORS)
        require_shape("slopes", self.slopes, *self.indices.shape)
        require_shape("intercepts", self.intercepts, *self.indices.shape)
        is_known = (self.indices >= 0) & (self.indices < len(self.free.projection))
        require(is_known.all(), "a rule names a coordinate that the model lacks")

    @classmethod
    def learn(cls, training: "Training") -> Self:
        return cls.with_products(training, 0)

    @classmethod
    def with_products(cls, training: "Training", n_products: int) -> Self:
        weights = AxesMember.coordinate_weights(training)
        weights = weights / np.linalg.norm(weights) if weights.any() else np.ones(len(weights))
        free = AxesMember.with_bandwidth(training, weights * (training.signs == 0), _FREE_DISTANCE)
        rows = training.inputs.coordinates[:_KNOT_ROWS]
        rules = [*_ramps(rows, training.signs, weights)]
        rules += _products(rows, training.signs, weights, n_products, training.seed)
        indices = np.zeros((len(rules), _MOST_FACTORS), dtype=np.intp)
        slopes = np.zeros(indices.shape)
        intercepts = np.ones(indices.shape)  # so that a factor which a rule lacks is 1
        for r, (_, chosen, starts, ends) in enumerate(rules):
            indices[r, : len(chosen)] = chosen
            slopes[r, : len(chosen)] = 1 / (ends - starts)
            intercepts[r, : len(chosen)] = -starts / (ends - starts)
        return cls(free, indices, slopes, intercepts, np.array([rule[0] for rule in rules]))

    def features(self, inputs: Inputs) -> Floats:
        """The kernel's features, and then the rules."""
        free = self.free.features(inputs)
        rules = np.tile(self.heights, (len(inputs.coordinates), 1))
        for k in range(_MOST_FACTORS):
            ramps = inputs.coordinates[:, self.indices[:, k]] * self.slopes[:, k]
            ramps += self.intercepts[:, k]
            rules *= ramps.clip(0, 1, out=ramps)
        return np.hstack([free, rules])

    def path(self, training: "Training", strengths: Sequence[float]) -> Iterator[Fit]:
        gram = self.free.kernel.matrix(self.free.landmarks, self.free.landmarks)
        return training.bounded_fits(self.features, gram, strengths)


class RulesMember(RampsMember, tag="rules"):
    """Products of ramps as well, so that one column's effect can depend on others."""

    @classmethod
    def learn(cls, training: "Training") -> Self:
        return cls.with_products(training, _N_PRODUCTS)


# A height, the coordinates, and where each one's ramp leaves 0 and reaches 1.
_Rule = tuple[float, Ints, Floats, Floats]


def _ramps(rows: Floats, signs: Floats, weights: Floats) -> Iterator[_Rule]:
    """For each monotone coordinate, one ramp over its whole range, and ramps over parts of it."""
    for index in np.flatnonzero(signs):
        knots = np.unique(rows[:, index].round(_KNOT_DECIMALS))
        if len(knots) > _N_RAMPS:  # rounded, so that the ends are no row's values
            knots = np.unique(np.linspace(knots[0], knots[-1], _N_RAMPS + 1).round(1))
        height = signs[index] * max(weights[index], 0.1 * weights.max())
        chosen = np.array([index])
        # This ramp outlasts the rows, so that the trend goes on a little beyond them.
        low, high = knots[:1] - 1, knots[-1:] + 1
        yield float(height * (high - low)[0] / 2), chosen, low, high
        for k in range(len(knots) - 1):
            step = knots[k + 1] - knots[k]
            yield float(height * np.sqrt(step / 2)), chosen, knots[k : k + 1], knots[k + 1 : k + 2]


def _products(
    rows: Floats, signs: Floats, weights: Floats, count: int, seed: int
) -> Iterator[_Rule]:
    """Random rules such as "high income and low debt", with important coordinates more often."""
    rng = np.random.default_rng(seed)
    chances = weights + 0.01 * weights.max()
    monotone_chances = chances * np.abs(signs)
    if len(signs) < 2 or not monotone_chances.any():
        return
    for _ in range(count):
        first = rng.choice(len(signs), p=monotone_chances / monotone_chances.sum())
        others = np.where(np.arange(len(signs)) == first, 0, chances)
        n_others = min(int(rng.integers(1, _MOST_FACTORS)), len(signs) - 1)
        chosen = np.r_[first, rng.choice(len(signs), n_others, False, others / others.sum())]
        # A rule that lowers the score has every monotone ramp reversed.
        side = rng.choice([-1.0, 1.0])
        directions = np.where(signs[chosen], side * signs[chosen], rng.choice([-1, 1], len(chosen)))
        # A point between two rows, so that no knot is one row's value.
        pairs = rows[rng.integers(len(rows), size=(2, len(chosen))), chosen]
        middles = pairs[0] + rng.random(len(chosen)) * (pairs[1] - pairs[0])
        half_widths = directions * _RAMP_WIDTH / 2
        yield side * 4 / np.sqrt(count), chosen, middles - half_widths, middles + half_widths
