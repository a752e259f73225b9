"""A fitted model: one frozen value, which predicts with NumPy and SciPy alone.

An estimator hands over its own from ``__advord_model__()``.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np

from advord._ordinal.features import FeatureMap, feature_map
from advord._ordinal.losses import Loss, Soft
from advord._ordinal.origin import Origin
from advord._utils.answers import OVERFLOW, Answers, Solution, weights_by_name
from advord._utils.kernels import Kernel, Linear, Precomputed
from advord._utils.labels import Scale
from advord._utils.stored import AnyOf, FloatsOrNaN, Stored, require, require_shape
from advord._utils.typing import Floats, Ints, Labels, Matrix


class LinearScores(Stored, tag="linear"):
    """``W x``, where ``coef`` is (n_scores, d)."""

    coef: Floats
    kernel = Linear()

    def __call__(self, X: Matrix) -> Floats:
        return X @ self.coef.T

    def check(self, n_scores: int, n_features: int) -> None:
        require_shape("coef", self.coef, n_scores, n_features)


class KernelScores(Stored, tag="kernel"):
    """``dual_coef @ k(support vectors, x)``. ``support`` is their places in the training rows."""

    kernel: AnyOf[Kernel]
    support: Ints
    vectors: Matrix | None
    dual_coef: Floats

    def __call__(self, X: Matrix) -> Floats:
        return self.kernel.apply(X, self.support, self.vectors, self.dual_coef.T)

    def check(self, n_scores: int, n_features: int) -> None:
        self.kernel.check()
        require_shape("support", self.support, None)
        require_shape("dual_coef", self.dual_coef, n_scores, len(self.support))
        if isinstance(self.kernel, Precomputed):
            in_range = (self.support >= 0) & (self.support < n_features)
            require(in_range.all(), "support is out of range")
        else:
            require_shape("vectors", self.vectors, len(self.support), n_features)


ScoreFunction: TypeAlias = LinearScores | KernelScores


@dataclass(frozen=True, eq=False)
class Convergence:
    """The certified objective and relative gap, and the solver's own account of its way there."""

    objective: float
    duality_gap: float
    converged: bool
    n_iter: int
    gap_history: FloatsOrNaN | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """Scores, offsets and a rule that decides from them. ``warm_start`` is for a later fit only.

    ``loss`` is what a mistake costs. The model was trained on that loss's own game, unless it has
    a ``soft_game``: the loss then picks the cheapest action under that game's probabilities.
    """

    scale: Scale
    loss: Loss
    scores: ScoreFunction
    offsets: Floats
    certificate: Convergence
    warm_start: Any
    origin: Origin | None = field(default=None, kw_only=True)
    soft_game: Soft | None = field(default=None, kw_only=True)

    @property
    def game(self) -> Loss:
        """The game that the model was trained on."""
        return self.soft_game or self.loss

    @property
    def has_thresholds(self) -> bool:
        """Whether the offsets cut one score, or are each added to a score of their own."""
        raise NotImplementedError

    def measured_from(self, point: Floats) -> Self:
        """This linear model, which was trained on ``x - point``, as a model of ``x``."""
        assert isinstance(self.scores, LinearScores)
        origin, offsets = Origin.at(point, self.scores.coef, self.offsets, self._offset_sign)
        return replace(self, origin=origin, offsets=offsets)

    def terms(self, X: Matrix) -> tuple[Floats, Floats]:
        """Scores and offsets, shifted alike where that keeps the digits of their difference."""
        if self.origin is None:
            return self.scores(X), self.offsets
        assert isinstance(self.scores, LinearScores)
        return self.origin.terms(X, self.scores.coef, self.offsets, self._offset_sign)

    @property
    def converged(self) -> bool:
        return self.certificate.converged

    def potentials(self, X: Matrix) -> Floats:
        """(n, K) values from which the loss decides, in the order of the scale."""
        raise NotImplementedError

    def checked_potentials(self, X: Matrix) -> Floats:
        """The potentials, for the user: a decision made from NaN would look like any other."""
        with np.errstate(over="ignore", invalid="ignore"):
            potentials = self.potentials(X)
        if not np.isfinite(potentials).all():
            raise ValueError(OVERFLOW)
        return potentials

    def probabilities(self, X: Matrix) -> Floats:
        """(n, K), in the order of the scale: the adversary's strategy in the soft game."""
        if not isinstance(self.game, Soft):
            raise ValueError(
                "This model was fitted at temperature 0, so it has no probabilities. Fit it with "
                "a temperature, such as 1."
            )
        return self.game.probabilities(self.checked_potentials(X))

    def decide(self, X: Matrix) -> Ints:
        """For each row, an index into the loss's actions."""
        return self.decide_from(self.potentials(X))

    def decide_from(self, potentials: Floats) -> Ints:
        return decide(self.loss, self.game, potentials)

    def preferences(self, X: Matrix) -> Floats:
        """(n, K) values for the levels, of which the highest is the best level to predict."""
        if self.soft_game is None or not self.loss.n_level_actions:
            return self.game.preferences(self.checked_potentials(X))
        return -self.probabilities(X) @ self.loss.matrix[: self.loss.n_classes].T

    def strategy(self, X: Matrix) -> Floats:
        """The predictor's play, as a distribution over the loss's actions."""
        potentials = self.checked_potentials(X)
        if self.soft_game is not None:
            return np.eye(self.loss.n_actions)[self.decide_from(potentials)]
        return self.loss.strategies(potentials - potentials.max(axis=1, keepdims=True))[0]

    def predict(self, X: Matrix) -> Labels:
        return self.loss.action_labels(self.scale)[self.decide_from(self.checked_potentials(X))]

    @property
    def has_probabilities(self) -> bool:
        return isinstance(self.game, Soft)

    @property
    def has_intervals(self) -> bool:
        return False

    def answers(self, X: Matrix, coverage: float | None = None) -> Answers:
        potentials = self.checked_potentials(X)
        predicted = self.loss.action_labels(self.scale)[self.decide_from(potentials)]
        if isinstance(self.game, Soft):
            return Answers(predicted, self.game.probabilities(potentials))
        return Answers(predicted)

    def solution(self, names: Sequence[str]) -> Solution:
        proof = self.certificate
        solution = Solution(bool(proof.converged), proof.objective, proof.duality_gap)
        if isinstance(self.scores, LinearScores):
            return solution._replace(weights=weights_by_name(self.scores.coef, names))
        return solution

    def mean_cost(self, X: Matrix, labels: Labels, weights: Floats) -> float:
        costs = self.loss.costs(self.scale, self.decide(X), labels)
        return float(np.average(costs, weights=weights))

    @property
    def _offset_sign(self) -> int:
        return 1 if self.has_thresholds else -1


@dataclass(frozen=True, eq=False)
class OrdinalModel(Model):
    """The adversarial model, whose potentials are Eq. (6) or (7)."""

    features: FeatureMap

    @property
    def has_thresholds(self) -> bool:
        return self.features.has_thresholds

    def potentials(self, X: Matrix) -> Floats:
        return self.features.potentials(*self.terms(X))

    def check(self, n_features: int) -> None:
        """Refuse parts that do not fit together, as a damaged file may have."""
        self.scale.check()
        n_levels = len(self.scale.levels)
        require(self.loss.n_classes == self.game.n_classes == n_levels, "loss does not fit levels")
        require(self.soft_game is None or self.soft_game.temperature, "soft_game is not soft")
        features = feature_map(self.features.name, n_levels, self.features.B.size > 0)
        is_same = map(np.array_equal, (features.A, features.B), (self.features.A, self.features.B))
        require(all(is_same), "features is not the map that it names")
        self.scores.check(features.n_scores, n_features)
        require_shape("offsets", self.offsets, n_levels - self.has_thresholds)
        if self.origin is not None:
            require(isinstance(self.scores, LinearScores), "origin is for the linear kernel only")
            require_shape("origin.point", self.origin.point, n_features)
            require_shape("origin.remainders", self.origin.remainders, len(self.offsets))


def decide(loss: Loss, game: Loss, potentials: Floats) -> Ints:
    """The action to take under ``loss``, from potentials that were learnt by ``game``."""
    if game is loss:
        return loss.decide(potentials)
    assert isinstance(game, Soft)
    return loss.bayes(game.probabilities(potentials))
