"""What the adversarial estimators share: their parameters' meaning, and the game's outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import Tags, check_random_state

from advord._estimators.base import ProbabilityMixin
from advord._estimators.fitted import FittedAttribute
from advord._estimators.ordered import OrderedClassifier
from advord._ordinal.bases import choose_basis
from advord._ordinal.features import FeatureMap, feature_map
from advord._ordinal.losses import Absolute, Abstain, Loss, Soft, ZeroOne, resolve_loss
from advord._ordinal.model import Model
from advord._solvers import SOLVERS, choose_solver
from advord._training.path import OrdinalSpec, TrainingData
from advord._utils.kernels import Kernel
from advord._utils.labels import Scale
from advord._utils.typing import Floats
from advord._utils.validation import check_choice, check_number

_AUTO_INTERCEPT_PENALTY = 1e-4
# One step of the scale. At 0 the optimum on noisy labels is often a constant, wholly or in part.
_AUTO_TEMPERATURE = 1.0
_HARD_SOLVERS = tuple(name for name, solver in SOLVERS.items() if solver.soft is None)


@dataclass(eq=False, repr=False, kw_only=True)
class AdversarialClassifier(ProbabilityMixin, OrderedClassifier):
    """Subclasses supply ``fit``."""

    features: str = "auto"
    loss: Any = "absolute"
    actions: Any = None
    temperature: float | str = "auto"
    fit_intercept: bool = True
    intercept_penalty: float | str = "auto"
    solver: str = "auto"
    n_landmarks: int | None = None
    random_state: Any = None
    verbose: bool = False

    temperature_ = FittedAttribute("game.temperature")
    features_ = FittedAttribute("features.name")

    def potentials(self, X: Any) -> Floats:
        """The (n, K) potentials ``f_j(x)`` of Eq. (6) or (7), in the order of ``levels_``.

        Parameters
        ----------
        X : matrix of shape (n, d)

        Returns
        -------
        array of shape (n, K)
        """
        return self._by_row(lambda model, X: model.potentials(X), X)

    def predict_strategy(self, X: Any) -> Floats:
        """The predictor's equilibrium play: a distribution over the rows of the loss.

        It guards against the worst case, and is not a calibrated probability. Where
        ``temperature="auto"`` left the loss's own game unplayed, it is all on the prediction.

        Parameters
        ----------
        X : matrix of shape (n, d)

        Returns
        -------
        array of shape (n, actions)
        """
        return self._by_row(Model.strategy, X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # One score cannot separate the unordered blobs that scikit-learn's checks use.
        tags.classifier_tags.poor_score = self.features != "multiclass" and self._needs_order
        return tags

    def _spec(self, data: TrainingData, kernel: Kernel) -> OrdinalSpec:
        if is_auto := isinstance(self.intercept_penalty, str):
            check_choice("intercept_penalty", self.intercept_penalty, ("auto",))
        else:
            check_number("intercept_penalty", self.intercept_penalty)
        if self.n_landmarks is not None:
            check_number("n_landmarks", self.n_landmarks, integer=True)
        if not isinstance(self.verbose, bool | np.bool_):
            check_number("verbose", self.verbose, integer=True, strict=False)
        check_random_state(self.random_state)
        loss = resolve_loss(self.loss, len(data.scale.levels), self._own_temperature)
        loss = loss.with_actions(self.actions, data.scale)
        game, decision = self._game_and_decision(loss)
        features = self._feature_map(loss)
        # Without theta to absorb it, a shift of the columns would change the model.
        centred = is_auto and features.n_theta > 0
        basis = choose_basis(kernel, centred, self.n_landmarks, self.random_state)
        gram_side = len(data.weighted_rows[0]) if basis.has_gram else 0
        return OrdinalSpec(
            basis,
            game,
            self.tol,
            self.max_iter,
            features,
            _AUTO_INTERCEPT_PENALTY if is_auto else float(self.intercept_penalty),
            choose_solver(self.solver, game, features, gram_side),
            self.random_state,
            decision=decision,
            verbose=bool(self.verbose),
        )

    def _game_and_decision(self, loss: Loss) -> tuple[Loss, Loss | None]:
        """The game to train on, and the loss that decides if that is another."""
        if not self._plays_the_default_game:
            return loss, None
        if type(loss) is Absolute:
            return Soft(loss, _AUTO_TEMPERATURE), None
        return Soft(Absolute(loss.n_classes), _AUTO_TEMPERATURE), loss

    def _feature_map(self, loss: Loss) -> FeatureMap:
        check_choice("features", self.features, ("auto", "threshold", "multiclass"))
        name = self.features
        if name == "auto":
            name = "multiclass" if loss.ignores_order else "threshold"
        return feature_map(name, loss.n_classes, self.fit_intercept)

    @property
    def _own_temperature(self) -> Any:
        """That of the loss's own game."""
        if not isinstance(self.temperature, str):
            return self.temperature
        if self.temperature != "auto":
            raise ValueError(f"temperature must be 'auto' or a number; got {self.temperature!r}.")
        return 0.0

    @property
    def _plays_the_default_game(self) -> bool:
        return isinstance(self.temperature, str) and self.solver not in _HARD_SOLVERS

    @property
    def _needs_order(self) -> bool:
        is_zero_one = isinstance(self.loss, str) and self.loss == ZeroOne.name
        return self.features == "threshold" or not (is_zero_one or isinstance(self.loss, Abstain))

    def _has_probabilities(self) -> bool:
        if self.__sklearn_is_fitted__():
            return bool(self.temperature_)
        if isinstance(self.temperature, str):
            return self._plays_the_default_game
        return bool(self.temperature)

    def _from_probabilities(self, function: Callable[[Scale, Floats], Floats], X: Any) -> Any:
        return self._by_row(lambda model, X: function(model.scale, model.probabilities(X)), X)
