"""What the adversarial estimators share: their parameters' meaning, and the game's outputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if

from advord._estimators.ordered import OrderedClassifier
from advord._ordinal.bases import choose_basis
from advord._ordinal.features import feature_map
from advord._ordinal.losses import resolve_loss
from advord._ordinal.model import Model
from advord._solvers import choose_solver
from advord._training.path import OrdinalSpec, TrainingData
from advord._utils.kernels import Kernel
from advord._utils.labels import cumulative
from advord._utils.typing import Floats, Matrix
from advord._utils.validation import check_choice, check_number

_AUTO_INTERCEPT_PENALTY = 1e-4


def _has_a_temperature(estimator: Any) -> bool:
    is_fitted = estimator.__sklearn_is_fitted__()
    if estimator.temperature or (is_fitted and estimator.__advord_model__().loss.temperature):
        return True
    raise AttributeError("Probabilities need a temperature above 0, such as temperature=1.")


def _strategy(model: Model, X: Matrix) -> Floats:
    potentials = model.checked_potentials(X)
    return model.loss.strategies(potentials - potentials.max(axis=1, keepdims=True))[0]


@dataclass(eq=False, repr=False, kw_only=True)
class AdversarialClassifier(OrderedClassifier):
    """Subclasses supply ``fit``."""

    features: str = "threshold"
    loss: Any = "absolute"
    actions: Any = None
    temperature: float = 0.0
    fit_intercept: bool = True
    intercept_penalty: float | str = "auto"
    solver: str = "auto"
    n_landmarks: int | None = None
    random_state: Any = None
    verbose: bool = False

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
        """The predictor's equilibrium play: a distribution over ``levels_``, then extra actions.

        It guards against the worst case, and is not a calibrated probability.

        Parameters
        ----------
        X : matrix of shape (n, d)

        Returns
        -------
        array of shape (n, K + extra actions)
        """
        return self._by_row(_strategy, X)

    @available_if(_has_a_temperature)
    def predict_proba(self, X: Any) -> Floats:
        """The (n, K) probabilities of ``classes_``. It exists only with a temperature.

        They are the adversary's strategy, and ``predict`` is the decision of least expected loss
        under them: their median for the absolute error, and not their mode.

        Parameters
        ----------
        X : matrix of shape (n, d)

        Returns
        -------
        array of shape (n, K)
        """
        return self._by_row(lambda model, X: model.scale.in_class_order(model.probabilities(X)), X)

    @available_if(_has_a_temperature)
    def predict_cumulative(self, X: Any) -> Floats:
        """``P(label <= level)``, as (n, K) in the order of ``levels_``. Only with a temperature.

        Parameters
        ----------
        X : matrix of shape (n, d)

        Returns
        -------
        array of shape (n, K)
        """
        return self._by_row(lambda model, X: cumulative(model.probabilities(X)), X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # One score cannot separate the unordered blobs that scikit-learn's checks use.
        tags.classifier_tags.poor_score = self.features == "threshold"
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
        n_classes = len(data.scale.levels)
        loss = resolve_loss(self.loss, n_classes, self.temperature).with_actions(
            self.actions, data.scale
        )
        features = feature_map(self.features, n_classes, self.fit_intercept)
        # Without theta to absorb it, a shift of the columns would change the model.
        centred = is_auto and features.n_theta > 0
        basis = choose_basis(kernel, centred, self.n_landmarks, self.random_state)
        gram_side = len(data.weighted_rows[0]) if basis.has_gram else 0
        solver = choose_solver(self.solver, loss, features, gram_side)
        rho = _AUTO_INTERCEPT_PENALTY if is_auto else float(self.intercept_penalty)
        settings = self.tol, self.max_iter, features, rho, solver, self.random_state
        return OrdinalSpec(basis, loss, *settings, verbose=bool(self.verbose))
