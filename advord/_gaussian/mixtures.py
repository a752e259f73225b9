"""Cut each class into clusters, and fit a Gaussian to each."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from advord._gaussian.blocks import Groups, blocks_of, centre, group_moments
from advord._gaussian.components import Columns, Components, class_components, scaled_components
from advord._gaussian.summary import Rows, Summary
from advord._utils.typing import Floats, Ints

_MIN_ROWS = 20
_ROWS_PER_COLUMN = 2
_MAX_CLUSTERED_ROWS = 50_000  # k-means sees a sample; the moments then use every row


def mixture_components(
    rows: Rows, summary: Summary, n_components: int, random: np.random.RandomState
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
    return scaled_components(groups, np.array(positive)[used])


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
