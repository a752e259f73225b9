"""Nystroem's approximation: the kernel between each row and a few landmarks stands for all of it.

With ``G`` the landmarks' own Gram matrix, the columns ``k(X, landmarks) G^(-1/2)`` have the
kernel's products wherever a landmark is involved.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy

from advord._utils.kernels import Kernel, Precomputed, checked_gram
from advord._utils.stored import AnyOf, require, require_shape
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import dense, issparse

# The least share of a landmark's squared length that must lie outside the span of the others.
# Moments are whitened on both sides, which magnifies their rounding by one over this.
_LEAST_NOVELTY = 1e-6
_ZERO_KERNEL = "The kernel is zero on every landmark, so there is nothing to learn from."


def choose_landmarks(rows: Ints, count: int, random_state: Any) -> Ints:
    """At most ``count`` of these rows, at random and in their order."""
    from sklearn.utils import check_random_state  # a prediction needs no scikit-learn

    return np.sort(check_random_state(random_state).choice(rows, min(count, len(rows)), False))


def whiten(gram: Floats, least_share: float) -> tuple[Floats, Floats]:
    """The eigenvalues above ``least_share`` of the largest, ascending, and ``G^(-1/2)`` on them."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > least_share * values[-1]
    if not kept.any():
        raise ValueError(_ZERO_KERNEL)
    return values[kept], vectors[:, kept] / np.sqrt(values[kept])


@dataclass(frozen=True, eq=False)
class Landmarks:
    """``support`` indexes the rows they were drawn from. A precomputed kernel has no vectors."""

    kernel: AnyOf[Kernel]
    support: Ints
    vectors: Matrix | None
    whitening: Floats

    @classmethod
    def among(cls, kernel: Kernel, X: Matrix, rows: Ints) -> Self:
        """Those of these rows of X that the others do not already span in the kernel's space.

        A pivoted Cholesky factor finds them, at a tenth of the cost of ``whiten``.
        """
        from scipy.linalg import lapack  # slow to import, and a prediction needs none of it

        vectors = kernel.vectors(X, rows)
        if vectors is None:
            gram = kernel.gram(X, rows)
        else:
            vectors = _in_float64(vectors)
            gram = kernel.matrix(vectors, vectors)  # Kernel.gram may have to load a compiler
            gram = gram if kernel.is_surely_psd else checked_gram(gram)
        if not (is_nonzero := gram.diagonal() > 0).any():
            raise ValueError(_ZERO_KERNEL)
        lengths = np.sqrt(np.where(is_nonzero, gram.diagonal(), 1.0))
        cosines = gram / lengths / lengths[:, None]
        np.fill_diagonal(cosines, is_nonzero)
        factor, pivots, rank, _ = lapack.dpstrf(cosines, tol=_LEAST_NOVELTY)
        inverse = lapack.dtrtri(np.triu(factor[:rank, :rank]))[0]
        kept = np.sort(pivots[:rank] - 1)
        whitening = inverse[np.argsort(pivots[:rank])] / lengths[kept, None]
        return cls(kernel, rows[kept], None if vectors is None else vectors[kept], whitening)

    def check(self, n_features: int) -> None:
        """Refuse parts that do not fit together, as a damaged file may have."""
        self.kernel.check()
        require(self.support.ndim == 1 and len(self.support), "there is no landmark")
        require_shape("whitening", self.whitening, len(self.support), len(self.support))
        if isinstance(self.kernel, Precomputed):
            require(self.vectors is None, "a precomputed kernel has no vectors")
            require(np.isin(self.support, range(n_features)).all(), "support is out of range")
        else:
            require_shape("vectors", self.vectors, len(self.support), n_features)

    def kernel_values(self, X: Matrix) -> Floats:
        """The kernel between each row of X and each landmark, before whitening."""
        if self.vectors is not None:
            return self.kernel.matrix(_in_float64(X), self.vectors)
        return dense(_in_float64(X[:, self.support]))


def _in_float64(X: Matrix) -> Matrix:
    if issparse(X):  # a copy, because SciPy sorts a matrix's entries in place
        return scipy.sparse.csr_array(X, dtype=np.float64, copy=True)
    return X if X.dtype == object else np.asarray(X, dtype=np.float64)
