"""The features and the other arguments that the primal and the dual share."""

from dataclasses import dataclass, replace
from typing import Any, Self, cast

import cvxpy as cp
import numpy as np
from scipy import sparse

from advord._ordinal.design import Design
from advord._ordinal.features import FeatureMap, feature_map
from advord._ordinal.inputs import check_ranks, implied_n_classes
from advord._ordinal.losses import Loss, resolve_loss
from advord._ordinal.pieces import WITHOUT_PIECES
from advord._ordinal.problem import Problem
from advord._utils.memory import require_memory
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import check_choice, check_number, check_sample_weight
from advord.modeling._backend import MAX_ENTRIES, require_size

_USE_NEWTON = (
    "AdversarialOrdinalClassifier(solver='newton') has no such limit; otherwise use fewer rows, "
    "classes or landmarks."
)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """A row's loss counts ``factor * row_C`` times; ``factor`` is C if that is a parameter.

    Joint features give each label a score of its own, from its own row of the design.
    """

    ranks: Ints
    row_C: Floats
    features: FeatureMap
    rho: float
    loss: Loss
    factor: cp.Parameter | float = 1.0
    is_joint: bool = False

    @classmethod
    def of(cls, problem: Problem) -> Self:
        return cls(problem.ranks, problem.row_C, problem.features, problem.rho, problem.loss)

    @property
    def observed(self) -> Floats:
        """The labels, one-hot."""
        return np.eye(self.loss.n_classes)[self.ranks]

    @property
    def truthful(self) -> Floats:
        """The claim of an adversary who plays the true labels."""
        return np.tile(self.observed, 2 if self.loss.temperature else 1)

    def at_current_C(self) -> Self:
        if not isinstance(self.factor, cp.Parameter):
            return self
        check_number("C", C := np.asarray(self.factor.value).item())
        return replace(self, row_C=C * self.row_C, factor=1.0)

    def judge(self, design: Design) -> Problem:
        """The problem in NumPy's terms, which certifies an answer."""
        if self.is_joint:
            design = cast(Design, JointDesign(design, self.loss.n_classes))
        row_C = self.at_current_C().row_C
        return Problem(design, self.ranks, row_C, self.features, self.rho, self.loss)


def require_training_size(
    n_rows: int,
    n_nonzeros: int,
    rank: int,
    n_scores: int,
    loss: Loss,
    alternative: str = _USE_NEWTON,
) -> None:
    """Refuse before building, given the data's non-zeros and its greatest possible rank."""
    by_label = loss.n_actions + 4 if loss.slopes is None else 24 if loss.temperature else 8
    entries = n_nonzeros * n_scores + n_rows * loss.n_classes * by_label
    entries += (rank * n_scores) ** 2 / 2
    # Listing the pieces takes time, so only a refusal asks for them.
    if entries > MAX_ENTRIES and loss.slopes is None and loss.pieces is None:
        n_fitting = int(n_rows * MAX_ENTRIES / entries)
        alternative = f"About {n_fitting:,} rows would fit. {WITHOUT_PIECES}"
    require_size(entries, alternative)


def joint_classes(n_classes: int | None, found: int) -> int:
    """K, which joint features fix by their shape."""
    if n_classes not in (None, found):
        raise ValueError(f"n_classes is {n_classes!r}, but the joint features have {found} labels.")
    return found


def training_set(
    n_rows: int,
    y: Any,
    n_classes: int | None,
    C: float | cp.Parameter,
    features: str,
    fit_intercept: bool,
    intercept_penalty: float,
    sample_weight: Any,
    loss: Any,
    temperature: float,
) -> TrainingSet:
    weights = check_sample_weight(sample_weight, n_rows)
    if not isinstance(C, cp.Expression):
        check_number("C", C)
    elif not (isinstance(C, cp.Parameter) and C.shape == () and C.is_nonneg()):
        raise ValueError(f"C must be a number or cp.Parameter(nonneg=True); got {C!r}.")
    check_number("intercept_penalty", intercept_penalty)
    check_choice("features", features, ("threshold", "multiclass", "joint"))
    if n_classes is not None:
        check_number("n_classes", n_classes, minimum=1, integer=True)
    else:
        n_classes = implied_n_classes(loss)
    ranks = check_ranks(y, n_rows, n_classes)
    n_classes = n_classes or int(ranks.max()) + 1
    if n_classes < 2:
        raise ValueError("y has only one class; pass n_classes if the scale has more.")
    game = resolve_loss(loss, n_classes, temperature)
    is_joint = features == "joint"
    mapping = feature_map("multiclass" if is_joint else features, n_classes, fit_intercept)
    row_C, factor = (weights, C) if isinstance(C, cp.Parameter) else (C * weights, 1.0)
    return TrainingSet(ranks, row_C, mapping, float(intercept_penalty), game, factor, is_joint)


def joint_features(X: Any, n_classes: int, *, features: str = "threshold") -> Floats:
    """``phi(x, y) = (y x, [y <= 1], ..., [y <= K - 1])`` for every row and label: Eq. (4).

    Parameters
    ----------
    X : matrix of shape (n, d)
    n_classes : int
        K. In the formula the labels count from 1.
    features : {"threshold", "multiclass"}, default="threshold"
        "multiclass" is ``([y = 1] x, ..., [y = K] x)``.

    Returns
    -------
    array of shape (n, K, d + K - 1) or (n, K, K d)
        ``phi @ w`` is the potentials, where ``w`` is a model's ``coef``, flattened, and then its
        thresholds.
    """
    check_number("n_classes", n_classes, minimum=1, integer=True)
    check_choice("features", features, ("threshold", "multiclass"))
    X = check_columns(X)
    n_rows, d = X.shape
    width = d + n_classes - 1 if features == "threshold" else n_classes * d
    advice = f"primal_problem(X, y, features={features!r}) does not form them."
    require_memory(8 * n_rows * n_classes * width, "An array of joint features", advice)
    X = X.toarray() if sparse.issparse(X) else X
    phi = np.zeros((n_rows, n_classes, width))
    for rank in range(n_classes):
        if features == "threshold":
            phi[:, rank, :d] = (rank + 1) * X
            phi[:, rank, d + rank :] = 1
        else:
            phi[:, rank, rank * d : (rank + 1) * d] = X
    return phi


def check_columns(X: Any) -> Matrix:
    X = sparse.csr_array(X, dtype=np.float64) if sparse.issparse(X) else np.asarray(X, np.float64)
    if X.ndim != 2 or not np.isfinite(X.data if sparse.issparse(X) else X).all():
        hint = " Joint features need features='joint'." if X.ndim == 3 else ""
        raise ValueError(f"X must be a matrix of shape (n, d) without NaN or infinity.{hint}")
    return X


def check_joint_features(phi: Any) -> tuple[Matrix, int, int]:
    """``phi`` as a sparse matrix with a row for each example and label; then n and K."""
    phi = phi if sparse.issparse(phi) else np.asarray(phi, dtype=np.float64)
    if phi.ndim != 3 or phi.shape[1] < 2 or 0 in phi.shape:
        raise ValueError(
            f"Joint features must have shape (n, K, m), with K >= 2; got {phi.shape}. "
            "joint_features(X, n_classes) makes them from a matrix."
        )
    rows = sparse.csr_array(phi.reshape(-1, phi.shape[2]), dtype=np.float64)
    if not np.isfinite(rows.data).all():
        raise ValueError("The joint features contain NaN or infinity.")
    return rows, phi.shape[0], phi.shape[1]


@dataclass(frozen=True, eq=False)
class JointDesign:
    """A design with a row for each example and label, seen as K scores for each example."""

    pairs: Design
    n_classes: int

    def scores(self, coef: Floats) -> Floats:
        return self.pairs.scores(coef).reshape(-1, self.n_classes)

    def combine(self, row_weights: Floats) -> Floats:
        return self.pairs.combine(row_weights.reshape(-1, 1))

    def squared_norm(self, coef: Floats, scores: Floats | None = None) -> float:
        return self.pairs.squared_norm(coef)
