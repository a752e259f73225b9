"""Nystroem's approximation: the kernel between each row and a few landmarks stands for all of it.

With ``G`` the landmarks' own Gram matrix, the columns ``k(X, landmarks) G^(-1/2)`` have the
kernel's products wherever a landmark is involved.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from advord._utils.kernels import Kernel
from advord._utils.stored import AnyOf, require, require_shape
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import issparse


def choose_landmarks(rows: Ints, count: int, random_state: Any) -> Ints:
    """At most ``count`` of these rows, at random and in their order."""
    from sklearn.utils import check_random_state  # a prediction needs no scikit-learn

    return np.sort(check_random_state(random_state).choice(rows, min(count, len(rows)), False))


def whiten(gram: Floats, least_share: float) -> tuple[Floats, Floats]:
    """The eigenvalues above ``least_share`` of the largest, ascending, and ``G^(-1/2)`` on them."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > least_share * values[-1]
    if not kept.any():
        raise ValueError("The kernel is zero on every landmark, so there is nothing to learn from.")
    return values[kept], vectors[:, kept] / np.sqrt(values[kept])


@dataclass(frozen=True, eq=False)
class Landmarks:
    """``support`` indexes the rows they were drawn from. A precomputed kernel has no vectors."""

    kernel: AnyOf[Kernel]
    support: Ints
    vectors: Matrix | None
    whitening: Floats

    def __post_init__(self) -> None:
        require_shape("whitening", self.whitening, len(self.support), None)
        require(self.whitening.size, "there is no landmark")
        if self.vectors is not None:
            require(self.vectors.shape[:1] == self.support.shape, "a landmark has no vector")

    @classmethod
    def at(cls, kernel: Kernel, X: Matrix, support: Ints, least_share: float) -> Self:
        """The rows ``X[support]`` as landmarks."""
        vectors = kernel.vectors(X, support)
        # Kernel.gram may load a compiler, which so small a matrix does not repay.
        gram = kernel.matrix(vectors, vectors) if kernel.is_surely_psd else kernel.gram(X, support)
        return cls(kernel, support, vectors, whiten(gram, least_share)[1])

    def kernel_values(self, X: Matrix) -> Floats:
        """The kernel between each row of X and each landmark, before whitening."""
        if self.vectors is not None:
            return self.kernel.matrix(X, self.vectors)
        values = X[:, self.support]
        return values.toarray() if issparse(values) else values
