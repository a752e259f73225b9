"""A game's value as a maximum of affine functions of the potentials.

The value is ``max_q q.f + min_a (L q)_a`` over distributions ``q``. The second term, the Bayes
risk, is concave and piecewise linear, so the maximum is reached at one of its corners.

The double description method lists them exactly. The pairs (q, t) with ``q >= 0`` and
``t <= (L q)_a`` for each action form a cone. Its extreme rays are the corners, and one that points
straight down. The method starts from the cone of one action and cuts it by each other in turn. A
cut drops the rays beyond it, and adds one wherever it crosses an edge (Motzkin, Raiffa, Thompson
and Thrall, 1953). Ties need no special care.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import gcd

import numpy as np

from advord._ordinal.simplex import as_integers, unrounded_costs
from advord._utils.memory import row_blocks
from advord._utils.typing import Exact, Floats, Ints
from advord.exceptions import ProblemTooLargeError

MAX_PIECES = 5000
WITHOUT_PIECES = (
    "At any size, the default temperature gives probabilities and the cheapest action under them; "
    "or merge levels until the loss has fewer pieces."
)
MAX_CORNERS = 10_000
MAX_ENTRIES = 40_000
# Work is counted, never timed, so that a call takes the same path on every machine. Its unit is
# one operation on a small Python integer.
MAX_WORK = 40_000_000
_WORK_PER_CUT_RAY = 500
_FLOPS_PER_UNIT = 1000
_BITS_PER_UNIT = 128  # multiplying takes time in the square of the length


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
        weights, _ = list_corners(as_integers(unrounded_costs(matrix))[0])
    except ProblemTooLargeError:
        return None
    corners = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float64)
    # Rounding in the matrix can still have split a corner into several that are as good as equal.
    corners[corners < 1e-12] = 0
    corners = corners[np.unique(corners.round(11), axis=0, return_index=True)[1]]
    return corners / corners.sum(axis=1, keepdims=True) if len(corners) <= MAX_PIECES else None


@dataclass
class _Budget:
    left: float

    def spend(self, work: float) -> None:
        self.left -= work
        if self.left < 0:
            raise ProblemTooLargeError("listing its pieces takes too much work")


def require_few_entries(n_actions: int, n_classes: int) -> None:
    """Refuse a matrix before the cost of making it exact."""
    if n_actions * n_classes > MAX_ENTRIES:
        raise ProblemTooLargeError(f"its matrix has more than {MAX_ENTRIES:,} entries")


def list_corners(matrix: Exact) -> tuple[Exact, np.ndarray]:
    """For a matrix of integers: each corner as K whole weights, and a mask of its Bayes actions.

    Past a limit this raises ``ProblemTooLargeError``, with a clause that says which.
    """
    n_classes = matrix.shape[1]
    budget = _Budget(MAX_WORK)
    regret = matrix - matrix.min(axis=0)
    # A cautious action, such as abstaining, cuts off much that the others would only subdivide.
    first, *others = np.argsort(regret.max(axis=1), kind="stable")
    # A ray is held as its slack in every constraint: q, then (L q)_a - t.
    rays = np.zeros((n_classes + 1, sum(matrix.shape)), dtype=object)
    rays[0, n_classes:] = 1
    rays[1:] = np.hstack([np.eye(n_classes, dtype=int), (regret - regret[first]).T])
    signs = np.sign(rays).astype(np.int8)
    imposed = [*range(n_classes), n_classes + first]
    for constraint in (n_classes + action for action in others):
        side = signs[:, constraint]
        kept = side >= 0
        added = []
        n_corners = kept.sum() - 1
        for cut, inside in _crossed_edges(signs[:, imposed] == 0, side, n_classes, budget):
            if (n_corners := n_corners + len(inside)) > MAX_CORNERS:
                raise ProblemTooLargeError(f"listing its pieces passes {MAX_CORNERS:,} of them")
            added.append(_crossings(rays[cut], rays[inside], constraint, budget))
        rays = np.vstack([rays[kept], *added])
        signs = np.vstack([signs[kept], np.sign(rays[kept.sum() :]).astype(np.int8)])
        budget.spend(rays.size / 8)
        imposed.append(constraint)
    return rays[1:, :n_classes], signs[1:, n_classes:] == 0


def _crossed_edges(
    tight: np.ndarray, side: np.ndarray, n_classes: int, budget: _Budget
) -> Iterator[tuple[int, Ints]]:
    """Each ray on the negative ``side``, with its neighbours on the positive one.

    Two rays are neighbours if no third is tight on every constraint that they share. They then
    share at least K - 1, and that is enough if one of them is tight on just K.
    """
    counts = tight.astype(np.float32)  # sums of these are exact
    beyond = np.flatnonzero(side < 0)
    budget.spend(len(beyond) * (_WORK_PER_CUT_RAY + tight.size / _FLOPS_PER_UNIT))
    for block in row_blocks(len(beyond), len(tight)):
        near = counts[beyond[block]] @ counts.T >= n_classes - 1
        for cut, mask in zip(beyond[block], near, strict=True):
            mask[cut] = False
            candidates = np.flatnonzero(mask)
            inside = candidates[side[candidates] > 0]
            if tight[cut].sum() > n_classes:
                shared = counts[candidates] * counts[cut]
                budget.spend(shared.size * (len(inside) + 100) / _FLOPS_PER_UNIT)
                overlaps = counts[inside] @ shared.T
                own = counts[inside] @ counts[cut]
                inside = inside[(overlaps == own[:, None]).sum(axis=1) == 1]
            if len(inside):
                yield cut, inside


def _crossings(beyond: Exact, inside: Exact, constraint: int, budget: _Budget) -> Exact:
    """Where the edges from one ray to several others meet a constraint, in lowest terms."""
    slacks = inside[:, constraint, None]
    bits = beyond[constraint].bit_length() + slacks.max().bit_length()
    budget.spend(4 * inside.size * (1 + bits / _BITS_PER_UNIT + (bits / _BITS_PER_UNIT) ** 2 / 8))
    rays = slacks * beyond - beyond[constraint] * inside
    return rays // np.array([[gcd(*ray)] for ray in rays.tolist()], dtype=object)
