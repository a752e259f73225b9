"""What defines a fit, and the fit at each of several values of C."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from advord._ordinal.bases import Basis, Reduction, Rounding
from advord._ordinal.features import FeatureMap
from advord._ordinal.losses import Loss, Soft
from advord._ordinal.model import Convergence, Model, OrdinalModel
from advord._ordinal.problem import Certificate, Point, Problem
from advord._ordinal.repeats import distinct_rows
from advord._solvers import SOLVERS, solve
from advord._solvers.settings import Settings
from advord._utils.labels import Scale
from advord._utils.options import in_python, option
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import row_weights

_NEGLIGIBLE_SHARE = 0.1  # of the tolerance, for a bound on rounding that is itself generous


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Checked input. ``fold`` lists the rows to train on, if not all of them."""

    X: Matrix
    scale: Scale
    ranks: Ints
    sample_weight: Floats
    class_weight: Any = None
    fold: Ints | None = None

    @cached_property
    def weighted_rows(self) -> tuple[Ints, Floats]:
        """The rows that count, and for each its sample weight times its class weight."""
        rows = np.arange(len(self.ranks)) if self.fold is None else self.fold
        fold = slice(None) if self.fold is None else self.fold
        levels, ranks = self.scale.levels, self.ranks[fold]
        weights = row_weights(self.sample_weight[fold], self.class_weight, levels, ranks)
        return (rows, weights) if weights.all() else (rows[weights > 0], weights[weights > 0])


@dataclass(frozen=True, eq=False)
class Spec:
    """All that defines a fit, but for its rows and C."""

    basis: Basis
    loss: Loss
    tol: float
    max_iter: int | None
    verbose: bool = field(default=False, kw_only=True)

    @property
    def merges_repeats(self) -> bool:
        """Whether equal rows may train as one. Not where rows are drawn at random."""
        return not self.basis.draws_rows

    @property
    def reads_tiles(self) -> bool:
        """Whether training only multiplies by the design, which then need not be stored."""
        return False

    @property
    def remedy(self) -> str:
        """What a user can do about a missed tolerance."""
        if not in_python():
            return f"Lower {option('C')}."
        return "Standardise the columns, lower C, or raise max_iter."

    def train(
        self, reduction: Reduction, scale: Scale, ranks: Ints, row_C: Floats, start: Any
    ) -> Model:
        """One model. ``start`` is None or another's ``warm_start``, whose shapes may not suit."""
        raise NotImplementedError

    def start_at_another_C(self, model: Model) -> Any:
        return model.warm_start


@dataclass(frozen=True, eq=False)
class OrdinalSpec(Spec):
    """``loss`` is the game to train on. If it is soft, a ``decision`` loss may pick the actions."""

    features: FeatureMap
    rho: float
    solver: str
    random_state: Any = None
    decision: Loss | None = field(default=None, kw_only=True)

    @property
    def merges_repeats(self) -> bool:
        return super().merges_repeats and not SOLVERS[self.solver].is_random

    @property
    def reads_tiles(self) -> bool:
        return SOLVERS[self.solver].reads_tiles and self.loss.temperature > 0

    @property
    def remedy(self) -> str:
        return SOLVERS[self.solver].remedy

    def train(
        self, reduction: Reduction, scale: Scale, ranks: Ints, row_C: Floats, start: Any
    ) -> OrdinalModel:
        problem = Problem(reduction.design, ranks, row_C, self.features, self.rho, self.loss)
        if start is not None and not start.is_shaped_like(problem.origin()):
            start = None
        is_random = SOLVERS[self.solver].is_random
        seed = check_random_state(self.random_state).randint(2**31 - 1) if is_random else 0
        settings = Settings(self.tol, self.max_iter, start, seed, self.verbose)
        solution = solve(problem, self.solver, settings)
        point = solution.point
        proof = problem.certify(solution)
        if reduction.rounding and self.may_show(reduction.rounding, point, proof, problem.total_C):
            scores = reduction.invert(point.coef)[0](reduction.rounding.rows())
            primal = problem.ridge(point) + problem.loss_of_scores(scores, point.theta)
            proof = Certificate.between(primal, proof.dual, problem.total_C)
        return self.model(reduction, scale, point, proof, solution.n_iter, solution.gaps)

    def may_show(
        self, rounding: Rounding, point: Point, proof: Certificate, total_C: float
    ) -> bool:
        """Whether the objective must be computed again, from the scores that the model gives."""
        in_a_score = (rounding.by_column @ np.abs(point.coef)).max()
        in_the_loss = 2 * self.features.A.max() * in_a_score * total_C
        return bool(in_the_loss > _NEGLIGIBLE_SHARE * self.tol * abs(proof.primal))

    def model(
        self,
        reduction: Reduction,
        scale: Scale,
        point: Point,
        proof: Certificate,
        n_iter: int,
        gaps: list[float],
    ) -> OrdinalModel:
        """The model at ``point``. The certified gap takes the place of the solver's last one."""
        is_met = bool(proof.gap <= self.tol)
        history = np.array([*gaps[:-1], proof.gap])
        certificate = Convergence(proof.primal, proof.gap, is_met, max(n_iter, 1), history)
        scores, shift = reduction.invert(point.coef)
        offsets = self.features.offsets(point.theta, shift)
        model = OrdinalModel(scale, self.loss, scores, offsets, certificate, point, self.features)
        if self.decision is None:
            return model
        assert isinstance(self.loss, Soft)
        return replace(model, loss=self.decision, soft_game=self.loss)

    def start_at_another_C(self, model: Model) -> Point:
        # The multipliers at another C are too sharp a start; the parameters alone do better.
        return Point(model.warm_start.coef, model.warm_start.theta)


def fit_path(
    data: TrainingData, spec: Spec, Cs: Iterable[float], start: Any = None
) -> Iterator[Model]:
    """A model for each C in turn. All share one design, and each starts from the one before."""
    rows, weights = data.weighted_rows
    ranks = data.ranks[rows]
    if spec.merges_repeats and (distinct := distinct_rows(data.X, rows, ranks)):
        rows, weights = rows[distinct[0]], np.bincount(distinct[1], weights).astype(np.float64)
        ranks = data.ranks[rows]
    reduction = spec.basis.apply(data.X, rows, weights)
    if not spec.reads_tiles:
        reduction = reduction._replace(design=reduction.design.stored())
    for C in Cs:
        model = spec.train(reduction, data.scale, ranks, C * weights, start)
        yield model if reduction.origin is None else model.measured_from(reduction.origin)
        start = spec.start_at_another_C(model)


@dataclass(frozen=True, eq=False)
class ConstrainedSpec(OrdinalSpec):
    """``constraints`` and ``penalty`` are None, or functions of cvxpy's ``(coef, theta)``."""

    constraints: Any = field(kw_only=True)
    penalty: Any = field(kw_only=True)

    @property
    def remedy(self) -> str:
        return "Standardise the columns, rescale the constraints, lower C, or raise max_iter."

    def train(
        self, reduction: Reduction, scale: Scale, ranks: Ints, row_C: Floats, start: Any
    ) -> OrdinalModel:
        from advord._solvers.constrained import Restrictions, solve_constrained  # loads cvxpy

        problem = Problem(reduction.design, ranks, row_C, self.features, self.rho, self.loss)
        # The shift is linear in the weights, so the identity reads off the columns' centre.
        centre = reduction.invert(sparse.eye_array(problem.design.n_coef, format="csr"))[1]
        if reduction.origin is not None:
            centre = centre + reduction.origin
        restrictions = Restrictions(self.constraints, self.penalty)
        settings = Settings(self.tol, self.max_iter, verbose=self.verbose)
        answer = solve_constrained(problem, centre, restrictions, self.solver, settings)
        return self.model(reduction, scale, *answer)

    def start_at_another_C(self, model: Model) -> Any:
        return None
