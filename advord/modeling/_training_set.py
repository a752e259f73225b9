"""The arguments that the primal and the dual share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from advord._ordinal.features import FeatureMap, feature_map
from advord._ordinal.inputs import check_ranks
from advord._ordinal.losses import Loss, resolve_loss
from advord._typing import Floats, Ints
from advord._validation import check_number, check_sample_weight
from advord.modeling._backend import require_size


@dataclass(frozen=True, eq=False)
class TrainingSet:
    ranks: Ints
    row_C: Floats
    features: FeatureMap
    rho: float
    loss: Loss

    @property
    def observed(self) -> Floats:
        """The labels, one-hot."""
        return np.eye(self.loss.n_classes)[self.ranks]


def require_training_size(
    n_rows: int, n_nonzeros: int, rank: int, features: FeatureMap, loss: Loss
) -> None:
    """Refuse before building, given the data's non-zeros and its greatest possible rank."""
    by_row = loss.n_classes * (8 if loss.slopes is not None else loss.n_actions + 4)
    alternative = (
        "AdversarialOrdinalClassifier(solver='newton') has no such limit, where the loss allows "
        "it; otherwise use fewer rows, classes or landmarks."
    )
    n_scores = features.n_scores
    require_size(n_nonzeros * n_scores + n_rows * by_row, rank * n_scores, alternative)


def training_set(
    n_rows: int,
    y: Any,
    n_classes: int | None,
    C: float,
    features: str,
    fit_intercept: bool,
    intercept_penalty: float,
    sample_weight: Any,
    loss: Any,
) -> TrainingSet:
    check_number("C", C)
    check_number("intercept_penalty", intercept_penalty)
    if n_classes is not None:
        check_number("n_classes", n_classes, minimum=1, integer=True)
    elif np.ndim(loss) == 2:
        n_classes = np.shape(loss)[1]
    ranks = check_ranks(y, n_rows, n_classes)
    n_classes = n_classes or int(ranks.max()) + 1
    if n_classes < 2:
        raise ValueError("y has only one class; pass n_classes if the scale has more.")
    game = resolve_loss(loss, n_classes)
    return TrainingSet(
        ranks,
        C * check_sample_weight(sample_weight, n_rows),
        feature_map(features, n_classes, fit_intercept),
        float(intercept_penalty),
        game,
    )
