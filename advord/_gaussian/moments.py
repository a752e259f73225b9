"""``ClassMoments``, the public face of a summary, and the same pass over Dask data."""

from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import linalg

from advord._gaussian.summary import (
    Groups,
    Summary,
    column_names,
    merge,
    read_rows,
    refuse_non_finite,
    summarise,
)
from advord._utils.labels import as_labels
from advord._utils.landmarks import Landmarks
from advord._utils.partitions import Partition, Partitions
from advord._utils.typing import Floats, Labels
from advord._utils.validation import is_dask

_ROUNDING = 1e-8  # how far a correlation matrix may be from symmetric and semidefinite


class ClassMoments:
    """Each class's weight ``n``, mean ``mu`` and covariance ``S = E[(x - mu)(x - mu)']``.

    Use ``from_data`` to measure them, ``a + b`` to merge them, and the constructor for moments
    that are known. Every array lists the negative class first and the positive class second; the
    positive class is the label that sorts last.

    Parameters
    ----------
    means : array of shape (2, d)
    covariances : array of shape (2, d, d)
        Symmetric and positive semidefinite.
    priors : array of shape (2,), optional
        Positive, with sum 1. The default is equal priors.
    counts : array of shape (2,), optional
        In place of ``priors``, the numbers of rows behind the moments. Without counts the moments
        are exact: ``shrinkage="auto"`` leaves them alone, and they cannot be merged.
    cross_covariance : array of shape (d, d), optional
        ``Cov(x+, x-)``, where positives and negatives come in pairs. Only ``F_AUC`` uses it.
    classes : array of shape (2,), default=(0, 1)
        The labels, in sorted order.

    Examples
    --------
    >>> from advord import ClassMoments
    >>> a = ClassMoments.from_data([[0.0], [2.0]], ["no", "no"])
    >>> b = ClassMoments.from_data([[5.0]], ["yes"])
    >>> (a + b).means.tolist()
    [[1.0], [5.0]]
    """

    def __init__(
        self,
        means: Any,
        covariances: Any,
        priors: Any = None,
        *,
        counts: Any = None,
        cross_covariance: Any = None,
        classes: Any = (0, 1),
    ) -> None:
        means = finite_array("means", means)
        if means.ndim != 2 or len(means) != 2 or not means.size:
            raise ValueError(f"means must have shape (2, d), a row a class; got {means.shape}.")
        width = means.shape[1]
        covariances = finite_array("covariances", covariances, (2, width, width))
        for name, covariance in zip(("negative", "positive"), covariances, strict=True):
            _require_covariance(covariance, f"The covariance of the {name} class")
        if cross_covariance is not None:
            cross_covariance = finite_array("cross_covariance", cross_covariance, (width, width))
            cross = cross_covariance
            joint = np.block([[covariances[1], cross], [cross.T, covariances[0]]])
            _require_covariance(joint, "With this cross_covariance, the joint covariance of a pair")
        labels = as_labels(classes, "classes").copy()
        if len(labels) != 2 or not labels[0] < labels[1]:
            raise ValueError(f"classes must be two labels in sorted order; got {classes!r}.")
        weights = _known_weights(priors, counts)
        scatters = (covariances + covariances.swapaxes(1, 2)) * (weights / 2)[:, None, None]
        self._summary = Summary(
            labels,
            Groups(weights, means, scatters),
            exact=counts is None,
            cross_covariance=cross_covariance,
        )

    @classmethod
    def from_data(cls, X: Any, y: Any, sample_weight: Any = None) -> "ClassMoments":
        """Measure the moments in one pass over X, a block of rows at a time.

        Parameters
        ----------
        X : array, memory map, sparse matrix, data frame or Dask collection of shape (n, d)
            Dask data is reduced on the workers.
        y : array of shape (n,)
            One or two distinct labels.
        sample_weight : array of shape (n,), optional
            How many times each row counts.

        Returns
        -------
        ClassMoments
        """
        if any(map(is_dask, (X, y, sample_weight))):
            return cls._wrap(summarise_on_workers(X, y, sample_weight))
        return cls._wrap(summarise(*read_rows(X, y, sample_weight), column_names(X)))

    @classmethod
    def _wrap(cls, summary: Summary) -> "ClassMoments":
        moments = cls.__new__(cls)
        moments._summary = summary
        return moments

    def __add__(self, other: "ClassMoments") -> "ClassMoments":
        if not isinstance(other, ClassMoments):
            return NotImplemented
        return self._wrap(merge(self._summary, other._summary))

    def __radd__(self, other: int) -> "ClassMoments":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for sum()

    def __repr__(self) -> str:
        name = "priors" if self._summary.exact else "counts"
        return (
            f"ClassMoments(classes={self.classes.tolist()}, {name}="
            f"{self._summary.weights.tolist()}, n_features={self.n_features})"
        )

    @property
    def classes(self) -> Labels:
        """The sorted labels: two, or one if the data held no more."""
        return self._summary.classes.copy()

    @property
    def n_features(self) -> int:
        """The number of columns, d."""
        return self._summary.width

    @property
    def counts(self) -> Floats | None:
        """Each class's total sample weight, or None for exact moments."""
        return None if self._summary.exact else self._summary.weights.copy()

    @property
    def priors(self) -> Floats:
        """Each class's share of the weight."""
        return self._summary.weights / (self._summary.weights.sum() or 1.0)

    @property
    def means(self) -> Floats:
        """One row a class."""
        content = self._summary.content
        if isinstance(content, Groups):
            return content.means.copy()
        members = content.ranks[:, None] == np.arange(len(self.classes))
        return (content.X.T @ (members * content.weights[:, None] / self._divisors())).T

    @property
    def covariances(self) -> Floats:
        """One d x d matrix a class, divided by the class's weight and not by one less."""
        return self._summary.groups().scatters / self._divisors()[:, None, None]

    @property
    def cross_covariance(self) -> Floats | None:
        """``Cov(x+, x-)`` if it was given."""
        cross = self._summary.cross_covariance
        return None if cross is None else cross.copy()

    def _divisors(self) -> Floats:
        return np.where(self._summary.weights > 0, self._summary.weights, 1.0)


def summary_of(moments: Any) -> Summary:
    """What a user's moments hold, which must be both classes."""
    if not isinstance(moments, ClassMoments):
        raise TypeError(f"moments must be a ClassMoments; got {type(moments).__name__}.")
    moments._summary.require_both_classes()
    return moments._summary


def finite_array(name: str, values: Any, shape: tuple[int, ...] | None = None) -> Floats:
    """A float64 copy, with the given shape and no NaN."""
    try:
        array = np.array(values, dtype=np.float64)
    except ValueError as error:
        raise ValueError(f"{name} must hold numbers, in parts of the same size.") from error
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}; got {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return array


def _known_weights(priors: Any, counts: Any) -> Floats:
    if priors is not None and counts is not None:
        raise ValueError("Give priors or counts, not both; class_weight changes a model's priors.")
    name, given = ("priors", priors) if counts is None else ("counts", counts)
    weights = finite_array(name, (0.5, 0.5) if given is None else given, (2,))
    if (weights <= 0).any():
        raise ValueError(f"{name} must be positive; got {weights.tolist()}.")
    if counts is None and abs(weights.sum() - 1) > 1e-6:
        raise ValueError(f"priors must sum to 1; got {weights.tolist()}.")
    return weights


def _require_covariance(matrix: Floats, name: str) -> None:
    """Judge the correlations, so that a column in large units hides nothing."""
    spread = np.sqrt(np.abs(matrix.diagonal()))
    spread[spread == 0] = 1
    correlation = matrix / np.outer(spread, spread)
    if np.abs(correlation - correlation.T).max() > _ROUNDING:
        raise ValueError(f"{name} is not symmetric.")
    correlation.flat[:: len(matrix) + 1] += _ROUNDING
    try:
        linalg.cholesky(correlation, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        raise ValueError(f"{name} is not positive semidefinite (PSD).") from None


def summarise_on_workers(
    X: Any, y: Any, sample_weight: Any, landmarks: Landmarks | None = None
) -> Summary:
    partitions = Partitions(X, y, sample_weight)
    summary = partitions.reduce(partial(_summarise, landmarks), partial(reduce, merge))
    return replace(summary, feature_names=column_names(X))


def _summarise(landmarks: Landmarks | None, part: Partition) -> Summary:
    classes, rows = read_rows(part.X, part.y, part.sample_weight)
    if landmarks is not None:
        refuse_non_finite(rows.X)
    # Always matrices: a short, wide block would otherwise travel to the client as rows.
    return Summary(classes, Summary(classes, rows.through(landmarks)).groups())
