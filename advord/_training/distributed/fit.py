"""From a census of Dask data to a fitted model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
import numpy as np

from advord._ordinal.bases import NystroemBasis, Reduction
from advord._ordinal.design import DesignMatrix
from advord._ordinal.model import KernelScores, OrdinalModel, ScoreFunction
from advord._ordinal.problem import Certificate, Point, Problem
from advord._solvers.settings import Settings, progress
from advord._training.distributed.census import Census
from advord._training.distributed.draws import draw_landmarks, draw_witnesses
from advord._training.distributed.passes import Passes
from advord._training.distributed.rows import Reader, Rows, row_width
from advord._training.distributed.sweep import Objective
from advord._training.path import OrdinalSpec, TrainingData
from advord._utils.labels import Scale
from advord._utils.memory import require_memory
from advord._utils.partitions import Partition, Partitions
from advord._utils.typing import Floats
from advord._utils.validation import class_weights

LARGEST_DEFAULT_BUDGET = 200_000
_DEFAULT_BUDGET_BYTES = 2**27
_HESSIANS = 4  # the sum that arrives, its copy in transit, the system and a temporary


class DistributedSpec(OrdinalSpec):
    @property
    def remedy(self) -> str:
        return "Raise row_budget or max_iter, standardise the columns, or lower C."


def class_means(census: Census, scale: Scale, class_weight: Any) -> TrainingData:
    """A row for each label, with the weight of all its rows. It has their classes and mean."""
    ranks = scale.ranks(census.labels)
    return TrainingData(census.class_means(), scale, ranks, census.totals, class_weight)


def fit_on_workers(
    partitions: Partitions,
    census: Census,
    means: TrainingData,
    spec: OrdinalSpec,
    C: float,
    budget: int | None,
    start: Point | None,
) -> tuple[OrdinalModel, TrainingData]:
    """The model, and a few rows that show whether it learnt anything, weighing as all rows do."""
    scale, n_classes = means.scale, len(means.scale.levels)
    totals = np.bincount(means.ranks, means.sample_weight, n_classes).astype(np.float64)
    reader = Reader(scale, class_weights(means.class_weight, scale.levels, totals))
    totals *= reader.class_weights
    reduction, columns = _reduction(partitions, reader, census, means, spec)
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
    passes = Passes(partitions, objective, totals, budget, settings)
    with progress(settings, "dask", "passes") as record:
        if census.distinct is not None and len(census.distinct) <= budget:
            passes.on_distinct_rows(record)
        else:
            passes.on_all_rows(sum(census.lengths), record)
    point, proof = passes.best, passes.certificate
    if reduction.rounding and spec.may_show(reduction.rounding, point, proof, C * totals.sum()):
        of_part = partial(_loss, objective, reduction.invert(point.coef)[0], point.theta)
        primal = empty.penalty(point) + partitions.reduce(of_part, sum)
        proof = Certificate.between(primal, proof.dual, C * totals.sum())
    model = spec.model(reduction, scale, point, proof, len(record.gaps), record.gaps)
    if reduction.origin is not None:
        model = model.measured_from(reduction.origin)
    shown = draw_witnesses(partitions, reader, census, model)
    weights = np.full(shown.size, totals.sum() / shown.size)
    return model, TrainingData(shown.X, scale, shown.ranks, weights)


def _reduction(
    partitions: Partitions, reader: Reader, census: Census, means: TrainingData, spec: OrdinalSpec
) -> tuple[Reduction, Callable[[Floats], Floats]]:
    """The basis applied to the few rows that fix it, and the map from any rows to its columns.

    Those columns are the scores under the identity matrix.
    """
    basis = spec.basis
    if not isinstance(basis, NystroemBasis):
        reduction = basis.apply(means.X, *means.weighted_rows)
        centre = reduction.invert(np.eye(reduction.design.n_coef))[1]
        return reduction, partial(_centred, reduction.origin, centre)
    X, places = draw_landmarks(partitions, reader, census, basis.n_landmarks, basis.random_state)
    reduction = basis.apply(X, np.arange(len(X)), np.ones(len(X)))

    def among_all_rows(coef: Floats) -> tuple[KernelScores, Floats]:
        scores, shift = reduction.invert(coef)
        assert isinstance(scores, KernelScores)
        return msgspec.structs.replace(scores, support=places), shift

    columns = reduction.invert(np.eye(reduction.design.n_coef))[0]
    return reduction._replace(invert=among_all_rows), columns


def _loss(objective: Objective, scores: ScoreFunction, theta: Floats, part: Partition) -> float:
    return sum(
        objective.on(Rows(*block)).loss_of_scores(scores(block.X), theta)
        for block in objective.reader.blocks(part, part.X.shape[1])
    )


def _centred(origin: Floats | None, centre: Floats, X: Floats) -> Floats:
    return (X if origin is None else X - origin) - centre
