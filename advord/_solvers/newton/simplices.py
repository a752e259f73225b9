"""The Moreau envelope of a loss given as maxima of affine pieces, under either feature map.

Each maximum has a distribution over its pieces as multipliers, and updating them is a projection on
the simplex. A row is on a kink where a projection keeps more than one piece.
"""

from dataclasses import dataclass

import numpy as np

from advord._ordinal.features import FeatureMap
from advord._ordinal.pieces import Pieces
from advord._solvers.newton import simplex_loops as loops
from advord._solvers.newton.envelope import Envelope, Evaluation, Mover, take_column_major
from advord._solvers.spaces.space import Hessian
from advord._typing import Floats, Ints


class PieceTable:
    """A loss's pieces composed with a feature map, in the form that the compiled loops read."""

    def __init__(self, pieces: Pieces, features: FeatureMap) -> None:
        self.pieces, self.features = pieces, features
        self.size = len(pieces.offsets) // pieces.n_groups
        self.by_theta = pieces.corners @ features.B
        self.corners = (*_sparse_rows(pieces.corners), pieces.offsets)
        self._by_score = _sparse_rows(pieces.corners @ features.A)
        # Under both feature maps, a label's potential reads a single score.
        self.label_score, self.label_weight = features.A.argmax(axis=1), features.A.max(axis=1)

    def values(self, theta: Floats) -> loops.Affine:
        return *self._by_score, self.pieces.offsets + self.by_theta @ theta

    def rates(self, d_theta: Floats) -> loops.Affine:
        return *self._by_score, self.by_theta @ d_theta


@dataclass(frozen=True, eq=False)
class SimplexEnvelope(Envelope):
    """``multipliers`` is (n, n_pieces)."""

    table: PieceTable

    def evaluate(self, scores: Floats, theta: Floats) -> Evaluation:
        table, n_groups = self.table, self.table.pieces.n_groups
        slopes, by_piece = np.zeros(scores.T.shape), np.zeros(len(table.by_theta))
        active = np.zeros(len(scores), np.intp)
        data = self.estimate.T, self.row_C / n_groups, slopes, by_piece, active
        maxima, slackness, moves = loops.evaluate(*self._state(scores, theta), *data)
        entries, weights, by_theta = self._observed()
        slopes.ravel()[entries] -= weights
        loss = maxima - weights @ scores.T.ravel()[entries] - by_theta @ theta
        theta_gradient = by_piece @ table.by_theta - by_theta
        return Evaluation(
            slopes.T, theta_gradient, loss, slackness, moves / (2 * self.penalty), active
        )

    def hessian(
        self, scores: Floats, theta: Floats, evaluation: Evaluation, min_secant: float
    ) -> tuple[Hessian, Mover]:
        table, rows = self.table, np.flatnonzero(evaluation.active)
        part = self.take(rows)
        excess = part._excesses(take_column_major(scores, rows), theta)
        slopes = np.empty_like(excess)
        loops.secants(excess, part.estimate.T, min_secant, slopes)
        capacity = int(np.count_nonzero(slopes)) - table.pieces.n_groups * len(rows)
        n_classes = len(table.label_score)
        capacity = min(capacity, len(rows) * (n_classes - 1))
        owners, contrasts = np.empty(capacity, np.intp), np.zeros((capacity, n_classes))
        scales = part.row_C * (self.penalty / table.pieces.n_groups)
        count = loops.factor(table.corners, table.size, slopes, scales, owners, contrasts)

        def move(d_scores: Floats, d_theta: Floats, share: float) -> None:
            direction = table.rates(d_theta), table.size, d_scores.T.take(rows, axis=1)
            loops.move_estimate(*direction, self.penalty, excess, slopes, share, part.estimate.T)
            self.estimate[rows] = part.estimate

        return _in_parameters(table.features, rows[owners[:count]], contrasts[:count]), move

    def best_multipliers(self, scores: Floats, theta: Floats) -> Floats:
        excess = self._excesses(scores, theta)
        return np.maximum(excess, 0, out=excess).T

    def clearance(self, scores: Floats, theta: Floats) -> Floats:
        lead = np.full(len(scores), np.inf)
        loops.lead(*self._state(scores, theta)[:-1], lead)
        # Two pieces can close in on each other from both sides.
        return lead / max(np.ptp(self.table.features.A, axis=0).max(), 2.0)

    def adversary(self) -> Floats:
        return self.multipliers @ (self.table.pieces.corners / self.table.pieces.n_groups)

    def _state(
        self, scores: Floats, theta: Floats
    ) -> tuple[loops.Affine, int, Floats, Floats, float]:
        by_score = np.ascontiguousarray(scores.T)
        return self.table.values(theta), self.table.size, by_score, self.multipliers.T, self.penalty

    def _excesses(self, scores: Floats, theta: Floats) -> Floats:
        excess = np.empty(self.multipliers.T.shape)
        loops.excesses(*self._state(scores, theta), excess)
        return excess

    def _observed(self) -> tuple[Ints, Floats, Floats]:
        """The gradient of ``sum_i c_i f_i[y_i]``: its entries in the scores, and its theta part."""
        table, n_rows = self.table, len(self.ranks)
        entries = table.label_score[self.ranks] * n_rows + np.arange(n_rows)
        by_class = np.bincount(self.ranks, self.row_C, len(table.label_score))
        return (entries, self.row_C * table.label_weight[self.ranks], by_class @ table.features.B)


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
    by_score, by_theta = contrasts @ features.A, contrasts @ features.B
    distinct, first, owner = np.unique(rows, return_index=True, return_inverse=True)
    length = np.sqrt(np.add.reduceat(by_score**2, first))
    unit = by_score / np.maximum(length, np.finfo(float).tiny)[owner]
    along = np.add.reduceat(unit * by_theta, first)
    rest = by_theta - unit * along[owner]
    return Hessian(distinct, length, along, rest.T @ rest)
