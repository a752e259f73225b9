"""A member of the automatic model: a map from rows to features, and certified fits on those.

Each file of this folder is found by itself, and the members that it defines join the search.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from advord._ordinal.features import FeatureMap
from advord._ordinal.losses import Absolute, Soft
from advord._utils.stored import Stored, require, require_shape, subclasses
from advord._utils.typing import Floats

if TYPE_CHECKING:  # training needs the solvers, which a prediction must not load
    from advord._ensemble.training import Training


class Inputs(NamedTuple):
    """Rows as the members see them."""

    coordinates: Floats  # (n, d), each with a spread of about 1
    scores: Floats  # of the sparse additive fit, with no columns if there is none

    def take(self, rows: slice) -> "Inputs":
        return Inputs(self.coordinates[rows], self.scores[rows])


class Fit(Stored, tag="fit"):
    """A certified soft game, with the potentials ``contrasts @ coef @ features + offsets``.

    The offsets are summed from the top level down, as thresholds are. ``share`` is the fit's
    weight in the mixture.
    """

    coef: Floats
    offsets: Floats
    contrasts: Floats
    temperature: float
    C: float
    objective: float
    duality_gap: float
    converged: bool
    share: float = 1.0

    def __post_init__(self) -> None:
        require_shape("coef", self.coef, None, None)
        require_shape("contrasts", self.contrasts, None, len(self.coef))
        require_shape("offsets", self.offsets, len(self.contrasts) - 1)
        require(len(self.offsets), "a fit needs two levels")
        require(self.temperature > 0, "temperature must be positive")
        require(self.share > 0, "a share must be positive")

    def probabilities(self, features: Floats) -> Floats:
        """(n, K), in the order of the scale."""
        return self.game.probabilities(self.potentials(features))

    def potentials(self, features: Floats) -> Floats:
        return self._feature_map.potentials(features @ self.coef.T, self.offsets)

    @cached_property
    def game(self) -> Soft:
        return Soft(Absolute(len(self.contrasts)), self.temperature)

    @cached_property
    def _feature_map(self) -> FeatureMap:
        return contrast_map(self.contrasts)


class Member(Stored, kw_only=True):
    """A subclass with a ``tag`` supplies ``learn`` and ``features``, and may replace the rest."""

    # Monotone members serve a model with monotone columns, and the others serve any other.
    is_monotone: ClassVar[bool] = False
    needs_scores: ClassVar[bool] = False  # whether it reads ``Inputs.scores``

    fits: tuple[Fit, ...] = ()

    @classmethod
    def learn(cls, training: "Training") -> Self:
        """The member's map for these rows, as yet without fits."""
        raise NotImplementedError

    def features(self, inputs: Inputs) -> Floats:
        """The (n, m) matrix in which each fit is linear."""
        raise NotImplementedError

    def path(self, training: "Training", strengths: Sequence[float]) -> Iterator[Fit]:
        """A fit for each strength in turn, or fewer if the member has no use for them."""
        return training.linear_fits(self.features(training.inputs), strengths)

    def varied_features(self, inputs: Inputs, variants: Iterable[Inputs]) -> Iterator[Floats]:
        """The features of each variant, which differs from ``inputs`` in a few coordinates."""
        return map(self.features, variants)

    def weighted_probabilities(self, features: Floats) -> Floats:
        """The member's part of the mixture: each fit's probabilities times its share."""
        return np.add.reduce([fit.share * fit.probabilities(features) for fit in self.fits])


def member_kinds(is_monotone: bool) -> list[type[Member]]:
    """Every subclass that can be learnt, in the order of their names."""
    learnable = (kind for kind in subclasses(Member) if "learn" in vars(kind))
    kinds = [kind for kind in learnable if kind.is_monotone == is_monotone]
    return sorted(kinds, key=lambda kind: kind.__name__)


def contrast_map(contrasts: Floats) -> FeatureMap:
    n_levels = len(contrasts)
    return FeatureMap("contrasts", contrasts, np.triu(np.ones((n_levels, n_levels - 1))))


class AdditiveMember(Member, tag="additive"):
    """The sparse additive fit. It is trained before the other members, which build on it."""

    needs_scores: ClassVar[bool] = True

    @classmethod
    def learn(cls, training: "Training") -> Self:
        return cls()

    def features(self, inputs: Inputs) -> Floats:
        return inputs.scores

    def path(self, training: "Training", strengths: Sequence[float]) -> Iterator[Fit]:
        """One fit, since its ridges are already learnt."""
        assert training.additive_fit is not None
        yield training.additive_fit


for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
