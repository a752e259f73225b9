"""The fitted adversarial model, and its training at one C and gamma."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state

from advord._estimators.actions import action_labels, extra_actions, incurred_losses
from advord._estimators.basis import Basis, gram_basis, landmark_basis, linear_basis, take_rows
from advord._estimators.ordered import OrderedClassifier, TrainingData
from advord._kernels import Kernel, resolve_kernel
from advord._ordinal.features import feature_map
from advord._ordinal.losses import resolve_loss
from advord._ordinal.problem import Point, Problem, Solution
from advord._solvers import choose_solver, solve
from advord._solvers.settings import Settings
from advord._typing import Floats, Ints, Labels, Matrix
from advord._validation import check_choice, check_number
from advord.exceptions import DegenerateModelWarning

_AUTO_INTERCEPT_PENALTY = 1e-4


class AdversarialModel(OrderedClassifier):
    """Subclasses supply the parameters, and a ``fit`` that calls ``_prepare`` and ``_train``."""

    features: str
    degree: int
    coef0: float
    loss: Any
    actions: Any
    fit_intercept: bool
    intercept_penalty: Any
    solver: str
    tol: float
    max_iter: int | None
    n_landmarks: int | None
    random_state: Any
    verbose: bool

    def potentials(self, X: Any) -> Floats:
        """The (n, K) potentials ``f_j(x)`` of Eq. (6) or (7), in the order of ``levels_``."""
        scores = self._row_scores(X)
        if self._features.name == "threshold":
            return self._features.potentials(scores, self.thresholds_)
        return scores + self.intercept_

    def decision_function(self, X: Any) -> Floats:
        """The potentials less each row's highest, in the order of ``classes_``.

        For two classes, the second one's potential less the first one's, of shape (n,).
        """
        return self._in_class_order(self.potentials(X))

    def predict_strategy(self, X: Any) -> Floats:
        """The predictor's equilibrium play: a distribution over ``levels_``, then extra actions.

        It guards against the worst case, and is not a calibrated probability.
        """
        potentials = self.potentials(X)
        return self._loss.strategies(potentials - potentials.max(axis=1, keepdims=True))[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # One score cannot separate the unordered blobs that scikit-learn's checks use.
        tags.classifier_tags.poor_score = self.features == "threshold"
        return tags

    def _decide(self, X: Any) -> Ints:
        potentials = self.potentials(X)
        return self._loss.decide(potentials)

    def _action_labels(self) -> Labels:
        return action_labels(self._scale.levels, self._extra_actions)

    def _losses(self, actions: Ints, labels: Labels) -> Floats:
        if self._loss.name == "absolute":
            return super()._losses(actions, labels)
        return incurred_losses(self._loss, self._scale, actions, labels)

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> TrainingData:
        """Check the parameters and the data, and fix the scale, the loss and the feature map."""
        check_number("tol", self.tol)
        if isinstance(self.intercept_penalty, str):
            check_choice("intercept_penalty", self.intercept_penalty, ("auto",))
        else:
            check_number("intercept_penalty", self.intercept_penalty)
        for name in ("max_iter", "n_landmarks"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), integer=True)
        if self.n_landmarks is not None and self.kernel == "linear":
            raise ValueError("n_landmarks approximates a kernel; kernel='linear' needs none.")
        if not isinstance(self.verbose, bool | np.bool_):
            check_number("verbose", self.verbose, integer=True, strict=False)
        check_random_state(self.random_state)
        data = self._read_training_data(X, y, sample_weight)
        n_classes = len(self._scale.levels)
        self._loss = resolve_loss(self.loss, n_classes)
        self._features = feature_map(self.features, n_classes, self.fit_intercept)
        self._extra_actions = extra_actions(self.loss, self.actions, self._loss, self._scale)
        self._chosen_solver()
        return data

    def _chosen_solver(self) -> str:
        has_gram = self.kernel != "linear" and self.n_landmarks is None
        return choose_solver(self.solver, self._loss, has_gram)

    def _resolve_kernel(self, data: TrainingData, gamma: Any) -> Kernel:
        parameters = self.kernel, gamma, self.degree, self.coef0
        return resolve_kernel(*parameters, data.X, data.sample_weight)

    def _basis(self, X: Matrix, rows: Ints, weights: Floats, kernel: Kernel) -> Basis:
        if kernel.kind == "linear":
            # Without theta to absorb it, a shift of the columns would change the model.
            centred = self.intercept_penalty == "auto" and self._features.n_theta > 0
            return linear_basis(X, rows, weights, centred=centred)
        if self.n_landmarks is not None:
            return landmark_basis(X, rows, kernel, self.n_landmarks, self.random_state)
        if self._chosen_solver() != "newton":
            from advord._solvers.convex import require_gram_size

            require_gram_size(len(rows), self._features, self._loss)
        return gram_basis(X, rows, kernel)

    def _problem(self, basis: Basis, ranks: Ints, row_C: Floats) -> Problem:
        is_auto = self.intercept_penalty == "auto"
        rho = _AUTO_INTERCEPT_PENALTY if is_auto else float(self.intercept_penalty)
        return Problem(basis.design, ranks, row_C, self._features, rho, self._loss)

    def _solve(self, problem: Problem, start: Point | None, verbose: bool = False) -> Solution:
        solver, origin = self._chosen_solver(), problem.origin()
        if start is not None and (
            start.coef.shape != origin.coef.shape or start.theta.shape != origin.theta.shape
        ):
            start = None
        seed = check_random_state(self.random_state).randint(2**31 - 1) if solver == "sag" else 0
        return solve(problem, solver, Settings(self.tol, self.max_iter, start, seed, verbose))

    def _train(
        self, data: TrainingData, C: float, gamma: Any, start: Point | None, verbose: bool
    ) -> Point:
        """Fit, set the attributes and warn. Returns the point to warm-start another fit from."""
        self._kernel = self._resolve_kernel(data, gamma)
        rows = np.flatnonzero(data.weights)
        weights, ranks = take_rows(data.weights, rows), take_rows(data.ranks, rows)
        basis = self._basis(data.X, rows, weights, self._kernel)
        problem = self._problem(basis, ranks, C * weights)
        solution = self._solve(problem, start, verbose)
        certificate = problem.certify(solution)
        self._set_parameters(data.X, basis, solution.point)
        self.objective_ = certificate.primal
        self.duality_gap_ = certificate.gap
        self.converged_ = bool(certificate.gap <= self.tol)
        self.n_iter_ = max(solution.n_iter, 1)
        self.gap_history_ = np.array([*solution.gaps[:-1], certificate.gap])
        if not self.converged_:
            self._warn_unconverged(f"The fit stopped at a duality gap of {certificate.gap:.2g}", 4)
        if self._extra_actions:
            self._warn_if_idle(problem, solution.point)
        return solution.point

    def _set_parameters(self, X: Matrix, basis: Basis, point: Point) -> None:
        shift = self._set_weights(X, basis, point.coef)
        if self._features.name == "threshold":
            self.thresholds_ = point.theta + shift
        else:
            self.intercept_ = self._features.B @ point.theta - shift

    def _warn_unconverged(self, what: str, stacklevel: int) -> None:
        remedy = {
            "newton": "Standardise the columns, lower C, or raise max_iter.",
            "sag": "SAG has no guarantee on this loss: raise tol or max_iter, or use "
            "solver='newton'.",
        }.get(self._chosen_solver(), "Standardise the columns, lower C, or use solver='newton'.")
        message = f"{what}, above tol={self.tol:g}. {remedy}"
        warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel)

    def _warn_if_idle(self, problem: Problem, point: Point) -> None:
        potentials = self._features.potentials(problem.design.scores(point.coef), point.theta)
        if (self._loss.decide(potentials) >= self._loss.n_classes).all():
            warnings.warn(
                "The model abstains on every training row. Raise the cost of abstaining, raise C, "
                "or use features='multiclass'.",
                DegenerateModelWarning,
                stacklevel=4,
            )
