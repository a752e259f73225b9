"""What the ordinal baselines share: each trains one or more hinge machines on the same rows."""

import warnings
from dataclasses import dataclass, field
from typing import Any, Self

from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from advord._estimators.diagnostics import why_constant
from advord._estimators.ordered import OrderedClassifier
from advord._ordinal.bases import choose_basis
from advord._ordinal.losses import Absolute
from advord._training.path import TrainingData
from advord._utils.kernels import Kernel
from advord._utils.memory import require_memory
from advord._utils.validation import unchanged_on_failure
from advord.baselines._machine import Machine
from advord.baselines._model import (
    HingeSpec,
    Rule,
    cut_one_score,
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
            if not self.converged_:
                warnings.warn(
                    f"{type(self).__name__} stopped at a duality gap of {self.duality_gap_:.2g}, "
                    f"above tol={self.tol:g}. Standardise the columns, lower C, or raise max_iter.",
                    ConvergenceWarning,
                    stacklevel=2,
                )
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
        n_rows, n_classes = len(data.weighted_rows[0]), len(data.scale.levels)
        what = f"A fit on {n_rows:,} rows with {n_classes:,} classes"
        n_bytes = 8 * _ARRAYS_A_HINGE * n_classes * (n_rows + n_classes)
        require_memory(n_bytes, what, "Use fewer rows, or merge neighbouring levels.")
        basis, machines = choose_basis(kernel, centred=True), self._machines(n_classes)
        return HingeSpec(
            basis, Absolute(n_classes), self.tol, self.max_iter, machines, self._rule()
        )
