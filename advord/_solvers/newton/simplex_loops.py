"""The compiled sweeps of ``SimplexEnvelope``. Each fills the arrays that it is given last.

Arrays have the examples along their last axis, and the loops take a chunk of examples at a time,
so that even the projection on the simplex runs in SIMD.
"""

from typing import TypeAlias

import numpy as np

from advord._jit import compiled
from advord._typing import Floats, Ints

# Affine functions of the scores: the scores that each reads and their weights, padded with zeros to
# (n_functions, width), and the offsets.
Affine: TypeAlias = tuple[Ints, Floats, Floats]

_CHUNK = 176  # examples whose pieces stay in the first-level cache
_ROUNDING_PIVOT = 1e-10  # the entries are of order 1


@compiled
def _fill(pieces: Affine, first: int, scores: Floats, start: int, n: int, values: Floats) -> None:
    """The values of the group of pieces from ``first``, on the ``n`` examples from ``start``."""
    columns, weights, offsets = pieces
    for m in range(len(values)):
        for a in range(columns.shape[1]):
            source, weight = scores[columns[first + m, a]][start:], weights[first + m, a]
            if a == 0:
                offset = offsets[first + m]
                for i in range(n):
                    values[m, i] = offset + weight * source[i]
            elif weight != 0.0:
                for i in range(n):
                    values[m, i] += weight * source[i]


@compiled
def _project(
    values: Floats,
    current: Floats,
    penalty: float,
    start: int,
    n: int,
    work: Floats,
    excess: Floats,
) -> None:
    """Make the positive part of ``excess`` the projection of ``current + penalty * values``.

    This is Michelot's method: raise a level to the mean excess of the pieces above it, until none
    drops out. Measuring from the highest piece makes a lone piece's weight exactly 1.
    """
    top, level, count = work[0], work[1], work[2]
    for i in range(n):
        top[i], level[i], count[i] = -np.inf, -1.0, 0.0
    for m in range(len(values)):
        previous = current[m][start:]
        for i in range(n):
            moved = previous[i] + penalty * values[m, i]
            excess[m, i] = moved
            top[i] = moved if moved > top[i] else top[i]
    for m in range(len(values)):
        for i in range(n):
            shifted = excess[m, i] - top[i]
            excess[m, i] = shifted
            level[i] += shifted if shifted > -1.0 else 0.0
            count[i] += 1.0 if shifted > -1.0 else 0.0
    for i in range(n):
        level[i] /= count[i]
    for i in range(n):
        before = count[i]
        while before > 2.0:  # two pieces are settled by the first pass
            total, remaining = -1.0, 0.0
            for m in range(len(values)):
                total += excess[m, i] if excess[m, i] > level[i] else 0.0
                remaining += excess[m, i] > level[i]
            level[i] = total / remaining
            before = remaining if remaining < before else 0.0
    for m in range(len(values)):
        for i in range(n):
            excess[m, i] -= level[i]


@compiled
def evaluate(
    pieces: Affine,
    size: int,
    scores: Floats,
    multipliers: Floats,
    penalty: float,
    estimate: Floats,
    row_C: Floats,
    slopes: Floats,
    by_piece: Floats,
    active: Ints,
) -> tuple[float, float, float]:
    """The sums of the groups' maxima, slackness and squared moves; and the gradient."""
    columns, weights, _ = pieces
    values, excess, work = np.empty((size, _CHUNK)), np.empty((size, _CHUNK)), np.empty((3, _CHUNK))
    maxima = slackness = moves = 0.0
    for start in range(0, len(row_C), _CHUNK):
        n, c, flags, top = (min(_CHUNK, len(row_C) - start), row_C[start:], active[start:], work[0])
        for first in range(0, len(multipliers), size):
            _fill(pieces, first, scores, start, n, values)
            _project(values, multipliers[first:], penalty, start, n, work, excess)
            for m in range(size):
                for i in range(n):
                    top[i] = values[m, i] if (m == 0) | (values[m, i] > top[i]) else top[i]
            for i in range(n):
                maxima += c[i] * top[i]
            for m in range(size):
                previous, expected = multipliers[first + m][start:], estimate[first + m][start:]
                total = 0.0
                for i in range(n):
                    share = excess[m, i] if excess[m, i] > 0.0 else 0.0
                    flags[i] += (share != expected[i]) | ((share > 0.0) & (share < 1.0))
                    excess[m, i] = c[i] * share
                    total += c[i] * share
                    slackness += c[i] * share * (top[i] - values[m, i])
                    moves += c[i] * (share - previous[i]) ** 2
                by_piece[first + m] += total
                for a in range(columns.shape[1] if total > 0.0 else 0):
                    target, weight = slopes[columns[first + m, a]][start:], weights[first + m, a]
                    for i in range(n):
                        target[i] += weight * excess[m, i]
    return maxima, slackness, moves


@compiled
def excesses(
    pieces: Affine, size: int, scores: Floats, multipliers: Floats, penalty: float, out: Floats
) -> None:
    """The best multipliers where they are positive, and elsewhere how far short they fall."""
    values, excess, work = np.empty((size, _CHUNK)), np.empty((size, _CHUNK)), np.empty((3, _CHUNK))
    for start in range(0, scores.shape[1], _CHUNK):
        n = min(_CHUNK, scores.shape[1] - start)
        for first in range(0, len(multipliers), size):
            _fill(pieces, first, scores, start, n, values)
            _project(values, multipliers[first:], penalty, start, n, work, excess)
            for m in range(size):
                target = out[first + m][start:]
                for i in range(n):
                    target[i] = excess[m, i]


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
    size: int,
    d_scores: Floats,
    penalty: float,
    excess: Floats,
    slopes: Floats,
    share: float,
    estimate: Floats,
) -> None:
    """Go ``share`` of the way to the multipliers that the linearised projection predicts."""
    target, work = np.empty((size, _CHUNK)), np.empty((3, _CHUNK))
    mean, weight, total = work[0], work[1], work[2]
    for start in range(0, d_scores.shape[1], _CHUNK):
        n = min(_CHUNK, d_scores.shape[1] - start)
        for first in range(0, len(excess), size):
            _fill(rates, first, d_scores, start, n, target)
            for i in range(n):
                mean[i], weight[i], total[i] = 0.0, 0.0, 0.0
            for m in range(size):
                slope = slopes[first + m][start:]
                for i in range(n):
                    mean[i] += slope[i] * target[m, i]
                    weight[i] += slope[i]
            for i in range(n):
                mean[i] /= weight[i]
            for m in range(size):
                slope, best = slopes[first + m][start:], excess[first + m][start:]
                for i in range(n):
                    linear = best[i] if best[i] > 0.0 else 0.0
                    linear += penalty * slope[i] * (target[m, i] - mean[i])
                    target[m, i] = linear if linear > 0.0 else 0.0
                    total[i] += target[m, i]
            for m in range(size):
                slope, expected = slopes[first + m][start:], estimate[first + m][start:]
                for i in range(n):
                    moved = share * target[m, i] / total[i] + (1.0 - share) * expected[i]
                    # A lone piece, or a dropped one, has settled: its slope is its weight.
                    expected[i] = moved if 0.0 < slope[i] < weight[i] else min(slope[i], 1.0)


@compiled
def lead(pieces: Affine, size: int, scores: Floats, multipliers: Floats, least: Floats) -> None:
    """By how much the pieces that hold all of a group's weight exceed the others."""
    values, own, rival = np.empty((size, _CHUNK)), np.empty(_CHUNK), np.empty(_CHUNK)
    for start in range(0, len(least), _CHUNK):
        n, lowest = min(_CHUNK, len(least) - start), least[start:]
        for first in range(0, len(multipliers), size):
            _fill(pieces, first, scores, start, n, values)
            for i in range(n):
                own[i], rival[i] = -np.inf, -np.inf
            for m in range(size):
                current = multipliers[first + m][start:]
                for i in range(n):
                    value, holds = values[m, i], current[i] == 1.0
                    own[i] = value if holds else own[i]
                    rival[i] = value if (value > rival[i]) & (not holds) else rival[i]
            for i in range(n):
                lowest[i] = min(lowest[i], own[i] - rival[i])


@compiled
def factor(
    corners: Affine, size: int, slopes: Floats, scales: Floats, owners: Ints, contrasts: Floats
) -> int:
    """Write each example's Hessian in its potentials as squares, and count them.

    That Hessian is the scatter of each group's corners about their mean, weighted by ``slopes``.
    """
    labels, shares, _ = corners
    n_classes, used = contrasts.shape[1], 0
    hessian, mean = np.zeros((n_classes, n_classes)), np.zeros(n_classes)
    touched, kept = np.empty(n_classes, np.uintp), np.empty(size, np.uintp)
    for i in range(len(scales)):
        rank = 0
        for first in range(0, len(slopes), size):
            total, count = 0.0, 0
            for m in range(first, first + size):
                kept[count] = m
                total += slopes[m, i]
                count += slopes[m, i] > 0.0
            if count < 2:
                continue
            rank += count - 1
            for t in range(count):
                piece = kept[t]
                for a in range(labels.shape[1]):
                    weight = slopes[piece, i] * shares[piece, a]
                    mean[labels[piece, a]] += weight
                    for b in range(labels.shape[1]):
                        hessian[labels[piece, a], labels[piece, b]] += weight * shares[piece, b]
            n_touched = 0
            for j in range(n_classes):
                touched[n_touched] = j
                n_touched += mean[j] != 0.0
            for a in range(n_touched):
                for b in range(n_touched):
                    hessian[touched[a], touched[b]] -= mean[touched[a]] * mean[touched[b]] / total
            for a in range(n_touched):
                mean[touched[a]] = 0.0
        n_touched = 0
        for j in range(n_classes if rank else 0):
            touched[n_touched] = j
            n_touched += hessian[j, j] != 0.0
        # Cholesky's method on the touched labels, passing over pivots that are only rounding.
        limit = used + min(rank, n_classes - 1)
        for a in range(n_touched):
            pivot = touched[a]
            if hessian[pivot, pivot] > _ROUNDING_PIVOT and used < limit:
                scale = np.sqrt(scales[i] / hessian[pivot, pivot])
                contrasts[used, pivot] = hessian[pivot, pivot] * scale
                for b in range(a + 1, n_touched):
                    contrasts[used, touched[b]] = hessian[pivot, touched[b]] * scale
                    ratio = hessian[pivot, touched[b]] / hessian[pivot, pivot]
                    for c in range(b, n_touched):
                        hessian[touched[b], touched[c]] -= ratio * hessian[pivot, touched[c]]
                owners[used] = i
                used += 1
            for b in range(n_touched):
                hessian[pivot, touched[b]] = 0.0
    return used
