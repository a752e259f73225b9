"""Find rows that repeat. As one weighted row they give the same model, for less work."""

import numpy as np
from scipy import sparse

from advord._utils.kernels import Objects
from advord._utils.memory import row_blocks
from advord._utils.typing import Floats, Ints, Matrix

_MOST_DISTINCT = 0.9  # of the rows; with more, merging saves less than a copy of X costs
# A larger table is first probed with this many rows for each root of its length. If each row has
# one twin, 32 pairs meet in the probe.
_ALWAYS_SEARCHED = 5000
_PROBE = 8


def distinct_rows(X: Matrix, rows: Ints, ranks: Ints | None = None) -> tuple[Ints, Ints] | None:
    """The indices in ``rows`` of each kind's first row, and each row's kind; None if few repeat.

    Rows are of a kind if they are equal in X, and in ``ranks``, which has an entry for each.
    """
    if isinstance(X, Objects):
        return None
    n_rows = len(rows)
    ranks = np.zeros(len(rows), np.intp) if ranks is None else ranks
    if n_rows > _ALWAYS_SEARCHED:
        probe = np.random.default_rng(0).choice(n_rows, int(_PROBE * n_rows**0.5), replace=False)
        if _count_distinct(_keys(X, rows[probe], ranks[probe])) == len(probe):
            return None
    keys = _keys(X, rows, ranks)
    if _count_distinct(keys) > _MOST_DISTINCT * n_rows:
        return None
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    originals = firsts[kinds]
    copies = (originals != np.arange(n_rows)).nonzero()[0]
    # Unequal rows can share a key, where one column dwarfs the others. They stay apart.
    for block in row_blocks(len(copies), 1 + X.size // X.shape[0]):
        part = copies[block]
        differs = (X[rows[part]] != X[rows[originals[part]]]).sum(axis=1) > 0
        strangers = part[differs | (ranks[part] != ranks[originals[part]])]
        originals[strangers] = strangers
    is_first = originals == np.arange(n_rows)
    return is_first.nonzero()[0], (is_first.cumsum() - 1)[originals]


def _keys(X: Matrix, rows: Ints, ranks: Ints) -> Floats:
    """A sum that equal rows share. BLAS would round a row differently according to its place."""
    factors = 1 / (2 + np.sin(np.arange(1.0, X.shape[1] + 1)))
    is_few = 2 * len(rows) < X.shape[0]
    X = X[rows] if is_few else X
    sums = X @ factors if sparse.issparse(X) else np.einsum("ij,j->i", X, factors)
    return (sums if is_few else sums[rows]) + ranks


def _count_distinct(keys: Floats) -> int:
    keys = np.sort(keys)
    return 1 + int(np.count_nonzero(keys[1:] != keys[:-1]))
