"""The rows that a member learns from, and the certified fits that it can ask for."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from advord._ensemble.bounded import solve_bounded
from advord._ensemble.landmarks import draw_landmarks
from advord._ensemble.members.base import Fit, Inputs, contrast_map
from advord._ordinal.design import Design, DesignMatrix, PrincipalColumns
from advord._ordinal.features import FeatureMap
from advord._ordinal.losses import Absolute, Soft
from advord._ordinal.problem import Certificate, Point, Problem
from advord._solvers import solve
from advord._solvers.settings import Settings
from advord._utils.kernels import Kernel
from advord._utils.landmarks import whiten
from advord._utils.memory import require_memory, row_blocks
from advord._utils.typing import Floats, Ints


class Effort(NamedTuple):
    """The gap to reach, and the fewest and the most landmarks."""

    tol: float
    fewest_landmarks: int
    most_landmarks: int


# Only the final fits are kept. The others need only rank candidates, and a bound on the landmarks
# keeps all work linear in the rows.
PILOT = Effort(1e-2, 150, 400)
SEARCH = Effort(1e-2, 300, 800)
FINAL = Effort(1e-6, 1000, 1000)
MOST_SEARCH_ROWS = 10_000  # to train a pilot or a candidate on, and to test it on

RHO = 0.01  # the thresholds' ridge, which only has to keep those of an empty level finite
_ROWS_A_LANDMARK = 4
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
        return replace(self.head(MOST_SEARCH_ROWS), effort=PILOT)

    def landmarks(self, project: Callable[[Floats], Floats]) -> Floats:
        """Points among the rows, for a kernel that compares the images under ``project``."""
        _, fewest, most = self.effort
        count = min(max(len(self.ranks) // _ROWS_A_LANDMARK, fewest), most)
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
        whitening = whiten(kernel.matrix(landmarks, landmarks), _LEAST_EIGENVALUE)[1]
        design = PrincipalColumns(kernel.apply(images, None, landmarks, whitening))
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
