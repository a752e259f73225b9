"""One pass over the rows: the sums of a certificate and of a Newton step, and perhaps a digest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from advord._ordinal.design import DesignMatrix
from advord._ordinal.losses import Loss, Soft
from advord._ordinal.problem import Point, Problem, Totals
from advord._solvers.smooth.curvature import Curvature
from advord._training.distributed.digest import FIRM, Digest, Digester, nearness
from advord._training.distributed.rows import BLOCK_BYTES, Block, Reader, Rows, merged_blocks
from advord._utils.partitions import Partition, Partitions
from advord._utils.threads import summed
from advord._utils.typing import Floats


@dataclass(frozen=True, eq=False)
class Objective:
    """The problem, but for its rows. ``columns`` makes the design's rows from the user's."""

    reader: Reader
    columns: Callable[[Floats], Floats]
    C: float
    empty: Problem

    @property
    def n_parameters(self) -> int:
        features = self.empty.features
        return self.empty.design.n_coef * features.n_scores + features.n_theta

    def on(self, rows: Rows, loss: Loss | None = None) -> Problem:
        """The problem on rows that are in the design's columns already."""
        whole, design = self.empty, DesignMatrix(rows.X)
        row_C = self.C * rows.weights
        return Problem(design, rows.ranks, row_C, whole.features, whole.rho, loss or whole.loss)


class Derivatives(NamedTuple):
    """Of the soft game's summed loss. Its gradient is the mismatch in the ``Totals``."""

    value: float
    hessian: Floats
    drift: Floats  # the gradient's derivative by the temperature
    on_kinks: float  # the weight of the rows that give the Hessian


class Sums(NamedTuple):
    """``losses`` are the problem's own, at each candidate."""

    losses: Floats
    totals: Totals
    derivatives: Derivatives
    digest: Digest | None


@dataclass(frozen=True, eq=False)
class Sweep:
    """The adversary plays its best reply to ``point`` in the game ``soft``."""

    objective: Objective
    soft: Soft
    point: Point
    candidates: list[Point]
    digester: Digester | None

    def over(self, partitions: Partitions) -> Sums:
        return partitions.reduce(self._of_partition, self._merge)

    def _of_partition(self, part: Partition) -> Sums | None:
        objective = self.objective
        width = max(part.X.shape[1], objective.empty.design.n_coef)
        # A block must be long enough to repay making a Hessian of its own.
        blocks = objective.reader.blocks(part, width, BLOCK_BYTES + 2**14 * objective.n_parameters)
        with np.errstate(all="ignore"):  # an overflow shows in the gap, which is reported
            return merged_blocks(map(self._of_block, blocks), self._merge)

    def _of_block(self, block: Block) -> Sums:
        rows = Rows(self.objective.columns(block.X), *block[1:])
        problem, soft = self.objective.on(rows), self.soft
        scores = problem.design.scores(self.point.coef)
        potentials = problem.features.potentials(scores, self.point.theta)
        maxima, pair = soft.soft_maxima(potentials)
        value = problem.row_C @ (soft.mixed(maxima) - potentials[np.arange(rows.size), rows.ranks])
        adversary = pair.reshape(-1, rows.size) if problem.loss.temperature else soft.mixed(pair)
        losses = np.array([problem.total_loss(point) for point in self.candidates])
        near = nearness(pair)
        derivatives = Derivatives(float(value), *self._curvature(problem, pair, near))
        digest = self.digester.of_block(rows, block.X, pair, near) if self.digester else None
        return Sums(losses, problem.totals(adversary.T), derivatives, digest)

    def _curvature(self, problem: Problem, pair: Floats, near: Floats) -> tuple[Any, ...]:
        design, features, row_C = problem.design, problem.features, problem.row_C
        assert isinstance(design, DesignMatrix)
        if len(rows := np.flatnonzero(near > FIRM)) < 0.8 * len(near):
            design, pair, row_C = design.take(rows), pair.take(rows, axis=2), row_C[rows]
        weights = np.outer(self.soft.slopes.shares, row_C)
        on_kinks = np.vdot(weights, 1 - np.einsum("gki,gki->gi", pair, pair)) / 2
        curvature = Curvature(features, pair, weights / self.soft.temperature)
        drift = np.zeros(self.objective.n_parameters)
        if self.soft.temperature > problem.loss.temperature:
            logs = np.log(pair)
            logs -= np.einsum("gki,gki->gi", pair, logs)[:, None]
            change = -np.einsum("gki,gki,gi->ik", pair, logs, curvature.weights)
            drift = flat(design.combine(change @ features.A), change.sum(axis=0) @ features.B)
        return curvature.matrix(design, np.arange(len(row_C))), drift, on_kinks

    def _merge(self, parts: list[Sums]) -> Sums:
        losses, totals, derivatives, digests = zip(*parts, strict=True)
        return Sums(
            np.sum(losses, axis=0),
            Totals(*summed(totals)),
            Derivatives(*summed(derivatives)),
            self.digester.merge(list(digests)) if self.digester else None,
        )


def flat(coef: Floats, theta: Floats) -> Floats:
    """Parameters in the Hessian's order: each score's weights in turn, then theta."""
    return np.r_[coef.T.ravel(), theta]
