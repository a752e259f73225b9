"""Losses. Each knows its game, its decision, what a prediction costs, and how it is stored.

A loss sees (n, K) potentials and nothing else. Values here leave out the term ``-f_y``, which
changes no strategy.
"""

from typing import Any

import numpy as np

from advord._ordinal.losses.absolute import Absolute, Soft, Weighted, WeightedAbsolute
from advord._ordinal.losses.base import (
    NAMED_LOSSES,
    STATED_LOSSES,
    STORED_LOSSES,
    Loss,
    NamedLoss,
    StatedLoss,
)
from advord._ordinal.losses.closed_forms import Abstain, CheapAbstention, Squared, ZeroOne
from advord._utils.memory import require_memory
from advord._utils.validation import check_number

__all__ = [
    "NAMED_LOSSES",
    "STATED_LOSSES",
    "STORED_LOSSES",
    "Absolute",
    "Abstain",
    "CheapAbstention",
    "Loss",
    "NamedLoss",
    "Soft",
    "Squared",
    "StatedLoss",
    "WeightedAbsolute",
    "ZeroOne",
    "resolve_loss",
]


def resolve_loss(loss: Any, n_classes: int, temperature: float = 0.0) -> Loss:
    """The ``Loss`` for a user's ``loss=`` and ``temperature=`` arguments."""
    check_number("temperature", temperature, strict=False)
    hard = _hard_loss(loss, n_classes)
    return Soft(hard, float(temperature)) if temperature else hard


def _hard_loss(loss: Any, n_classes: int) -> Loss:
    if isinstance(loss, Loss):
        return loss
    advice = "If the labels are measurements, cut them into fewer levels."
    require_memory(64 * n_classes**2, f"A scale of {n_classes:,} levels", advice)
    if isinstance(loss, str) and loss in NAMED_LOSSES:
        return NAMED_LOSSES[loss](n_classes)
    if isinstance(loss, StatedLoss):
        return loss._game(n_classes)
    try:
        matrix = np.array(loss, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(
            f"loss must be {', '.join(map(repr, NAMED_LOSSES))}, advord.Abstain(cost), "
            f"advord.WeightedAbsolute(...) or a matrix of numbers [prediction, label]; "
            f"got {loss!r}."
        ) from None
    if matrix.ndim != 2 or matrix.shape[1] != n_classes or not len(matrix):
        raise ValueError(
            f"A loss matrix for {n_classes} classes has a column for each label and a row for each "
            f"action: shape ({n_classes}, {n_classes}) if the actions are the labels. "
            f"Got shape {matrix.shape}."
        )
    if not np.isfinite(matrix).all():
        raise ValueError("The loss matrix contains NaN or infinity; use finite costs.")
    return Weighted.recognised(matrix) or Loss(matrix)
