"""Find a column that names a repeating subject, such as a patient with several visits.

A model can learn a subject's label by heart, so folds that split subjects flatter it.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from advord._columns.kinds import Categorical, is_named_as_id
from advord._columns.schema import Values
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import issparse

# A column with fewer values is a set of categories, all of which a new row will find in training.
_FEWEST_SUBJECTS = 10
_MANY_SUBJECTS = 30
_MOST_CODED_CATEGORIES = 12  # up to here, codes such as "c7" are likelier months or regions
_CODE = re.compile(r"[^\W\d]+[\W_]?\d[\w-]*")
_MOST_ROWS_EACH = 30  # on average, unless the name or the other columns show a subject
_LEAST_REPEATING = 0.2  # the share of the rows that must follow an earlier row of their subject
# Intraclass correlations: the share of a column's variance that lies between the subjects.
_SOME = 0.1
_MOST = 0.5
_NEARLY_ALL = 0.8
_GLANCED_AT = 3
_MOST_COMPARED = 30  # other columns, which are plenty for a mean
# Of a large matrix, only some columns are searched for a subject and for the odds of a repeat.
MOST_MATRIX_CELLS = 10**7
_FEWEST_MATRIX_COLUMNS = 20


class Column(NamedTuple):
    """Numbers, or the codes of unordered categories. A blank is NaN in either."""

    name: str
    cells: Floats
    is_categorical: bool
    may_be_subject: bool = True
    categories: Sequence[str] = ()

    @property
    def has_codes(self) -> bool:
        """Whether its categories look like "P17"."""
        names = self.categories
        return len(names) > _MOST_CODED_CATEGORIES and all(map(_CODE.fullmatch, names))


class Subject(NamedTuple):
    """``groups`` numbers the subjects from 0. Each row with a blank is a subject of its own."""

    name: str
    groups: Ints


def find_subject(
    values: Values, ranks: Ints, counts: Any = None, ignored: Sequence[Column] = ()
) -> Subject | None:
    """The subject of a table's rows, if a column names one. A count of 0 leaves a row out.

    The ``ignored`` columns are no features, but may name it too.
    """
    if issparse(values.numbers):
        return None
    columns = []
    for index in values.schema.used.tolist():
        column = values.schema.columns[index]
        is_categorical = column.kind in ("categorical", "id", "text")
        may_be_subject = column.kind in ("categorical", "id", "numeric")
        names = column.categories.names if isinstance(column, Categorical) else []
        cells = values.column(index)
        columns.append(Column(column.name, cells, is_categorical, may_be_subject, names))
    return subject_among([*columns, *ignored], ranks, counts)


def matrix_columns(X: Matrix) -> Iterator[Column]:
    """The columns, with each run of one-hot indicators as the one column that it encodes."""
    n_rows, width = X.shape
    chosen = np.arange(min(width, max(MOST_MATRIX_CELLS // n_rows, _FEWEST_MATRIX_COLUMNS)))
    if issparse(X):
        X = scipy.sparse.csc_array(X)
        chosen = np.sort(np.argsort(-np.diff(X.indptr), kind="stable")[chosen])
    category = np.zeros(n_rows)
    for index in chosen:
        cells = X[:, [index]].toarray().ravel() if issparse(X) else X[:, index]
        is_set = cells > cells.min()
        if (cells[is_set] < cells.max()).any():
            yield Column("", cells, is_categorical=False)
            continue
        if category[is_set].any():
            yield Column("", category, is_categorical=True)
            category = np.zeros(n_rows)
        category[is_set] = index + 1
    if category.any():
        yield Column("", category, is_categorical=True)


def subject_among(columns: Sequence[Column], ranks: Ints, counts: Any = None) -> Subject | None:
    """The column whose values best predict the label and the other columns, if a subject."""
    counts = np.ones(len(ranks)) if counts is None else np.asarray(counts, dtype=np.float64)
    label = Column("", ranks.astype(np.float64), is_categorical=False)
    best = None
    best_likeness = -np.inf
    for column in columns:
        groups = _groups(column, counts) if column.may_be_subject else None
        if groups is None:
            continue
        others = [other for other in columns[: _MOST_COMPARED + 1] if other is not column]
        likeness = _likeness(column, groups, others, label, counts)
        if likeness is not None and likeness > best_likeness:
            best = Subject(column.name, groups)
            best_likeness = likeness
    return best


def _groups(column: Column, counts: Floats) -> Ints | None:
    """The rows' groups, in the order of the values, if there are enough and they repeat."""
    is_blank = np.isnan(column.cells)
    filled = column.cells[~is_blank & (counts > 0)]
    if (filled != np.round(filled)).any():
        return None
    n_values = len(np.unique(filled))
    if n_values < _FEWEST_SUBJECTS:
        return None
    if counts[~is_blank].sum() - n_values < _LEAST_REPEATING * counts.sum():
        return None
    groups = np.unique(column.cells, return_inverse=True)[1]
    groups[is_blank] += np.arange(is_blank.sum())
    return groups


def _likeness(
    column: Column, groups: Ints, others: Sequence[Column], label: Column, counts: Floats
) -> float | None:
    """How alike the rows of a group are, or None if the groups are not subjects."""
    n_groups = np.count_nonzero(np.bincount(groups, counts))
    are_small = counts.sum() <= _MOST_ROWS_EACH * n_groups
    are_many = n_groups >= _MANY_SUBJECTS
    is_named = is_named_as_id(column.name) and (are_small or are_many)
    is_nominal = column.is_categorical or is_named
    # Most columns of whole numbers are measurements, which a glance at a few others shows.
    glance = (_intraclass_correlation(other, groups, counts) for other in others[:_GLANCED_AT])
    if not (is_nominal or (are_small and any(alike >= _MOST for alike in glance))):
        return None
    of_label = _intraclass_correlation(label, groups, counts)
    of_others = [_intraclass_correlation(other, groups, counts) for other in others]
    of_features = float(np.mean(of_others)) if others else 0.0
    if is_nominal:
        enough = _SOME if are_many or column.has_codes else _NEARLY_ALL
        are_alike = of_features >= (_MOST if are_small or are_many else _NEARLY_ALL)
        is_subject = is_named or are_alike or (are_small and of_label >= enough)
    else:
        is_subject = of_features >= _NEARLY_ALL and _are_arbitrary(groups, others, counts)
    return of_label + of_features if is_subject else None


def _intraclass_correlation(column: Column, groups: Ints, counts: Floats) -> float:
    """One minus the variance within the groups, as a share of the whole variance."""
    rows = np.flatnonzero(~np.isnan(column.cells) & (counts > 0))
    cells = np.unique(column.cells[rows], return_inverse=True)[1]  # ranks resist outliers
    whole = _variance_within(cells, np.zeros_like(cells), counts[rows], column.is_categorical)
    within = _variance_within(cells, groups[rows], counts[rows], column.is_categorical)
    return float(1 - within / whole) if whole > 0 and within <= whole else 0.0


def _variance_within(cells: Ints, groups: Ints, counts: Floats, is_categorical: bool) -> float:
    """The pooled variance: of the one-hot vectors, for categories. NaN if no group has two rows."""
    sizes = np.bincount(groups, counts)
    degrees = sizes.sum() - np.count_nonzero(sizes)
    if degrees <= 0:
        return np.nan
    if is_categorical:
        pair = np.unique(groups * (cells.max() + 1) + cells, return_inverse=True)[1]
        squares = 1 - np.bincount(pair, counts)[pair] / sizes[groups]
    else:
        squares = (cells - np.bincount(groups, counts * cells)[groups] / sizes[groups]) ** 2
    return float(counts @ squares / degrees)


def _are_arbitrary(groups: Ints, others: Sequence[Column], counts: Floats) -> bool:
    """Whether neighbouring numbers have unlike rows, as ids do and measurements do not."""
    # Two unrelated subjects in one group leave half of the variance between the groups.
    paired = np.mean([_intraclass_correlation(other, groups // 2, counts) for other in others])
    return bool(paired < (_MOST + _NEARLY_ALL) / 2)
