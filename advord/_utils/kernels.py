"""Kernels, with the meanings that scikit-learn's ``SVC`` gives them, on dense or sparse rows."""

from collections.abc import Callable, Mapping, Set
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import scipy

from advord._utils.memory import row_blocks, take_rows
from advord._utils.stored import Stored, require
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import check_choice, check_number, issparse

# Past this, gamma (|x|^2 + |z|^2 - 2 x.z) loses digits that a positive semidefinite matrix needs.
LARGEST_SAFE_EXPONENT = 1e4
_DENSE_SHARE = 0.25  # a column this full is quicker to compare as a dense one
_CACHE_BYTES = 2**19
_ROUNDED_EIGENVALUE = 0.05  # of the largest entry: what three decimals do to thousands of rows


class Kernel(Stored, frozen=True, eq=True):
    """``k(x, z)``. Those of the numbers that ``parameters`` does not name have no effect."""

    name: ClassVar[str]
    parameters: ClassVar[tuple[str, ...]] = ()
    distance_power: ClassVar[int] = 2  # gamma has the units of one over this power of X

    gamma: float = 1.0
    degree: int = 3
    coef0: float = 1.0

    def check(self) -> None:
        """Refuse numbers from a model file that no fit would have taken."""
        require(self.gamma > 0, "gamma must be positive")
        require(0 <= self.degree < 2**63, "degree is out of range")

    @property
    def is_surely_psd(self) -> bool:
        return True

    def matrix(self, X: Matrix, Z: Matrix) -> Floats:
        """The kernel between each row of X and each row of Z."""
        raise NotImplementedError

    def gram(self, X: Matrix, rows: Ints) -> Floats:
        """The kernel between these rows of X, checked."""
        X = take_rows(X, rows)
        return self.matrix(X, X) if self.is_surely_psd else checked_gram(self.matrix(X, X))

    def vectors(self, X: Matrix, support: Ints) -> Matrix | None:
        """What ``apply`` needs to keep of these rows of X."""
        return X[support]

    def apply(self, X: Matrix, support: Ints, vectors: Matrix, coef: Floats) -> Floats:
        """``k(X, support vectors) @ coef``, a block of rows at a time."""
        product = np.zeros((X.shape[0], coef.shape[1]))
        if len(coef):
            for rows in row_blocks(X.shape[0], len(coef)):
                product[rows] = self.matrix(X[rows], vectors) @ coef
        return product


class Linear(Kernel, tag="linear"):
    name = "linear"

    def matrix(self, X: Matrix, Z: Matrix) -> Floats:
        return products(X, Z)


class RBF(Kernel, tag="rbf"):
    name = "rbf"
    parameters = ("gamma",)

    def matrix(self, X: Matrix, Z: Matrix) -> Floats:
        return _rbf(X, Z, self.gamma, lambda values: np.exp(values, out=values))

    def gram(self, X: Matrix, rows: Ints) -> Floats:
        from advord._utils.exponential import exponentiate  # needs numba, as predicting must not

        X = take_rows(X, rows)
        return _rbf(X, X, self.gamma, exponentiate)


class Laplacian(Kernel, tag="laplacian"):
    """``exp(-gamma |x - z|_1)``."""

    name = "laplacian"
    parameters = ("gamma",)
    distance_power = 1

    def matrix(self, X: Matrix, Z: Matrix) -> Floats:
        return _decayed(distances(X, Z, 1, self.gamma), self.gamma)


class Matern(Kernel, tag="matern"):
    """``(1 + r) exp(-r)`` of the Euclidean distance ``r``, for the automatic model's dense rows."""

    name = "matern"

    def matrix(self, X: Floats, Z: Floats) -> Floats:
        r = (-2 * X) @ Z.T
        r += squared_lengths(X)[:, None]
        r += squared_lengths(Z)
        np.sqrt(np.maximum(r, 0, out=r), out=r)
        values = np.negative(r)
        np.exp(values, out=values)
        r += 1
        values *= r
        return values


class Polynomial(Kernel, tag="poly"):
    name = "poly"
    parameters = ("gamma", "degree", "coef0")

    @property
    def is_surely_psd(self) -> bool:
        return self.coef0 >= 0

    def matrix(self, X: Matrix, Z: Matrix) -> Floats:
        values = products(X, Z)
        values *= self.gamma
        values += self.coef0
        with np.errstate(over="ignore"):
            values **= self.degree
        return _finite(values)


class Precomputed(Kernel, tag="precomputed"):
    """X holds the kernel itself, with a column for each training row."""

    name = "precomputed"
    is_surely_psd = False

    def gram(self, X: Matrix, rows: Ints) -> Floats:
        X = take_rows(X, rows)
        return checked_gram(X[:, rows] if issparse(X) else take_rows(X.T, rows).T)

    def vectors(self, X: Matrix, support: Ints) -> None:
        return None

    def apply(self, X: Matrix, support: Ints, vectors: Matrix, coef: Floats) -> Floats:
        by_column = np.zeros((X.shape[1], coef.shape[1]))
        np.add.at(by_column, support, coef)  # a bootstrap fold repeats rows
        return X @ by_column


class Objects:
    """Rows that only a callable kernel can read: strings, graphs, or anything else.

    ``items`` keeps the user's own container, so the function gets the type that it was written for.
    """

    def __init__(self, items: Any) -> None:
        if isinstance(items, str | bytes | Mapping | Set) or not hasattr(items, "__len__"):
            raise ValueError(
                f"X must be a sequence with one object for each row; got a {type(items).__name__}."
            )
        self.items = items
        self.shape = (len(items),)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Any) -> "Objects":
        indices = np.arange(len(self))[rows]
        if hasattr(self.items, "shape"):
            return Objects(getattr(self.items, "iloc", self.items)[indices])
        return Objects([self.items[index] for index in indices.tolist()])


def as_given(X: Any) -> Any:
    """The rows as the user's own code expects them."""
    return X.items if isinstance(X, Objects) else X


def is_numeric_table(X: Any) -> bool:
    """Whether X is rows of numbers. NumPy alone would also take graphs of one size for that."""
    if issparse(X):
        return True
    is_nested = isinstance(X, list | tuple)
    if is_nested and not all(isinstance(row, list | tuple) or hasattr(row, "shape") for row in X):
        return False
    try:
        table = np.asarray(X)
    except ValueError:  # rows of several lengths
        return False
    if table.ndim != 2 or table.dtype != object:
        return table.ndim == 2 and table.dtype.kind in "biuf"
    return all(isinstance(cell, Real | np.bool_) for cell in table.flat)


class Custom(Kernel, tag="callable", kw_only=True):
    """The user's function of two sets of rows, which need not be hashable."""

    name = "callable"
    is_surely_psd = False

    function: Callable[..., Any]

    def __hash__(self) -> int:
        return hash(self.name)

    def vectors(self, X: Matrix, support: Ints) -> Matrix:
        return as_given(X[support])

    def matrix(self, X: Matrix, Z: Matrix) -> Floats:
        shape = tuple(rows.shape[0] if issparse(rows) else len(rows) for rows in (X, Z))
        values = self.function(as_given(X), as_given(Z))
        values = values.toarray() if issparse(values) else np.asarray(values)
        if values.shape != shape:
            raise ValueError(
                f"A callable kernel takes {shape[0]} and {shape[1]} rows and returns a matrix of "
                f"shape {shape}; got {values.shape}."
            )
        return _finite(values)


KERNELS = {kind.name: kind for kind in (Linear, RBF, Laplacian, Polynomial, Precomputed)}


def resolve_kernel(
    kernel: Any, gamma: Any, degree: Any, coef0: Any, X: Matrix, sample_weight: Floats
) -> Kernel:
    """Check the parameters, and turn a ``gamma`` of "scale" or "auto" into a number."""
    check_number("degree", degree, integer=True, strict=False)
    check_number("coef0", coef0, minimum=-np.inf)
    if isinstance(gamma, str):
        check_choice("gamma", gamma, ("scale", "auto"))
    else:
        check_number("gamma", gamma)
    if callable(kernel):
        return Custom(function=kernel)
    check_choice("kernel", kernel, KERNELS)
    if not (kind := KERNELS[kernel]).parameters:
        return kind()
    if isinstance(gamma, str):
        variance = _variance(X, sample_weight) if gamma == "scale" else 1.0
        gamma = 1 / (X.shape[1] * variance ** (kind.distance_power / 2)) if variance > 0 else 1.0
    return kind(float(gamma), int(degree), float(coef0))


def checked_gram(gram: Matrix) -> Floats:
    """A symmetric float64 copy of a matrix that must be a Gram matrix up to its rounding."""
    gram = gram.toarray() if issparse(gram) else np.asarray(gram)
    require_square(gram)
    if not np.isfinite(gram).all():
        raise ValueError("The Gram matrix contains NaN or infinity.")
    size = float(np.abs(gram).max(initial=0))
    # Values that were once float32 keep its rounding, whatever their type is now.
    is_single = size < 1e38 and np.array_equal(gram[:10], gram[:10].astype(np.float32))
    rounding = max(size, 1e-300) * (1e-6 if is_single else 1e-9)
    symmetric = np.add(gram, gram.T, dtype=np.float64, order="C")
    symmetric /= 2
    if (skew := 2 * np.abs(gram - symmetric).max(initial=0)) > 10 * rounding:
        raise ValueError(
            f"The Gram matrix is not symmetric: entries differ by up to {skew:.3g}. If that is "
            "rounding, pass (K + K.T) / 2."
        )
    from scipy.linalg.lapack import dpotrf  # slow to import, and a prediction needs none of it

    shifted = symmetric.copy()
    shifted.ravel()[:: len(gram) + 1] += rounding * 4 * np.sqrt(len(gram))
    if dpotrf(shifted.T, lower=1, clean=0, overwrite_a=1)[1]:
        del shifted
        raise ValueError(_why_not_psd(symmetric, size))
    return symmetric


def require_square(gram: Matrix) -> None:
    if gram.ndim != 2 or gram.shape[0] != gram.shape[1]:
        raise ValueError(f"A precomputed Gram matrix must be square; got shape {gram.shape}.")


def _why_not_psd(gram: Floats, size: float) -> str:
    from scipy.linalg import eigvalsh

    lowest = eigvalsh(gram.T, subset_by_index=(0, 0), overwrite_a=True, check_finite=False)[0]
    jitter = f"{2 * abs(lowest):.1g}"  # doubled, so that rounding to one digit leaves enough
    remedy = (
        f"Rounded entries do that: add {jitter} to the diagonal."
        if abs(lowest) < _ROUNDED_EIGENVALUE * size
        else f"Use a valid kernel, clip the negative eigenvalues, or add {jitter} to the diagonal."
    )
    return (
        f"The Gram matrix is not positive semidefinite (PSD): its lowest eigenvalue is "
        f"{lowest:.3g}, beside a largest entry of {size:.3g}, so the problem has no minimum to "
        f"certify. {remedy}"
    )


def _finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise ValueError("The kernel returned NaN or infinity. Standardise the columns.")
    return values


def _variance(X: Matrix, sample_weight: Floats) -> float:
    """The variance of all entries, with each row counted by its weight."""
    shares = sample_weight / (sample_weight.sum() * X.shape[1])
    mean = float((X.T @ shares).sum())
    if issparse(X):
        n_filled = np.diff(X.indptr)
        variance = float(shares.repeat(n_filled) @ (X.data - mean) ** 2)
        variance += float(shares @ (X.shape[1] - n_filled)) * mean * mean
    else:
        blocks = row_blocks(*X.shape)
        variance = sum(float((shares[rows] @ (X[rows] - mean) ** 2).sum()) for rows in blocks)
    if not np.isfinite(variance):
        raise ValueError("The variance of X overflows. Standardise the columns.")
    return variance if np.sqrt(variance) > 1e-14 * abs(mean) else 0.0


def _decayed(apart: Floats, gamma: float) -> Floats:
    apart *= -gamma
    return np.exp(apart, out=apart)


def extended_rows(X: Floats, centre: Floats, gamma: float) -> Floats:
    """Each row as ``(u, 1, -|u|^2 / 2)``, where ``u = sqrt(2 gamma) (x - centre)``."""
    rows = np.empty((len(X), X.shape[1] + 2))
    scaled = (X - centre) * (2 * gamma) ** 0.5
    rows[:, :-2] = scaled
    rows[:, -2] = 1.0
    rows[:, -1] = -0.5 * squared_lengths(scaled)
    return rows


def _rbf(X: Matrix, Z: Matrix, gamma: float, exponentiate: Callable[[Floats], Any]) -> Floats:
    if issparse(X) or issparse(Z):
        return _decayed(distances(X, Z, 2, gamma), gamma)
    centre = Z.sum(axis=0) / len(Z)
    right = extended_rows(Z, centre, gamma)
    if -right[:, -1].min() > LARGEST_SAFE_EXPONENT:
        return _decayed(distances(X, Z, 2, gamma), gamma)
    # One product gives the whole exponent, and each block is still in cache for exp.
    left = right if X is Z else extended_rows(X, centre, gamma)
    right = right.T.copy()
    right[-2] = right[-1]
    right[-1] = 1.0
    values = np.empty((len(X), len(Z)))
    for rows in row_blocks(*values.shape, _CACHE_BYTES * max(1, X.shape[1] // 8)):
        exponentiate(np.matmul(left[rows], right, out=values[rows]).ravel())
    return values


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
    X = scipy.sparse.csc_array(X)
    Z = scipy.sparse.csc_array(Z)
    is_dense = abs(Z).max(axis=0).toarray().ravel() > (LARGEST_SAFE_EXPONENT / gamma) ** (1 / power)
    if power == 1:
        is_dense |= np.diff(Z.indptr) >= _DENSE_SHARE * Z.shape[0]
    by_non_zeros = _sparse_manhattan if power == 1 else _sparse_squared
    total = by_non_zeros(X[:, ~is_dense], Z[:, ~is_dense])
    dense = np.flatnonzero(is_dense)
    for columns in row_blocks(len(dense), Z.shape[0]):
        left = X[:, dense[columns]].tocsr()
        right = Z[:, dense[columns]].toarray(order="C")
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
        left = slice(*X.indptr[column : column + 2])
        right = slice(*Z.indptr[column : column + 2])
        x = X.data[left, None]
        z = Z.data[right]
        total[X.indices[left, None], Z.indices[right]] += np.abs(x - z) - np.abs(x) - np.abs(z)
    return np.maximum(total, 0, out=total)
