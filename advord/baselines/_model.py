"""A fitted hinge baseline, and how its machines' margins become a prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from advord._ordinal.bases import Reduction
from advord._ordinal.model import Convergence, Model
from advord._ordinal.problem import relative_gap
from advord._solvers.settings import Settings
from advord._training.path import Spec
from advord._utils.labels import Scale
from advord._utils.threads import one_blas_thread
from advord._utils.typing import Floats, Ints, Matrix
from advord.baselines._machine import Machine, MachineProblem

# From the margins and K to (n, K) values that are highest at the prediction.
Rule: TypeAlias = Callable[[Floats, int], Floats]

_FAR = 1e9  # stands for the infinite margin against a level that had no training rows


@dataclass(frozen=True, eq=False)
class HingeModel(Model):
    rule: Rule

    @property
    def has_thresholds(self) -> bool:
        return self.rule is cut_one_score

    def potentials(self, X: Matrix) -> Floats:
        scores, offsets = self.terms(X)
        margins = scores + (-offsets if self.has_thresholds else offsets)
        margins = np.nan_to_num(margins, nan=np.nan, posinf=_FAR, neginf=-_FAR)
        return self.rule(margins, self.loss.n_classes)


@dataclass(frozen=True, eq=False)
class HingeSpec(Spec):
    machines: list[Machine]
    rule: Rule

    def train(
        self, reduction: Reduction, scale: Scale, ranks: Ints, row_C: Floats, start: Any
    ) -> HingeModel:
        starts = (
            start if start and len(start) == len(self.machines) else [None] * len(self.machines)
        )
        with one_blas_thread():
            trained = [
                MachineProblem(machine, reduction.design, ranks, row_C).solve(
                    Settings(self.tol, self.max_iter, point)
                )
                for machine, point in zip(self.machines, starts, strict=True)
            ]
        scores, shift = reduction.invert(np.hstack([one.point.coef for one in trained]))
        cuts = np.concatenate([one.thresholds for one in trained]) + shift
        primal, n_iter = sum(one.primal for one in trained), max(one.n_iter for one in trained)
        gap = relative_gap(sum(abs(one.primal - one.dual) for one in trained), primal, row_C.sum())
        certificate = Convergence(primal, gap, bool(gap <= self.tol), max(n_iter, 1))
        offsets, points = cuts if self.rule is cut_one_score else -cuts, [t.point for t in trained]
        return HingeModel(scale, self.loss, scores, offsets, certificate, points, self.rule)


def cut_one_score(margins: Floats, n_classes: int) -> Floats:
    """Minus the distances to the thresholds that a level would be on the wrong side of."""
    by_level = np.zeros((len(margins), n_classes))
    by_level[:, 1:] += np.cumsum(margins.clip(max=0), axis=1)
    by_level[:, -2::-1] -= np.cumsum(margins.clip(min=0)[:, ::-1], axis=1)
    return by_level


def count_yeses(margins: Floats, n_classes: int) -> Floats:
    # The margins move the count by less than a half, so they grade it and never change it.
    count = (margins > 0).sum(axis=1) + _squashed(margins).mean(axis=1)
    return -((np.arange(n_classes) - count[:, None]) ** 2)


def highest_margin(margins: Floats, n_classes: int) -> Floats:
    return margins


def vote_in_pairs(margins: Floats, n_classes: int) -> Floats:
    votes, support = np.zeros((2, len(margins), n_classes))
    for (lower, higher), margin in zip(combinations(range(n_classes), 2), margins.T, strict=True):
        votes[:, lower] += margin <= 0
        votes[:, higher] += margin > 0
        support[:, lower] -= margin
        support[:, higher] += margin
    return votes + _squashed(support)


def _squashed(values: Floats) -> Floats:
    """In the same order, but within a third of zero."""
    return values / (3 * (1 + np.abs(values)))
