"""What the ordinal baselines share: each trains one or more hinge machines on the same rows."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from advord._estimators.basis import Basis, gram_basis, linear_basis
from advord._estimators.ordered import OrderedClassifier
from advord._kernels import resolve_kernel
from advord._memory import require_memory
from advord._ordinal.problem import Point, relative_gap
from advord._solvers.settings import Settings
from advord._threads import one_blas_thread
from advord._typing import Floats, Ints, Matrix
from advord._validation import check_choice, check_number, unchanged_on_failure
from advord.baselines._machine import Machine, MachineProblem, Trained

_FAR = 1e9  # stands for the infinite margin against a level that had no training rows
_ARRAYS_A_HINGE = 12


class HingeBaseline(OrderedClassifier):
    """Subclasses list their machines, and unless they cut one score, say how those decide."""

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: Any = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        classes: Any = None,
        class_weight: Any = None,
        tol: float = 1e-6,
        max_iter: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.classes = classes
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on ``X`` of shape (n, d), dense or sparse, or on a precomputed Gram matrix."""
        check_number("C", self.C)
        check_number("tol", self.tol)
        check_choice("warm_start", self.warm_start, (True, False))
        if self.max_iter is not None:
            check_number("max_iter", self.max_iter, integer=True)
        with unchanged_on_failure(self):
            data = self._read_training_data(X, y, sample_weight)
            parameters = self.kernel, self.gamma, self.degree, self.coef0
            self._kernel = resolve_kernel(*parameters, data.X, data.sample_weight)
            rows = np.flatnonzero(data.weights)
            machines, row_C = self._checked_machines(len(rows)), self.C * data.weights[rows]
            if self._kernel.kind == "linear":
                basis = linear_basis(data.X, rows, row_C, centred=True)
            else:
                basis = gram_basis(data.X, rows, self._kernel)
            with one_blas_thread():
                trained = [
                    MachineProblem(machine, basis.design, data.ranks[rows], row_C).solve(
                        Settings(self.tol, self.max_iter, start)
                    )
                    for machine, start in zip(machines, self._starts(len(machines)), strict=True)
                ]
            self._last_points = [one.point for one in trained] if self.warm_start else []
            self._set_parameters(data.X, basis, trained)
            self._report(trained, float(row_C.sum()))
        return self

    def decision_function(self, X: Any) -> Floats:
        """A value for each of ``classes_``, highest for the prediction; (n,) for two classes."""
        return self._in_class_order(self._by_level(self._margins(X)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # The blobs of scikit-learn's checks have no order, which every one of these relies on.
        tags.classifier_tags.poor_score = True
        return tags

    def _machines(self, n_classes: int) -> list[Machine]:
        raise NotImplementedError

    def _cuts_one_score(self) -> bool:
        return True

    def _by_level(self, margins: Floats) -> Floats:
        """(n, K) values, highest at the prediction. Here, minus the distances to wrong sides."""
        by_level = np.zeros((len(margins), margins.shape[1] + 1))
        by_level[:, 1:] += np.cumsum(margins.clip(max=0), axis=1)
        by_level[:, -2::-1] -= np.cumsum(margins.clip(min=0)[:, ::-1], axis=1)
        return by_level

    def _decide(self, X: Any) -> Ints:
        return self._by_level(self._margins(X)).argmax(axis=1)

    def _margins(self, X: Any) -> Floats:
        """Each score less its threshold, with a column for each threshold."""
        scores = self._row_scores(X)
        cuts = self.thresholds_ if hasattr(self, "thresholds_") else -self.intercept_
        return np.nan_to_num(scores - cuts, posinf=_FAR, neginf=-_FAR)

    def _checked_machines(self, n_rows: int) -> list[Machine]:
        n_classes = len(self.levels_)
        what = f"A fit on {n_rows:,} rows with {n_classes:,} classes"
        n_bytes = 8 * _ARRAYS_A_HINGE * n_classes * (n_rows + n_classes)
        require_memory(n_bytes, what, "Use fewer rows, or merge neighbouring levels.")
        return self._machines(n_classes)

    def _starts(self, n_machines: int) -> list[Point | None]:
        last = getattr(self, "_last_points", [])
        return last if self.warm_start and len(last) == n_machines else [None] * n_machines

    def _set_parameters(self, X: Matrix, basis: Basis, trained: list[Trained]) -> None:
        shift = self._set_weights(X, basis, np.hstack([one.point.coef for one in trained]))
        cuts = np.concatenate([one.thresholds for one in trained]) + shift
        if self._cuts_one_score():
            self.thresholds_ = cuts
        else:
            self.intercept_ = -cuts

    def _report(self, trained: list[Trained], total_C: float) -> None:
        self.objective_ = sum(one.primal for one in trained)
        gap = sum(abs(one.primal - one.dual) for one in trained)
        self.duality_gap_ = relative_gap(gap, self.objective_, total_C)
        self.converged_ = self.duality_gap_ <= self.tol
        self.n_iter_ = max(1, *(one.n_iter for one in trained))
        if not self.converged_:
            warnings.warn(
                f"{type(self).__name__} stopped at a duality gap of {self.duality_gap_:.2g}, above "
                f"tol={self.tol:g}. Standardise the columns, lower C, or raise max_iter.",
                ConvergenceWarning,
                stacklevel=3,
            )
