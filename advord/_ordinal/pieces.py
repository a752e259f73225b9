"""A game's value as a maximum of affine functions of the potentials.

The value is ``max_q q.f + min_a (L q)_a`` over distributions ``q``. The second term is concave and
piecewise linear, so the maximum is reached at one of its finitely many corners.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache

import numpy as np

from advord._ordinal.corners import list_corners, require_few_entries
from advord._ordinal.rational import as_fractions, as_integers
from advord._utils.typing import Exact, Floats
from advord.exceptions import ProblemTooLargeError

MAX_PIECES = 5000
WITHOUT_PIECES = (
    "At any size, fit the absolute loss or WeightedAbsolute with temperature=1, and take the "
    "cheapest action under predict_proba; or merge levels until the loss has fewer pieces."
)
_SIMPLE_DENOMINATOR = 10**6
_ROUNDING = Fraction(1, 2**48)  # sixteen units in the last place


@dataclass(frozen=True, eq=False)
class Pieces:
    """The value is the mean, over equal groups of rows, of ``max(corners @ f + offsets)``."""

    corners: Floats
    offsets: Floats
    n_groups: int = 1

    @classmethod
    def at(cls, corners: Floats, matrix: Floats) -> "Pieces":
        """One piece for each of these distributions, under the loss ``matrix``."""
        return cls(corners, (corners @ matrix.T).min(axis=1))


def enumerate_pieces(matrix: Floats) -> Pieces | None:
    """The pieces of any loss matrix, or None if they are too many or too much work to list."""
    corners = _corners(matrix.tobytes(), matrix.shape[1])
    return None if corners is None else Pieces.at(corners, matrix)


@lru_cache(maxsize=4)  # every fold of a search asks again
def _corners(entries: bytes, n_classes: int) -> Floats | None:
    matrix = np.frombuffer(entries).reshape(-1, n_classes)
    try:
        require_few_entries(*matrix.shape)
        weights, _ = list_corners(as_integers(_unrounded_regret(matrix))[0])
    except ProblemTooLargeError:
        return None
    corners = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float64)
    # Rounding in the matrix can still have split a corner into several that are as good as equal.
    corners[corners < 1e-12] = 0
    corners = corners[np.unique(corners.round(11), axis=0, return_index=True)[1]]
    return corners / corners.sum(axis=1, keepdims=True) if len(corners) <= MAX_PIECES else None


def _unrounded_regret(matrix: Floats) -> Exact:
    """The matrix shifted and scaled, which moves no corner, with its simple fractions restored.

    In floats 0.1 + 0.2 is not 0.3, and every tie that breaks so would multiply the corners.
    """
    floors = matrix.min(axis=0)
    spread = max(as_fractions("loss", matrix.max(axis=0)) - as_fractions("loss", floors)) or 1

    @cache
    def unrounded(entry: float, floor: float) -> Fraction:
        regret = (Fraction(entry) - Fraction(floor)) / spread
        simple = regret.limit_denominator(_SIMPLE_DENOMINATOR)
        rounding = _ROUNDING * Fraction(max(abs(entry), abs(floor))) / spread
        return simple if abs(simple - regret) <= rounding else regret

    return np.frompyfunc(unrounded, 2, 1)(matrix, floors)
