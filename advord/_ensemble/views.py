"""A view is one notion of which rows are alike, and the members that were fitted through it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from advord._ordinal.model import LinearScores, OrdinalModel
from advord._utils.kernels import Kernel, Laplacian
from advord._utils.typing import Floats, Ints


class Matern(Kernel):
    """``(1 + r) exp(-r)`` of the Euclidean distance ``r``: the Matern kernel of order 3/2."""

    name = "matern"

    def matrix(self, X: Floats, Z: Floats) -> Floats:
        r = X @ (-2 * Z.T)
        r += np.einsum("ij,ij->i", X, X)[:, None]
        r += np.einsum("ij,ij->i", Z, Z)
        np.sqrt(np.maximum(r, 0, out=r), out=r)
        values = np.exp(-r)
        r += 1
        values *= r
        return values


@dataclass(frozen=True, eq=False)
class Geometry:
    """A linear map of the encoded rows, and a kernel between their images."""

    kernel: ClassVar[Kernel]
    metric: ClassVar[str]  # the kernel's distance, as SciPy names it

    projection: Floats

    def __call__(self, X: Floats) -> Floats:
        raise NotImplementedError

    def exchanged(
        self, X: Floats, donors: Floats, landmarks: Floats, parts: Sequence[Ints]
    ) -> Iterator[Floats]:
        """For each part, the kernel to the landmarks once X has that part from ``donors``."""
        raise NotImplementedError


class Axes(Geometry):
    """A weight for each coordinate and the L1 kernel, which finds steps as a tree would."""

    kernel, metric = Laplacian(), "cityblock"

    def __call__(self, X: Floats) -> Floats:
        return X * self.projection

    def exchanged(
        self, X: Floats, donors: Floats, landmarks: Floats, parts: Sequence[Ints]
    ) -> Iterator[Floats]:
        from scipy.spatial.distance import cdist  # slow to import, and only training needs it

        X, donors = self(X), self(donors)
        distances = cdist(X, landmarks, self.metric)
        for part in parts:
            exponents = cdist(X[:, part], landmarks[:, part], self.metric)
            exponents -= cdist(donors[:, part], landmarks[:, part], self.metric)
            exponents -= distances
            yield np.exp(exponents, out=exponents)


class Directions(Geometry):
    """A matrix and a smooth kernel, which find what depends on sums and differences of columns."""

    kernel, metric = Matern(), "euclidean"

    def __call__(self, X: Floats) -> Floats:
        return X @ self.projection

    def exchanged(
        self, X: Floats, donors: Floats, landmarks: Floats, parts: Sequence[Ints]
    ) -> Iterator[Floats]:
        images = self(X)
        for part in parts:
            change = (donors[:, part] - X[:, part]) @ self.projection[part]
            yield self.kernel.matrix(images + change, landmarks)


@dataclass(frozen=True, eq=False)
class Member:
    """A certified fit, which takes a row's kernel to the landmarks as its input."""

    model: OrdinalModel
    C: float
    share: float

    @property
    def coef(self) -> Floats:
        """(n_scores, n_landmarks)."""
        assert isinstance(self.model.scores, LinearScores)
        return self.model.scores.coef


@dataclass(frozen=True, eq=False)
class View:
    geometry: Geometry
    landmarks: Floats
    members: tuple[Member, ...]

    def similarities(self, X: Floats) -> Floats:
        return self.geometry.kernel.matrix(self.geometry(X), self.landmarks)

    def contribution(self, similarities: Floats) -> Floats:
        """The members' probabilities, each times its share."""
        parts = [one.share * one.model.probabilities(similarities) for one in self.members]
        return np.sum(parts, axis=0)


def reliance(views: Sequence[View], X: Floats, part_of_coordinate: Ints, n_parts: int) -> Floats:
    """How far the cumulative probabilities move, in mean square, when a part is shuffled.

    If the probabilities are right, that is how much the shuffle adds to the ranked probability
    score. The rows of X must be in random order.
    """
    present = np.unique(part_of_coordinate)
    parts = [np.flatnonzero(part_of_coordinate == part) for part in present]
    changes: Floats = np.zeros(1)
    for view in views:
        shuffled = view.geometry.exchanged(X, np.roll(X, 1, axis=0), view.landmarks, parts)
        after = np.array([view.contribution(similarities) for similarities in shuffled])
        changes = changes + after - view.contribution(view.similarities(X))
    moves = np.zeros(n_parts)
    moves[present] = (changes.cumsum(axis=2) ** 2).sum(axis=2).mean(axis=1)
    return moves
