"""Newton's method on the soft game, while the temperature falls. Each evaluation is a pass.

A pass is dear, so it always brings the derivatives: a step that is accepted costs nothing more.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from advord._ordinal.design import DesignMatrix
from advord._ordinal.losses import Loss, Soft
from advord._ordinal.problem import Point, Problem, Totals
from advord._solvers.curvature import Curvature
from advord._solvers.linear_algebra import (
    centre_across_classes,
    solve_positive,
    theta_damping,
    trust_radius,
)
from advord._training.distributed.rows import (
    BLOCK_BYTES,
    NEGLIGIBLE_SHARE,
    Reader,
    Relaxation,
    Relaxer,
    Rows,
    merged_blocks,
    nearness,
)
from advord._utils.partitions import Partition, Partitions
from advord._utils.threads import summed
from advord._utils.typing import Floats

_FASTEST_COOLING = 5.0  # the factor by which the temperature falls, while steps succeed
_SLOWEST_COOLING = 1.5  # and after they have failed
_HEATING = 3.0  # the factor by which it rises, where no step of useful length succeeds
_SHORTEST_STEP = 0.02  # that length, as a share of Newton's step
_CENTRED = 0.5  # cool once a step would move the rows on kinks by less than this many temperatures
_COLDEST = 1e-10  # in units of the loss; below it the shares are mostly rounding
_NOISE = 1e-13  # a relative fall that rounding could explain
_STALLED_STEPS = 4  # this many such falls in a row end the fit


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

    def in_columns(self, rows: Rows) -> Rows:
        return rows._replace(X=self.columns(rows.X))

    def on(self, rows: Rows, loss: Loss | None = None) -> Problem:
        """The problem on rows that are in the design's columns already."""
        terms = self.empty.features, self.empty.rho, loss or self.empty.loss
        return Problem(DesignMatrix(rows.X), rows.ranks, self.C * rows.weights, *terms)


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
    relaxation: Relaxation | None


@dataclass(frozen=True, eq=False)
class Sweep:
    """One pass, in which the adversary plays its best reply to ``point`` in the game ``soft``."""

    objective: Objective
    soft: Soft
    point: Point
    candidates: list[Point]
    relaxer: Relaxer | None

    def over(self, partitions: Partitions) -> Sums:
        return partitions.reduce(self._of_partition, self._merge)

    def _of_partition(self, part: Partition) -> Sums | None:
        # A block must be long enough to repay making a Hessian of its own.
        n_bytes = BLOCK_BYTES + 2**14 * self.objective.n_parameters
        blocks = self.objective.reader.blocks(part, self.objective.empty.design.n_coef, n_bytes)
        with np.errstate(all="ignore"):  # an overflow shows in the gap, which is reported
            return merged_blocks(map(self._of_block, blocks), self._merge)

    def _of_block(self, block: Rows) -> Sums:
        rows = self.objective.in_columns(block)
        problem = self.objective.on(rows)
        scores = problem.design.scores(self.point.coef)
        potentials = problem.features.potentials(scores, self.point.theta)
        maxima, pair = self.soft.soft_maxima(potentials)
        soft_losses = self.soft.mixed(maxima) - potentials[np.arange(rows.size), rows.ranks]
        play = pair.reshape(-1, rows.size) if problem.loss.temperature else self.soft.mixed(pair)
        near = nearness(pair)
        return Sums(
            np.array([problem.total_loss(point) for point in self.candidates]),
            problem.totals(play.T),
            Derivatives(float(problem.row_C @ soft_losses), *self._curvature(problem, pair, near)),
            self.relaxer.of_block(rows, block.X, pair, near) if self.relaxer else None,
        )

    def _curvature(self, problem: Problem, pair: Floats, near: Floats) -> tuple[Any, ...]:
        design = problem.design
        assert isinstance(design, DesignMatrix)
        weights = np.outer(self.soft.slopes.shares, problem.row_C)
        if len(rows := np.flatnonzero(near > NEGLIGIBLE_SHARE)) < 0.8 * len(near):
            design = design.take(rows)
            pair = pair.take(rows, axis=2)
            weights = weights.take(rows, axis=1)
        on_kinks = np.vdot(weights, 1 - np.einsum("gki,gki->gi", pair, pair)) / 2
        curvature = Curvature(problem.features, pair, weights / self.soft.temperature)
        drift = np.zeros(self.objective.n_parameters)
        if self.soft.temperature > problem.loss.temperature:
            logs = np.log(pair)
            logs -= np.einsum("gki,gki->gi", pair, logs)[:, None]
            change = -np.einsum("gki,gki,gi->ik", pair, logs, curvature.weights)
            by_coef = design.combine(change @ problem.features.A)
            drift = _flat(by_coef, change.sum(axis=0) @ problem.features.B)
        return curvature.matrix(design, np.arange(pair.shape[2])), drift, on_kinks

    def _merge(self, parts: list[Sums]) -> Sums:
        losses, totals, derivatives, relaxations = zip(*parts, strict=True)
        return Sums(
            np.sum(losses, axis=0),
            Totals(*summed(totals)),
            Derivatives(*summed(derivatives)),
            self.relaxer.merge(list(relaxations)) if self.relaxer else None,
        )


def _flat(coef: Floats, theta: Floats) -> Floats:
    """Parameters in the Hessian's order: each score's weights in turn, then theta."""
    return np.r_[coef.T.ravel(), theta]


class _Accepted(NamedTuple):
    """A point, with Newton's step from it and the optimum's derivative by the temperature."""

    point: Point
    temperature: float
    objective: float
    step: Floats
    tangent: Floats
    decrement: float

    def moved(self, length: float, temperature: float) -> Point:
        step = length * self.step + (temperature - self.temperature) * self.tangent
        coef = self.point.coef
        coef_step = step[: coef.size].reshape(coef.T.shape).T
        theta_step = step[coef.size :]
        centre_across_classes(coef_step, theta_step)
        return Point(coef + coef_step, self.point.theta + theta_step)


class Continuation:
    """``point`` and ``temperature`` say what to evaluate next, and ``advance`` takes the answer."""

    def __init__(self, problem: Problem, point: Point, temperature: float) -> None:
        self.point = point
        self.temperature = self._first_temperature = temperature
        self.is_stalled = self.is_cooling = False
        self._problem = problem
        self._base: _Accepted | None = None
        self._coldest = problem.loss.temperature or _COLDEST * problem.loss.unit
        self._length = 1.0
        self._cooling = _FASTEST_COOLING
        self._stage_steps = self._n_stalled = 0

    @property
    def is_near_the_path(self) -> bool:
        """Whether ``point`` is a whole step on, and below the first temperature."""
        return self._length == 1 and self.temperature < self._first_temperature

    def limit(self) -> Point:
        """While cooling: where the path of optima seems to reach temperature 0."""
        assert self._base is not None
        return self._base.moved(1.0, 0.0)

    def advance(self, sums: Sums) -> None:
        objective = self._problem.ridge(self.point) + sums.derivatives.value
        if (base := self._base) is not None:
            promised = 0.0 if self.is_cooling else self._length * base.decrement
            fall = base.objective - objective
            if not fall >= 0.1 * promised - _NOISE * abs(base.objective):
                self._retreat(base, fall, promised)
                return
        try:
            self._base = base = self._accept(sums, objective)
        except np.linalg.LinAlgError:
            self.is_stalled = True
            return
        is_noise = not base.decrement > _NOISE * abs(objective)
        self._n_stalled = self._n_stalled + 1 if is_noise else 0
        is_coldest = self.temperature <= self._coldest
        self.is_stalled = is_coldest and self._n_stalled >= _STALLED_STEPS
        is_centred = base.decrement < _CENTRED**2 * self.temperature * sums.derivatives.on_kinks
        if is_coldest or not (is_noise or is_centred):
            self._stage_steps += 1
            self._move(base, min(1.0, 4 * self._length), base.temperature)
            return
        if self._stage_steps > 2:
            self._cooling = max(np.sqrt(self._cooling), _SLOWEST_COOLING)
        elif not self._stage_steps:
            self._cooling = min(1.5 * self._cooling, _FASTEST_COOLING)
        self._stage_steps = self._n_stalled = 0
        colder = base.temperature / self._cooling
        self._move(base, 1.0, self._coldest if colder < 1.2 * self._coldest else colder)

    def _retreat(self, base: _Accepted, fall: float, promised: float) -> None:
        if self.is_cooling:
            self._cooling = max(np.sqrt(self._cooling), _SLOWEST_COOLING)
            self._move(base, 1.0, base.temperature)
            return
        # The least of the parabola through both values, within safe bounds.
        length = self._length * np.fmin(np.fmax(promised / (2 * (promised - fall)), 0.1), 0.6)
        if length >= _SHORTEST_STEP:
            self._move(base, length, base.temperature)
        else:  # the kinks are too sharp for the distance still to go
            self.point = base.point
            self.temperature = _HEATING * base.temperature
            self._base = None
            self._length = 1.0

    def _move(self, base: _Accepted, length: float, temperature: float) -> None:
        self.point = base.moved(length, temperature)
        self.temperature = temperature
        self.is_cooling = temperature < base.temperature
        self._length = length

    def _accept(self, sums: Sums, objective: float) -> _Accepted:
        point = self.point
        rho = self._problem.rho
        size = point.coef.size
        gradient = _flat(point.coef + sums.totals.by_coef, rho * point.theta + sums.totals.by_theta)
        hessian = sums.derivatives.hessian
        radius = trust_radius(self._problem.loss.unit, self.temperature)
        damping = theta_damping(gradient[size:], hessian.diagonal()[size:], radius)
        system = hessian + np.diag(np.r_[np.ones(size), rho + damping])
        step, tangent = -solve_positive(system, np.c_[gradient, sums.derivatives.drift]).T
        return _Accepted(point, self.temperature, objective, step, tangent, -float(gradient @ step))
