"""The adversarial ordinal classifier."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np

from advord._estimators.adversarial import AdversarialClassifier
from advord._estimators.diagnostics import check_fit
from advord._ordinal.model import Model
from advord._training.distributed import fit as distributed
from advord._training.distributed.gather import measure_rows
from advord._training.path import Spec, TrainingData
from advord._utils.kernels import resolve_kernel
from advord._utils.labels import declared_scale, find_scale
from advord._utils.partitions import Partitions, with_known_order
from advord._utils.validation import (
    check_choice,
    check_number,
    is_dask,
    require_two_classes,
    unchanged_on_failure,
)

_SMALLEST_BUDGET = 100


@dataclass(eq=False, repr=False, kw_only=True)
class AdversarialOrdinalClassifier(AdversarialClassifier):
    """Predict ordered labels with a linear or kernel model, and certify that the fit is optimal.

    It minimises ``|w|^2 / 2 + rho |theta|^2 / 2 + C sum_i s_i AL(f(x_i), y_i)``. ``AL`` is the
    value of a game in which an adversary picks the label; for the absolute error at temperature 0
    it is Eq. (5) of Fathony, Bashiri and Ziebart (2017). Neighbouring levels are one step apart.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss against the penalty. The paper's lambda is ``1 / (C n)``.
    features : {"auto", "threshold", "multiclass"}, default="auto"
        One score cut at K - 1 thresholds, or one score for each level. "auto" is the second for a
        loss that ignores the levels' order, such as "zero_one" and ``Abstain``, and else the first.
    kernel : {"linear", "rbf", "laplacian", "poly", "precomputed"} or callable, default="linear"
        As in ``SVC``; "laplacian" is ``exp(-gamma |x - z|_1)``.
        A callable takes two sets of rows and returns the matrix of the kernel between them. X may
        then be any sequence of objects, such as strings or graphs.
    gamma : float, "scale" or "auto", default="scale"
        "scale" is ``1 / (d * X.var())``, or ``1 / (d * X.std())`` for "laplacian", weighted by
        ``sample_weight``.
    degree : int, default=3
    coef0 : float, default=1.0
        The polynomial kernel is ``(gamma x.z + coef0) ** degree``.
    loss : {"absolute", "squared", "zero_one"}, WeightedAbsolute, Abstain or matrix
        The default is "absolute".
        A matrix is ``[prediction, label]`` in the order of ``levels_``, then a row for each extra
        action. At temperature 0, "absolute" and "zero_one" predict the highest potential; the
        others predict the most probable action of ``predict_strategy``.
    actions : list, optional
        What ``predict`` returns for each row of a loss matrix beyond the levels. With a name for
        every row, the actions are apart from the levels, and may be fewer.
    temperature : "auto" or float, default="auto"
        "auto" learns probabilities by the absolute loss's soft game at temperature 1, and ``loss``
        then picks the cheapest action; with the solvers "osqp" and "sag" it is 0. A number plays
        the loss's own game. 0 is the paper's, which has no probabilities. Above 0, for "absolute"
        and ``WeightedAbsolute``, the adversary earns this much of the loss for its entropy.
    fit_intercept : bool, default=True
        Whether multiclass features have an intercept for each level.
    intercept_penalty : float or "auto", default="auto"
        ``rho``. "auto" is 1e-4 with a linear model's columns centred, so that their origin does not
        matter. A number gives the objective literally; 1 is the paper's Eq. (10).
    classes : list, optional
        The levels, lowest first. By default, the order of an ordered pandas Categorical or a polars
        Enum, or else the numbers in ``y``. Three or more text labels need a declared order,
        unless the loss is "zero_one" or ``Abstain``.
    class_weight : dict or "balanced", optional
    solver : {"auto", "newton", "sag", "clarabel", "osqp"}, default="auto"
        "auto" is "newton", or "clarabel" for a loss that "newton" cannot handle.
    tol : float, default=1e-6
        The relative duality gap to reach. A fit that misses it warns.
    max_iter : int, optional
        The limit on Newton steps, SAG epochs, or the iterations of each cvxpy solve. On Dask
        data, on the passes over the rows after the first sample.
    warm_start : bool, default=False
        Whether "newton" and "sag" start from the last fit, if its shapes still suit.
    n_landmarks : int, optional
        Train on a Nystroem approximation of the kernel through this many random rows. The
        certificate is then for the approximate kernel.
    row_budget : int, optional
        On Dask data, the most rows that the client may hold; at least 100. By default 200,000, or
        fewer if they would take over 128 MiB. It changes the work, and not the optimum.
    random_state : int or RandomState, optional
        Seeds the landmarks and SAG. Nothing else is random.
    verbose : bool, default=False
        Show the gap as it falls.

    Attributes
    ----------
    levels_ : array of shape (K,)
        The scale, lowest first. ``predict_distribution`` follows this order.
    classes_ : array of shape (K,)
        The same labels, sorted. ``predict_proba`` and ``decision_function`` follow this order.
    temperature_ : float
        The temperature of the game that was played.
    features_ : {"threshold", "multiclass"}
    objective_ : float
    duality_gap_ : float
        ``objective_`` is within this share of the optimum.
    converged_ : bool
    n_iter_ : int
    gap_history_ : array
        The solver's own estimate of the gap after each iteration, ending with ``duality_gap_``.
    coef_ : array of shape (1, d) or (K, d)
        A linear model's weights.
    thresholds_ : array of shape (K - 1,)
        With threshold features, the scores at which one level gives way to the next.
    intercept_ : array of shape (K,)
        With multiclass features.
    support_ : array of shape (n_support,)
        The training rows that a kernel model needs.
    support_vectors_ : matrix of shape (n_support, d)
        Those rows, unless the kernel is precomputed.
    dual_coef_ : array of shape (1, n_support) or (K, n_support)
        The scores are ``kernel(X, support_vectors_) @ dual_coef_.T``.

    References
    ----------
    Fathony, Bashiri and Ziebart (2017). Adversarial surrogate losses for ordinal regression. NIPS.

    Examples
    --------
    >>> from advord import AdversarialOrdinalClassifier
    >>> X, y = [[0], [1], [2], [3], [4], [5]], ["low", "low", "mid", "mid", "high", "high"]
    >>> model = AdversarialOrdinalClassifier(C=10, classes=["low", "mid", "high"]).fit(X, y)
    >>> model.predict([[0.5], [2.5], [4.5]]).tolist()
    ['low', 'mid', 'high']
    >>> print(model.duality_gap_ <= 1e-6)
    True
    """

    C: float = field(default=1.0, kw_only=False)
    gamma: float | str = "scale"
    warm_start: bool = False
    row_budget: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train, and certify the result.

        Parameters
        ----------
        X : matrix of shape (n, d)
            Dense or sparse, or a Dask array or data frame, whose rows stay on the workers. With
            ``kernel="precomputed"``, the (n, n) Gram matrix.
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional
            How many times each row's loss counts.

        Returns
        -------
        self
        """
        if self.row_budget is not None:
            limit: Any = {"minimum": _SMALLEST_BUDGET, "strict": False, "integer": True}
            check_number("row_budget", self.row_budget, **limit)
        with unchanged_on_failure(self):
            if any(map(is_dask, (X, y, sample_weight))):
                fitted = self._fit_on_dask(X, y, sample_weight)
            else:
                fitted = self._fit_at(self.C, self.warm_start, X, y, sample_weight)
            check_fit(*fitted, self.C)
        return self

    def _fit_on_dask(self, X: Any, y: Any, sample_weight: Any) -> tuple[Model, TrainingData, Spec]:
        """``_fit_at`` for Dask data. It returns a few rows that stand for all in the warnings."""
        check_number("C", self.C)
        check_choice("warm_start", self.warm_start, (True, False))
        self._check_limits()
        kernel_at = partial(resolve_kernel, self.kernel, self.gamma, self.degree, self.coef0)
        needs_variance = "gamma" in kernel_at(np.eye(2), np.ones(2)).parameters
        _refuse_what_needs_all_rows(self.kernel, self.n_landmarks, self.solver)
        self._note_dask_columns(X, reset=True)
        partitions = Partitions(X, y, sample_weight)
        declared = declared_scale(with_known_order(y), self.classes)
        most_rows = self.row_budget or distributed.LARGEST_DEFAULT_BUDGET
        check = declared.ranks if declared else partial(find_scale, needs_order=self._needs_order)
        statistics = measure_rows(partitions, check, most_rows, needs_variance)
        scale = declared or find_scale(statistics.labels, needs_order=self._needs_order)
        ranks = scale.ranks(statistics.labels)
        means = TrainingData(
            statistics.class_means(), scale, ranks, statistics.totals, self.class_weight
        )
        rows, weights = means.weighted_rows
        require_two_classes(weights, scale.levels, means.ranks[rows])
        spec = self._spec(means, kernel_at(statistics.rows_of_equal_variance(), np.ones(2)))
        if spec.loss.slopes is None:
            raise ValueError(
                "On Dask data at temperature 0, the loss must be 'absolute' or "
                "advord.WeightedAbsolute(...). For other costs use temperature='auto', or call "
                ".compute() on the data if it fits in memory."
            )
        start = self._model.warm_start if self.warm_start and hasattr(self, "_model") else None
        self._model, shown = distributed.fit_on_workers(
            partitions, statistics, means, spec, self.C, self.row_budget, start
        )
        return self._model, shown, distributed.DistributedSpec(**vars(spec))


def _refuse_what_needs_all_rows(kernel: Any, n_landmarks: Any, solver: Any) -> None:
    if kernel == "precomputed":
        raise ValueError(
            "A precomputed Gram matrix cannot be trained on as Dask data. Pass the rows, with a "
            "named or callable kernel and n_landmarks=500, say."
        )
    if kernel != "linear" and n_landmarks is None:
        raise ValueError(
            "An exact kernel needs all rows in memory, so it would have to collect this Dask "
            "collection. Set n_landmarks (500, say) to train through landmarks on the workers."
        )
    if solver not in ("auto", "newton"):
        raise ValueError(
            f"Dask data needs solver='auto' or 'newton'; got {solver!r}. For another solver, call "
            ".compute() on the data if it fits in memory."
        )
