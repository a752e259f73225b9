"""The hinge-loss methods that Fathony, Bashiri and Ziebart (2017) compare with."""

import warnings
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from advord._estimators.diagnostics import why_constant
from advord._estimators.ordered import OrderedClassifier
from advord._ordinal.bases import choose_basis
from advord._ordinal.losses import Absolute
from advord._solvers.newton.hinges import Hinges
from advord._training.path import TrainingData
from advord._utils.kernels import Kernel
from advord._utils.memory import require_memory
from advord._utils.typing import Floats
from advord._utils.validation import check_choice, unchanged_on_failure
from advord.baselines._machine import (
    HingeSpec,
    Machine,
    Rule,
    count_yeses,
    cut_one_score,
    highest_margin,
    vote_in_pairs,
)
from advord.exceptions import DegenerateModelWarning

_ARRAYS_A_HINGE = 12


@dataclass(eq=False, repr=False, kw_only=True)
class HingeBaseline(OrderedClassifier):
    """Subclasses list their machines, and unless they cut one score, say how those decide."""

    C: float = field(default=1.0, kw_only=False)
    gamma: float | str = "scale"
    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train, and certify the result.

        Parameters
        ----------
        X : matrix of shape (n, d)
            Dense or sparse. With ``kernel="precomputed"``, the (n, n) Gram matrix.
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional

        Returns
        -------
        self
        """
        with unchanged_on_failure(self):
            _, data, _ = self._fit_at(self.C, self.warm_start, X, y, sample_weight)
            warn_of_gap(self)
            if problem := why_constant(self._model, data, self.C):
                warnings.warn(problem, DegenerateModelWarning, stacklevel=2)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # The blobs of scikit-learn's checks have no order, which every one of these relies on.
        tags.classifier_tags.poor_score = True
        return tags

    def _machines(self, n_classes: int) -> list[Machine]:
        raise NotImplementedError

    def _rule(self) -> Rule:
        return cut_one_score

    def _spec(self, data: TrainingData, kernel: Kernel) -> HingeSpec:
        n_rows = len(data.weighted_rows[0])
        n_classes = len(data.scale.levels)
        what = f"A fit on {n_rows:,} rows with {n_classes:,} classes"
        n_bytes = 8 * _ARRAYS_A_HINGE * n_classes * (n_rows + n_classes)
        require_memory(n_bytes, what, "Use fewer rows, or merge neighbouring levels.")
        basis = choose_basis(kernel, centred=True)
        machines = self._machines(n_classes)
        return HingeSpec(
            basis, Absolute(n_classes), self.tol, self.max_iter, machines, self._rule()
        )


class AllThresholdClassifier(HingeBaseline):
    """The all-threshold hinge baseline, AT, which with a kernel is SVORIM.

    ``min |w|^2 / 2 + C sum_i s_i sum_k max(0, 1 - z_ik (w.x_i - theta_k))``

    ``z_ik`` is +1 if row i's level lies above threshold k, and else -1. The thresholds have no
    penalty, and come out ordered. The kernel form is due to Chu and Keerthi.

    Parameters
    ----------
    C : float, default=1.0
    kernel, gamma, degree, coef0, classes, class_weight
        As in ``AdversarialOrdinalClassifier``.
    tol : float, default=1e-6
        The relative duality gap to reach. A fit that misses it warns.
    max_iter : int, optional
        The limit on Newton steps for each score.
    warm_start : bool, default=False
        Whether to start from the last fit, if its shapes still suit.

    Attributes
    ----------
    levels_, classes_, objective_, duality_gap_, converged_, n_iter_
        As in ``AdversarialOrdinalClassifier``.
    coef_ : array of shape (n_scores, d)
        A linear model's weights.
    support_, support_vectors_, dual_coef_
        A kernel model's scores are ``kernel(X, support_vectors_) @ dual_coef_.T``.
    thresholds_ : array of shape (K - 1,)
        Where several values are optimal, the middle one. Infinite beyond the last level with rows.

    References
    ----------
    Chu and Keerthi (2005). New approaches to support vector ordinal regression. ICML.

    Examples
    --------
    >>> from advord.baselines import AllThresholdClassifier
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [1, 1, 2, 2, 3, 3]
    >>> model = AllThresholdClassifier(C=10).fit(X, y)
    >>> model.predict([[0.5], [2.5], [4.5]]).tolist()
    [1, 2, 3]
    """

    def _machines(self, n_classes: int) -> list[Machine]:
        return [Machine(_hinges(_sides(n_classes)))]


class ImmediateThresholdClassifier(HingeBaseline):
    """The immediate-threshold hinge baseline, IT, which with a kernel is SVOREX.

    ``min |w|^2 / 2 + C sum_i s_i (h(w.x_i - theta_{y_i - 1}) + h(theta_{y_i} - w.x_i))``

    ``h(m) = max(0, 1 - m)``, and the end levels have one term. The thresholds have no penalty, and
    are constrained to ascend. The kernel form is due to Chu and Keerthi.

    Parameters
    ----------
    C, kernel, gamma, degree, coef0, classes, class_weight, tol, max_iter, warm_start
        As in :class:`AllThresholdClassifier`.

    Attributes
    ----------
    levels_, classes_, objective_, duality_gap_, converged_, n_iter_
        As in :class:`AllThresholdClassifier`.
    coef_, support_, support_vectors_, dual_coef_
        The weights of a linear or a kernel model, likewise.
    thresholds_ : array of shape (K - 1,)

    References
    ----------
    Chu and Keerthi (2005). New approaches to support vector ordinal regression. ICML.

    Examples
    --------
    >>> from advord.baselines import ImmediateThresholdClassifier
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [1, 1, 2, 2, 3, 3]
    >>> model = ImmediateThresholdClassifier(C=10).fit(X, y)
    >>> model.predict([[0.5], [2.5], [4.5]]).tolist()
    [1, 2, 3]
    """

    def _machines(self, n_classes: int) -> list[Machine]:
        adjacent = np.eye(n_classes - 1, n_classes) + np.eye(n_classes - 1, n_classes, 1)
        return [Machine(_hinges(_sides(n_classes), weights=adjacent), "ordered")]


@dataclass(eq=False, repr=False, kw_only=True)
class ReductionClassifier(HingeBaseline):
    """The baseline that reduces ordered labels to one binary question for each threshold.

    ``min |v|^2 / 2 + C sum_i s_i sum_k max(0, 1 - z_ik f_k(x_i))``: Li and Lin's reduction.

    ``f_k`` answers "is the level above k?", and the prediction counts the answers of yes.

    Parameters
    ----------
    features : {"threshold", "multiclass"}, default="threshold"
        "threshold" (RED-th) has ``f_k = w.x - t_k + b`` and ``v = (w, t)``; ``thresholds_`` holds
        ``t - b``. "multiclass" (RED-mc) has ``f_k = w_k.x + b_k`` and ``v = (w_1, ...)``, with the
        ``b_k`` in ``intercept_``.
    C, kernel, gamma, degree, coef0, classes, class_weight, tol, max_iter, warm_start
        As in :class:`AllThresholdClassifier`.

    Attributes
    ----------
    levels_, classes_, objective_, duality_gap_, converged_, n_iter_
        As in :class:`AllThresholdClassifier`.
    coef_, support_, support_vectors_, dual_coef_
        The weights of a linear or a kernel model, likewise.
    thresholds_, intercept_ : array of shape (K - 1,)
        With threshold features, and with multiclass features.

    References
    ----------
    Li and Lin (2007). Ordinal regression by extended binary classification. NIPS.

    Examples
    --------
    >>> from advord.baselines import ReductionClassifier
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [1, 1, 2, 2, 3, 3]
    >>> model = ReductionClassifier(C=10).fit(X, y)
    >>> model.predict([[0.5], [2.5], [4.5]]).tolist()
    [1, 2, 3]
    """

    features: str = "threshold"

    def _machines(self, n_classes: int) -> list[Machine]:
        check_choice("features", self.features, ("threshold", "multiclass"))
        if self.features == "threshold":
            return [Machine(_hinges(_sides(n_classes)), "shrunk")]
        return [Machine(_hinges(signs)) for signs in _sides(n_classes)]

    def _rule(self) -> Rule:
        return cut_one_score if self.features == "threshold" else count_yeses


@dataclass(eq=False, repr=False, kw_only=True)
class CostSensitiveClassifier(HingeBaseline):
    """The cost-sensitive baselines, with a machine for each level or each pair of levels.

    ``min |w|^2 / 2 + C sum_i s_i loss_i(w.x_i + b)``, for each level or each pair of levels.

    Predicting level k for a row of level y costs ``c_k = |k - y|``.

    Parameters
    ----------
    method : {"osr", "ovo", "ova"}, default="osr"
        "osr" (CSOSR) estimates minus each level's cost by one-sided regression: the loss of
        ``f_k`` is ``max(0, -f_k)`` where ``k = y``, and else ``max(0, c_k + f_k)``. "ova" (CSOVA)
        separates each level, with weight 1, from the rest, with weight ``c_k / (K - 1)``. Both
        predict the highest ``f_k``. "ovo" (CSOVO) asks which of two levels a < b costs less, with
        weight ``|c_a - c_b|``, and the pairs vote; their margins break a tie.
    C, kernel, gamma, degree, coef0, classes, class_weight, tol, max_iter, warm_start
        As in :class:`AllThresholdClassifier`.

    Attributes
    ----------
    levels_, classes_, objective_, duality_gap_, converged_, n_iter_
        As in :class:`AllThresholdClassifier`.
    coef_, support_, support_vectors_, dual_coef_
        The weights of a linear or a kernel model, likewise.
    intercept_ : array of shape (n_scores,)
        Pairs run (0, 1), (0, 2), ..., and a positive score favours the higher.

    References
    ----------
    Tu and Lin (2010). One-sided support vector regression for multiclass cost-sensitive
    classification. ICML.

    Lin (2014). Reduction from cost-sensitive multiclass classification to one-versus-one binary
    classification. ACML.

    Examples
    --------
    >>> from advord.baselines import CostSensitiveClassifier
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [1, 1, 2, 2, 3, 3]
    >>> model = CostSensitiveClassifier(C=10, method="ovo").fit(X, y)
    >>> model.predict([[0.5], [2.5], [4.5]]).tolist()
    [1, 2, 3]
    """

    method: str = "osr"

    def _machines(self, n_classes: int) -> list[Machine]:
        check_choice("method", self.method, ("osr", "ovo", "ova"))
        costs = np.abs(np.arange(n_classes)[:, None] - np.arange(n_classes))
        if self.method == "osr":
            tables = [_hinges(np.where(cost, -1, 1), margins=cost) for cost in costs]
        elif self.method == "ova":
            shares = np.where(costs, costs / (n_classes - 1), 1)
            tables = [
                _hinges(np.where(cost, -1, 1), weights=share)
                for cost, share in zip(costs, shares, strict=True)
            ]
        else:
            gains = (lower - higher for lower, higher in combinations(costs, 2))
            tables = [_hinges(np.where(gain > 0, 1, -1), weights=abs(gain)) for gain in gains]
        return [Machine(table) for table in tables]

    def _rule(self) -> Rule:
        return vote_in_pairs if self.method == "ovo" else highest_margin


def warn_of_gap(model: Any) -> None:
    if not model.converged_:
        warnings.warn(
            f"{type(model).__name__} stopped at a duality gap of {model.duality_gap_:.2g}, above "
            f"tol={model.tol:g}. Standardise the columns, lower C, or raise max_iter.",
            ConvergenceWarning,
            stacklevel=3,
        )


def _sides(n_classes: int) -> Floats:
    """(K - 1, K): +1 where the level lies above the threshold, and else -1."""
    return np.where(np.arange(n_classes) > np.arange(n_classes - 1)[:, None], 1.0, -1.0)


def _hinges(signs: Any, margins: Any = 1, weights: Any = 1) -> Hinges:
    tables = np.broadcast_arrays(np.atleast_2d(signs), margins, weights)
    return Hinges(*(np.array(table, np.float64, order="C") for table in tables))
