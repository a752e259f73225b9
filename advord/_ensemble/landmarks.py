"""Landmarks that lie among the rows but are not rows, so that a model file holds no one's data."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from advord._utils.kernels import squared_lengths
from advord._utils.typing import Floats, Ints

_N_NEIGHBOURS = 10
# The nearest rows that are searched for neighbours from different subjects.
_N_CANDIDATES = 120
_POOL_ROWS_A_LANDMARK = 3  # more would make the neighbours closer, and the search slower


def draw_landmarks(
    rows: Floats,
    subjects: Ints,
    feature_of_coordinate: Ints,
    project: Callable[[Floats], Floats],
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """Points around the first ``count`` of the rows, which must be in random order.

    Each feature of a point lies between its values in two neighbours, drawn afresh for each
    feature. Nearness is measured between the rows' images under ``project``.
    """
    pool = rows[: _POOL_ROWS_A_LANDMARK * count]
    neighbours = _neighbours(project(pool), subjects[: len(pool)], count)
    shape = len(neighbours), feature_of_coordinate.max() + 1
    n_neighbours = neighbours.shape[1]
    first = rng.integers(n_neighbours, size=shape)
    second = (first + rng.integers(1, max(n_neighbours, 2), size=shape)) % n_neighbours
    coordinates = np.arange(pool.shape[1])
    start, end = (
        pool[np.take_along_axis(neighbours, drawn, axis=1)[:, feature_of_coordinate], coordinates]
        for drawn in (first, second)
    )
    return start + rng.random(shape)[:, feature_of_coordinate] * (end - start)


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
