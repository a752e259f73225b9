"""Checks of the potentials and ranks that the games and the cvxpy models take."""

from typing import Any

import numpy as np

from advord._utils.typing import Floats, Ints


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
