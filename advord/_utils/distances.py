"""Products and distances between the rows of two matrices, dense or sparse."""

import numpy as np
import scipy

from advord._utils.memory import row_blocks
from advord._utils.typing import Floats, Matrix
from advord._utils.validation import issparse

# Past this, gamma (|x|^2 + |z|^2 - 2 x.z) loses digits that a positive semidefinite matrix needs.
LARGEST_SAFE_EXPONENT = 1e4
_DENSE_SHARE = 0.25  # a column this full is quicker to compare as a dense one


def products(X: Matrix, Z: Matrix) -> Floats:
    values = np.empty((X.shape[0], Z.shape[0]))
    for rows in row_blocks(*values.shape):
        block = X[rows] @ Z.T
        values[rows] = block.toarray() if issparse(block) else block
    return values


def squared_lengths(X: Matrix) -> Floats:
    if issparse(X):
        return np.asarray(X.multiply(X).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", X, X)


def distances(X: Matrix, Z: Matrix, power: int, gamma: float) -> Floats:
    """``sum_a |x_a - z_a| ** power`` for a power of 1 or 2, accurate beside ``1 / gamma``.

    Sparse columns go by their shared non-zeros, unless their values are so large that this would
    cancel. Z alone decides, so that no row of X affects another.
    """
    from scipy.spatial.distance import cdist  # slow to import, and a linear model needs none

    metric = "cityblock" if power == 1 else "sqeuclidean"
    if not (issparse(X) or issparse(Z)):
        return cdist(X, Z, metric)
    X, Z = scipy.sparse.csc_array(X), scipy.sparse.csc_array(Z)
    is_dense = abs(Z).max(axis=0).toarray().ravel() > (LARGEST_SAFE_EXPONENT / gamma) ** (1 / power)
    if power == 1:
        is_dense |= np.diff(Z.indptr) >= _DENSE_SHARE * Z.shape[0]
    by_non_zeros = _sparse_manhattan if power == 1 else _sparse_squared
    total, dense = by_non_zeros(X[:, ~is_dense], Z[:, ~is_dense]), np.flatnonzero(is_dense)
    for columns in row_blocks(len(dense), Z.shape[0]):
        left, right = X[:, dense[columns]].tocsr(), Z[:, dense[columns]].toarray(order="C")
        for rows in row_blocks(len(total), sum(right.shape)):
            total[rows] += cdist(left[rows].toarray(), right, metric)
    return total


def _sparse_squared(X: Matrix, Z: Matrix) -> Floats:
    total = products(X.tocsr(), Z)
    total *= -2
    total += squared_lengths(X)[:, None]
    total += squared_lengths(Z)
    return np.maximum(total, 0, out=total)


def _sparse_manhattan(X: Matrix, Z: Matrix) -> Floats:
    """``|x|_1 + |z|_1``, corrected in each column where both are non-zero."""
    total = abs(X).sum(axis=1)[:, None] + abs(Z).sum(axis=1)
    for column in np.flatnonzero((np.diff(X.indptr) > 0) & (np.diff(Z.indptr) > 0)):
        left, right = slice(*X.indptr[column : column + 2]), slice(*Z.indptr[column : column + 2])
        x, z = X.data[left, None], Z.data[right]
        total[X.indices[left, None], Z.indices[right]] += np.abs(x - z) - np.abs(x) - np.abs(z)
    return np.maximum(total, 0, out=total)
