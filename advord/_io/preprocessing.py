"""Apply a learnt encoder to the blocks of a later table."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from advord._io.block import Block
from advord._io.dialect import Dialect
from advord._io.encoder import Encoder
from advord._io.features import Features, side_by_side
from advord._io.libsvm import libsvm_columns
from advord._io.options import ReadOptions
from advord._utils.memory import row_blocks
from advord._utils.typing import Matrix
from advord._utils.words import count, listing, quote

_UNSEEN_KEPT = 100


class TableInputs(Protocol):
    """The way from a table to a model's input."""

    @property
    def names(self) -> list[str]:
        """A name for each column of that input."""

    @property
    def by_position(self) -> list[str] | None:
        """The table's columns in order, or None if they are named by their LIBSVM indices."""

    def read_options(self, options: ReadOptions) -> ReadOptions:
        """The options, with what the model knows of its training table."""

    def renamed(self, names: Mapping[str, str]) -> "TableInputs":
        """For a table that has another name for each of ``by_position``."""

    def encode(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Matrix]]:
        """Runs of rows, each with the frozen model's input. Warns once of unseen categories."""

    def estimator_inputs(self, blocks: Iterable[Block]) -> Iterator[Any]:
        """The same rows, as the estimator takes them."""


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """The ``TableInputs`` of a model that takes a matrix."""

    encoder: Encoder
    by_position: list[str] | None
    dialect: Dialect = field(default_factory=Dialect)  # of the training file

    @property
    def names(self) -> list[str]:
        return self.encoder.names

    def read_options(self, options: ReadOptions) -> ReadOptions:
        numbers, categories = self.encoder.number_names, self.encoder.categories
        return options.for_model(self.dialect, [*numbers, *categories], numbers, categories)

    def renamed(self, names: Mapping[str, str]) -> "Preprocessing":
        encoder = replace(
            self.encoder,
            number_names=[names[name] for name in self.encoder.number_names],
            categories={names[name]: values for name, values in self.encoder.categories.items()},
        )
        return replace(self, encoder=encoder, by_position=list(names.values()))

    def encode(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Matrix]]:
        encoder, names = self.encoder, self.encoder.number_names
        unseen: dict[str, Counter[str]] = {}
        n_unseen: Counter[str] = Counter()
        width = 1 if encoder.is_sparse else len(encoder.names)
        for block, matrix in libsvm_columns(
            blocks, names, self.by_position, bool(encoder.categories)
        ):
            features = _by_name(encoder, block) if matrix is None else Features(names, matrix, {})
            for name, words in features.words.items():
                if rows_by_value := encoder.unseen(name, words):
                    n_unseen[name] += rows_by_value.total()
                    if len(unseen.setdefault(name, Counter())) < _UNSEEN_KEPT:
                        unseen[name].update(rows_by_value)
            for rows in row_blocks(len(block), width):
                yield (part := block.take(rows)), _finite(encoder, features.take(rows), part)
        for name, rows_by_value in unseen.items():
            warnings.warn(unseen_message(name, n_unseen[name], rows_by_value), stacklevel=3)

    def estimator_inputs(self, blocks: Iterable[Block]) -> Iterator[Matrix]:
        return (X for _, X in self.encode(blocks))


def unseen_message(name: str, n_rows: int, rows_by_value: Counter[str]) -> str:
    """The warning for a column with categories that no training row had."""
    examples = listing([value for value, _ in rows_by_value.most_common(5)])
    return (
        f"Column {quote(name)} has an unseen category in {count(n_rows, 'row')}, such as "
        f"{examples}. It counts as none of the categories of the training rows."
    )


def _finite(encoder: Encoder, features: Features, block: Block) -> Matrix:
    with np.errstate(over="ignore", invalid="ignore"):
        X = encoder.transform(features)
        overflowed = np.flatnonzero(np.isnan(X @ np.zeros(X.shape[1])))
    for row in overflowed:
        raise ValueError(
            f"{block.provenance.name}, row {block.rows[row]} has a number that is too large to "
            "scale."
        )
    return X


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
