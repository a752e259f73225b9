"""Start from a sample, then pass over all rows until the two bounds meet."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from advord._ordinal.bases import NystroemBasis, Reduction
from advord._ordinal.design import DesignMatrix
from advord._ordinal.losses import Soft
from advord._ordinal.model import KernelScores, OrdinalModel, ScoreFunction
from advord._ordinal.problem import Certificate, Point, Problem, Totals
from advord._solvers import solve, with_ordered_thresholds
from advord._solvers.settings import Progress, Settings, progress
from advord._training.distributed import gather
from advord._training.distributed.gather import Statistics
from advord._training.distributed.newton import Continuation, Objective, Sums, Sweep
from advord._training.distributed.rows import Reader, Relaxer, Rows, joined, row_width
from advord._training.path import OrdinalSpec, TrainingData
from advord._utils.memory import require_memory
from advord._utils.partitions import Partition, Partitions
from advord._utils.typing import Floats
from advord._utils.validation import class_weights

LARGEST_DEFAULT_BUDGET = 200_000
_DEFAULT_BUDGET_BYTES = 2**27
_DEFAULT_PASSES = 100
_HESSIANS = 4  # the sum that arrives, its copy in transit, the system and a temporary
_SAMPLED_ROWS_A_PARAMETER = 1000
_SAMPLE_TOLERANCE = 1e-4
_SAMPLE_ERRORS = 3.0  # the first temperature spans this many of the sample's errors in a score
_WARMEST = 0.5  # in units of the loss; from there up, any start will do
_CLIENT_SHARE = 0.3  # of the tolerance; pooling may need the rest
_OVERSUPPLY = 1.5  # the blocks offer more rows than the budget, since some have none near a kink


class DistributedSpec(OrdinalSpec):
    @property
    def remedy(self) -> str:
        return "Raise row_budget or max_iter, standardise the columns, or lower C."


def fit_on_workers(
    partitions: Partitions,
    statistics: Statistics,
    means: TrainingData,
    spec: OrdinalSpec,
    C: float,
    budget: int | None,
    start: Point | None,
) -> tuple[OrdinalModel, TrainingData]:
    """The model, and a few rows that show whether it learnt anything, weighing as all rows do.

    ``means`` has a row for each label, with the weight of all its rows.
    """
    scale = means.scale
    n_classes = len(scale.levels)
    totals = np.bincount(means.ranks, means.sample_weight, n_classes).astype(np.float64)
    reader = Reader(scale, class_weights(means.class_weight, scale.levels, totals))
    totals *= reader.class_weights
    reduction, columns = _reduction(partitions, reader, statistics, means, spec)
    width = reduction.design.n_coef
    no_rows = DesignMatrix(np.empty((0, width))), np.empty(0, np.intp), np.empty(0)
    empty = Problem(*no_rows, spec.features, spec.rho, spec.loss)
    objective = Objective(reader, columns, C, empty)
    what = f"A fit of {objective.n_parameters:,} parameters on Dask data"
    advice = "Use fewer columns or landmarks, or features='threshold'."
    require_memory(8 * _HESSIANS * objective.n_parameters**2, what, advice)
    if budget is None:
        row_bytes = 8 * row_width(max(width, means.X.shape[1]), n_classes)
        budget = min(LARGEST_DEFAULT_BUDGET, _DEFAULT_BUDGET_BYTES // row_bytes)
    if start is not None:
        start = Point(start.coef, start.theta) if start.is_shaped_like(empty.origin()) else None

    settings = Settings(spec.tol, spec.max_iter, start, verbose=spec.verbose)
    passes = _Passes(partitions, objective, totals, budget, settings)
    with progress(settings, "dask", "passes") as record:
        if statistics.distinct is not None and len(statistics.distinct) <= budget:
            passes.on_distinct_rows(record)
        else:
            passes.on_all_rows(sum(statistics.lengths), record)
    point = passes.best
    proof = passes.certificate
    if reduction.rounding and spec.may_show(reduction.rounding, point, proof, C * totals.sum()):
        of_part = partial(_loss, objective, reduction.invert(point.coef)[0], point.theta)
        primal = empty.ridge(point) + partitions.reduce(of_part, sum)
        proof = Certificate.between(primal, proof.dual, C * totals.sum())
    model = spec.model(reduction, scale, point, proof, len(record.gaps), record.gaps)
    if reduction.origin is not None:
        model = model.measured_from(reduction.origin)
    shown = gather.draw_extremes(partitions, reader, statistics, model)
    weights = np.full(shown.size, totals.sum() / shown.size)
    return model, TrainingData(shown.X, scale, shown.ranks, weights)


def _reduction(
    partitions: Partitions,
    reader: Reader,
    statistics: Statistics,
    means: TrainingData,
    spec: OrdinalSpec,
) -> tuple[Reduction, Callable[[Floats], Floats]]:
    """The basis applied to the few rows that fix it, and the map from any rows to its columns.

    Those columns are the scores under the identity matrix.
    """
    basis = spec.basis
    if not isinstance(basis, NystroemBasis):
        reduction = basis.apply(means.X, *means.weighted_rows)
        centre = reduction.invert(np.eye(reduction.design.n_coef))[1]
        return reduction, partial(_centred, reduction.origin, centre)
    rows = gather.draw_landmarks(
        partitions, reader, statistics, basis.n_landmarks, basis.random_state
    )
    reduction = basis.apply(rows.X, np.arange(rows.size), np.ones(rows.size))

    def among_all_rows(coef: Floats) -> tuple[KernelScores, Floats]:
        scores, shift = reduction.invert(coef)
        assert isinstance(scores, KernelScores)
        return msgspec.structs.replace(scores, support=rows.keys), shift

    columns = reduction.invert(np.eye(reduction.design.n_coef))[0]
    return reduction._replace(invert=among_all_rows), columns


def _loss(objective: Objective, scores: ScoreFunction, theta: Floats, part: Partition) -> float:
    return sum(
        objective.on(block).loss_of_scores(scores(block.X), theta)
        for block in objective.reader.blocks(part)
    )


def _centred(origin: Floats | None, centre: Floats, X: Floats) -> Floats:
    return (X if origin is None else X - origin) - centre


class _Passes:
    """One fit. ``best`` is the best point so far, and ``certificate`` its proof on all rows."""

    def __init__(
        self,
        partitions: Partitions,
        objective: Objective,
        class_totals: Floats,
        budget: int,
        settings: Settings,
    ) -> None:
        self._partitions = partitions
        self._objective = objective
        self._problem = objective.empty
        self._class_totals = class_totals
        self._budget = budget
        self._settings = settings
        self.best = self._problem.origin()
        self._loss = np.inf
        self._totals: Totals | None = None

    @property
    def certificate(self) -> Certificate:
        assert self._totals is not None
        return self._problem.certificate(self.best, self._loss, self._totals)

    def on_distinct_rows(self, record: Progress) -> None:
        """The client can hold every distinct row, so it solves, and one pass checks the answer."""
        rows = gather.draw_distinct(self._partitions, self._objective.reader, self._budget)
        point = self._bound_by(self._objective.in_columns(rows), self._settings)
        soft = self._soft(self._problem.loss.temperature or self._problem.loss.unit)
        self._sweep(Sweep(self._objective, soft, point, [point], None))
        record.record(self.certificate.gap)

    def on_all_rows(self, n_rows: int, record: Progress) -> None:
        path = Continuation(self._problem, *self._from_sample(self._settings.start))
        share = _OVERSUPPLY * self._budget / n_rows
        is_hard = not self._problem.loss.temperature
        proposed: list[Point] = []
        for _ in range(self._settings.max_iter or _DEFAULT_PASSES):
            soft = self._soft(path.temperature)
            relaxer = None
            if is_hard and path.is_near_the_path:
                relaxer = Relaxer(self._problem.features, soft, path.point, share, self._budget)
            points = [path.point, path.limit()] if is_hard and path.is_cooling else [path.point]
            candidates = [with_ordered_thresholds(self._problem, one) for one in points] + proposed
            sums = self._sweep(Sweep(self._objective, soft, path.point, candidates, relaxer))
            proposed = []
            if sums.relaxation is not None and self.certificate.gap > self._settings.tol:
                from_here = Settings(self._settings.tol, start=path.point)
                proposed = [self._bound_by(joined(sums.relaxation), from_here)]
                # Where the blocks repeat each other's rows, each can give more.
                share = min(1.0, share * self._budget / sums.relaxation.size)
            record.record(self.certificate.gap)
            path.advance(sums)
            if self.certificate.gap <= self._settings.tol or path.is_stalled:
                return
            del sums  # or the client would hold two relaxations

    def _from_sample(self, start: Point | None) -> tuple[Point, float]:
        """The first point, and the temperature at which it is near the optimum."""
        objective = self._objective
        loss = self._problem.loss
        size = min(self._budget, _SAMPLED_ROWS_A_PARAMETER * objective.n_parameters)
        sample = gather.draw_sample(self._partitions, objective.reader, self._class_totals, size)
        error = np.sqrt(objective.n_parameters / size)
        temperature = max(loss.temperature, loss.unit * min(_SAMPLE_ERRORS * error, _WARMEST))
        problem = objective.on(objective.in_columns(sample), self._soft(temperature))
        return solve(problem, "newton", Settings(_SAMPLE_TOLERANCE, None, start)).point, temperature

    def _sweep(self, sweep: Sweep) -> Sums:
        sums = sweep.over(self._partitions)
        if not np.isclose(sums.totals.total_C / self._objective.C / self._class_totals.sum(), 1):
            raise ValueError(
                "The Dask data changed between two passes over it. Seed whatever draws its rows, "
                "or persist it before selecting its columns."
            )
        penalty = self._problem.ridge
        for point, loss in zip(sweep.candidates, sums.losses, strict=True):
            if penalty(point) + loss < penalty(self.best) + self._loss:
                self.best = point
                self._loss = float(loss)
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

    def _soft(self, temperature: float) -> Soft:
        loss = self._problem.loss
        return Soft(loss.hard if isinstance(loss, Soft) else loss, temperature)
