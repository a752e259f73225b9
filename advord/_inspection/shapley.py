"""Shapley values of a row's columns, on the expected rank. Nothing here loads scikit-learn.

A walk goes from a reference row to the row in question, changing one column at a time, and credits
each column with its step. The Shapley value is the mean credit over all references and orders.
"""

import math
from collections.abc import Callable, Iterator
from itertools import permutations
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from advord._columns.schema import Values
from advord._utils.memory import row_blocks
from advord._utils.typing import Floats, Ints, Labels

# From an (m, d) array that gives each cell's row of origin, to the expected ranks of those m rows.
RankFunction: TypeAlias = Callable[[Ints], Floats]

# The model's evaluations for one row: up to the first number all walks are taken, and else about
# the second are spent on a sample of them.
_EXACT_EVALUATIONS = 2000
_SAMPLED_EVALUATIONS = 400
_MIN_REFERENCES = 8
_ROUNDING = 1e-9  # of a rank
MAX_COLUMNS = 1000  # a walk's rows grow as the square of this
_MAX_BACKGROUND = 1000  # the rows that centre the values


def explain(model: Any, X: Any, background: Any = None) -> Any:
    """Split each row's expected rank among its columns, by Shapley values.

    A row's values add up exactly to its expected rank less the mean of that over ``background``.
    They say what the model does, and not what would happen if a column were changed in the world.
    With more than a few columns they are estimated from a seeded sample of orders and background
    rows, which is the same for every row.

    Parameters
    ----------
    model : fitted model with probabilities
        It may be a pipeline, a search or a loaded model.
    X : data frame or array of shape (n, d)
        The rows to explain, with their raw columns.
    background : data frame or array of shape (m, d), optional
        The rows to compare them with. By default, X.

    Returns
    -------
    pandas.DataFrame of shape (n, d)
        With the columns and the index of X. A column that the model does not use has 0.

    Examples
    --------
    >>> import pandas as pd
    >>> from advord import AdversarialOrdinalClassifier, explain
    >>> X = pd.DataFrame({"late": [0, 1, 2, 3] * 6, "seat": [1, 2, 3] * 8})
    >>> model = AdversarialOrdinalClassifier().fit(X, [5, 4, 3, 1] * 6)
    >>> print(explain(model, X).abs().mean().idxmax())
    late
    """
    from advord._inspection.raw_table import RawTable

    table = RawTable(model, (X,) if background is None else (X, background))
    if not hasattr(table.estimator, "predict_proba"):
        raise ValueError(
            f"explain needs a model with probabilities, and this {type(table.estimator).__name__} "
            "has none. Use AdversarialOrdinalClassifier with its default temperature, or "
            "AutoOrdinalClassifier."
        )
    pooled = np.arange(sum(table.lengths))
    rows = pooled[: table.lengths[0]]
    compared = pooled[-table.lengths[-1] :]
    shares = shapley_values(table.expected_ranks, rows, compared, table.used, len(table.names))
    return _like(X, pd.DataFrame(shares, columns=table.names))


def main_reasons(
    expected_ranks: Callable[[Values], Floats], values: Values, n_reasons: int
) -> Iterator[Labels]:
    """For each place in turn, each row's column there, as in "delay (-0.42)", or else nothing.

    The rows are compared with the schema's typical row.
    """
    schema = values.schema
    pooled = Values.concatenate([schema.typical_row(), values])
    shares = shapley_values(
        lambda sources: expected_ranks(pooled.gather(sources)),
        np.arange(1, len(pooled)),
        np.zeros(1, dtype=np.intp),
        schema.used,
        len(schema.columns),
    )
    for columns in np.argsort(-np.abs(shares), kind="stable").T[: min(n_reasons, len(schema.used))]:
        sizes = shares[np.arange(len(shares)), columns]
        cells = [f"{schema.names[j]} ({size:+.2g})" for j, size in zip(columns, sizes, strict=True)]
        yield np.where(np.abs(sizes) > _ROUNDING, np.array(cells, dtype=object), "")


def shapley_values(
    function: RankFunction, rows: Ints, background: Ints, columns: Ints, width: int
) -> Floats:
    """(len(rows), width), with 0 outside ``columns``."""
    if width > MAX_COLUMNS:
        raise ValueError(
            f"Shapley values are limited to {MAX_COLUMNS:,} columns, and the model has {width:,}."
        )
    walker = _Walker(function, columns, width)
    n_steps = len(columns)
    if math.factorial(min(n_steps, 10)) * n_steps * len(background) <= _EXACT_EVALUATIONS:
        orders = np.array(list(permutations(range(n_steps))))
        references = background.repeat(len(orders))
        return walker.mean_credits(rows, references, np.tile(orders, (len(background), 1)))

    ranks = walker.ranks_of(background)
    by_rank = background[np.argsort(ranks, kind="stable")]
    n_references = max(_SAMPLED_EVALUATIONS // (2 * n_steps), _MIN_REFERENCES)
    rng = np.random.default_rng(0)
    # An order beside its reverse is exact for the interaction of any two columns.
    orders = rng.permuted(np.tile(np.arange(n_steps), (n_references, 1)), axis=1)
    orders = np.vstack([orders, orders[:, ::-1]])
    references = np.tile(_evenly_spaced(by_rank, n_references), 2)
    credits = walker.mean_credits(rows, references, orders)
    if len(background) > 1:
        centring = rng.permutation(_evenly_spaced(by_rank, min(len(by_rank), _MAX_BACKGROUND)))
        credits -= _bias(walker, centring, references, orders, ranks.mean())
    return credits


class _Walker:
    def __init__(self, function: RankFunction, columns: Ints, width: int) -> None:
        self._function = function
        self._columns = columns
        self._width = width

    def ranks_of(self, rows: Ints) -> Floats:
        blocks = row_blocks(len(rows), self._width)
        return np.concatenate(
            [self._function(rows[b, None].repeat(self._width, 1)) for b in blocks]
        )

    def mean_credits(self, rows: Ints, references: Ints, orders: Ints) -> Floats:
        """Each row's mean over the walks from all of these references."""
        means = np.empty((len(rows), self._width))
        for block in row_blocks(len(rows), orders.size * self._width):
            n_rows = len(rows[block])
            walks = np.tile(references, n_rows), np.tile(orders, (n_rows, 1))
            credits = self.credits(rows[block].repeat(len(orders)), *walks)
            means[block] = credits.reshape(n_rows, len(orders), -1).mean(axis=1)
        return means

    def credits(self, rows: Ints, references: Ints, orders: Ints) -> Floats:
        """For each walk, by column. ``orders[i, j]`` is the step at which column j changes."""
        steps = np.arange(len(self._columns) + 1)[:, None]
        credits = np.zeros((len(rows), self._width))
        for block in row_blocks(len(rows), len(steps) * self._width):
            sources = references[block, None, None] + np.zeros((len(steps), self._width), np.intp)
            is_changed = orders[block, None] < steps
            ends = rows[block, None, None], references[block, None, None]
            sources[..., self._columns] = np.where(is_changed, *ends)
            ranks = self._function(sources.reshape(-1, self._width)).reshape(len(sources), -1)
            credits[block, self._columns] = np.take_along_axis(np.diff(ranks), orders[block], 1)
        return credits


def _bias(walker: _Walker, rows: Ints, references: Ints, orders: Ints, mean_rank: float) -> Floats:
    """The mean credit of the background's ``rows``, which the true values have at 0.

    Taking it off makes the values exact for a model that adds up its columns' effects.
    """
    # Each row meets a walk or two, with shares that weigh all rows alike, and all walks.
    n_rows = len(rows)
    n_walks = len(references)
    edges = np.union1d(np.arange(n_rows + 1) * n_walks, np.arange(n_walks + 1) * n_rows)
    walks = edges[:-1] // n_rows
    shares = np.diff(edges) / edges[-1]
    credits = walker.credits(rows[edges[:-1] // n_walks], references[walks], orders[walks])
    bias = shares @ credits
    # If the rows are a sample, the columns share what it misses by how much they vary.
    missed = mean_rank - walker.ranks_of(references).mean() - bias.sum()
    variances = shares @ credits**2
    return bias + missed * variances / (variances.sum() or 1)


def _evenly_spaced(rows: Ints, n_chosen: int) -> Ints:
    return rows[((np.arange(n_chosen) + 0.5) * len(rows) / n_chosen).astype(np.intp)]


def _like(X: Any, shares: pd.DataFrame) -> pd.DataFrame:
    """With the index and the columns of X, if it has them."""
    if isinstance(X, pd.DataFrame):
        shares.index = X.index
    labels = list(getattr(X, "columns", shares.columns))
    names = [str(label) for label in labels]
    if set(shares.columns[shares.any()]) <= set(names):
        return shares.reindex(columns=names, fill_value=0.0).set_axis(labels, axis=1)
    return shares.set_axis(labels, axis=1) if len(labels) == shares.shape[1] else shares
