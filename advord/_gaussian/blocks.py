"""The one pass over the rows: each group's weight, mean and scatter, a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from advord._utils.memory import require_memory, row_blocks
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import issparse

_BLOCK_BYTES = 2**20  # a block is swept several times, so it should stay in the cache
# A block costs a few d x d updates whatever its height, so wide blocks must also be tall.
_MIN_BLOCK_ROWS = 1024
_MAX_BLOCK_BYTES = 2**25


@dataclass(frozen=True, eq=False)
class Groups:
    """Weights (G,), means (G, d) and centred scatter matrices (G, d, d) of groups of rows."""

    weights: Floats
    means: Floats
    scatters: Floats

    @classmethod
    def empty(cls, n_groups: int, width: int) -> "Groups":
        # Training holds scaled copies of the matrices and a factor as well.
        require_memory(
            8.0 * (3 * n_groups + 3) * width**2,
            f"Working with {n_groups} covariance matrices of {width:,} columns",
            "Select fewer columns, or project them first, for example with TruncatedSVD.",
        )
        return cls(
            np.zeros(n_groups), np.zeros((n_groups, width)), np.zeros((n_groups, width, width))
        )

    def absorb(self, group: int, weight: float, mean: Floats, scatter: Floats) -> None:
        """Add rows to a group, in place. Centred terms keep large means from cancelling."""
        if weight == 0:
            return
        before = self.weights[group]
        share = weight / (before + weight)
        step = mean - self.means[group]
        self.scatters[group] += scatter
        if before > 0:
            self.scatters[group] += np.outer(before * share * step, step)
        self.means[group] += share * step
        self.weights[group] += weight


def blocks_of(X: Matrix) -> Iterator[slice]:
    """Slices of the rows of X, each small enough to copy."""
    n_rows, width = X.shape
    if issparse(X):
        return row_blocks(n_rows, 2 * X.nnz // max(n_rows, 1), 8 * _BLOCK_BYTES)
    size = min(max(_BLOCK_BYTES, 8 * width * _MIN_BLOCK_ROWS), _MAX_BLOCK_BYTES)
    return row_blocks(n_rows, width, size)


def centre(rows: Matrix, weights: Floats) -> tuple[Matrix, Floats, Floats]:
    """Return the rows less a shift, their mean, and the part of the mean that is left in them.

    Dense rows are overwritten, and centred fully. Sparse rows are centred only in the columns
    whose mean exceeds their spread: those are mostly full already, and in the others the mean
    is too small to cancel anything.
    """
    shares = weights / weights.sum()
    if not issparse(rows):
        # Taking away a row first makes a constant column exactly zero.
        first = rows[0].copy()
        rows -= first
        offset = shares @ rows
        rows -= offset
        return rows, first + offset, np.zeros_like(first)
    mean = rows.T @ shares
    full = np.flatnonzero(2 * mean**2 > rows.multiply(rows).T @ shares)
    left = mean.copy()
    if len(full):
        mean[full] = centre(rows[:, full].toarray(), weights)[1]
        shift = scipy.sparse.csr_array((mean[full], full, [0, len(full)]), shape=(1, len(mean)))
        rows = rows - scipy.sparse.csr_array(np.ones((len(weights), 1))) @ shift
        left[full] = 0
    return rows, mean, left


def group_moments(X: Matrix, groups: Ints, weights: Floats, n_groups: int) -> Groups:
    """Reduce dense or CSR rows of any numeric type, copying no more than a block."""
    total = Groups.empty(n_groups, X.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        for block in blocks_of(X):
            rows, block_groups, block_weights = X[block], groups[block], weights[block]
            weighted = block_weights > 0
            for group in range(n_groups):
                members = np.flatnonzero((block_groups == group) & weighted)
                if len(members):
                    chosen = rows[members].astype(np.float64, copy=False)
                    total.absorb(group, *_block_moments(chosen, block_weights[members]))
            # A NaN in a row with weight reaches a mean, which saves looking at every entry.
            if not (weighted.all() and np.isfinite(total.means).all()):
                refuse_non_finite(rows)
    refuse_overflow(total.scatters)
    return total


def refuse_non_finite(X: Matrix) -> None:
    from sklearn.utils import assert_all_finite  # a prediction needs no scikit-learn

    assert_all_finite(X, input_name="X")


def refuse_overflow(squares: Floats) -> None:
    """Finite values can still have infinite squares."""
    if not np.isfinite(squares).all():
        raise ValueError("X holds values too large to square in float64; rescale its columns.")


def _block_moments(rows: Matrix, weights: Floats) -> tuple[float, Floats, Floats]:
    rows, mean, left = centre(rows, weights)
    weight = float(weights.sum())
    if issparse(rows):
        scatter = (rows.T @ (scipy.sparse.diags_array(weights) @ rows)).toarray()
        scatter -= np.outer(weight * left, left)
        return weight, mean, scatter
    if (weights != 1).any():
        rows *= np.sqrt(weights)[:, None]
    return weight, mean, rows.T @ rows
