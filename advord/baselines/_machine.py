"""One support vector machine with several thresholds: its training, and its certificate.

primal:  1/2 |w|^2 + sum_ik c_ik max(0, m_ik - z_ik (w.x_i - theta_k))
dual:    sum_ik a_ik m_ik - 1/2 |sum_ik a_ik z_ik x_i|^2,  with 0 <= a_ik <= c_ik

``g_k = sum_i a_ik z_ik`` is the pull on threshold k, and the thresholds' kind decides its limits:

- "free": no penalty and no constraint, so every ``g_k`` is zero.
- "ordered": they must ascend, so ``g`` sums to zero and no running sum of it is positive.
- "shrunk": the primal gains ``|theta - mean(theta)|^2 / 2``. Then ``g`` sums to zero, and the dual
  loses ``|g|^2 / 2``.

The Newton solver needs some penalty on theta, so it gets a faint one. Its answer is then made
feasible for the problem above, and judged on that.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, Literal, TypeAlias

import numpy as np

from advord._ordinal.bases import Reduction
from advord._ordinal.design import Design
from advord._ordinal.model import Convergence, Model
from advord._ordinal.problem import Point, relative_gap
from advord._solvers.newton import minimise
from advord._solvers.newton.hinges import HingeEnvelope, Hinges, ThetaTerm
from advord._solvers.settings import Progress, Settings
from advord._training.path import Spec
from advord._utils.labels import Scale
from advord._utils.threads import one_blas_thread
from advord._utils.typing import Floats, Ints, Matrix

# Both are relative to the total cost.
_FAINT_PENALTY = 1e-8
_ORDER_STIFFNESS = 1e3
_MAX_FAINT_PENALTY = 1e-4  # with a large C, the objective can be far below the total cost
_MAX_ATTEMPTS = 6
# From the margins and K to (n, K) values that are highest at the prediction.
Rule: TypeAlias = Callable[[Floats, int], Floats]

_FAR = 1e9  # stands for the infinite margin against a level that had no training rows


@dataclass(frozen=True, eq=False)
class Machine:
    hinges: Hinges
    kind: Literal["free", "ordered", "shrunk"] = "free"


@dataclass(frozen=True, eq=False)
class Trained:
    """``thresholds`` goes with ``point.coef``; the rest of ``point`` is for a warm start."""

    point: Point
    thresholds: Floats
    primal: float
    dual: float
    n_iter: int


class MachineProblem:
    """``row_C`` holds ``C`` times each row's weight."""

    def __init__(self, machine: Machine, design: Design, ranks: Ints, row_C: Floats) -> None:
        self.machine = machine
        self.design = design
        self.ranks = ranks
        self.row_C = row_C
        self._signs = machine.hinges.signs.take(ranks, axis=1)
        self._margins = machine.hinges.margins.take(ranks, axis=1)
        self._caps = machine.hinges.weights.take(ranks, axis=1) * row_C

    def solve(self, settings: Settings) -> Trained:
        n_theta = len(self._signs)
        total_C = float(self._caps.sum())
        origin = Point(np.zeros((self.design.n_coef, 1)), np.zeros(n_theta))
        zeros: Any = np.zeros(self._signs.shape, np.float32).T
        if abs((sides := self._signs[self._caps > 0]).sum()) == len(sides):  # nothing to separate
            return self._judge(replace(origin, multipliers=zeros), 0)
        point = settings.start
        record = Progress()
        if point is not None and (len(point.coef), len(point.theta)) != (len(origin.coef), n_theta):
            point = None
        rho = min(_FAINT_PENALTY * total_C, _MAX_FAINT_PENALTY)
        tol = settings.tol / 2
        stiffness = _ORDER_STIFFNESS * total_C
        pressure = np.zeros(n_theta - 1)
        terms: dict[str, ThetaTerm] = {"free": _no_term, "shrunk": _spread_term}
        attempts = []
        for _ in range(_MAX_ATTEMPTS):
            term = terms.get(self.machine.kind, partial(_order_term, pressure, stiffness))
            cold = HingeEnvelope(
                self.ranks, self.row_C, zeros, zeros, 1.0, self.machine.hinges, term
            )
            point = minimise(
                self.design, cold, rho, origin, replace(settings, tol=tol, start=point), record
            )
            attempts.append(last := self._judge(point, len(record.gaps)))
            if relative_gap(last.primal - last.dual, last.primal, total_C) <= settings.tol:
                return last
            pressure = np.maximum(pressure - stiffness * np.diff(point.theta), 0)
            rho = rho / 10
            tol = tol / 4
        best = min(attempts, key=lambda attempt: attempt.primal - attempt.dual)
        return replace(best, n_iter=len(record.gaps))

    def _judge(self, point: Point, n_iter: int) -> Trained:
        assert point.multipliers is not None
        scores = self.design.scores(point.coef).ravel()
        theta = self._best_thresholds(scores, point.theta)
        shortfalls = self.machine.hinges.shortfalls(self.ranks, scores, theta)
        violated = (shortfalls > 0) & (self._caps > 0)
        primal = self.design.squared_norm(point.coef) / 2
        primal += float(self._caps[violated] @ shortfalls[violated])
        duals = self._balanced(self._caps * point.multipliers.T.clip(0, 1))
        pulls = duals * self._signs
        weights = self.design.combine(pulls.sum(axis=0)[:, None])
        dual = np.vdot(duals, self._margins) - self.design.squared_norm(weights) / 2
        if self.machine.kind == "shrunk":
            primal += _spread_term(theta)[0]
            dual -= np.sum(pulls.sum(axis=1) ** 2) / 2
        return Trained(point, theta, float(primal), float(np.fmax(dual, 0)), n_iter)

    def _best_thresholds(self, scores: Floats, theta: Floats) -> Floats:
        """The exact minimiser for these scores, or for "shrunk" the best shift of ``theta``."""
        kinks = scores - self._signs * self._margins
        pulls = self._signs * self._caps
        if self.machine.kind == "shrunk":
            return theta + _best_cut(kinks - theta[:, None], pulls)
        # Pool adjacent violators. Free thresholds of ordered ranks cross by rounding at most.
        firsts: list[int] = []
        cuts: list[float] = []
        for k in range(len(theta)):
            first = k
            cut = _best_cut(kinks[k], pulls[k])
            while cuts and cuts[-1] > cut:
                first = firsts.pop()
                cuts.pop()
                cut = _best_cut(kinks[first : k + 1], pulls[first : k + 1])
            firsts.append(first)
            cuts.append(cut)
        return np.repeat(cuts, np.diff(firsts, append=len(theta)))

    def _balanced(self, duals: Floats) -> Floats:
        """Scale down one side of each threshold's duals, until the pulls are within limits."""
        is_above = self._signs > 0
        up = (duals * is_above).sum(axis=1)
        down = (duals * ~is_above).sum(axis=1)
        if self.machine.kind == "shrunk":
            up = up.sum(keepdims=True)
            down = down.sum(keepdims=True)
        if self.machine.kind == "ordered":
            new_up = _never_ahead(up, down)
            new_down = _never_ahead(down[::-1], new_up[::-1])[::-1]
        else:
            new_up = new_down = np.minimum(up, down)
        up_share = new_up / np.fmax(up, 1e-300)
        down_share = new_down / np.fmax(down, 1e-300)
        return duals * np.where(is_above, up_share[:, None], down_share[:, None])


def _never_ahead(amounts: Floats, limits: Floats) -> Floats:
    """``amounts``, cut so that their running sum never passes that of ``limits``."""
    excess = np.maximum.accumulate(np.cumsum(amounts - limits).clip(min=0))
    return (amounts - np.diff(excess, prepend=0)).clip(min=0)


def _best_cut(kinks: Floats, pulls: Floats) -> float:
    """The t that minimises ``sum max(0, pulls (t - kinks))``; infinite if all pull one way.

    Often a whole interval does, and the convention is its middle.
    """
    kinks = kinks[pulls != 0]
    pulls = pulls[pulls != 0]
    if not (pulls < 0).any():
        return -np.inf
    if not (pulls > 0).any():
        return np.inf
    order = np.argsort(kinks)
    passed = np.cumsum(np.abs(pulls[order]))
    needed = -pulls[pulls < 0].sum()
    ends = np.searchsorted(passed, needed * np.array([1 - 1e-11, 1 + 1e-11]))
    return float(kinks[order.take(ends, mode="clip")].mean())


def _no_term(theta: Floats) -> tuple[float, Floats, Floats]:
    return 0.0, np.zeros(len(theta)), np.zeros((len(theta), len(theta)))


def _spread_term(theta: Floats) -> tuple[float, Floats, Floats]:
    centred = theta - theta.mean()
    return float(centred @ centred) / 2, centred, np.eye(len(theta)) - 1 / len(theta)


def _order_term(pressure: Floats, stiffness: float, theta: Floats) -> tuple[float, Floats, Floats]:
    """The augmented Lagrangian of the order constraints, whose multipliers are ``pressure``."""
    identity = np.eye(len(theta))
    crossings = identity[:-1] - identity[1:]
    force = np.maximum(pressure + stiffness * (theta[:-1] - theta[1:]), 0)
    active = crossings[force > 0]
    value = float((force - pressure) @ (force + pressure)) / (2 * stiffness)
    return value, force @ crossings, stiffness * active.T @ active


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
        primal = sum(one.primal for one in trained)
        n_iter = max(one.n_iter for one in trained)
        gap = relative_gap(sum(abs(one.primal - one.dual) for one in trained), primal, row_C.sum())
        certificate = Convergence(primal, gap, bool(gap <= self.tol), max(n_iter, 1))
        offsets = cuts if self.rule is cut_one_score else -cuts
        points = [t.point for t in trained]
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
