"""The potentials, ranks and losses that the games and the cvxpy models take, checked."""

from collections.abc import Callable
from typing import Any

import numpy as np

from advord._ordinal.losses import StatedLoss, WeightedAbsolute, resolve_loss
from advord._ordinal.simplex import as_fractions, unrounded, unrounded_costs
from advord._utils.typing import Exact, Floats, Ints


def check_potentials(potentials: Any, y: Any) -> tuple[Floats, Ints, bool]:
    """(n, K) potentials, n ranks, and whether a single game was given."""
    F = np.asarray(potentials, dtype=np.float64)
    if F.ndim not in (1, 2) or F.shape[-1] < 2 or not F.size:
        raise ValueError(
            f"potentials must have shape (K,) or (n, K), with K >= 2 and n >= 1; got {F.shape}."
        )
    if not np.isfinite(F).all():
        raise ValueError("potentials contains NaN or infinity.")
    batch = np.atleast_2d(F)
    return batch, check_ranks(y, *batch.shape), F.ndim == 1


def check_ranks(y: Any, n_rows: int, n_classes: int | None) -> Ints:
    """One rank from 0 to ``n_classes - 1`` for each row. A single rank serves every row."""
    ranks = np.asarray(y)
    if ranks.ndim == 0:
        ranks = np.full(n_rows, ranks)
    if ranks.shape != (n_rows,):
        raise ValueError(f"y has shape {ranks.shape}, but there are {n_rows} rows.")
    if ranks.dtype.kind not in "iufb" or not np.isfinite(ranks).all() or (ranks % 1).any():
        raise ValueError("y must hold ranks: whole numbers that count from 0, with no NaN.")
    if ranks.min() < 0 or (n_classes is not None and ranks.max() >= n_classes):
        highest = "K - 1" if n_classes is None else n_classes - 1
        raise ValueError(
            f"y must hold ranks from 0 to {highest}; got {ranks.min()} to {ranks.max()}."
        )
    return ranks.astype(np.intp)


def exact_potentials(potentials: Any, y: Any) -> tuple[Exact, Ints, bool]:
    """As ``check_potentials``, in fractions."""
    F = as_fractions("potentials", potentials)
    _, ranks, single = check_potentials(np.zeros(F.shape), y)  # a fraction can overflow a float
    return np.atleast_2d(F), ranks, single


def exact_matrix(loss: Any, n_classes: int, read: Callable[[str, Any], Exact]) -> Exact:
    """The costs ``[action, label]`` for a user's ``loss=``, whose numbers ``read`` makes exact."""
    if not np.array(loss, dtype=object).ndim:
        matrix = resolve_loss(loss, n_classes).matrix
        if isinstance(loss, StatedLoss):
            matrix = loss._with_numbers(read)._costs(np.arange(n_classes, dtype=object))
        return read("loss", matrix)
    matrix = read("loss", loss)
    resolve_loss(np.zeros(matrix.shape), n_classes)  # checks the shape
    return matrix


def intended_matrix(loss: Any, n_classes: int) -> Exact:
    """The costs in fractions, without the rounding that floats have brought into them."""
    costs = np.array(loss, dtype=object)
    if not costs.ndim or not any(isinstance(cost, float | np.floating) for cost in costs.flat):
        return exact_matrix(loss, n_classes, unrounded)
    exact_matrix(loss, n_classes, as_fractions)  # checks the numbers and the shape
    matrix = unrounded_costs(loss)
    if resolve_loss(loss, n_classes).slopes is None:
        return matrix
    # Distances between arbitrary levels add up exactly, though no simple fraction shows it.
    under = matrix[0, 1]
    over = matrix[1, 0]
    return exact_matrix(WeightedAbsolute(under, over, matrix[0] / under), n_classes, as_fractions)


def implied_n_classes(loss: Any) -> int | None:
    """The number of classes, if the loss itself fixes it."""
    if isinstance(loss, StatedLoss):
        return loss._n_classes
    shape = np.array(loss, dtype=object).shape
    return shape[-1] if shape else None
