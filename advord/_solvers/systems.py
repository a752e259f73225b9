"""The Hessian as a matrix in explicit weights and theta, less ``theta_only``."""

from functools import reduce
from itertools import pairwise

import numpy as np

from advord._ordinal.design import DesignMatrix
from advord._solvers.linear_algebra import Hessian
from advord._utils.jit import compiled
from advord._utils.memory import row_blocks
from advord._utils.threads import map_spans
from advord._utils.typing import Floats, Ints

_CACHE_ENTRIES = 2**15  # a block of terms this large stays in cache
_ROWS_A_COLUMN = 4  # a wide block needs this many for its product to run at full speed
_WIDEST_SHARED = 256  # each span holds a system of its own


def one_score_system(columns: DesignMatrix, hessian: Hessian) -> Floats:
    """``[Z T]' [Z T]``."""
    size = columns.n_coef + hessian.by_theta.shape[1]
    # The loop reads X in place where it can, and is compiled for one kind of array.
    is_plain = isinstance(columns.X, np.ndarray) and columns.X.flags.carray
    centre = columns.centre if is_plain and columns.centre is not None else np.zeros(columns.n_coef)
    by_score = hessian.by_score.ravel()
    by_theta = np.ascontiguousarray(hessian.by_theta.T)
    step = max(_CACHE_ENTRIES // size, _ROWS_A_COLUMN * size)

    def of_span(span: slice) -> Floats:
        system = np.zeros((size, size))
        terms = np.empty((min(step, span.stop - span.start), size))
        for start in range(span.start, span.stop, step):
            rows = hessian.rows[start : min(start + step, span.stop)]
            X, rows = (
                (columns.X, rows) if is_plain else (columns.dense_rows(rows), np.arange(len(rows)))
            )
            _fill_terms(X, rows, centre, start, by_score, by_theta, block := terms[: len(rows)])
            system += block.T.dot(block)
        return system

    return reduce(np.add, map_spans(of_span, len(by_score), size if size <= _WIDEST_SHARED else 0))


def class_system(columns: DesignMatrix, hessian: Hessian) -> Floats:
    """``sum_t (u_t u_t') kron (x_t x_t')``, ordered as each class's weights, then intercepts.

    A row's Hessian in its scores has rows that sum to zero. So the pairs of different classes
    determine the diagonal blocks too, and one product of a pair's rows serves four blocks.
    """
    width = columns.n_coef
    n_scores = hessian.by_score.shape[1]
    side = width + (hessian.by_theta.shape[1] > 0)
    blocks = np.zeros((n_scores, n_scores, side, side))
    by_pair = blocks.reshape(-1, side, side)
    for part in row_blocks(len(hessian.rows), width + n_scores**2 // 8):
        rows = hessian.rows[part]
        X = np.ones((len(rows), side))
        X[:, :width] = columns.dense_rows(rows)
        bounds, members, weights = _couplings(rows, np.ascontiguousarray(hessian.by_score[part]))
        plain, weighted = np.empty((2, np.diff(bounds).max(), side))
        for block, (start, stop) in zip(by_pair, pairwise(bounds.tolist()), strict=True):
            if count := stop - start:
                _gather(X, members[start:stop], weights[start:stop], plain, weighted)
                block += plain[:count].T.dot(weighted[:count])
    for j in range(n_scores):
        blocks[j, :j] = blocks[:j, j]
        blocks[j, j] = -blocks[j].sum(axis=0)
    size = n_scores * width
    by_class = blocks.transpose(0, 2, 1, 3)
    system = np.empty((n_scores * side, n_scores * side))
    by_weights = by_class[:, :width, :, :width]
    system[:size, :size].reshape(by_weights.shape)[...] = by_weights
    if side > width:
        system[:size, size:] = by_class[:, :width, :, width].reshape(size, n_scores)
        system[size:, :size] = system[:size, size:].T
        system[size:, size:] = blocks[:, :, width, width]
    return system


def _couplings(rows: Ints, U: Floats) -> tuple[Ints, Ints, Floats]:
    """For each pair of classes, the rows that couple them and how strongly, by a counting sort."""
    ends = np.zeros(U.shape[1] ** 2 + 2, np.intp)
    used = np.empty(U.shape[1] + 1, np.intp)
    _sort_by_pair(rows, U, used, ends[2:], np.empty(0, np.intp), np.empty(0))
    ends = ends.cumsum()
    members = np.empty(ends[-1], np.intp)
    weights = np.empty(ends[-1])
    _sort_by_pair(rows, U, used, ends[1:], members, weights)
    return ends[:-1], members, weights


@compiled
def _fill_terms(
    X: Floats,
    rows: Ints,
    centre: Floats,
    start: int,
    by_score: Floats,
    by_theta: Floats,
    terms: Floats,
) -> None:
    for t in range(len(rows)):
        row, term = np.uintp(rows[t]), np.uintp(start + t)
        scale = by_score[term]
        for a in range(len(centre)):
            terms[t, a] = scale * (X[row, a] - centre[a])
        for k in range(len(by_theta)):
            terms[t, len(centre) + k] = by_theta[k, term]


@compiled
def _gather(X: Floats, rows: Ints, weights: Floats, plain: Floats, weighted: Floats) -> None:
    for t in range(len(rows)):
        row = np.uintp(rows[t])
        weight = weights[t]
        for a in range(X.shape[1]):
            plain[t, a] = X[row, a]
            weighted[t, a] = weight * X[row, a]


@compiled
def _sort_by_pair(
    rows: Ints, U: Floats, used: Ints, ends: Ints, members: Ints, weights: Floats
) -> None:
    """Advance each pair's end past its rows. With no room for the members, this only counts."""
    n_scores = U.shape[1]
    first = 0
    for stop in range(1, len(rows) + 1):
        if stop < len(rows) and rows[stop] == rows[first]:
            continue
        n_used = 0
        for j in range(n_scores):
            used[n_used] = j
            t = first
            while t < stop and U[t, j] == 0.0:
                t += 1
            n_used += t < stop
        for b in range(n_used):
            for a in range(b):
                pair = used[a] * n_scores + used[b]
                weight = 0.0
                t = first
                if len(members):
                    while t < stop:
                        weight = weight + U[t, used[a]] * U[t, used[b]]
                        t = t + 1
                    members[ends[pair]] = first
                    weights[ends[pair]] = weight
                ends[pair] += 1
        first = stop
