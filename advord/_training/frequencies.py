"""Tell the counts of a frequency table from weights that only give emphasis."""

import numpy as np

from advord._utils.typing import Floats, Ints

_MOST_COUNTS = 2**53


def are_counts(weights: Floats, pattern: Ints, ranks: Ints) -> bool:
    """Whether this is a frequency table: whole weights, mostly on rows that differ in label alone.

    Holding out a whole row of such a table would hide its label from its own cell. Any other
    weight is emphasis, and dealing it among the folds would test a row on itself. ``pattern``
    numbers the distinct rows from 0.
    """
    if (weights != np.round(weights)).any() or weights.sum() > _MOST_COUNTS:
        return False
    n_labels = np.bincount(np.unique([pattern, ranks], axis=1)[0])
    return bool(np.average(n_labels[pattern] > 1, weights=weights) > 0.5)
