"""A fitted Gaussian classifier: one frozen value, which predicts with NumPy and SciPy alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from advord._gaussian.summary import (
    Groups,
    Rows,
    Summary,
    blocks_of,
    model_columns,
    refuse_non_finite,
)
from advord._utils.answers import OVERFLOW, Answers, Solution, weights_by_name
from advord._utils.labels import Scale
from advord._utils.landmarks import Landmarks
from advord._utils.stored import require, require_shape
from advord._utils.typing import Floats, Labels, Matrix
from advord._utils.validation import issparse

_MOST_DENSIFIED_ENTRIES = 10**7  # stand-ins for sparse rows are dense; this adds 80 MB to a file


@dataclass(frozen=True, eq=False)
class Scores:
    """The Gaussians of the scores: each one's class, share of that class, mean and spread."""

    positive: NDArray[np.bool_]
    shares: Floats
    means: Floats
    spreads: Floats

    @property
    def signs(self) -> Floats:
        return np.where(self.positive, 1.0, -1.0)

    def masses(self, priors: Floats) -> Floats:
        """Each Gaussian's share of both classes together."""
        return self.shares * np.where(self.positive, priors[1], priors[0])


@dataclass(frozen=True, eq=False)
class Fit:
    """``w.x + b`` in the model's columns, with the Gaussians that it follows and the way to it."""

    coef: Floats  # (1, d)
    intercept: Floats  # (1,)
    scores: Scores
    history: Floats
    gradient_norm: float
    intercept_source: str = "gaussians"  # or "rows", once refitted

    @property
    def objective(self) -> float:
        return float(self.history[-1])

    def cut_by_rows(self, cut: float) -> "Fit":
        """This fit, with the score ``cut`` moved to zero."""
        scores = replace(self.scores, means=self.scores.means - cut)
        return replace(self, intercept=self.intercept - cut, scores=scores, intercept_source="rows")

    def __call__(self, X: Matrix, landmarks: Landmarks | None = None) -> Floats:
        columns = model_columns(X, landmarks)
        # In blocks, because the product would convert all of a float32 X at once.
        with np.errstate(over="ignore", invalid="ignore"):
            scores = np.concatenate([columns[rows] @ self.coef[0] for rows in blocks_of(columns)])
            scores += self.intercept
        if not np.isfinite(scores).all():
            refuse_non_finite(X)
            raise ValueError(OVERFLOW)
        return scores


@dataclass(frozen=True, eq=False)
class GaussianModel:
    """After batches of one class only, it has what it has seen, any declared scale, and no fit.

    With ``landmarks``, ``seen`` and ``fit`` are in the columns ``k(x, landmarks)``. ``first_rows``
    holds all rows so far while they are too few to fix the landmarks, for the next batch to join.
    """

    seen: Summary
    scale: Scale | None = None  # the negative class, and then the positive
    fit: Fit | None = None
    shrinkage: Floats | None = None
    converged: bool | None = None
    n_iter: int | None = None
    landmarks: Landmarks | None = None
    first_rows: Summary | None = None
    can_continue: bool = True  # False once ``seen`` has lost its covariances

    loss = None
    has_probabilities = False
    has_intervals = False

    @property
    def scores(self) -> Callable[[Matrix], Floats]:
        """Above zero for the positive class. It holds no moments, so it is small to send."""
        if self.fit is None:
            raise ValueError("This model has seen only one class so far, so it cannot predict.")
        return partial(self.fit, landmarks=self.landmarks)

    def without_rows(self) -> "GaussianModel":
        """This model for a file: stand-ins replace any rows that it keeps for a covariance."""
        rows = self.seen.content
        if not isinstance(rows, Rows):
            return self
        n_entries = len(rows.ranks) * self.seen.width
        keep_scatter = not issparse(rows.X) or n_entries <= _MOST_DENSIFIED_ENTRIES
        seen = replace(self.seen, content=rows.stand_ins(keep_scatter=keep_scatter))
        return replace(self, seen=seen, can_continue=self.can_continue and keep_scatter)

    def check(self, n_features: int) -> None:
        """Refuse parts that do not fit together, as a damaged file may have."""
        if self.landmarks is None:
            self.seen.check(n_features)
        else:
            self.landmarks.check(n_features)
            self.seen.check(len(self.landmarks.support))
            require(isinstance(self.seen.content, Groups), "a kernel model needs moments")
        if self.first_rows is not None:
            self.first_rows.check(n_features)
            require(isinstance(self.first_rows.content, Rows), "first_rows holds no rows")
            require(self.landmarks is not None, "first_rows needs landmarks")
        if self.scale is not None:
            self.scale.check()
            require_shape("levels", self.scale.levels, 2)
        require((self.fit is None) == (self.converged is None), "converged does not match fit")
        if self.fit is None:
            return
        require(self.scale is not None, "a fit needs a scale")
        require_shape("coef", self.fit.coef, 1, self.seen.width)
        require_shape("intercept", self.fit.intercept, 1)
        require(self.fit.history.ndim == 1 and len(self.fit.history), "history is empty")
        scores = self.fit.scores
        for part in (scores.positive, scores.shares, scores.means, scores.spreads):
            require_shape("scores", part, len(scores.positive))

    def answers(self, X: Matrix, coverage: float | None = None) -> Answers:
        scores = self.scores(X)
        assert self.scale is not None
        return Answers(self.scale.levels[(scores > 0).astype(np.intp)], scores=scores)

    def predict(self, X: Matrix) -> Labels:
        return self.answers(X).predicted

    def solution(self, names: Sequence[str]) -> Solution:
        if self.fit is None:
            return Solution(converged=False)
        return Solution(
            bool(self.converged),
            self.fit.objective,
            gradient_norm=self.fit.gradient_norm,
            weights=weights_by_name(self.fit.coef, names) if self.landmarks is None else None,
        )
