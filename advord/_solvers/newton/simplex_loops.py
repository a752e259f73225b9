"""The compiled sweeps of ``SimplexEnvelope``. Each fills the arrays that it is given last.

Arrays have the examples along their last axis, and the loops take a chunk of examples at a time,
so that even the projection on the simplex runs in SIMD. They neither slice nor allocate, which
numba compiles slowly, and their offsets are unsigned, which spares it a test at each use.
"""

from typing import TypeAlias

import numpy as np

from advord._utils.jit import compiled, helper
from advord._utils.typing import Floats, Ints

# Affine functions of the scores: the scores that each reads and their weights, padded with zeros to
# (n_functions, width), and the offsets.
Affine: TypeAlias = tuple[Ints, Floats, Floats]
# For a chunk: the values of a group's pieces, their excesses, and three rows of scratch.
Workspace: TypeAlias = tuple[Floats, Floats, Floats]

_CHUNK = 176  # examples whose pieces stay in the first-level cache
_ROUNDING_PIVOT = 1e-12  # relative to the trace


def workspace(size: int) -> Workspace:
    return np.empty((size, _CHUNK)), np.empty((size, _CHUNK)), np.empty((3, _CHUNK))


@helper
def _chunk(start: int, n_rows: int) -> tuple[np.uintp, np.uintp]:
    return np.uintp(start), np.uintp(_CHUNK if start + _CHUNK < n_rows else n_rows - start)


@helper
def _fill(pieces: Affine, first: int, scores: Floats, at: int, n: int, values: Floats) -> None:
    """The values of the group of pieces from ``first``, on the ``n`` examples from ``at``."""
    columns, weights, offsets = pieces
    for m in range(len(values)):
        for a in range(columns.shape[1]):
            column = columns[first + m, a]
            weight = weights[first + m, a]
            offset = offsets[first + m]
            if a == 0 or weight != 0.0:
                for i in range(n):
                    values[m, i] = (values[m, i] if a else offset) + weight * scores[column, at + i]


@helper
def _project(
    multipliers: Floats, first: int, sharpness: float, at: int, n: int, work: Workspace
) -> None:
    """Make the excess's positive part the projection of ``multipliers + sharpness * values``.

    This is Michelot's method: raise a level to the mean excess of the pieces above it, until none
    drops out. Measuring from the highest piece makes a lone piece's weight exactly 1.
    """
    values, excess, rows = work
    for m in range(len(values)):
        for i in range(n):
            excess[m, i] = moved = multipliers[first + m, at + i] + sharpness * values[m, i]
            rows[0, i] = moved if (m == 0) | (moved > rows[0, i]) else rows[0, i]
            rows[1, i] = -1.0
            rows[2, i] = 0.0
    for m in range(len(values)):
        for i in range(n):
            excess[m, i] = shifted = excess[m, i] - rows[0, i]
            rows[1, i] += shifted if shifted > -1.0 else 0.0
            rows[2, i] += 1.0 if shifted > -1.0 else 0.0
    for i in range(n):
        level = rows[1, i] / rows[2, i]
        before = rows[2, i]
        while before > 2.0:  # two pieces are settled by the first pass
            total = -1.0
            remaining = 0.0
            for m in range(len(values)):
                total += excess[m, i] if excess[m, i] > level else 0.0
                remaining += excess[m, i] > level
            level = total / remaining
            before = remaining if remaining < before else 0.0
        rows[1, i] = level
    for m in range(len(values)):
        for i in range(n):
            excess[m, i] -= rows[1, i]


@compiled
def evaluate(
    pieces: Affine,
    work: Workspace,
    scores: Floats,
    multipliers: Floats,
    sharpness: float,
    estimate: Floats,
    row_C: Floats,
    slopes: Floats,
    by_piece: Floats,
    active: Ints,
    maxima: Floats,
    excesses: Floats,
    begin: int,
    end: int,
) -> tuple[float, float]:
    """The slackness and the squared moves; the gradient; and each example's sum of maxima.

    If ``excesses`` has rows, fill that instead: with the best multipliers where they are positive,
    and elsewhere with how far short they fall. One function for both compiles in half the time.
    It covers the examples from ``begin`` to ``end``.
    """
    (columns, weights, _) = pieces
    (values, excess, top) = work
    slackness = moves = 0.0
    for start in range(begin, end, _CHUNK):
        at, n = _chunk(start, end)
        for first in range(0, len(multipliers), len(values)):
            _fill(pieces, first, scores, at, n, values)
            _project(multipliers, first, sharpness, at, n, work)
            if len(excesses):
                for m in range(len(values)):
                    for i in range(n):
                        excesses[first + m, at + i] = excess[m, i]
                continue
            for m in range(len(values)):
                for i in range(n):
                    top[0, i] = values[m, i] if (m == 0) | (values[m, i] > top[0, i]) else top[0, i]
            for i in range(n):
                maxima[at + i] += top[0, i]
            for m in range(len(values)):
                piece = first + m
                total = 0.0
                for i in range(n):
                    row = at + i
                    share = excess[m, i] if excess[m, i] > 0.0 else 0.0
                    active[row] += (share != estimate[piece, row]) | ((share > 0.0) & (share < 1.0))
                    excess[m, i] = weighted = row_C[row] * share
                    move = share - multipliers[piece, row]
                    total += weighted
                    slackness += weighted * (top[0, i] - values[m, i])
                    moves += row_C[row] * move * move
                by_piece[piece] += total
                for a in range(columns.shape[1] if total > 0.0 else 0):
                    column = columns[piece, a]
                    weight = weights[piece, a]
                    for i in range(n):
                        slopes[column, at + i] += weight * excess[m, i]
    return slackness, moves


@compiled
def secants(excess: Floats, estimate: Floats, min_secant: float, slopes: Floats) -> None:
    """1 for a piece that is kept; else the slope of the secant back to its estimate."""
    for m in range(len(excess)):
        for i in range(excess.shape[1]):
            slope = estimate[m, i] / (estimate[m, i] - excess[m, i] + 1e-300)
            slopes[m, i] = 1.0 if excess[m, i] > 0.0 else (slope if slope > min_secant else 0.0)


@compiled
def move_estimate(
    rates: Affine,
    work: Workspace,
    d_scores: Floats,
    sharpness: float,
    excess: Floats,
    slopes: Floats,
    share: float,
    estimate: Floats,
) -> None:
    """Go ``share`` of the way to the multipliers that the linearised projection predicts."""
    target, _, sums = work  # of the slopes times the rates, of the slopes, and of the targets
    for start in range(0, d_scores.shape[1], _CHUNK):
        at, n = _chunk(start, d_scores.shape[1])
        for first in range(0, len(excess), len(target)):
            _fill(rates, first, d_scores, at, n, target)
            for m in range(len(target)):
                for i in range(n):
                    slope = slopes[first + m, at + i]
                    sums[0, i] = (sums[0, i] if m else 0.0) + slope * target[m, i]
                    sums[1, i] = (sums[1, i] if m else 0.0) + slope
                    sums[2, i] = 0.0
            for m in range(len(target)):
                for i in range(n):
                    best = excess[first + m, at + i]
                    slope = slopes[first + m, at + i]
                    linear = best if best > 0.0 else 0.0
                    linear += sharpness * slope * (target[m, i] - sums[0, i] / sums[1, i])
                    target[m, i] = linear = linear if linear > 0.0 else 0.0
                    sums[2, i] += linear
            for m in range(len(target)):
                for i in range(n):
                    slope = slopes[first + m, at + i]
                    expected = estimate[first + m, at + i]
                    moved = share * target[m, i] / sums[2, i] + (1.0 - share) * expected
                    # A lone piece, or a dropped one, has settled: its slope is its weight.
                    is_moving = (slope > 0.0) & (slope < sums[1, i])
                    settled = slope if slope < 1.0 else 1.0
                    estimate[first + m, at + i] = moved if is_moving else settled


@compiled
def lead(
    pieces: Affine, work: Workspace, scores: Floats, multipliers: Floats, least: Floats
) -> None:
    """By how much the pieces that hold all of a group's weight exceed the others."""
    values, _, best = work  # the holder's value, and its best rival's
    for start in range(0, len(least), _CHUNK):
        at, n = _chunk(start, len(least))
        for first in range(0, len(multipliers), len(values)):
            _fill(pieces, first, scores, at, n, values)
            for i in range(n):
                best[0, i] = best[1, i] = -np.inf
            for m in range(len(values)):
                for i in range(n):
                    value = values[m, i]
                    holds = multipliers[first + m, at + i] == 1.0
                    best[0, i] = value if holds else best[0, i]
                    best[1, i] = value if (value > best[1, i]) & (not holds) else best[1, i]
            for i in range(n):
                margin = best[0, i] - best[1, i]
                least[at + i] = margin if margin < least[at + i] else least[at + i]


@compiled
def factor(
    corners: Floats,
    size: int,
    slopes: Floats,
    scales: Floats,
    mean: Floats,
    owners: Ints,
    contrasts: Floats,
) -> None:
    """Write each example's Hessian in its potentials as squares. ``mean`` is scratch.

    That Hessian is the scatter of each group's corners about their mean, weighted by ``slopes``. By
    Welford's update, each corner after the first adds one square.
    """
    count = 0
    for i in range(len(scales)):
        for first in range(0, len(slopes), size):
            total = 0.0
            for m in range(first, first + size):
                slope = slopes[m, i]
                if slope > 0.0:
                    share = slope / (total + slope)
                    root = np.sqrt(scales[i] * total * share)
                    for j in range(len(mean)):
                        change = corners[m, j] - (mean[j] if total else 0.0)
                        contrasts[count, j] = root * change
                        mean[j] = corners[m, j] - (1.0 - share) * change
                    owners[count] = i
                    count = count + (total > 0.0)
                    total = total + slope


@compiled
def compress(hessian: Floats, owners: Ints, contrasts: Floats) -> int:
    """Factor each example's squares anew, in place, as fewer than the labels; count them all.

    This is Cholesky's method, passing over pivots that are only rounding. ``hessian`` is scratch.
    """
    n_classes = len(hessian)
    first = 0
    count = 0
    for stop in range(1, len(owners) + 1):
        if stop < len(owners) and owners[stop] == owners[first]:
            continue
        owner = owners[first]
        limit = count + min(stop - first, n_classes - 1)
        trace = 0.0
        for a in range(n_classes):
            for b in range(a, n_classes):
                hessian[a, b] = 0.0
        for t in range(first, stop):
            for a in range(n_classes):
                trace += contrasts[t, a] * contrasts[t, a]
                for b in range(a, n_classes if contrasts[t, a] else 0):
                    hessian[a, b] += contrasts[t, a] * contrasts[t, b]
        for a in range(n_classes):
            if hessian[a, a] > _ROUNDING_PIVOT * trace and count < limit:
                scale = 1.0 / np.sqrt(hessian[a, a])
                for b in range(n_classes):
                    contrasts[count, b] = hessian[a, b] * scale if b >= a else 0.0
                for b in range(a + 1, n_classes):
                    for c in range(b, n_classes):
                        hessian[b, c] -= contrasts[count, b] * contrasts[count, c]
                owners[count] = owner
                count = count + 1
        first = stop
    return count
