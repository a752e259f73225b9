"""The rows that a member learns from, its landmarks, and the certified fits that it can ask for."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from advord._columns.kinds import MIN_ROWS_TO_STORE
from advord._ensemble.members import Fit, Inputs, contrast_map
from advord._ordinal.design import Design, DesignMatrix
from advord._ordinal.features import FeatureMap
from advord._ordinal.losses import Absolute, Soft
from advord._ordinal.problem import Certificate, Point, Problem
from advord._solvers import solve
from advord._solvers.curvature import Curvature
from advord._solvers.settings import Settings
from advord._utils.kernels import Kernel, squared_lengths
from advord._utils.landmarks import whiten
from advord._utils.memory import require_memory, row_blocks
from advord._utils.typing import Floats, Ints

_N_NEIGHBOURS = 10
# The nearest rows that are searched for neighbours from different subjects.
_N_CANDIDATES = 120
_STEP = 0.1
_KEY_DECIMALS = 9  # above the rounding of a product
_POOL_ROWS_A_LANDMARK = 3  # more would make the neighbours closer, and the search slower
_MOST_STEPS = 100
_MOST_HALVINGS = 40
_ARMIJO = 0.1  # the share of its promised fall that a step must achieve
_ROUNDING = 1e-13  # of the objective, below which a fall cannot be measured


class Effort(NamedTuple):
    """The gap to reach, and the fewest and the most landmarks."""

    tol: float
    fewest_landmarks: int
    most_landmarks: int


# Only the final fits are kept. The others need only rank candidates, and a bound on the landmarks
# keeps all work linear in the rows.
PILOT = Effort(1e-2, 150, 300)
SEARCH = Effort(1e-2, 300, 500)
FINAL = Effort(1e-6, 1000, 1000)
MOST_SEARCH_ROWS = 20_000  # to train a candidate on
_MOST_PILOT_ROWS = 10_000

RHO = 0.01  # the thresholds' ridge, which only has to keep those of an empty level finite
_ROWS_A_LANDMARK = 4
_LANDMARKS_A_ROOT = 4  # of the strength times the rows, which a fit's degrees of freedom follow
# Landmarks are not rows, so a small table needs more of them than it has rows.
_ENOUGH_LANDMARKS = 500
_MOST_LANDMARKS_A_ROW = 3
_LEAST_SPREAD = 0.5  # a rare class makes the labels vary little, but not the scores
_MOST_SCORES = 4
_BEND = 0.5  # the size of the further scores beside the shared one
_LEAST_EIGENVALUE = 1e-9  # of the largest; a smaller one would let rounding show in the gap
_VARIANCE_ROWS = 256
_LEAST_VARIANCE = 0.01


@dataclass(frozen=True)
class Game:
    """What all fits share. ``spread`` is the standard deviation of the ranks."""

    n_levels: int
    spread: float

    @classmethod
    def for_labels(cls, totals: Floats) -> "Game":
        """``totals`` is the weight at each level."""
        variance = np.cov(np.arange(len(totals)), aweights=totals, ddof=0)
        return cls(len(totals), max(float(np.sqrt(variance)), _LEAST_SPREAD))

    @cached_property
    def loss(self) -> Soft:
        # With many levels, a fixed temperature would make the probabilities bimodal.
        return Soft(Absolute(self.n_levels), max(1.0, self.spread))

    @cached_property
    def contrasts(self) -> Floats:
        """(K, n_scores). The first score moves all thresholds alike; the others bend the scale."""
        n_steps = self.n_levels - 1
        n_scores = min(n_steps, _MOST_SCORES)
        steps = np.cos(np.outer(np.arange(0.5, n_steps), np.arange(n_scores)) * np.pi / n_steps)
        steps[:, 1:] *= _BEND * np.sqrt(2)
        contrasts = np.vstack([np.zeros(n_scores), steps.cumsum(axis=0)])
        return contrasts - contrasts.mean(axis=0)

    def C(self, strength: float, variance: float) -> float:
        """A strength is C freed of the units of the labels, and of features of this variance."""
        return strength * self.loss.temperature / (self.spread**2 * max(variance, _LEAST_VARIANCE))

    def fit(
        self, coef: Floats, theta: Floats, A: Floats, C: float, proof: Certificate, tol: float
    ) -> Fit:
        certificate = float(proof.primal), float(proof.gap), bool(proof.gap <= tol)
        return Fit(coef.T.copy(), theta, A, self.loss.temperature, float(C), *certificate)


@dataclass(frozen=True, eq=False)
class Training:
    """Rows in random order, with positive weights.

    The coordinates of one feature, such as a column's indicators, share a number in
    ``feature_of_coordinate``. ``signs`` is +1 or -1 for a monotone coordinate, and else 0.
    """

    inputs: Inputs
    ranks: Ints
    weights: Floats
    subjects: Ints
    feature_of_coordinate: Ints
    signs: Floats
    additive_fit: Fit | None
    game: Game
    effort: Effort
    seed: int

    def head(self, n_rows: int) -> "Training":
        return replace(
            self,
            inputs=self.inputs.take(slice(n_rows)),
            ranks=self.ranks[:n_rows],
            weights=self.weights[:n_rows],
            subjects=self.subjects[:n_rows],
        )

    def for_pilot(self) -> "Training":
        return replace(self.head(_MOST_PILOT_ROWS), effort=PILOT)

    def for_strength(self, strength: float) -> "Training":
        """A weak fit is smooth, so that fewer landmarks serve it as well."""
        count = int(_LANDMARKS_A_ROOT * np.sqrt(strength * self.weights.sum()))
        count = min(max(count, _ENOUGH_LANDMARKS), self.effort.most_landmarks)
        return replace(self, effort=Effort(self.effort.tol, count, count))

    def landmarks(self, project: Callable[[Floats], Floats]) -> Floats:
        """Points among the rows, for a kernel that compares the images under ``project``."""
        _, fewest, most = self.effort
        n_rows = len(self.ranks)
        count = min(max(n_rows // _ROWS_A_LANDMARK, fewest), most, max(n_rows, _ENOUGH_LANDMARKS))
        count = min(count, _MOST_LANDMARKS_A_ROW * n_rows)
        rows = self.inputs.coordinates
        rng = np.random.default_rng(self.seed)
        return draw_landmarks(rows, self.subjects, self.feature_of_coordinate, project, count, rng)

    def linear_fits(self, features: Floats, strengths: Iterable[float]) -> Iterator[Fit]:
        """Fits with a ridge on the weights of these features."""
        variance = features[:_VARIANCE_ROWS].var(axis=0).sum()
        return self._fits(DesignMatrix(features), np.eye(features.shape[1]), variance, strengths)

    def kernel_fits(
        self, kernel: Kernel, images: Floats, landmarks: Floats, strengths: Iterable[float]
    ) -> Iterator[Fit]:
        """Fits on the kernel to the landmarks, with the kernel's own norm as the ridge."""
        from advord._ordinal.tiles import LandmarkColumns  # needs numba

        whitening = whiten(kernel.matrix(landmarks, landmarks), _LEAST_EIGENVALUE)[1]
        design = LandmarkColumns(kernel, images, landmarks, whitening)
        probe = images[:_VARIANCE_ROWS]
        return self._fits(design, whitening, 1 - kernel.matrix(probe, probe).mean(), strengths)

    def bounded_fits(
        self, features: Callable[[Inputs], Floats], gram: Floats, strengths: Iterable[float]
    ) -> Iterator[Fit]:
        """One-score fits on a kernel with this ``gram``, then on features with weights >= 0."""
        whitening = whiten(gram, _LEAST_EIGENVALUE)[1]
        n_free = whitening.shape[1]
        n_rows = len(self.ranks)
        width = features(self.head(1).inputs).shape[1] - len(gram) + n_free
        what = f"A monotone fit on {n_rows:,} rows"
        require_memory(8 * n_rows * width, what, "Train on a sample of the rows.")
        columns = np.empty((n_rows, width))
        for rows in row_blocks(n_rows, width):
            block = features(self.inputs.take(rows))
            columns[rows] = np.hstack([block[:, : len(gram)] @ whitening, block[:, len(gram) :]])
        variance = columns[:_VARIANCE_ROWS].var(axis=0).sum()
        feature_map = contrast_map(self.game.contrasts[:, :1])
        point = Point(np.zeros((width, 1)), np.zeros(feature_map.n_theta))
        tol = self.effort.tol
        for strength in strengths:
            C = self.game.C(strength, variance)
            problem = self._problem(DesignMatrix(columns), feature_map, C)
            point, proof = solve_bounded(problem, n_free, point, tol)
            coef = np.vstack([whitening @ point.coef[:n_free], point.coef[n_free:]])
            yield self.game.fit(coef, point.theta, feature_map.A, C, proof, tol)

    def _fits(
        self, design: Design, whitening: Floats, variance: float, strengths: Iterable[float]
    ) -> Iterator[Fit]:
        """Each starts from the one before. The design is the features times ``whitening``."""
        feature_map = contrast_map(self.game.contrasts)
        tol = self.effort.tol
        point = None
        for strength in strengths:
            C = self.game.C(strength, variance)
            problem = self._problem(design, feature_map, C)
            solution = solve(problem, "newton", Settings(tol, start=point))
            point = solution.point
            proof = problem.certify(solution)
            yield self.game.fit(whitening @ point.coef, point.theta, feature_map.A, C, proof, tol)

    def _problem(self, design: Design, feature_map: FeatureMap, C: float) -> Problem:
        return Problem(design, self.ranks, C * self.weights, feature_map, RHO, self.game.loss)


def draw_landmarks(
    rows: Floats,
    subjects: Ints,
    feature_of_coordinate: Ints,
    project: Callable[[Floats], Floats],
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """Points around the first of the rows, which must be in random order.

    Each feature of a point comes from a neighbour of its own, where nearness is measured between
    the images under ``project``. A value that few subjects hold is moved part of the way to
    another neighbour's, and so is every value of a point that would otherwise be a row.
    """
    pool = rows[: _POOL_ROWS_A_LANDMARK * count]
    subjects = subjects[: len(pool)]
    neighbours = _neighbours(project(pool), subjects, count)
    neighbours = neighbours[np.arange(count) % len(neighbours)]
    shape = count, feature_of_coordinate.max() + 1
    n_neighbours = neighbours.shape[1]
    first = rng.integers(n_neighbours, size=shape)
    second = (first + rng.integers(1, max(n_neighbours, 2), size=shape)) % n_neighbours
    coordinates = np.arange(pool.shape[1])
    start, end = (
        pool[np.take_along_axis(neighbours, drawn, axis=1)[:, feature_of_coordinate], coordinates]
        for drawn in (first, second)
    )
    moved = start + rng.random(shape)[:, feature_of_coordinate] * (end - start)
    by_subject = np.sort(pool[np.unique(subjects, return_index=True)[1]], axis=0)
    n_holders = [
        np.searchsorted(values, drawn, "right") - np.searchsorted(values, drawn, "left")
        for values, drawn in zip(by_subject.T, start.T, strict=True)
    ]
    points = np.where(np.transpose(n_holders) < MIN_ROWS_TO_STORE, moved, start)
    # Equal rows have equal products with any direction, and others almost never do.
    direction = rng.random(len(coordinates))
    keys = (rows @ direction).round(_KEY_DECIMALS)
    is_row = np.isin((points @ direction).round(_KEY_DECIMALS), keys)
    # Two neighbours can agree in every feature, so such a point also steps toward the mean.
    moved += _STEP * (pool.mean(axis=0) - moved)
    return np.where(is_row[:, None], moved, points)


def _neighbours(images: Floats, subjects: Ints, count: int) -> Ints:
    """The nearest rows to each of the first ``count``, from as many subjects as can be."""
    distances = squared_lengths(images) - 2 * images[:count] @ images.T
    if len(np.unique(subjects)) == len(subjects):
        n_nearest = min(_N_NEIGHBOURS, len(images))
        return np.sort(np.argpartition(distances, n_nearest - 1, axis=1)[:, :n_nearest], axis=1)
    nearest = np.argsort(distances, axis=1)[:, :_N_CANDIDATES]
    pairs = subjects[nearest] * len(nearest) + np.arange(len(nearest))[:, None]
    is_repeat = pd.Index(pairs.ravel()).duplicated().reshape(pairs.shape)
    order = np.argsort(is_repeat, axis=1, kind="stable")[:, :_N_NEIGHBOURS]
    return np.take_along_axis(nearest, order, axis=1)


def solve_bounded(
    problem: Problem, n_free: int, start: Point, tol: float
) -> tuple[Point, Certificate]:
    """The optimum of a one-score problem whose weights, after the first ``n_free``, are >= 0.

    It takes Newton steps within those bounds. The dual is the usual one, except that a bounded
    weight adds to its norm only where the adversary's mismatch would push it above zero.
    """
    point = start
    for _ in range(_MOST_STEPS):
        certificate, gradient, pair = _evaluate(problem, point, n_free)
        if certificate.gap <= tol:
            return point, certificate
        position = np.r_[point.coef[:, 0], point.theta]
        step = _newton_step(problem, n_free, position, gradient, pair)
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            coef, theta = np.split(position + length * step, [len(point.coef)])
            fall = certificate.primal - problem.primal_value(coef[:, None], theta)
            if fall >= -_ARMIJO * length * gradient @ step - _ROUNDING * certificate.primal:
                break
        point = Point(coef[:, None], theta)
    return point, _evaluate(problem, point, n_free)[0]


def _evaluate(problem: Problem, point: Point, n_free: int) -> tuple[Certificate, Floats, Floats]:
    """The certificate, the gradient by the weights and theta, and the adversary's best reply."""
    assert isinstance(problem.loss, Soft)
    scores = problem.design.scores(point.coef)
    pair = problem.loss.soft_maxima(problem.features.potentials(scores, point.theta))[1]
    totals = problem.totals(pair.reshape(-1, len(scores)).T)
    gradient = np.r_[
        (point.coef + totals.by_coef)[:, 0], problem.rho * point.theta + totals.by_theta
    ]
    feasible = np.r_[totals.by_coef[:n_free], np.minimum(totals.by_coef[n_free:], 0)]
    loss = problem.loss_of_scores(scores, point.theta)
    return problem.certificate(point, loss, totals._replace(by_coef=feasible)), gradient, pair


def _newton_step(
    problem: Problem, n_free: int, position: Floats, gradient: Floats, pair: Floats
) -> Floats:
    """The step to the minimum of the quadratic model, within the bounds."""
    design, loss = problem.design, problem.loss
    assert isinstance(design, DesignMatrix) and isinstance(loss, Soft)
    weights = np.outer(loss.shares / loss.temperature, problem.row_C)
    hessian = Curvature(problem.features, pair, weights).matrix(design, np.arange(pair.shape[2]))
    indices = np.arange(len(position))
    hessian[indices, indices] += np.where(indices < design.n_coef, 1, problem.rho)
    is_bounded = (indices >= n_free) & (indices < design.n_coef)
    free = indices[~is_bounded]
    # A weight that is zero, and that the gradient holds there, sits this step out.
    bounded = indices[is_bounded & ((position > 0) | (gradient < 0))]
    order = np.r_[free, bounded]
    # The model is |factor @ x - target|^2 / 2, and its last rows hold the bounded weights alone.
    factor = cholesky(hessian[np.ix_(order, order)])
    target = factor @ position[order] - solve_triangular(factor, gradient[order], trans="T")
    split = len(free)
    best = np.zeros(len(position))
    if len(bounded):
        best[bounded] = nnls(factor[split:, split:], target[split:], maxiter=30 * len(bounded))[0]
    remainder = target[:split] - factor[:split, split:] @ best[bounded]
    best[free] = solve_triangular(factor[:split, :split], remainder)
    return best - position
