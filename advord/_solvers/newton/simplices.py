"""The Moreau envelope of a loss given as maxima of affine pieces, under either feature map.

Each maximum has a distribution over its pieces as multipliers, and updating them is a projection on
the simplex. A row is on a kink where a projection keeps more than one piece.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from advord._ordinal.features import FeatureMap
from advord._ordinal.pieces import Pieces
from advord._solvers.linear_algebra import Hessian
from advord._solvers.newton import simplex_loops as loops
from advord._solvers.newton.envelope import (
    Envelope,
    Evaluation,
    Mover,
    put_column_major,
    take_column_major,
)
from advord._utils.threads import map_spans, summed
from advord._utils.typing import Floats, Ints

_UNUSED = np.empty((0, 0))


class PieceTable:
    """A loss's pieces composed with a feature map, in the form that the compiled loops read."""

    def __init__(self, pieces: Pieces, features: FeatureMap) -> None:
        self.pieces, self.features = pieces, features
        self.size = len(pieces.offsets) // pieces.n_groups
        self.work = loops.workspace(self.size)
        self.by_theta = pieces.corners @ features.B
        self.corners = np.array(pieces.corners, np.float64, order="C")
        self._by_score = _sparse_rows(pieces.corners @ features.A)
        # Under both feature maps, a label's potential reads a single score.
        self.label_score = features.A.argmax(axis=1)
        self.label_weight = features.A.max(axis=1)

    def values(self, theta: Floats) -> loops.Affine:
        return *self._by_score, self.pieces.offsets + self.by_theta @ theta

    def rates(self, d_theta: Floats) -> loops.Affine:
        return *self._by_score, self.by_theta @ d_theta


@dataclass(eq=False)
class SimplexEnvelope(Envelope):
    """``multipliers`` is (n, n_pieces)."""

    table: PieceTable

    def evaluate(self, scores: Floats, theta: Floats) -> Evaluation:
        table = self.table
        ranks = self.ranks
        n_groups = self.table.pieces.n_groups
        slopes = np.zeros(scores.T.shape)
        maxima = np.zeros(len(scores))
        active = np.zeros(len(scores), np.intp)
        by_piece, slackness, moves = self._sweep(scores, theta, slopes, active, maxima, _UNUSED)
        # The true label's potential is taken off row by row, so that a loss of zero comes out so.
        (entries, weights, by_true_theta) = self._truth
        B = table.features.B
        true = weights * scores.T.ravel().take(entries) + B.dot(theta).take(ranks)
        loss = float(self.row_C.dot(maxima / n_groups - true))
        slopes.ravel()[entries] -= self.row_C * weights
        by_theta = by_piece.dot(table.by_theta) - by_true_theta
        return Evaluation(slopes.T, by_theta, loss, slackness, moves / (2 * self.sharpness), active)

    def hessian(
        self, scores: Floats, theta: Floats, evaluation: Evaluation, min_secant: float
    ) -> tuple[Hessian, Mover]:
        table = self.table
        rows = np.flatnonzero(evaluation.active)
        part = self.take(rows)
        excess = part._excesses(take_column_major(scores, rows), theta)
        slopes = np.empty_like(excess)
        loops.secants(excess, part.estimate.T, min_secant, slopes)
        # A group's first piece adds no square, but is written to the next row. A group has no
        # piece at all where its scores have overflowed.
        by_group = slopes.reshape(table.pieces.n_groups, table.size, len(rows)) > 0
        count = np.count_nonzero(by_group) - np.count_nonzero(by_group.any(axis=1))
        n_classes = len(table.label_score)
        owners = np.empty(count + 1, np.intp)
        contrasts = np.empty((count + 1, n_classes))
        scales = part.row_C * (self.sharpness / table.pieces.n_groups)
        loops.factor(
            table.corners, table.size, slopes, scales, np.empty(n_classes), owners, contrasts
        )
        if table.size > n_classes:
            scratch = np.empty((n_classes, n_classes))
            count = loops.compress(scratch, owners[:count], contrasts)

        def move(d_scores: Floats, d_theta: Floats, share: float) -> None:
            direction = table.rates(d_theta), table.work, d_scores.T.take(rows, axis=1)
            loops.move_estimate(*direction, self.sharpness, excess, slopes, share, part.estimate.T)
            put_column_major(self.estimate, rows, part.estimate)

        return _in_parameters(table.features, rows[owners[:count]], contrasts[:count]), move

    def best_multipliers(self, scores: Floats, theta: Floats) -> Floats:
        excess = self._excesses(scores, theta)
        return np.maximum(excess, 0, out=excess).T

    def clearance(self, scores: Floats, theta: Floats) -> Floats:
        lead = np.full(len(scores), np.inf)
        table = self.table
        by_score = np.ascontiguousarray(scores.T)
        loops.lead(table.values(theta), table.work, by_score, self.multipliers.T, lead)
        # Two pieces can close in on each other from both sides.
        return lead / max(np.ptp(self.table.features.A, axis=0).max(), 2.0)

    def adversary(self) -> Floats:
        return self.multipliers @ (self.table.pieces.corners / self.table.pieces.n_groups)

    @cached_property
    def _truth(self) -> tuple[Ints, Floats, Floats]:
        """Each true label's place in the flat scores and its weight; and their sum by theta."""
        table = self.table
        ranks = self.ranks
        B = self.table.features.B
        entries = table.label_score[ranks] * len(ranks) + np.arange(len(ranks))
        return entries, table.label_weight[ranks], np.bincount(ranks, self.row_C, len(B)).dot(B)

    def _sweep(self, scores: Floats, theta: Floats, slopes: Floats, *outputs: Any) -> Iterable[Any]:
        """``loops.evaluate`` on all rows: the weight of each piece, and the two sums."""
        table = self.table
        by_score = np.ascontiguousarray(scores.T)
        values = table.values(theta)
        group_C = self.row_C / table.pieces.n_groups
        state = by_score, self.multipliers.T, self.sharpness, self.estimate.T, group_C, slopes

        def of_span(rows: slice) -> tuple[Any, ...]:
            work = loops.workspace(table.size)
            by_piece = np.zeros(len(table.by_theta))
            span = rows.start, rows.stop
            return by_piece, *loops.evaluate(values, work, *state, by_piece, *outputs, *span)

        return summed(map_spans(of_span, *self.multipliers.shape))

    def _excesses(self, scores: Floats, theta: Floats) -> Floats:
        excess = np.empty(self.multipliers.T.shape)
        self._sweep(scores, theta, _UNUSED, np.empty(0, np.intp), np.empty(0), excess)
        return excess


def _sparse_rows(matrix: Floats) -> tuple[Ints, Floats]:
    """Each row's non-zero columns and entries. Unsigned indices spare numba a test at each use."""
    width = np.count_nonzero(matrix, axis=1).max()
    columns = np.argsort(matrix == 0, axis=1, kind="stable")[:, :width]
    return columns.astype(np.uintp, order="C"), np.take_along_axis(matrix, columns, axis=1).copy()


def _in_parameters(features: FeatureMap, rows: Ints, contrasts: Floats) -> Hessian:
    """Carry squares in the potentials over to the scores and theta."""
    n_theta = features.n_theta
    if features.n_scores > 1:
        return Hessian(rows, contrasts, contrasts[:, :n_theta], np.zeros((n_theta, n_theta)))
    # With a single score, a row's squares rotate into one that has it and a rest that does not.
    by_score = contrasts @ features.A
    by_theta = contrasts @ features.B
    distinct, first, owner = np.unique(rows, return_index=True, return_inverse=True)
    length = np.sqrt(np.add.reduceat(by_score**2, first))
    unit = by_score / np.maximum(length, np.finfo(float).tiny)[owner]
    along = np.add.reduceat(unit * by_theta, first)
    rest = by_theta - unit * along[owner]
    return Hessian(distinct, length, along, rest.T @ rest)
