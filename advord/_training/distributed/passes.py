"""Start from a sample, then pass over all rows until the two bounds meet."""

from dataclasses import replace

import numpy as np

from advord._ordinal.losses import Soft
from advord._ordinal.problem import Certificate, Point, Totals
from advord._solvers import solve, with_ordered_thresholds
from advord._solvers.settings import Progress, Settings
from advord._training.distributed.continuation import Continuation
from advord._training.distributed.digest import Digest, Digester
from advord._training.distributed.draws import draw_distinct, draw_sample
from advord._training.distributed.rows import Rows, joined
from advord._training.distributed.sweep import Objective, Sums, Sweep
from advord._utils.partitions import Partitions
from advord._utils.typing import Floats

_DEFAULT_PASSES = 100
_SAMPLED_ROWS_A_PARAMETER = 1000
_SAMPLE_TOLERANCE = 1e-4
# The first temperature must span the sample's error in a score, which falls as the root of its rows
# a parameter. From half a unit of the loss up, any start will do.
_SAMPLE_ERRORS, _WARMEST = 3.0, 0.5
_CLIENT_SHARE = 0.3  # of the tolerance; pooling may need the rest
_OVERSUPPLY = 1.5  # the blocks offer more rows than the budget, since some have none near a kink


class Passes:
    """One fit. ``best`` is the best point so far, and ``certificate`` its proof on all rows."""

    def __init__(
        self,
        partitions: Partitions,
        objective: Objective,
        totals: Floats,
        budget: int,
        settings: Settings,
    ) -> None:
        self._partitions, self._objective, self._problem = partitions, objective, objective.empty
        self._class_totals, self._budget, self._settings = totals, budget, settings
        self.best, self._loss = self._problem.origin(), np.inf
        self._totals: Totals | None = None

    @property
    def certificate(self) -> Certificate:
        assert self._totals is not None
        return self._problem.certificate(self.best, self._loss, self._totals)

    def on_distinct_rows(self, record: Progress) -> None:
        """The client can hold every distinct row, so it solves, and one pass checks the answer."""
        rows = draw_distinct(self._partitions, self._objective.reader, self._budget)
        point = self._bound_by(self._in_columns(rows), self._settings)
        soft = self._soft(self._problem.loss.temperature or self._problem.loss.unit)
        self._sweep(Sweep(self._objective, soft, point, [point], None))
        record.record(self.certificate.gap)

    def on_all_rows(self, n_rows: int, record: Progress) -> None:
        path = Continuation(self._problem, *self._from_sample(self._settings.start))
        share, is_hard = _OVERSUPPLY * self._budget / n_rows, not self._problem.loss.temperature
        proposed: list[Point] = []
        for _ in range(self._settings.max_iter or _DEFAULT_PASSES):
            soft, digester = self._soft(path.temperature), None
            if is_hard and path.is_near_the_path:
                digester = Digester(self._problem.features, soft, path.point, share, self._budget)
            points = [path.point, path.limit()] if is_hard and path.is_cooling else [path.point]
            candidates = [with_ordered_thresholds(self._problem, one) for one in points] + proposed
            sums = self._sweep(Sweep(self._objective, soft, path.point, candidates, digester))
            proposed = []
            if sums.digest is not None and self.certificate.gap > self._settings.tol:
                from_here = Settings(self._settings.tol, start=path.point)
                proposed = [self._bound_by(joined(sums.digest), from_here)]
                share = self._next_share(share, sums.digest)
            record.record(self.certificate.gap)
            path.advance(sums)
            if self.certificate.gap <= self._settings.tol or path.is_stalled:
                return
            del sums  # or the client would hold two digests

    def _from_sample(self, start: Point | None) -> tuple[Point, float]:
        """The first point, and the temperature at which it is near the optimum."""
        objective, loss = self._objective, self._problem.loss
        size = min(self._budget, _SAMPLED_ROWS_A_PARAMETER * objective.n_parameters)
        sample = draw_sample(self._partitions, objective.reader, self._class_totals, size)
        error = np.sqrt(objective.n_parameters / size)
        temperature = max(loss.temperature, loss.unit * min(_SAMPLE_ERRORS * error, _WARMEST))
        problem = objective.on(self._in_columns(sample), self._soft(temperature))
        return solve(problem, "newton", Settings(_SAMPLE_TOLERANCE, None, start)).point, temperature

    def _sweep(self, sweep: Sweep) -> Sums:
        sums = sweep.over(self._partitions)
        if not np.isclose(sums.totals.total_C / self._objective.C / self._class_totals.sum(), 1):
            raise ValueError(
                "The Dask data changed between two passes over it. Seed whatever draws its rows, "
                "or call .persist() on it."
            )
        for point, loss in zip(sweep.candidates, sums.losses, strict=True):
            penalty = self._problem.penalty
            if penalty(point) + loss < penalty(self.best) + self._loss:
                self.best, self._loss = point, float(loss)
        self._raise_bound(sums.totals)
        return sums

    def _bound_by(self, pools: Rows, settings: Settings) -> Point:
        """Solve on rows that pool all rows. The dual value holds for all; the point is on trial."""
        problem = self._objective.on(pools)
        tighter = replace(settings, tol=_CLIENT_SHARE * settings.tol, verbose=False)
        solution = solve(problem, "newton", tighter)
        self._raise_bound(problem.totals(solution.adversary))
        return replace(solution.point, multipliers=None)

    def _raise_bound(self, totals: Totals) -> None:
        dual = self._problem.certificate(self.best, self._loss, totals).dual
        if self._totals is None or dual > self.certificate.dual:
            self._totals = totals

    def _next_share(self, share: float, digest: Digest) -> float:
        """Where the blocks repeat each other's rows, each can give more."""
        return min(1.0, share * self._budget / digest.size)

    def _in_columns(self, rows: Rows) -> Rows:
        return rows._replace(X=self._objective.columns(rows.X))

    def _soft(self, temperature: float) -> Soft:
        loss = self._problem.loss
        return Soft(loss.hard if isinstance(loss, Soft) else loss, temperature)
