"""The Gaussians that training sees: one or several a class, standardised and shrunk."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from advord._gaussian.summary import (
    Groups,
    Rows,
    Summary,
    blocks_of,
    centre,
    group_moments,
    refuse_overflow,
)
from advord._utils.landmarks import Landmarks
from advord._utils.typing import Floats, Ints
from advord._utils.validation import dense

_EPSILON = np.finfo(np.float64).eps
# The ridges to compare, in units of the total variance over the number of rows.
_RIDGES = np.logspace(-3, 4, 57)
# A cluster needs this many rows for its covariance to mean anything.
_MIN_ROWS = 20
_ROWS_PER_COLUMN = 2
_MAX_CLUSTERED_ROWS = 50_000  # k-means sees a sample; the moments then use every row


@dataclass(frozen=True, eq=False)
class Columns:
    """Each column's overall mean, and one over its spread, which is 0 for a constant column."""

    mean: Floats
    scale: Floats

    @classmethod
    def of_variances(cls, mean: Floats, variances: Floats) -> "Columns":
        refuse_overflow(variances)
        spread = np.sqrt(variances.clip(min=0))
        varies = spread > 2 * _EPSILON * np.abs(mean)  # anything less is rounding
        return cls(mean, np.divide(1, spread, out=np.zeros_like(spread), where=varies))

    @classmethod
    def of_groups(cls, groups: Groups) -> "Columns":
        total = groups.weights.sum()
        mean = groups.means[0] + groups.weights @ (groups.means - groups.means[0]) / total
        within = groups.scatters.diagonal(axis1=1, axis2=2).sum(axis=0)
        between = groups.weights @ (groups.means - mean) ** 2
        return cls.of_variances(mean, (within + between) / total)


@dataclass(frozen=True, eq=False)
class Components:
    """Gaussians in coordinates whose zero is the overall mean.

    ``origin`` is the point x = 0 in those coordinates, and ``to_coef`` turns a direction in them
    into a weight for each of the model's columns. They span part of a space of ``n_dimensions``.
    """

    positive: NDArray[np.bool_]
    weights: Floats
    means: Floats
    covariances: Floats
    cross_covariance: Floats | None
    columns: Columns
    origin: Floats
    to_coef: Callable[[Floats], Floats]
    n_dimensions: int

    @property
    def shares(self) -> Floats:
        """Each Gaussian's share of its class."""
        totals = np.bincount(self.positive, self.weights)
        return self.weights / totals[self.positive.astype(np.intp)]

    def overall_covariance(self) -> Floats:
        """Of both classes together."""
        masses = self.weights / self.weights.sum()
        return np.tensordot(masses, self.covariances, 1) + (self.means.T * masses) @ self.means


def class_components(summary: Summary, landmarks: Landmarks | None = None) -> Components:
    """One Gaussian a class."""
    positive = np.array([False, True])
    if isinstance(summary.content, Rows):
        return _in_span(summary.content, positive)
    if landmarks is not None:
        return _in_kernel_space(summary.content, positive, landmarks)
    return _standardised(summary.content, positive, summary.cross_covariance)


def _standardised(
    groups: Groups, positive: NDArray[np.bool_], cross_covariance: Floats | None = None
) -> Components:
    """Standardise the columns, and leave out the constant ones."""
    columns = Columns.of_groups(groups)
    kept = np.flatnonzero(columns.scale)
    scale = columns.scale[kept]

    def rescale(matrices: Floats) -> Floats:
        if len(kept) < len(columns.scale):
            matrices = matrices.take(kept, axis=-1).take(kept, axis=-2)
        scaled = matrices * scale
        scaled *= scale[:, None]
        return scaled

    def to_coef(direction: Floats) -> Floats:
        coef = np.zeros_like(columns.scale)
        coef[kept] = direction * scale
        return coef

    covariances = rescale(groups.scatters)
    covariances /= groups.weights[:, None, None]
    return Components(
        positive,
        groups.weights,
        (groups.means - columns.mean)[:, kept] * scale,
        covariances,
        None if cross_covariance is None else rescale(cross_covariance),
        columns,
        -columns.mean[kept] * scale,
        to_coef,
        len(kept),
    )


def _in_kernel_space(
    groups: Groups, positive: NDArray[np.bool_], landmarks: Landmarks
) -> Components:
    """Coordinates in which a direction's length is the kernel's norm, so shrinking smooths.

    Whitening the moments once spares a product with every row. Standardising these coordinates
    would give the roughest functions as much room as the smoothest.
    """
    columns = Columns.of_groups(groups)
    whitening = landmarks.whitening
    covariances = whitening.T @ groups.scatters @ whitening / groups.weights[:, None, None]
    covariances = (covariances + covariances.swapaxes(1, 2)) / 2
    means = (groups.means - columns.mean) @ whitening
    variances = np.trace(covariances, axis1=1, axis2=2) + (means**2).sum(axis=1)
    mean_variance = np.average(variances, weights=groups.weights) / whitening.shape[1]
    spread = np.sqrt(mean_variance) if mean_variance > 0 else 1.0
    return Components(
        positive,
        groups.weights,
        means / spread,
        covariances / spread**2,
        None,
        columns,
        -columns.mean @ whitening / spread,
        lambda direction: whitening @ direction / spread,
        whitening.shape[1],
    )


def _in_span(rows: Rows, positive: NDArray[np.bool_]) -> Components:
    """Orthonormal coordinates for the span of the standardised rows and of the origin.

    A direction outside the span moves no mean and only adds variance, so nothing is lost.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        Z, mean, left = centre(rows.X.copy(), rows.weights)
        variances = (Z * Z).T @ rows.weights / rows.weights.sum() - left**2
        columns = Columns.of_variances(mean, variances)
    Z = Z @ sparse.diags_array(columns.scale) if sparse.issparse(Z) else Z * columns.scale
    left = left * columns.scale
    origin = -mean * columns.scale
    # The origin can be 1e8 spreads away, so it joins the rows at unit length.
    distance = float(np.linalg.norm(origin)) or 1.0
    origin /= distance

    along = Z @ left
    gram = np.empty((len(along) + 1, len(along) + 1))
    gram[:-1, :-1] = dense(Z @ Z.T)
    gram[:-1, :-1] += left @ left - along - along[:, None]
    gram[-1] = gram[:, -1] = np.append(Z @ origin - left @ origin, origin @ origin)
    values, vectors = linalg.eigh(gram, overwrite_a=True)
    kept = values > 10 * len(values) * _EPSILON * values[-1]
    lengths = np.sqrt(values[kept])
    vectors = vectors[:, kept]

    def to_coef(direction: Floats) -> Floats:
        mix = vectors @ (direction / lengths)
        return (Z.T @ mix[:-1] - mix[:-1].sum() * left + mix[-1] * origin) * columns.scale

    groups = group_moments(vectors[:-1] * lengths, rows.ranks, rows.weights, 2)
    return Components(
        positive,
        groups.weights,
        groups.means,
        groups.scatters / groups.weights[:, None, None],
        None,
        columns,
        distance * vectors[-1] * lengths,
        to_coef,
        int(np.count_nonzero(columns.scale)),
    )


def shrink(components: Components, shrinkage: float | None) -> Floats:
    """Move each covariance, in place, toward a multiple of the identity with the same trace.

    Returns the amounts. ``None`` asks for the oracle approximating shrinkage (OAS) of Chen, Wiesel,
    Eldar and Hero, in scikit-learn's form, which needs only the matrix and its count of rows.
    """
    width = max(components.n_dimensions, 1)
    amounts = []
    for covariance, count in zip(components.covariances, components.weights, strict=True):
        target = np.trace(covariance) / width
        if target <= _EPSILON:
            # Identical rows have no scale of their own: lend them the overall one.
            target = 1.0
            amount = 1 / (count + 1)
        else:
            mean_square = np.vdot(covariance, covariance) / width**2
            noise = mean_square + target**2
            signal = (count + 1) * (mean_square - target**2 / width)
            amount = noise / max(signal, noise)
        amounts.append(amount if shrinkage is None else shrinkage)
        covariance *= 1 - amounts[-1]
        covariance[np.diag_indices_from(covariance)] += amounts[-1] * target
    if (cross := components.cross_covariance) is not None:
        cross *= np.sqrt((1 - amounts[0]) * (1 - amounts[1]))  # keeps the joint matrix PSD
    return np.array(amounts, dtype=np.float64)


def most_likely_shrinkage(components: Components) -> float:
    """The amount whose ridge has the greatest marginal likelihood in a regression on the labels.

    That needs only the moments. OAS would judge the covariance alone, and since a kernel's spectrum
    is far from flat, it would hardly shrink however few the rows are.
    """
    n_rows = components.weights.sum()
    masses = components.weights / n_rows
    targets = components.positive - masses @ components.positive
    targets /= np.sqrt(masses @ targets**2)
    ridges = _RIDGES * components.n_dimensions / n_rows
    log_determinants, explained = _along_ridges(
        components.overall_covariance(), (masses * targets) @ components.means, ridges
    )
    deviances = (n_rows - 1) * np.log((1 - explained).clip(min=_EPSILON)) + log_determinants
    ridge = ridges[deviances.argmin()]
    within = components.covariances.diagonal(axis1=1, axis2=2).mean(axis=1)
    return float(ridge / (ridge + max(components.shares @ within / 2, 0)))


def _along_ridges(matrix: Floats, vector: Floats, ridges: Floats) -> tuple[Floats, Floats]:
    """``log det(I + M / r)`` and ``v' (M + r I)^-1 v`` for each ridge r.

    A rotation makes M tridiagonal and v the first axis, in a third of the time of an
    eigendecomposition. Elimination from the last row up then gives both.
    """
    bordered = np.block([[0, vector], [vector[:, None], matrix]])
    work = int(linalg.lapack.dsytrd_lwork(len(bordered))[0])
    _, diagonal, beside, _, _ = linalg.lapack.dsytrd(bordered, lower=True, lwork=work)
    log_determinants = np.zeros_like(ridges)
    eliminated = np.zeros_like(ridges)
    for entry, link in zip(diagonal[:0:-1], beside[::-1], strict=True):
        pivots = np.maximum(entry + ridges - eliminated, ridges)  # M is PSD but for rounding
        log_determinants += np.log(pivots / ridges)
        eliminated = link**2 / pivots
    return log_determinants, eliminated


def mixture_components(
    rows: Rows,
    summary: Summary,
    n_components: int,
    random: np.random.RandomState,
    landmarks: Landmarks | None = None,
) -> Components:
    """Up to ``n_components`` Gaussians a class: fewer where rows are too few to estimate them."""
    if not isinstance(summary.content, Groups):
        return class_components(summary)
    columns = Columns.of_groups(summary.content)
    rows_each = max(_MIN_ROWS, _ROWS_PER_COLUMN * int(np.count_nonzero(columns.scale)))
    clusters = np.zeros_like(rows.ranks)
    positive: list[bool] = []
    for rank in (0, 1):
        members = np.flatnonzero((rows.ranks == rank) & (rows.weights > 0))
        supported = min(summary.weights[rank] // rows_each, len(members), _MAX_CLUSTERED_ROWS)
        count = int(max(1, min(n_components, supported)))
        clusters[members] = len(positive)
        if count > 1:
            centres = _centres(rows, members, columns.scale, count, random)
            clusters[members] += _nearest(rows, centres, columns.scale)[members]
        positive += [bool(rank)] * count
    groups = group_moments(rows.X, clusters, rows.weights, len(positive))
    used = groups.weights > 0
    groups = Groups(groups.weights[used], groups.means[used], groups.scatters[used])
    if landmarks is not None:
        return _in_kernel_space(groups, np.array(positive)[used], landmarks)
    return _standardised(groups, np.array(positive)[used])


def _centres(
    rows: Rows, members: Ints, scale: Floats, count: int, random: np.random.RandomState
) -> Floats:
    """k-means on standardised columns, with the centres returned in the user's units."""
    if len(members) > _MAX_CLUSTERED_ROWS:
        members = np.sort(random.choice(members, _MAX_CLUSTERED_ROWS, replace=False))
    weights = rows.weights[members]
    sample, mean, left = centre(rows.X[members].astype(np.float64, copy=False), weights)
    if sparse.issparse(sample):
        sample = sparse.csr_matrix(sample @ sparse.diags_array(scale))
        # k-means refuses 64-bit indices.
        sample = sparse.csr_matrix((sample.data, sample.indices, sample.indptr), sample.shape)
    else:
        sample *= scale
    with warnings.catch_warnings():
        # It warns of fewer distinct rows than clusters; the empty clusters are dropped.
        warnings.simplefilter("ignore", ConvergenceWarning)
        means = KMeans(count, n_init=1, random_state=random, copy_x=False)
        centres = means.fit(sample, sample_weight=weights).cluster_centers_
    return mean - left + np.divide(centres, scale, out=np.zeros_like(centres), where=scale > 0)


def _nearest(rows: Rows, centres: Floats, scale: Floats) -> Ints:
    # Measured from the centres' middle, so that no large mean is squared.
    middle = centres.mean(axis=0)
    offsets = (centres - middle) * scale
    normals = (offsets * scale).T
    levels = middle @ normals + (offsets**2).sum(axis=1) / 2
    return np.concatenate(
        [(rows.X[block] @ normals - levels).argmax(axis=1) for block in blocks_of(rows.X)]
    )
