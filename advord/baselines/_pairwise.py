"""The pairwise hinge loss, the usual convex surrogate for AUC."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import validate_data

from advord._estimators.base import BinaryClassifier
from advord._estimators.fitted import FittedAttribute
from advord._gaussian.summary import Summary, centre, read_rows
from advord._gaussian.training import fewest_errors_cut
from advord._ordinal.model import Convergence
from advord._ordinal.origin import Origin, find_origin, moved
from advord._utils.labels import Scale
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import check_number, refuse_dask, unchanged_on_failure
from advord.baselines._ordinal import warn_of_gap

_WIDTHS = 0.2 ** np.arange(13)  # of the rounded corner, from 1 down to where rounding takes over


@dataclass(eq=False, repr=False, kw_only=True)
class PairwiseHingeClassifier(BinaryClassifier):
    """The baseline for AUC, with a hinge on each pair of rows from different classes.

    Minimise ``1/2 |w|^2 + C n mean(max(0, 1 - w.(x+ - x-)))``, over all pairs of classes' rows.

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

    _maximises_auc = True
    coef_ = FittedAttribute("coef")
    intercept_ = FittedAttribute("intercept")
    objective_ = FittedAttribute("certificate.objective")
    duality_gap_ = FittedAttribute("certificate.duality_gap")
    converged_ = FittedAttribute("certificate.converged")
    n_iter_ = FittedAttribute("certificate.n_iter")

    C: float = field(default=1.0, kw_only=False)
    tol: float = 1e-4
    max_iter: int = 10_000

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
            n_iter = max(problem.solve(self.tol, self.max_iter), 1)
            cut, _ = fewest_errors_cut(X @ problem.best, rows.ranks, rows.weights, np.ones(2))
            coef = problem.best[None, :]
            intercept = np.array([-cut])
            origin = None
            if point is not None:
                origin, intercept = Origin.at(point, coef, intercept, -1)
            certificate = Convergence(problem.primal, problem.gap, problem.gap <= self.tol, n_iter)
            self._model = _Model(
                Scale(classes, declared=True), coef, intercept, origin, certificate
            )
            warn_of_gap(self)
        return self


@dataclass(frozen=True, eq=False)
class _Model:
    scale: Scale
    coef: Floats
    intercept: Floats
    origin: Origin | None
    certificate: Convergence

    def scores(self, X: Matrix) -> Floats:
        if self.origin is None:
            return X @ self.coef[0] + self.intercept[0]
        scores, intercept = self.origin.terms(X, self.coef, self.intercept, -1)
        return scores[:, 0] + intercept[0]


class _Problem:
    """The objective, with the best primal point and the best dual bound met so far."""

    def __init__(self, X: Matrix, ranks: Ints, C: float) -> None:
        n_rows = len(ranks)
        X = X.astype(np.float64)
        X, _, left = centre(sparse.csr_array(X) if sparse.issparse(X) else X, np.ones(n_rows))
        variances = (X * X).sum(axis=0) / n_rows - left**2
        assert_all_finite(variances, input_name="the square of X")
        self._negatives = X[ranks == 0]
        self._positives = X[ranks == 1]
        self._pair_cost = C * n_rows / np.prod(np.bincount(ranks), dtype=np.float64)
        self._scale = 1 / np.sqrt(1 + C * n_rows * variances)  # evens out the curvature
        self.best = np.zeros(X.shape[1])
        self.primal = float(C * n_rows)
        self._dual = 0.0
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

        point = np.zeros_like(self.best)
        n_iter = 0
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
            point = result.x
            n_iter = n_iter + int(result.nit)
        return n_iter

    def _rounded(self, point: Floats, width: float) -> tuple[float, Floats]:
        """The objective with a parabola from 0 to ``width`` in each hinge, and its gradient.

        The hinges' slopes are a feasible dual point, so each call also bounds the true optimum.
        """
        w = point * self._scale
        up = self._positives @ w - 1
        down = self._negatives @ w
        hinge, rounded, by_up = _sum_hinges(up, down, width)
        by_down = _sum_hinges(-down, -up, width)[2]
        pull = self._pair_cost * (self._positives.T @ by_up - self._negatives.T @ by_down)
        primal = float(w @ w / 2 + self._pair_cost * hinge)
        dual = float(self._pair_cost * by_up.sum() - pull @ pull / 2)
        if primal < self.primal:
            self.primal = primal
            self.best = w
        self._dual = max(self._dual, dual)
        self._descent_gap = float((w - pull) @ (w - pull) / 2)
        self._rounding_gap = primal - dual - self._descent_gap
        return w @ w / 2 + self._pair_cost * rounded, (w - pull) * self._scale


def _sum_hinges(low: Floats, high: Floats, width: float) -> tuple[float, float, Floats]:
    """Over all pairs: ``max(0, high - low)``, its rounded form, and each ``low``'s total slope."""
    order = np.argsort(low)  # sorted queries make the searches several times quicker
    # Sums run down from the top, where the pairs with a loss are, and are measured from there.
    high = np.sort(high)
    low = low[order] - high[-1]
    high = high - high[-1]
    sums, squares = (np.append(np.cumsum(terms[::-1])[::-1], 0.0) for terms in (high, high**2))
    corner = np.searchsorted(high, low)
    line = np.searchsorted(high, low + width)
    n_curved = line - corner
    n_straight = len(high) - line
    curved_sum = sums[corner] - sums[line]
    curved = curved_sum - n_curved * low
    curved_squares = squares[corner] - squares[line] - low * (curved_sum + curved)
    straight = sums[line] - n_straight * low
    slopes = np.empty_like(low)
    slopes[order] = n_straight + curved / width
    rounded = straight - n_straight * width / 2 + curved_squares / (2 * width)
    return float((straight + curved).sum()), float(rounded.sum()), slopes
