"""The one pass over the rows, and all that training needs of them, as plain arrays that merge."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from advord._utils.labels import Scale, as_labels
from advord._utils.landmarks import Landmarks
from advord._utils.memory import require_memory, row_blocks
from advord._utils.stored import Stored, require, require_shape
from advord._utils.typing import Floats, Ints, Labels, Matrix
from advord._utils.validation import check_sample_weight, dense, issparse

_BLOCK_BYTES = 2**20  # a block is swept several times, so it should stay in the cache
# A block costs a few d x d updates whatever its height, so wide blocks must also be tall.
_MIN_BLOCK_ROWS = 1024
_KERNEL_BLOCK_BYTES = 2**23  # hundreds of landmarks make those updates dearer still
_MAX_BLOCK_BYTES = 2**25


class Groups(Stored, tag="moments"):
    """Weights (G,), means (G, d) and centred scatter matrices (G, d, d) of groups of rows."""

    weights: Floats
    means: Floats
    scatters: Floats

    @classmethod
    def empty(cls, n_groups: int, width: int) -> "Groups":
        # Training holds scaled copies of the matrices and a factor as well.
        require_memory(
            8.0 * (3 * n_groups + 3) * width**2,
            f"Working with {n_groups} covariance matrices of {width:,} columns",
            "Select fewer columns, or project them first, for example with TruncatedSVD.",
        )
        return cls(
            np.zeros(n_groups), np.zeros((n_groups, width)), np.zeros((n_groups, width, width))
        )

    def absorb(self, group: int, weight: float, mean: Floats, scatter: Floats) -> None:
        """Add rows to a group, in place. Centred terms keep large means from cancelling."""
        if weight == 0:
            return
        before = self.weights[group]
        share = weight / (before + weight)
        step = mean - self.means[group]
        self.scatters[group] += scatter
        if before > 0:
            self.scatters[group] += np.outer(before * share * step, step)
        self.means[group] += share * step
        self.weights[group] += weight


@dataclass(frozen=True, eq=False)
class _KernelColumns:
    """The matrix ``k(X, landmarks)``, of which only the rows asked for are ever computed."""

    X: Matrix
    landmarks: Landmarks

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], len(self.landmarks.support)

    def __getitem__(self, rows: slice | Ints) -> Floats:
        return self.landmarks.kernel_values(self.X[rows])


def model_columns(X: Matrix, landmarks: Landmarks | None) -> Matrix:
    """The columns in which a model is linear: X itself, or its kernel with each landmark."""
    return X if landmarks is None else _KernelColumns(X, landmarks)


def blocks_of(X: Matrix) -> Iterator[slice]:
    """Slices of the rows of X, each small enough to copy."""
    n_rows, width = X.shape
    if issparse(X):
        return row_blocks(n_rows, 2 * X.nnz // max(n_rows, 1), 8 * _BLOCK_BYTES)
    if isinstance(X, _KernelColumns):
        return row_blocks(n_rows, width, _KERNEL_BLOCK_BYTES)
    size = min(max(_BLOCK_BYTES, 8 * width * _MIN_BLOCK_ROWS), _MAX_BLOCK_BYTES)
    return row_blocks(n_rows, width, size)


def centre(rows: Matrix, weights: Floats) -> tuple[Matrix, Floats, Floats]:
    """Return the rows less a shift, their mean, and the part of the mean that is left in them.

    Dense rows are overwritten, and centred fully. Sparse rows are centred only in the columns
    whose mean exceeds their spread: those are mostly full already, and in the others the mean
    is too small to cancel anything.
    """
    shares = weights / weights.sum()
    if not issparse(rows):
        # Taking away a row first makes a constant column exactly zero.
        first = rows[0].copy()
        rows -= first
        offset = shares @ rows
        rows -= offset
        return rows, first + offset, np.zeros_like(first)
    mean = rows.T @ shares
    full = np.flatnonzero(2 * mean**2 > rows.multiply(rows).T @ shares)
    left = mean.copy()
    if len(full):
        mean[full] = centre(rows[:, full].toarray(), weights)[1]
        shift = scipy.sparse.csr_array((mean[full], full, [0, len(full)]), shape=(1, len(mean)))
        rows = rows - scipy.sparse.csr_array(np.ones((len(weights), 1))) @ shift
        left[full] = 0
    return rows, mean, left


def group_moments(X: Matrix, groups: Ints, weights: Floats, n_groups: int) -> Groups:
    """Reduce dense or CSR rows of any numeric type, copying no more than a block."""
    total = Groups.empty(n_groups, X.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        for block in blocks_of(X):
            weighted = weights[block] > 0
            for group in range(n_groups):
                members = block.start + np.flatnonzero((groups[block] == group) & weighted)
                if len(members):
                    chosen = X[members].astype(np.float64, copy=False)
                    total.absorb(group, *_block_moments(chosen, weights[members]))
            # A NaN in a row with weight reaches a mean, which saves looking at every entry.
            if not (weighted.all() and np.isfinite(total.means).all()):
                refuse_non_finite(X[block])
    refuse_overflow(total.scatters)
    return total


def refuse_non_finite(X: Matrix) -> None:
    from sklearn.utils import assert_all_finite  # a prediction needs no scikit-learn

    assert_all_finite(X, input_name="X")


def refuse_overflow(squares: Floats) -> None:
    """Finite values can still have infinite squares."""
    if not np.isfinite(squares).all():
        raise ValueError("X holds values too large to square in float64; rescale its columns.")


def _block_moments(rows: Matrix, weights: Floats) -> tuple[float, Floats, Floats]:
    rows, mean, left = centre(rows, weights)
    weight = float(weights.sum())
    if issparse(rows):
        scatter = (rows.T @ (scipy.sparse.diags_array(weights) @ rows)).toarray()
        scatter -= np.outer(weight * left, left)
        return weight, mean, scatter
    if (weights != 1).any():
        rows *= np.sqrt(weights)[:, None]
    return weight, mean, rows.T @ rows


class Rows(Stored, tag="rows"):
    """Rows, the index of each one's class, and their weights."""

    X: Matrix
    ranks: Ints
    weights: Floats

    def through(self, landmarks: Landmarks | None) -> "Rows":
        """The same rows in the model's columns."""
        return Rows(model_columns(self.X, landmarks), self.ranks, self.weights)

    def with_weight(self) -> "Rows":
        """A float64 copy of the rows that count."""
        kept = np.flatnonzero(self.weights)
        X = scipy.sparse.csr_array(self.X) if issparse(self.X) else self.X
        return Rows(X[kept].astype(np.float64, copy=False), self.ranks[kept], self.weights[kept])

    def stand_ins(self, *, keep_scatter: bool) -> "Rows":
        """Other rows with the same class moments, which tell no more than those moments do."""
        parts = []
        for rank in np.unique(self.ranks):
            members = np.flatnonzero(self.ranks == rank)
            X = self.X[members]
            weights = self.weights[members]
            if keep_scatter:
                rows = _equal_moments(dense(X), weights)
            else:
                rows = (X.T @ weights / weights.sum())[None]
            shares = np.full(len(rows), weights.sum() / len(rows))
            parts.append((rows, np.full(len(rows), rank), shares))
        return Rows(*map(np.concatenate, zip(*parts, strict=True))) if parts else self


def _equal_moments(X: Floats, weights: Floats) -> Floats:
    """Equally weighted rows, each a fixed mix of the principal axes of X, which is overwritten."""
    X, mean, _ = centre(X, weights)
    roots = np.sqrt(weights / weights.sum())
    factor = (scipy.linalg.null_space(roots[None]).T * roots) @ X
    rotation = np.linalg.eigh(factor @ factor.T)[1]
    return mean + (np.sqrt(len(X)) * scipy.linalg.helmert(len(X)).T @ rotation.T) @ factor


@dataclass(frozen=True, eq=False)
class Summary:
    """One or two sorted classes, and their moments. Never changed once built.

    While there are fewer rows than columns, the rows are smaller than their covariance and stand
    in for it. ``exact`` moments have priors, not counts, for weights.
    """

    classes: Labels
    content: Groups | Rows
    feature_names: Labels | None = None
    exact: bool = False
    cross_covariance: Floats | None = None

    @property
    def width(self) -> int:
        content = self.content
        return int((content.X if isinstance(content, Rows) else content.means).shape[1])

    @property
    def weights(self) -> Floats:
        if isinstance(self.content, Groups):
            return self.content.weights
        totals = np.bincount(self.content.ranks, self.content.weights, len(self.classes))
        return totals.astype(np.float64)

    def groups(self) -> Groups:
        """The moments as matrices, formed now if only the rows are held."""
        if isinstance(content := self.content, Groups):
            return content
        return group_moments(content.X, content.ranks, content.weights, len(self.classes))

    def check(self, width: int) -> None:
        """Refuse parts that do not fit together, as a damaged file may have."""
        Scale(self.classes, declared=True).check(fewest=1)
        n_classes = len(self.classes)
        require(n_classes <= 2, "classes has more than two labels")
        content = self.content
        if isinstance(content, Groups):
            require_shape("weights", content.weights, n_classes)
            require_shape("means", content.means, n_classes, width)
            require_shape("scatters", content.scatters, n_classes, width, width)
        else:
            require_shape("X", content.X, None, width)
            require_shape("ranks", content.ranks, content.X.shape[0])
            require_shape("weights", content.weights, content.X.shape[0])
            require(np.isin(content.ranks, range(n_classes)).all(), "ranks is out of range")
        if self.cross_covariance is not None:
            require_shape("cross_covariance", self.cross_covariance, width, width)

    def require_both_classes(self) -> None:
        present = self.classes[self.weights > 0].tolist()
        if len(present) < 2:
            found = f"only one class: {present[0]!r}" if present else "no row with weight"
            raise ValueError(f"Two classes with weight are needed, but the data has {found}.")


def binary_classes(labels: Labels) -> Labels:
    """The sorted labels, of which there may be one or two."""
    others = labels[labels != labels[0]]
    if (others == others[:1]).all():  # far quicker than sorting every label
        return np.unique(np.concatenate([labels[:1], others[:1]]))
    classes = np.unique(labels)
    if classes.dtype.kind == "f" and (classes != np.round(classes)).any():
        raise ValueError("Unknown label type: continuous. y must hold two distinct labels.")
    raise ValueError(
        f"Only binary classification is supported, but there are {len(classes)} classes, "
        f"starting with {classes[:3].tolist()}. For ordered classes use "
        "AdversarialOrdinalClassifier; otherwise wrap the model in OneVsRestClassifier."
    )


def column_names(X: Any) -> Labels | None:
    """A data frame's column names, if they are all text, as scikit-learn requires."""
    names = list(getattr(X, "columns", ()))
    if names and all(isinstance(name, str) for name in names):
        return np.array(names, dtype=object)
    return None


def read_rows(X: Any, y: Any, sample_weight: Any) -> tuple[Labels, Rows]:
    """Check data that is in memory or memory-mapped. The rows are not copied."""
    # A prediction needs no scikit-learn.
    from sklearn.utils import check_array, check_consistent_length

    # X keeps its type, and the pass over its blocks looks for NaN, so checking it copies nothing.
    X = check_array(X, "csr", ensure_all_finite=False, input_name="X")
    labels = as_labels(y)
    check_consistent_length(X, labels)
    classes = binary_classes(labels)
    weights = check_sample_weight(sample_weight, len(labels), allow_all_zero=True)
    return classes, Rows(X, (labels != classes[0]).astype(np.intp), weights)


def summarise(classes: Labels, rows: Rows, feature_names: Labels | None = None) -> Summary:
    """Reduce the rows to moments, or copy them if that is the smaller."""
    summary = Summary(classes, rows, feature_names)
    n_kept = np.count_nonzero(rows.weights)
    if n_kept >= summary.width or isinstance(rows.X, _KernelColumns):
        return replace(summary, content=summary.groups())
    is_sparse = issparse(rows.X)
    require_memory(
        8.0 * (5 * n_kept**2 + 3 * (rows.X.nnz if is_sparse else n_kept * summary.width)),
        f"Working in the span of {n_kept:,} rows of {summary.width:,} columns",
        "Select fewer columns, or project them first, for example with TruncatedSVD.",
    )
    refuse_non_finite(rows.X)
    return replace(summary, content=rows.with_weight())


def merge(a: Summary, b: Summary) -> Summary:
    """The summary of both sets of rows together."""
    _require_compatible(a, b)
    names = b.feature_names if a.feature_names is None else a.feature_names
    if isinstance(a.content, Rows) and isinstance(b.content, Rows):
        return summarise(*stack_rows(a, b), names)
    classes, *indices = _joint_classes(a, b)
    total = Groups.empty(len(classes), a.width)
    for part, index in zip((a.groups(), b.groups()), indices, strict=True):
        for moments in zip(index, part.weights, part.means, part.scatters, strict=True):
            total.absorb(*moments)
    return Summary(classes, total, names)


def stack_rows(a: Summary, b: Summary) -> tuple[Labels, Rows]:
    """The classes and rows of two summaries that both hold rows."""
    assert isinstance(a.content, Rows) and isinstance(b.content, Rows)
    classes, a_index, b_index = _joint_classes(a, b)
    pieces = [a.content.X, b.content.X]
    if any(map(issparse, pieces)):
        X = scipy.sparse.vstack(list(map(scipy.sparse.csr_array, pieces)), format="csr")
    else:
        X = np.vstack(pieces)
    ranks = np.concatenate([a_index[a.content.ranks], b_index[b.content.ranks]])
    return classes, Rows(X, ranks, np.concatenate([a.content.weights, b.content.weights]))


def _joint_classes(a: Summary, b: Summary) -> tuple[Labels, Ints, Ints]:
    """The classes of both, and the index among them of each one's own."""
    scale = Scale(binary_classes(as_labels(a.classes.tolist() + b.classes.tolist())), declared=True)
    return scale.levels, scale.ranks(a.classes), scale.ranks(b.classes)


def _require_compatible(a: Summary, b: Summary) -> None:
    if a.width != b.width:
        raise ValueError(f"Moments of {a.width} and of {b.width} columns cannot be merged.")
    if a.exact or b.exact:
        raise ValueError(
            "Known moments without counts cannot be merged with more data, because nothing says "
            "how much they weigh. Build them with ClassMoments(..., counts=...)."
        )
    if a.cross_covariance is not None or b.cross_covariance is not None:
        raise ValueError("Moments with a cross-covariance cannot be merged with more data.")
    named = a.feature_names is not None and b.feature_names is not None
    if named and not np.array_equal(a.feature_names, b.feature_names):  # type: ignore[arg-type]
        raise ValueError("Moments whose columns differ in name or order cannot be merged.")
