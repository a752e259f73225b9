"""Potentials and losses as fractions, taken from the user's own numbers and never from floats."""

from typing import Any

import numpy as np

from advord._ordinal.inputs import check_potentials
from advord._ordinal.losses import Abstain, WeightedAbsolute, resolve_loss
from advord._ordinal.rational import as_fractions
from advord._utils.typing import Exact, Ints


def exact_potentials(potentials: Any, y: Any) -> tuple[Exact, Ints, bool]:
    """As ``check_potentials``, in fractions."""
    F = as_fractions("potentials", potentials)
    _, ranks, single = check_potentials(np.zeros(F.shape), y)  # a fraction can overflow a float
    return np.atleast_2d(F), ranks, single


def exact_matrix(loss: Any, n_classes: int) -> Exact:
    """The costs ``[action, label]`` for a user's ``loss=`` argument."""
    if np.array(loss, dtype=object).ndim:
        matrix = as_fractions("loss", loss)
        resolve_loss(np.zeros(matrix.shape), n_classes)  # checks the shape
        return matrix
    matrix = as_fractions("loss", resolve_loss(loss, n_classes).matrix)
    if isinstance(loss, Abstain):
        matrix[-1] = as_fractions("cost", [loss.cost])
    if isinstance(loss, WeightedAbsolute):
        under, over = as_fractions("loss", [loss.under, loss.over])
        values = as_fractions("values", loss.values or range(n_classes))
        too_low = values - values[:, None]
        return np.maximum(under * too_low, -over * too_low)
    return matrix


def implied_n_classes(loss: Any) -> int | None:
    """The number of classes, if the loss itself fixes it."""
    if isinstance(loss, WeightedAbsolute):
        return loss.values and len(loss.values)
    shape = np.array(loss, dtype=object).shape
    return shape[-1] if shape else None
