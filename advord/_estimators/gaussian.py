"""Linear classifiers that minimise prediction error or maximise AUC directly."""

from typing import Any

import numpy as np
from scipy.special import ndtr
from sklearn.metrics import accuracy_score, roc_auc_score

from advord._estimators.gaussian_base import GaussianClassifier
from advord._gaussian.model import Fit
from advord._gaussian.summary import Rows, blocks_of

_COLLAPSED_RECALL = 0.01

_SHARED_DOC = """
    Parameters
    ----------
    shrinkage : "auto" or float, default="auto"
        How far each covariance moves toward a multiple of the identity, on columns scaled by
        their overall spread. "auto" is OAS, and leaves exact moments alone. 0 is the model of
        Ghanbari and Scheinberg.
    n_components : int, default=1
        The most Gaussians a class, found by k-means, with at most one for every ``max(20, 2 d)``
        rows. More than 1 is for ``fit`` on rows in memory only.
    fit_intercept : bool, default=True
        If False, the score is ``w.x``.
    class_weight : dict, "balanced" or None, default=None
        The weight of an error on each class. It multiplies the priors and changes nothing else.
    solver : "lbfgs" or "gradient_descent", default="lbfgs"
        SciPy's L-BFGS, or gradient descent with backtracking. Both start from LDA's direction.
    tol : float, default=1e-6
        The largest ``gradient_norm_`` that counts as converged.
    max_iter : int, default=5000
    random_state : int, RandomState or None, default=0
        Seeds k-means. It has no effect with one component.

    Attributes
    ----------
    classes_ : array of shape (2,)
        The sorted labels; the second is the positive class.
    coef_ : array of shape (1, d)
        Scaled so that the modelled scores have a standard deviation of 1.
    intercept_ : array of shape (1,)
    objective_ : float
        The objective at the solution, on the shrunk moments.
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


class GaussianErrorClassifier(GaussianClassifier):
    """Minimise ``P+ Phi(-(w.mu+ + b) / sqrt(w' S+ w)) + P- Phi((w.mu- + b) / sqrt(w' S- w))``.

    That is the error rate of ``sign(w.x + b)`` if each class is Gaussian. The data is read once,
    and training after that does not depend on the number of rows.
    """

    __doc__ = (__doc__ or "") + _SHARED_DOC.format(name="GaussianErrorClassifier")
    _maximises_auc = False

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on X and y.

        Parameters
        ----------
        X : matrix of shape (n, d)
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional

        Returns
        -------
        float
        """
        ranks, scores, weights = self._scored(X, y, sample_weight)
        return float(accuracy_score(ranks, scores > 0, sample_weight=weights))

    def _degeneracy(self, fit: Fit, rows: Rows | None) -> str | None:
        if (winner := self._only_prediction(fit, rows)) is None:
            return None
        return (
            f"The model has collapsed: it predicts one class, {self.classes_.tolist()[winner]!r}, "
            "for all or nearly all rows, because it found no linear rule with fewer errors. To "
            "find the other class, set class_weight='balanced' or use GaussianAUCClassifier."
        )

    def _only_prediction(self, fit: Fit, rows: Rows | None) -> int | None:
        scores = fit.scores
        if not fit.coef.any() or not scores.spreads.all():
            return int(scores.means[0] > 0)
        hits = scores.shares * ndtr(scores.signs * scores.means / scores.spreads)
        recalls = np.bincount(scores.positive, hits)
        if recalls.min() < _COLLAPSED_RECALL:
            return int(recalls.argmax())
        if rows is None:
            return None
        # A Gaussian's tail can cross the threshold where no real row does.
        seen: set[bool] = set()
        for block in blocks_of(rows.X):
            positive = fit(rows.X[block]) > 0
            seen.update(np.unique(positive[rows.weights[block] > 0]).tolist())
            if len(seen) == 2:
                return None
        return int(seen.pop())


class GaussianAUCClassifier(GaussianClassifier):
    """Minimise ``Phi(w.(mu- - mu+) / sqrt(w' (S+ + S- - S+- - S-+) w))``.

    That is one minus the AUC of ``w.x`` if the classes are Gaussian. AUC ignores the intercept,
    which is set afterwards to minimise ``F_error`` along ``w``; class weights move only that.
    """

    __doc__ = (__doc__ or "") + _SHARED_DOC.format(name="GaussianAUCClassifier")
    _maximises_auc = True

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The area under the ROC curve on X and y.

        Parameters
        ----------
        X : matrix of shape (n, d)
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional

        Returns
        -------
        float
        """
        ranks, scores, weights = self._scored(X, y, sample_weight)
        return float(roc_auc_score(ranks, scores, sample_weight=weights))

    def _degeneracy(self, fit: Fit, rows: Rows | None) -> str | None:
        if fit.objective < 0.5 - 1e-9:
            return None
        return "The classes have the same mean, so the model ranks no better than chance."
