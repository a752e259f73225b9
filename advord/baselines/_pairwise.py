"""The pairwise hinge loss, the usual convex surrogate for AUC."""

import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted, validate_data

from advord._gaussian.summary import Summary, centre, read_rows
from advord._ordinal.origin import Origin, find_origin, moved
from advord._utils.labels import Scale
from advord._utils.typing import Floats, Ints, Labels, Matrix
from advord._utils.validation import check_number, refuse_dask, unchanged_on_failure

_WIDTHS = 0.2 ** np.arange(13)  # of the rounded corner, from 1 down to where rounding takes over


class PairwiseHingeClassifier(ClassifierMixin, BaseEstimator):
    """Minimise ``1/2 |w|^2 + C n mean(max(0, 1 - w.(x+ - x-)))``, over all pairs of classes' rows.

    Sorting the scores gives the loss and its gradient in ``O(n log n)``, so the pairs are never
    formed. SciPy's L-BFGS minimises the loss with its corner rounded less and less, until the
    duality gap of the unrounded problem meets ``tol``. Standardise the columns first.

    Parameters
    ----------
    C : float, default=1.0
    tol : float, default=1e-4
        The relative duality gap to reach.
    max_iter : int, default=10000
        The most L-BFGS iterations in all.

    Attributes
    ----------
    classes_ : array of shape (2,)
        The sorted labels; the second is the positive class.
    coef_ : array of shape (1, d)
    intercept_ : array of shape (1,)
        Set afterwards, to make the fewest errors on the training rows.
    objective_, duality_gap_ : float
    converged_ : bool
    n_iter_ : int

    References
    ----------
    Ghanbari and Scheinberg (2018). Directly and efficiently optimizing prediction error and AUC of
    linear classifiers.

    Examples
    --------
    >>> from advord.baselines import PairwiseHingeClassifier
    >>> X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
    >>> PairwiseHingeClassifier().fit(X, y).score(X, y)
    0.75
    """

    _origin: Origin | None = None

    def __init__(self, C: float = 1.0, *, tol: float = 1e-4, max_iter: int = 10_000) -> None:
        self.C = C
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any) -> Self:
        """Train on dense or sparse X and any two labels.

        Parameters
        ----------
        X : matrix of shape (n, d)
        y : array of shape (n,)

        Returns
        -------
        self
        """
        check_number("C", self.C)
        check_number("tol", self.tol)
        check_number("max_iter", self.max_iter, integer=True)
        refuse_dask(self, X, y)
        with unchanged_on_failure(self):
            classes, rows = read_rows(validate_data(self, X, accept_sparse="csr"), y, None)
            Summary(classes, rows).require_both_classes()
            shares = np.full(len(rows.ranks), 1 / len(rows.ranks))
            point = find_origin(rows.X, shares, rows.X.T @ shares)
            X = rows.X if point is None else moved(rows.X, point)
            problem = _Problem(X, rows.ranks, self.C)
            self.n_iter_ = max(problem.solve(self.tol, self.max_iter), 1)
            self.classes_ = classes
            self.coef_ = problem.best[None, :]
            self.intercept_ = np.array([-_fewest_errors_cut(X @ problem.best, rows.ranks)])
            self._origin = None
            if point is not None:
                self._origin, self.intercept_ = Origin.at(point, self.coef_, self.intercept_, -1)
            self.objective_ = problem.primal
            self.duality_gap_ = problem.gap
            self.converged_ = problem.gap <= self.tol
            if not self.converged_:
                warnings.warn(
                    f"PairwiseHingeClassifier stopped after {self.n_iter_} iterations with a "
                    f"duality gap of {problem.gap:.1e}, above tol={self.tol:g}. Standardise the "
                    "columns, lower C, or raise max_iter.",
                    ConvergenceWarning,
                    stacklevel=2,
                )
        return self

    def decision_function(self, X: Any) -> Floats:
        """``w.x + b`` for each row; above zero means ``classes_[1]``.

        Parameters
        ----------
        X : matrix of shape (n, d)

        Returns
        -------
        array of shape (n,)
        """
        check_is_fitted(self)
        refuse_dask(self, X)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        if self._origin is None:
            return X @ self.coef_[0] + self.intercept_[0]
        scores, intercept = self._origin.terms(X, self.coef_, self.intercept_, -1)
        return scores[:, 0] + intercept[0]

    def predict(self, X: Any) -> Labels:
        """The label of each row.

        Parameters
        ----------
        X : matrix of shape (n, d)

        Returns
        -------
        array of shape (n,)
        """
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(np.intp)]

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
        scores = self.decision_function(X)
        ranks = Scale(self.classes_, declared=True).ranks(y)
        return float(roc_auc_score(ranks, scores, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags


class _Problem:
    """The objective, with the best primal point and the best dual bound met so far."""

    def __init__(self, X: Matrix, ranks: Ints, C: float) -> None:
        n_rows = len(ranks)
        X = X.astype(np.float64)
        X, _, left = centre(sparse.csr_array(X) if sparse.issparse(X) else X, np.ones(n_rows))
        variances = (X * X).sum(axis=0) / n_rows - left**2
        assert_all_finite(variances, input_name="the square of X")
        self._negatives, self._positives = X[ranks == 0], X[ranks == 1]
        self._pair_cost = C * n_rows / np.prod(np.bincount(ranks), dtype=np.float64)
        self._scale = 1 / np.sqrt(1 + C * n_rows * variances)  # evens out the curvature
        self.best = np.zeros(X.shape[1])
        self.primal, self._dual = float(C * n_rows), 0.0
        self._rounding_gap = self._descent_gap = np.inf

    @property
    def gap(self) -> float:
        return max(float((self.primal - self._dual) / self.primal), 0.0)

    def solve(self, tol: float, max_iter: int) -> int:
        """Return the number of iterations taken."""

        def stop_early(intermediate_result: Any) -> None:
            # Once the rounding is most of the gap, more steps at this width gain little.
            if self.gap <= tol or self._descent_gap < 0.3 * self._rounding_gap:
                raise StopIteration

        point, n_iter = np.zeros_like(self.best), 0
        for width in _WIDTHS:
            if self.gap <= tol or n_iter >= max_iter:
                break
            limits = {"maxiter": max_iter - n_iter, "maxfun": 50 * max_iter, "maxls": 50}
            result = minimize(
                self._rounded,
                point,
                args=(width,),
                jac=True,
                method="L-BFGS-B",
                callback=stop_early,
                options={**limits, "maxcor": 30, "ftol": 0, "gtol": 0},
            )
            point, n_iter = result.x, n_iter + int(result.nit)
        return n_iter

    def _rounded(self, point: Floats, width: float) -> tuple[float, Floats]:
        """The objective with a parabola from 0 to ``width`` in each hinge, and its gradient.

        The hinges' slopes are a feasible dual point, so each call also bounds the true optimum.
        """
        w = point * self._scale
        up, down = self._positives @ w - 1, self._negatives @ w
        hinge, rounded, by_up = _sum_hinges(up, down, width)
        by_down = _sum_hinges(-down, -up, width)[2]
        pull = self._pair_cost * (self._positives.T @ by_up - self._negatives.T @ by_down)
        primal = float(w @ w / 2 + self._pair_cost * hinge)
        dual = float(self._pair_cost * by_up.sum() - pull @ pull / 2)
        if primal < self.primal:
            self.primal, self.best = primal, w
        self._dual = max(self._dual, dual)
        self._descent_gap = float((w - pull) @ (w - pull) / 2)
        self._rounding_gap = primal - dual - self._descent_gap
        return w @ w / 2 + self._pair_cost * rounded, (w - pull) * self._scale


def _sum_hinges(low: Floats, high: Floats, width: float) -> tuple[float, float, Floats]:
    """Over all pairs: ``max(0, high - low)``, its rounded form, and each ``low``'s total slope."""
    order = np.argsort(low)  # sorted queries make the searches several times quicker
    # Sums run down from the top, where the pairs with a loss are, and are measured from there.
    high = np.sort(high)
    low, high = low[order] - high[-1], high - high[-1]
    sums, squares = (np.append(np.cumsum(terms[::-1])[::-1], 0.0) for terms in (high, high**2))
    corner, line = np.searchsorted(high, low), np.searchsorted(high, low + width)
    n_curved, n_straight = line - corner, len(high) - line
    curved_sum = sums[corner] - sums[line]
    curved = curved_sum - n_curved * low
    curved_squares = squares[corner] - squares[line] - low * (curved_sum + curved)
    straight = sums[line] - n_straight * low
    slopes = np.empty_like(low)
    slopes[order] = n_straight + curved / width
    rounded = straight - n_straight * width / 2 + curved_squares / (2 * width)
    return float((straight + curved).sum()), float(rounded.sum()), slopes


def _fewest_errors_cut(scores: Floats, ranks: Ints) -> float:
    false_rate, true_rate, cuts = roc_curve(ranks, scores, drop_intermediate=False)
    n_negative, n_positive = np.bincount(ranks)
    best = int(np.argmin(n_negative * false_rate - n_positive * true_rate))
    edges = np.concatenate([[cuts[1] + 2], cuts[1:], [cuts[-1] - 2]])
    return float(edges[best : best + 2].mean())
