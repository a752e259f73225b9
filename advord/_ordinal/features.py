"""The two feature maps of Eq. (4), each as ``f(x) = A W x + B theta``."""

from dataclasses import dataclass

import numpy as np

from advord._utils.typing import Floats
from advord._utils.validation import check_choice


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """``A`` is (K, n_scores) and ``B`` is (K, n_theta).

    A model's offsets are its thresholds, or else an intercept for each level.
    """

    name: str
    A: Floats
    B: Floats

    @property
    def n_scores(self) -> int:
        return self.A.shape[1]

    @property
    def n_theta(self) -> int:
        return self.B.shape[1]

    @property
    def has_thresholds(self) -> bool:
        return self.name == "threshold"

    def potentials(self, scores: Floats, theta: Floats) -> Floats:
        """(n, K) potentials from (n, n_scores) values of ``W x``, and theta or the offsets."""
        if self.name == "multiclass":
            return scores + (theta if len(theta) else 0.0)
        # Column-major, so that a maximum over the classes runs down whole columns.
        return (np.dot(self.A, scores.T) + (self.B @ theta)[:, None]).T

    def offsets(self, theta: Floats, shift: Floats) -> Floats:
        """The offsets that go with scores which are ``shift`` higher than the solver's."""
        if self.name == "multiclass":
            return self.B @ theta - shift
        return theta + np.diff(self.A, axis=0) @ shift


def feature_map(name: str, n_classes: int, fit_intercept: bool) -> FeatureMap:
    """Eq. (6) for "threshold", and Eq. (7), with or without intercepts, for "multiclass"."""
    check_choice("features", name, ("threshold", "multiclass"))
    check_choice("fit_intercept", fit_intercept, (True, False))
    if name == "threshold":
        ranks = np.arange(1.0, n_classes + 1)
        return FeatureMap(name, ranks[:, None], (ranks[:, None] <= ranks[:-1]).astype(np.float64))
    return FeatureMap(name, np.eye(n_classes), np.eye(n_classes, n_classes if fit_intercept else 0))
