"""Turn labels as people have them into ranks on a scale."""

import sys
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from advord._utils.stored import require
from advord._utils.typing import Floats, Ints, Labels
from advord._utils.validation import is_dask

_RECODED = (
    " Bagging, Voting, Stacking, cross_val_predict and CalibratedClassifierCV(ensemble=False) "
    "renumber the labels in sorted order. Inside one of those, leave classes out and fit on ranks, "
    "such as y.cat.codes."
)


@dataclass(frozen=True, eq=False)
class Scale:
    """The levels, lowest first, and whether the user declared them or they were found in y."""

    levels: Labels
    declared: bool

    def check(self, fewest: int = 2) -> None:
        """Refuse levels from a model file that no fit would have taken."""
        labels = self.levels.tolist()
        is_set = self.levels.ndim == 1 and fewest <= len(set(labels)) == len(labels)
        require(is_set and (self.levels == self.levels).all(), "levels is not a set of labels")
        try:
            np.sort(self.levels)
        except TypeError:
            raise ValueError("levels mixes kinds of label") from None

    @property
    def has_units(self) -> bool:
        """Whether the levels are ascending numbers, whose differences mean something."""
        return self.levels.dtype.kind in "iuf" and bool(np.all(self.levels[1:] > self.levels[:-1]))

    def ranks(self, y: Any) -> Ints:
        """The 0-based rank of each label."""
        labels = as_labels(y)
        if self.has_units and labels.dtype.kind in "iuf":
            ranks = _nearest_places(self.levels, labels)
            known = self.levels[ranks] == labels
        else:
            lookup = {level: rank for rank, level in enumerate(self.levels.tolist())}
            ranks = np.array([lookup.get(label, -1) for label in labels.tolist()], dtype=np.intp)
            known = ranks >= 0
        if not known.all():
            strangers = list(dict.fromkeys(labels[~known].tolist()))
            advice = _RECODED if self._looks_recoded(labels) else ""
            raise ValueError(
                f"The labels {_preview(strangers)} are not in classes "
                f"{_preview(self.levels.tolist())}.{advice}"
            )
        return ranks

    def in_class_order(self, by_level: Floats) -> Floats:
        """Columns in the order of the scale, put in the sorted order that scikit-learn assumes."""
        return by_level[:, np.argsort(self.levels)]

    def positions(self, y: Any) -> Floats:
        """Where each label lies: its own value if the scale has units, else its rank."""
        if not self.has_units:
            return self.ranks(y).astype(np.float64)
        labels = as_labels(y)
        if self.declared or labels.dtype.kind not in "iuf":
            labels = self.levels[self.ranks(labels)]
        return labels.astype(np.float64)

    def fractional_ranks(self, y: Any) -> Floats:
        """Ranks, where an unseen number lies between its neighbours, or one beyond the end."""
        if self.declared or not self.has_units:
            return self.ranks(y).astype(np.float64)
        places, n_levels = self.positions(self.levels), len(self.levels)
        return np.interp(self.positions(y), places, np.arange(n_levels), left=-1, right=n_levels)

    def _looks_recoded(self, labels: Labels) -> bool:
        return labels.dtype.kind in "iu" and labels.min() == 0 and labels.max() < len(self.levels)


def cumulative(probabilities: Floats) -> Floats:
    """Running sums over the levels, which never fall and end at exactly 1."""
    sums = probabilities.cumsum(axis=1)
    return sums / sums[:, -1:]


def distribution_frame(probabilities: Any, levels: Labels, X: Any) -> Any:
    """A frame with a column for each level and the index of X. It is lazy if X is Dask data."""
    import pandas as pd

    columns = pd.Index(levels)
    if is_dask(probabilities):
        from dask.dataframe import from_dask_array

        return from_dask_array(probabilities, columns)
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
    return pd.DataFrame(probabilities, index, columns, copy=False)


def as_labels(y: Any, name: str = "y") -> Labels:
    """A flat array of numbers, of text or of pandas intervals, with nothing missing."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy would spell a NaN or a number among the words as text.
        _refuse_mixed(np.asarray(y, dtype=object).ravel().tolist(), name)
    if labels.ndim != 1 or labels.dtype.kind == "c":
        from sklearn.utils import column_or_1d  # slow to import, and a prediction needs none of it

        labels = column_or_1d(labels, warn=True)
    if labels.dtype == object and not _refuse_mixed(labels.tolist(), name):
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise ValueError(f"Input {name} contains NaN or infinity; drop the rows without a label.")
    return labels


def declared_scale(y: Any, classes: Any = None) -> Scale | None:
    """The scale given by ``classes``, else by an ordered Categorical or a polars Enum."""
    if classes is None:
        classes = _dtype_order(y)
    if classes is None:
        return None
    if isinstance(classes, str | set | frozenset | dict) or np.ndim(classes) != 1:
        raise ValueError(f"classes must list the levels, lowest first; got {classes!r}.")
    levels = as_labels(classes, "classes").copy()
    if len(set(levels.tolist())) != len(levels):
        raise ValueError(f"classes repeats a level: {_preview(levels.tolist())}.")
    if len(levels) < 2:
        raise ValueError("classes must list at least two levels; one class cannot be learnt.")
    return Scale(levels, declared=True)


def find_scale(y: Any, classes: Any = None, *, needs_order: bool = True) -> Scale:
    """The declared scale, or else the sorted labels where sorting cannot mislead."""
    if (scale := declared_scale(y, classes)) is not None:
        return scale
    levels = _distinct(as_labels(y))
    if levels.dtype.kind == "f" and (levels != np.round(levels)).any():
        raise ValueError(
            "Unknown label type: continuous. If these fractions are levels, such as half stars, "
            "declare them with classes=[1, 1.5, 2, ...]; otherwise cut y into levels first."
        )
    if levels.size and is_interval(levels[0]):
        if len(levels) > 2 and any(low.right != high.left for low, high in pairwise(levels)):
            raise ValueError(
                f"The intervals {_preview(list(map(str, levels)))} do not meet end to end. List "
                "all the levels, as in classes=pd.cut(...).categories."
            )
    elif needs_order and levels.dtype.kind in "OUST" and len(levels) > 2:
        raise ValueError(
            f"The text labels {_preview(levels.tolist())} have no declared order, and the "
            "alphabet would be a guess. List them lowest first, as in classes=['low', 'medium', "
            "'high'], or pass an ordered pandas Categorical or a polars Enum. AdaBoost, RFE "
            "and RFECV drop a Categorical's order, so they need classes."
        )
    return Scale(levels, declared=False)


def _distinct(labels: Labels) -> Labels:
    """``np.unique``. Small whole numbers are counted, which is several times quicker."""
    if labels.dtype == np.intp and len(labels) and 0 <= labels.min() <= labels.max() < len(labels):
        return np.flatnonzero(np.bincount(labels))
    return np.unique(labels)


def _nearest_places(levels: Labels, labels: Labels) -> Ints:
    """A place in the sorted levels for each label: its own, if it has one."""
    if labels.dtype == levels.dtype == np.intp and int(levels[-1]) - int(levels[0]) < len(levels):
        places = labels - levels[0]
    else:
        places = np.searchsorted(levels, labels)
    return places.clip(0, len(levels) - 1, out=places)


def is_interval(label: Any) -> bool:
    """Whether this is a label from ``pd.cut`` or ``pd.qcut``, found without importing pandas."""
    return isinstance(label, getattr(sys.modules.get("pandas"), "Interval", ()))


def _dtype_order(y: Any) -> list[Any] | None:
    if type(y).__module__.startswith("pyarrow"):
        y = y.to_pandas()
    dtype = getattr(y, "dtype", None)
    if hasattr(dtype, "pyarrow_dtype"):  # pandas keeps Arrow's order only in a Categorical
        return _dtype_order(getattr(y, "array", y).__arrow_array__())
    if dtype is None and len(getattr(y, "dtypes", ())) == 1:  # a data frame of one column
        dtype = next(iter(y.dtypes))
    if dtype is not None and (getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum"):
        return list(dtype.categories)
    return None


def _refuse_mixed(labels: list[Any], name: str) -> bool:
    """Return whether the labels are all text or all intervals; else they must be all numbers."""
    kinds = set(map(type, labels))
    if all(issubclass(kind, str) for kind in kinds) or all(map(is_interval, labels)):
        return True
    if all(issubclass(kind, Real | np.bool_) for kind in kinds):
        return False
    if any(type(label).__name__ in ("NoneType", "NAType") or label != label for label in labels):
        raise ValueError(f"Input {name} contains NaN or None; drop the rows without a label.")
    raise ValueError(
        f"Unknown label type: {name} must hold numbers only or text only, but it holds "
        f"{', '.join(sorted(kind.__name__ for kind in kinds))}."
    )


def _preview(labels: list[Any]) -> str:
    return str(labels) if len(labels) <= 12 else f"{str(labels[:12])[:-1]}, ...]"
