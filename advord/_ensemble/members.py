"""Fit members through a geometry, and learn a better geometry from a first, rough member."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, pdist

from advord._ensemble.model import member_features, member_loss
from advord._ensemble.views import Axes, Directions, Geometry, Member, View, reliance
from advord._ordinal.bases import NystroemBasis
from advord._ordinal.model import KernelScores, LinearScores, OrdinalModel
from advord._training.path import OrdinalSpec, TrainingData, fit_path
from advord._utils.labels import Scale
from advord._utils.typing import Floats, Ints


class Effort(NamedTuple):
    """The gap to reach, and the fewest and the most landmarks."""

    tol: float
    fewest: int
    most: int

    def n_landmarks(self, n_rows: int) -> int:
        return min(max(n_rows // _ROWS_A_LANDMARK, self.fewest), self.most)


# Only the final fits are kept. The others need only rank candidates, and a bound on the landmarks
# keeps all work linear in the rows.
PILOT, SEARCH, FINAL = Effort(1e-2, 150, 400), Effort(1e-2, 300, 800), Effort(1e-6, 1000, 1000)
PROBE_ROWS = 256

_ROWS_A_LANDMARK = 4
_RHO = 0.01
_MEMORY_ADVICE = "Train on a sample of the rows, or with fewer jobs at a time."
_LEAST_SPREAD = 0.5  # a rare class makes the labels vary little, but not the scores
_MOST_SCORES = 4
_BEND = 0.5  # the size of the further scores beside the shared one
# The mean distance between two rows, in each geometry and in its pilot.
_AXES_REACH, _AXES_PILOT_REACH = 0.5, 0.7
_DIRECTIONS_REACH = 1.5
_PILOT_STRENGTH = 3.0
_MOST_DIRECTIONS = 100


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Encoded rows in random order, with positive weights."""

    X: Floats
    ranks: Ints
    weights: Floats

    def head(self, n_rows: int) -> "EncodedRows":
        return EncodedRows(self.X[:n_rows], self.ranks[:n_rows], self.weights[:n_rows])


@dataclass(frozen=True, eq=False)
class Trainer:
    """What all members share. ``spread`` is the standard deviation of the ranks."""

    scale: Scale
    spread: float
    seed: int

    @classmethod
    def for_labels(cls, scale: Scale, totals: Floats, seed: int) -> "Trainer":
        """``totals`` is the weight at each level."""
        ranks = np.arange(len(totals))
        variance = np.average((ranks - np.average(ranks, weights=totals)) ** 2, weights=totals)
        return cls(scale, max(float(np.sqrt(variance)), _LEAST_SPREAD), seed)

    def path(
        self,
        rows: EncodedRows,
        geometry: Geometry,
        strengths: Iterable[float],
        effort: Effort,
    ) -> Iterator[View]:
        """A view of one member for each strength, which is C freed of the units of the problem."""
        n_levels, images = len(self.scale.levels), geometry(rows.X)
        # At a fixed temperature the adversary's two halves part on a long scale, into two modes.
        temperature = max(1.0, self.spread)
        loss = member_loss(n_levels, temperature)
        probe = images[:PROBE_ROWS]
        variance = max(1 - geometry.kernel.matrix(probe, probe).mean(), 0.01)
        Cs = [strength * temperature / (self.spread**2 * variance) for strength in strengths]
        n_landmarks = effort.n_landmarks(len(images))
        basis = NystroemBasis(geometry.kernel, n_landmarks, self.seed, _MEMORY_ADVICE)
        spec = OrdinalSpec(
            basis, loss, effort.tol, None, member_features(_contrasts(n_levels)), _RHO, "newton"
        )
        data = TrainingData(images, self.scale, rows.ranks, rows.weights)
        for C, model in zip(Cs, fit_path(data, spec, Cs), strict=True):
            assert isinstance(model, OrdinalModel) and isinstance(model.scores, KernelScores)
            scores = LinearScores(model.scores.dual_coef)
            member = replace(model, scores=scores, warm_start=None)
            yield View(geometry, images[model.scores.support], (Member(member, C, 1.0),))

    def learn_axes(self, rows: EncodedRows, feature_of_coordinate: Ints) -> Geometry:
        """Weigh each feature by how much a pilot's probabilities move when it is shuffled."""
        probe, n_features = rows.X[:PROBE_ROWS], feature_of_coordinate[-1] + 1
        even = _with_reach(Axes(np.ones(probe.shape[1])), probe, _AXES_PILOT_REACH)
        moves = reliance([self._pilot(rows, even)], probe, feature_of_coordinate, n_features)
        return _with_reach(Axes(np.sqrt(moves)[feature_of_coordinate]), probe, _AXES_REACH)

    def learn_directions(self, rows: EncodedRows) -> Geometry:
        """Stretch the directions in which a pilot's scores change: their gradients' outer product.

        This is one step of the recursive feature machine of Radhakrishnan et al. (2024).
        """
        probe = rows.X[: 2 * PROBE_ROWS]
        even = _with_reach(Directions(np.eye(probe.shape[1])), probe, _DIRECTIONS_REACH)
        pilot, images = self._pilot(rows, even), even(probe)
        # The kernel's gradient in x is exp(-r) (z - x).
        slopes = np.exp(-cdist(images, pilot.landmarks))
        gradients = [
            (slopes * coef) @ pilot.landmarks - (slopes @ coef)[:, None] * images
            for coef in pilot.members[0].coef
        ]
        _, sizes, directions = np.linalg.svd(np.vstack(gradients), full_matrices=False)
        projection = (directions.T * sizes)[:, :_MOST_DIRECTIONS]
        return _with_reach(Directions(projection), probe, _DIRECTIONS_REACH)

    def _pilot(self, rows: EncodedRows, geometry: Geometry) -> View:
        return next(self.path(rows, geometry, [_PILOT_STRENGTH], PILOT))


def _contrasts(n_levels: int) -> Floats:
    """(K, n_scores). The first score moves every threshold alike, and the others bend the scale."""
    n_scores = min(n_levels - 1, _MOST_SCORES)
    steps = np.cos(
        np.outer(np.arange(0.5, n_levels - 1), np.arange(n_scores)) * np.pi / (n_levels - 1)
    )
    steps[:, 1:] *= _BEND * np.sqrt(2)
    contrasts = np.vstack([np.zeros(n_scores), steps.cumsum(axis=0)])
    return contrasts - contrasts.mean(axis=0)


def _with_reach(geometry: Geometry, probe: Floats, reach: float) -> Geometry:
    """The geometry, scaled so that two of these rows are ``reach`` apart on average."""
    distances = pdist(geometry(probe), geometry.metric)
    if not distances.any():
        return geometry
    return replace(geometry, projection=geometry.projection * (reach / distances.mean()))
