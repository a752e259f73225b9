"""An estimator together with all that is needed to apply it to a table."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from advord._memory import row_blocks
from advord._tables.block import Block
from advord._tables.dialect import Dialect
from advord._tables.encoder import Encoder
from advord._tables.features import Features, pick_indices, side_by_side
from advord._tables.frames import read_frame
from advord._tables.options import ReadOptions
from advord._tables.tables import read_blocks
from advord._tables.target import Target
from advord._tables.words import count, listing, quote
from advord._typing import Labels, Matrix

_UNSEEN_KEPT = 100


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """The way from a table to an estimator's input and labels."""

    encoder: Encoder
    target: Target
    by_position: list[str] | None  # as in Selection
    dialect: Dialect = field(default_factory=Dialect)  # of the training file

    def read_options(self, options: ReadOptions, labels: str | None = None) -> ReadOptions:
        """The options, with what the model knows. ``labels`` names a column of them to read."""
        encoder, target = self.encoder, self.target
        numbers = (*encoder.number_names, *([labels] if labels and target.is_numeric else []))
        return replace(
            options,
            expected=(*encoder.number_names, *encoder.categories),
            na=options.na + self.dialect.na,
            saved=self.dialect,
            numbers=numbers if encoder.names else None,
            categories=encoder.categories,
            labelled=labels is not None,
        )


class TableModel:
    """What ``advord fit`` saves: an estimator, and the preprocessing of the table's columns.

    Attributes
    ----------
    estimator : estimator
        Fitted on the output of ``transform``.
    feature_names : list of str
        The name of each column of that output.
    """

    def __init__(self, estimator: Any, preprocessing: Preprocessing) -> None:
        self.estimator = estimator
        self._preprocessing = preprocessing

    @property
    def feature_names(self) -> list[str]:
        return self._preprocessing.encoder.names

    def transform(self, table: Any) -> Matrix:
        """The estimator's input for a data frame, or for any file that ``read_table`` reads."""
        parts = list(self._matrices(table))
        return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.vstack(parts)

    def predict(self, table: Any) -> Labels:
        """A label for each row of a data frame, or of any file that ``read_table`` reads."""
        return np.concatenate([self.estimator.predict(X) for X in self._matrices(table)])

    def __repr__(self) -> str:
        return f"<advord model of {self._preprocessing.target.name!r}: {self.estimator!r}>"

    def _matrices(self, table: Any) -> Iterator[Matrix]:
        options = self._preprocessing.read_options(ReadOptions())
        blocks: Iterable[Block]
        if hasattr(table, "columns"):
            blocks = [read_frame(table, options)]
        elif isinstance(table, np.ndarray | list | tuple | dict):
            raise TypeError("This model finds its columns by name: pass a data frame or a path.")
        else:
            blocks = read_blocks(table, options)
        return (X for _, X in encode_blocks(self._preprocessing, blocks))


def preprocessing_of(model: TableModel) -> Preprocessing:
    """The model's preprocessing, for the rest of advord. As a member it would be public."""
    return model._preprocessing


def encode_blocks(
    preprocessing: Preprocessing, blocks: Iterable[Block]
) -> Iterator[tuple[Block, Matrix]]:
    """Runs of rows with their matrices, each of bounded size. Warns once of unseen categories."""
    encoder, indices = preprocessing.encoder, None
    unseen: dict[str, Counter[str]] = {}
    n_unseen: Counter[str] = Counter()
    width = 1 if encoder.is_sparse else len(encoder.names)
    for block in blocks:
        if block.sparse is None:
            features = _by_name(encoder, block)
        else:
            indices = _libsvm_indices(preprocessing, block, indices)
            features = Features(encoder.number_names, pick_indices(block.sparse, indices[0]), {})
        for name, words in features.words.items():
            if rows_by_value := encoder.unseen(name, words):
                n_unseen[name] += rows_by_value.total()
                if len(unseen.setdefault(name, Counter())) < _UNSEEN_KEPT:
                    unseen[name].update(rows_by_value)
        for rows in row_blocks(len(block), width):
            yield block.take(rows), encoder.transform(features.take(rows))
    for name, rows_by_value in unseen.items():
        examples = listing([value for value, _ in rows_by_value.most_common(5)])
        warnings.warn(
            f"Column {quote(name)} has an unseen category in {count(n_unseen[name], 'row')}, such "
            f"as {examples}. It counts as none of the categories of the training rows.",
            stacklevel=3,
        )


def _by_name(encoder: Encoder, block: Block) -> Features:
    n_numbers = len(encoder.number_names)
    names = block.require([*encoder.number_names, *encoder.categories], ", which the model needs")
    numbers = side_by_side([block.numbers(name) for name in names[:n_numbers]], len(block))
    for row, column in np.argwhere(np.isnan(numbers) & np.isnan(encoder.fill)):
        raise ValueError(
            f"{block.place(names[column], row)} is empty, and a model that was saved from Python "
            "has no value to fill it with."
        )
    words = {
        name: block.words(found, never_missing=encoder.places[name])
        for name, found in zip(encoder.categories, names[n_numbers:], strict=True)
    }
    return Features(encoder.number_names, numbers, words)


def _libsvm_indices(
    preprocessing: Preprocessing, block: Block, earlier: tuple[Any, int] | None
) -> tuple[Any, int]:
    """The LIBSVM index of each of the model's columns, and the index that the file starts at."""
    names, by_position = preprocessing.encoder.number_names, preprocessing.by_position
    source = block.origin.name
    has_zero = bool((block.sparse.indices == 0).any())
    if preprocessing.encoder.categories:
        raise ValueError(f"{source} is LIBSVM text, which cannot hold this model's text columns.")
    if by_position is None:
        return earlier or (np.array([int(name) for name in names]), 0)
    if earlier is None:
        first = 0 if has_zero else 1
        places = {name: index for index, name in enumerate(by_position, first)}
        earlier = np.array([places[name] for name in names]), first
    first, last = earlier[1], earlier[1] + len(by_position) - 1
    if block.sparse.shape[1] - 1 > last or (has_zero and first):
        raise ValueError(
            f"{source} has LIBSVM indices outside {first} to {last}, which stand for the model's "
            f"{count(len(by_position), 'column')} in order."
        )
    return earlier
