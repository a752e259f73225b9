"""Kernel members. Each learns which rows are alike from a rough first fit, its pilot."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from msgspec.structs import replace

from advord._ensemble.members import Fit, Inputs, Member
from advord._utils.kernels import Kernel, Laplacian, Matern
from advord._utils.stored import require_shape
from advord._utils.typing import Floats

if TYPE_CHECKING:
    from advord._ensemble.training import Training

_PROBE_ROWS = 256  # enough to measure a mean distance, or a column's importance
_PILOT_STRENGTH = 3.0
# Bandwidths, as the mean distance between two rows. Each did best on the rating tables.
_AXES_DISTANCE = 0.5
_AXES_PILOT_DISTANCE = 0.7
_DIRECTIONS_DISTANCE = 1.5
_MOST_DIRECTIONS = 100  # a pilot finds few, and the rest would only slow the kernel


class KernelMember(Member):
    """The kernel between a linear image of the row and each landmark."""

    kernel: ClassVar[Kernel]
    metric: ClassVar[str]  # the kernel's distance, as SciPy names it

    projection: Floats
    landmarks: Floats

    def __post_init__(self) -> None:
        require_shape("landmarks", self.landmarks, None, *self.projection.shape[-1:])

    @staticmethod
    def project(coordinates: Floats, projection: Floats) -> Floats:
        raise NotImplementedError

    @classmethod
    def with_bandwidth(cls, training: "Training", projection: Floats, distance: float) -> Self:
        """The projection, scaled so that two rows are ``distance`` apart on average."""
        from scipy.spatial.distance import pdist  # slow to import, and only training needs it

        probe = cls.project(training.inputs.coordinates[: 2 * _PROBE_ROWS], projection)
        distances = pdist(probe[:_PROBE_ROWS], cls.metric)
        if distances.any():
            projection = projection * (distance / distances.mean())
        landmarks = training.landmarks(lambda rows: cls.project(rows, projection))
        return cls(projection, cls.project(landmarks, projection))

    @classmethod
    def pilot(cls, training: "Training", projection: Floats, distance: float) -> Self:
        training = training.for_pilot()
        member = cls.with_bandwidth(training, projection, distance)
        return replace(member, fits=tuple(member.path(training, [_PILOT_STRENGTH])))

    def features(self, inputs: Inputs) -> Floats:
        return self.kernel.matrix(self.images(inputs), self.landmarks)

    def images(self, inputs: Inputs) -> Floats:
        return self.project(inputs.coordinates, self.projection)

    def path(self, training: "Training", strengths: Sequence[float]) -> Iterator[Fit]:
        images = self.images(training.inputs)
        return training.kernel_fits(self.kernel, images, self.landmarks, strengths)


class AxesMember(KernelMember, tag="axes"):
    """A weight for each coordinate and the L1 kernel, which finds steps as a tree would."""

    kernel: ClassVar[Kernel] = Laplacian()
    metric: ClassVar[str] = "cityblock"

    @staticmethod
    def project(coordinates: Floats, projection: Floats) -> Floats:
        require_shape("projection", projection, coordinates.shape[1])
        return coordinates * projection

    @classmethod
    def learn(cls, training: "Training") -> Self:
        return cls.with_bandwidth(training, cls.coordinate_weights(training), _AXES_DISTANCE)

    @classmethod
    def coordinate_weights(cls, training: "Training") -> Floats:
        """How far a pilot's cumulative probabilities move when each feature is shuffled."""
        feature_of = training.feature_of_coordinate
        pilot = cls.pilot(training, np.ones(len(feature_of)), _AXES_PILOT_DISTANCE)
        probe = training.head(_PROBE_ROWS).inputs
        donors = np.roll(probe.coordinates, 1, axis=0)
        variants = (
            probe._replace(coordinates=np.where(feature_of == feature, donors, probe.coordinates))
            for feature in range(feature_of.max() + 1)
        )
        before = pilot.weighted_probabilities(pilot.features(probe))
        changes = [
            np.linalg.norm((pilot.weighted_probabilities(features) - before).cumsum(axis=1))
            for features in pilot.varied_features(probe, variants)
        ]
        return np.array(changes)[feature_of]

    def varied_features(self, inputs: Inputs, variants: Iterable[Inputs]) -> Iterator[Floats]:
        """Only the coordinates that changed are compared again."""
        from scipy.spatial.distance import cdist

        images = self.images(inputs)
        distances = cdist(images, self.landmarks, self.metric)
        for varied in map(self.images, variants):
            changed = (varied != images).any(axis=0)
            landmarks = self.landmarks[:, changed]
            exponents = cdist(images[:, changed], landmarks, self.metric)
            exponents -= cdist(varied[:, changed], landmarks, self.metric)
            exponents -= distances
            yield np.exp(exponents, out=exponents)


class DirectionsMember(KernelMember, tag="directions"):
    """A matrix and a smooth kernel, which find what depends on sums and differences of columns."""

    kernel: ClassVar[Kernel] = Matern()
    metric: ClassVar[str] = "euclidean"

    @staticmethod
    def project(coordinates: Floats, projection: Floats) -> Floats:
        require_shape("projection", projection, coordinates.shape[1], None)
        return coordinates @ projection

    @classmethod
    def learn(cls, training: "Training") -> Self:
        """Stretch the directions in which a pilot's scores change: their gradients' outer product.

        This is one step of the recursive feature machine of Radhakrishnan et al. (2024).
        """
        from scipy.spatial.distance import cdist

        identity = np.eye(len(training.feature_of_coordinate))
        pilot = cls.pilot(training, identity, _DIRECTIONS_DISTANCE)
        images = pilot.images(training.head(2 * _PROBE_ROWS).inputs)
        # The kernel's gradient in x is exp(-r) (z - x).
        slopes = np.exp(-cdist(images, pilot.landmarks))
        gradients = [
            (slopes * coef) @ pilot.landmarks - (slopes @ coef)[:, None] * images
            for coef in pilot.fits[0].coef
        ]
        _, sizes, directions = np.linalg.svd(np.vstack(gradients), full_matrices=False)
        projection = (directions.T * sizes)[:, :_MOST_DIRECTIONS]
        return cls.with_bandwidth(training, projection, _DIRECTIONS_DISTANCE)
