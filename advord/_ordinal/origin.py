"""Keep the digits of a linear model whose columns lie far from zero.

Near 1.7e12, ``w.x`` and a threshold are each rounded to 2e-4, and so is their difference. Such a
model is trained on ``x - origin``, which is exact, and predicts from it too.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from advord._utils.memory import row_blocks
from advord._utils.typing import Floats, Matrix
from advord._utils.validation import issparse

_FAR = 1e4  # standard deviations from zero; a nearer column costs a score at most four digits
_SMALL = 1e2  # the penalty keeps weights too small for a mean below this to cost more


def find_origin(X: Matrix, shares: Floats, means: Floats) -> Floats | None:
    """The mean of each column that is far from zero, and 0 for the rest. None if none is."""
    origin, large = np.zeros(len(means)), np.flatnonzero(np.abs(means) > _SMALL)
    if not len(large):
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        if issparse(X):
            relative = X[:, large] @ scipy.sparse.diags_array(1 / means[large])
            squares = relative.power(2).T @ shares
        else:
            blocks = row_blocks(len(X), len(large))
            squares = sum(shares[b] @ (X[b][:, large] / means[large]) ** 2 for b in blocks)
    far = large[squares - 1 < _FAR**-2]
    origin[far] = means[far]
    return origin if len(far) else None


def moved(X: Matrix, origin: Floats) -> Matrix:
    """``X - origin``. Sparse rows stay sparse, since the far columns are full already."""
    if not issparse(X):
        return np.subtract(X, origin, order="C")
    ones = scipy.sparse.csr_array(np.ones((X.shape[0], 1)))
    return X - ones @ scipy.sparse.csr_array(origin[None, :])


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a model measures its rows from. ``remainders`` is what rounding took off its offsets.

    ``sign`` is 1 for thresholds, which rise with the scores, and -1 for intercepts.
    """

    point: Floats
    remainders: Floats

    @classmethod
    def at(cls, point: Floats, coef: Floats, offsets: Floats, sign: int) -> tuple["Origin", Floats]:
        """From the offsets that go with ``x - point``: the origin, and the offsets for ``x``."""
        shift = sign * _scores_of(point, coef)
        rounded, finite = offsets + shift, np.isfinite(offsets)
        lost = np.subtract(offsets, rounded - shift, out=np.zeros(len(offsets)), where=finite)
        return cls(point, lost), rounded

    def terms(self, X: Matrix, coef: Floats, offsets: Floats, sign: int) -> tuple[Floats, Floats]:
        """The scores of ``X - point``, and the offsets that go with them."""
        if issparse(X):
            scores = moved(X, self.point) @ coef.T
        else:
            scores = np.vstack([moved(X[b], self.point) @ coef.T for b in row_blocks(*X.shape)])
        # Offsets that were assigned after the fit owe nothing to its rounding.
        is_own = np.abs(self.remainders) <= np.finfo(float).eps * np.abs(offsets)
        return scores, offsets - sign * _scores_of(self.point, coef) + self.remainders * is_own


def _scores_of(point: Floats, coef: Floats) -> Floats:
    """``coef @ point``, rounded alike on every machine, as the remainders require."""
    far = np.flatnonzero(point)
    return np.array([math.fsum(terms) for terms in np.asarray(coef)[:, far] * point[far]])
