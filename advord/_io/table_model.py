"""An estimator together with all that is needed to apply it to a table."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from advord._io.block import Block
from advord._io.frames import read_frame
from advord._io.options import ReadOptions
from advord._io.preprocessing import TableInputs
from advord._io.tables import read_blocks
from advord._io.target import Target
from advord._utils.typing import Floats, Labels, Matrix


class TableModel:
    """What ``advord fit`` saves: an estimator, and the preprocessing of the table's columns.

    Its methods take a data frame, or any file that ``read_table`` reads.

    Attributes
    ----------
    estimator : estimator
        Fitted on the output of ``transform``.
    feature_names : list of str
        The name of each column of the estimator's input.
    """

    def __init__(self, estimator: Any, inputs: TableInputs, target: Target) -> None:
        self.estimator = estimator
        self._inputs, self._target = inputs, target

    @property
    def feature_names(self) -> list[str]:
        return self._inputs.names

    def transform(self, table: Any) -> Matrix:
        """The estimator's input: a matrix, or for the automatic model a data frame."""
        return stacked(self._parts(table))

    def predict(self, table: Any) -> Labels:
        """A label for each row."""
        return self._on_table("predict")(table)

    @property
    def predict_proba(self) -> Callable[..., Floats]:
        """The estimator's method, if it has one. It follows ``estimator.classes_``."""
        return self._on_table("predict_proba")

    @property
    def predict_cumulative(self) -> Callable[..., Floats]:
        """The estimator's method, if it has one. It follows ``estimator.levels_``."""
        return self._on_table("predict_cumulative")

    @property
    def predict_interval(self) -> Callable[..., Labels]:
        """The estimator's method, if it has one."""
        return self._on_table("predict_interval")

    def __repr__(self) -> str:
        return f"<advord model of {self._target.name!r}: {self.estimator!r}>"

    def _on_table(self, name: str) -> Callable[..., Any]:
        method = getattr(self.estimator, name)
        return lambda table, *args, **kwargs: np.concatenate(
            [method(X, *args, **kwargs) for X in self._parts(table)]
        )

    def _parts(self, table: Any) -> Iterator[Matrix]:
        options = self._inputs.read_options(ReadOptions())
        blocks: Iterable[Block]
        if hasattr(table, "columns"):
            blocks = [read_frame(table, options)]
        elif isinstance(table, np.ndarray | list | tuple | dict):
            raise TypeError("This model finds its columns by name: pass a data frame or a path.")
        else:
            blocks = read_blocks(table, options)
        return self._inputs.estimator_inputs(blocks)


def parts_of(model: TableModel) -> tuple[TableInputs, Target]:
    """What the model holds beside its estimator. As members they would be public."""
    return model._inputs, model._target


def stacked(runs: Iterable[Matrix]) -> Matrix:
    """Runs of rows as one."""
    first, *rest = runs
    if not rest:
        return first
    if sparse.issparse(first):
        return sparse.vstack([first, *rest], format="csr")
    return np.vstack([first, *rest])
