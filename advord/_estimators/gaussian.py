"""Classifiers that minimise prediction error or maximise AUC directly."""

from dataclasses import dataclass

import numpy as np

from advord._estimators.fitted import FittedAttribute
from advord._estimators.gaussian_base import GaussianClassifier
from advord._gaussian.model import Fit
from advord._gaussian.objectives import error_slopes
from advord._gaussian.summary import Rows
from advord._gaussian.training import fewest_errors_cut
from advord._utils.options import in_python, option
from advord._utils.typing import Floats, Labels
from advord._utils.validation import check_choice

_COLLAPSED_RECALL = 0.01  # a model that finds less of a class than this has given it up

_REFIT_PARAMETER = """
    refit_intercept : bool, default=True
        Whether ``fit`` moves the intercept to the cut with the fewest errors on the training rows,
        where they show the Gaussians' intercept to be clearly worse. False is the slides' model,
        which batches, given moments and Dask data always use, because they keep no rows."""
_REFIT_ATTRIBUTE = """
    intercept_source_ : {"gaussians", "rows"}
        Which of the two set the intercept."""
_SHARED_DOC = """
    Parameters
    ----------
    shrinkage : "auto" or float, default="auto"
        How far each covariance moves toward a multiple of the identity, on columns scaled by
        their overall spread, or in a kernel's own space. "auto" is OAS, and leaves exact moments
        alone; with a kernel it maximises a marginal likelihood. 0 is the slides' model.
    n_components : int, default=1
        The most Gaussians a class, found by k-means, with at most one for every ``max(20, 2 d)``
        rows. More than 1 is for ``fit`` on rows in memory only.
    kernel : {{"linear", "rbf", "laplacian", "poly", "precomputed"}} or callable, default="linear"
        With a kernel, x stands for a row's kernel with each landmark. Standardise the columns.
    gamma, degree, coef0
        As in ``AdversarialOrdinalClassifier``.
    n_landmarks : int, default=500
        How many random rows a kernel is measured against.
    fit_intercept : bool, default=True
        If False, the score is ``w.x``.{parameter}
    class_weight : dict, "balanced" or None, default=None
        The weight of an error on each class. It multiplies the priors and changes nothing else.
    solver : "lbfgs" or "gradient_descent", default="lbfgs"
        SciPy's L-BFGS, or gradient descent with backtracking. Both start from LDA's direction.
    tol : float, default=1e-6
        The largest ``gradient_norm_`` that counts as converged.
    max_iter : int, default=5000
    random_state : int, RandomState or None, default=0
        Seeds the landmarks and k-means.

    Attributes
    ----------
    classes_ : array of shape (2,)
        The sorted labels; the second is the positive class.
    coef_ : array of shape (1, d)
        A linear model's weights, scaled so that the modelled scores have a spread of 1.
    support_vectors_, dual_coef_ : arrays of shapes (n_landmarks, d) and (1, n_landmarks)
        A kernel model's scores are ``kernel(X, support_vectors_) @ dual_coef_[0] + intercept_``.
    intercept_ : array of shape (1,){attribute}
    objective_ : float
        The objective at the solution, on the shrunk moments and before any refit.
    objective_history_ : array
        The objective at the start and after each iteration.
    gradient_norm_ : float
        Measured at unit length in whitened coordinates, so the columns' units do not affect it.
    converged_ : bool
    n_iter_ : int
    shrinkage_ : array
        The shrinkage of each Gaussian, those of the negative class first.
    n_features_in_ : int
    feature_names_in_ : array of shape (d,)
        Only if the columns had names.

    References
    ----------
    Ghanbari and Scheinberg (2018). Directly and efficiently optimizing prediction error and AUC of
    linear classifiers.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from advord import {name}
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = {name}().fit(X[:400], y[:400])
    >>> model.score(X[400:], y[400:]) > 0.95
    True
    """


@dataclass(eq=False, repr=False, kw_only=True)
class GaussianErrorClassifier(GaussianClassifier):
    """Tell two classes apart with the fewest errors, from one pass over the rows.

    Minimise ``P+ Phi(-(w.mu+ + b) / sqrt(w' S+ w)) + P- Phi((w.mu- + b) / sqrt(w' S- w))``.

    That is the error rate of ``sign(w.x + b)`` if each class is Gaussian. One pass measures the
    moments, and training on them does not depend on the number of rows.
    """

    __doc__ = (__doc__ or "") + _SHARED_DOC.format(
        name="GaussianErrorClassifier", parameter=_REFIT_PARAMETER, attribute=_REFIT_ATTRIBUTE
    )
    _maximises_auc = False
    intercept_source_ = FittedAttribute("fit.intercept_source")

    refit_intercept: bool = True

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("refit_intercept", self.refit_intercept, (True, False))

    def _reviewed(
        self, fit: Fit, classes: Labels, rows: Rows | None, error_costs: Floats
    ) -> tuple[Fit, str | None]:
        if rows is None:
            recalls = np.array([1 - error_slopes(fit.scores, one).value for one in np.eye(2)])
        else:
            scores = fit(rows.X)
            if self.refit_intercept and self.fit_intercept:
                cut, is_clear = fewest_errors_cut(scores, rows.ranks, rows.weights, error_costs)
                if is_clear:
                    fit = fit.cut_by_rows(cut)
                    scores -= cut
            hits = rows.weights * ((scores > 0) == rows.ranks)
            recalls = np.bincount(rows.ranks, hits) / np.bincount(rows.ranks, rows.weights)
        if recalls.min() >= _COLLAPSED_RECALL and fit.coef.any():
            return fit, None
        winner = classes.tolist()[recalls.argmax()]
        by_auc = "GaussianAUCClassifier" if in_python() else option("model", "auc")
        return fit, (
            f"The model has collapsed: it predicts one class, {winner!r}, for all or nearly all "
            "rows, because it found no rule with fewer errors. To find the other class, set "
            f"{option('class_weight', 'balanced')} or use {by_auc}."
        )


class GaussianAUCClassifier(GaussianClassifier):
    """Rank one class above the other with the highest AUC, from one pass over the rows.

    Minimise ``Phi(w.(mu- - mu+) / sqrt(w' (S+ + S- - S+- - S-+) w))``.

    That is one minus the AUC of ``w.x`` if the classes are Gaussian. AUC ignores the intercept,
    which is set afterwards to minimise ``F_error`` along ``w``; class weights move only that.
    """

    __doc__ = (__doc__ or "") + _SHARED_DOC.format(
        name="GaussianAUCClassifier", parameter="", attribute=""
    )
    _maximises_auc = True

    def _reviewed(
        self, fit: Fit, classes: Labels, rows: Rows | None, error_costs: Floats
    ) -> tuple[Fit, str | None]:
        if fit.objective < 0.5 - 1e-9:
            return fit, None
        return fit, "The classes have the same mean, so the model ranks no better than chance."
