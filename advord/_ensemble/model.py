"""The fitted automatic model: one frozen value, which needs only NumPy, SciPy and pandas."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from advord._ensemble.columns import Column, read_columns, warn_of_unseen
from advord._ensemble.encoding import Encoding
from advord._ensemble.intervals import Calibration
from advord._ensemble.views import View
from advord._io.block import Block
from advord._io.dialect import Dialect
from advord._io.options import ReadOptions
from advord._io.python_input import prediction_block
from advord._ordinal.features import FeatureMap
from advord._ordinal.losses import Absolute, Loss, Soft
from advord._utils.labels import Scale
from advord._utils.memory import row_blocks
from advord._utils.typing import Floats, Ints, Labels


@dataclass(frozen=True, eq=False)
class AutoModel:
    """A mixture of soft-game models. ``loss`` has no part in it but the decision.

    Rows go through ``read`` or ``read_block`` to ``probabilities``, and from those to ``labels``
    and ``intervals``. ``by_name`` is false if the training columns had no names.
    """

    columns: tuple[Column, ...]
    by_name: bool
    dialect: Dialect
    encoding: Encoding
    views: tuple[View, ...]
    calibration: Calibration
    importances: Floats
    scale: Scale
    loss: Loss

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def used_columns(self) -> list[Column]:
        return [column for column in self.columns if not column.left_out]

    @property
    def places_by_importance(self) -> list[int]:
        """Those of the used columns, the most important first."""
        ranked = np.argsort(-self.importances, kind="stable").tolist()
        return [place for place in ranked if not self.columns[place].left_out]

    @property
    def duality_gap(self) -> float:
        return max(one.model.certificate.duality_gap for v in self.views for one in v.members)

    @property
    def converged(self) -> bool:
        return all(one.model.certificate.converged for v in self.views for one in v.members)

    def read(self, X: Any) -> Floats:
        """The (n, d) values of a frame or an array. Warns of unseen categories."""
        unseen: Counter[tuple[str, str]] = Counter()
        options = self.read_options(ReadOptions())
        block = prediction_block(X, options, self.names, self.by_name, "AutoOrdinalClassifier")
        values = self.read_block(block, unseen)
        warn_of_unseen(unseen)
        return values

    def read_options(self, options: ReadOptions) -> ReadOptions:
        """The options for reading a file of new rows, with what the model knows."""
        used = self.used_columns
        return options.for_model(
            self.dialect,
            [column.name for column in used],
            [column.name for column in used if column.kind == "number"],
            {column.name: column.categories for column in used if column.categories},
        )

    def read_block(self, block: Block, unseen: Counter[tuple[str, str]]) -> Floats:
        """The values of a file's block. After the last, pass ``unseen`` to ``warn_of_unseen``."""
        return read_columns(self.columns, block, unseen)

    def probabilities(self, values: Floats) -> Floats:
        """(n, K), in the order of the scale."""
        total = np.zeros((len(values), len(self.scale.levels)))
        for rows in row_blocks(len(values), max(max(v.landmarks.shape) for v in self.views)):
            X = self.encoding(values[rows])
            for view in self.views:
                total[rows] += view.contribution(view.similarities(X))
        return total

    def decide(self, probabilities: Floats) -> Ints:
        """The action of least expected loss, as an index into the loss's actions."""
        return self.loss.bayes(probabilities)

    def labels(self, probabilities: Floats) -> Labels:
        return self.loss.action_labels(self.scale)[self.decide(probabilities)]

    def intervals(self, probabilities: Floats, coverage: float) -> Labels:
        """(n, 2): the lowest and the highest label of each row's range."""
        return self.scale.levels[self.calibration.ranges(probabilities, coverage)]

    def mean_cost(self, probabilities: Floats, labels: Labels, weights: Floats) -> float:
        costs = self.loss.costs(self.scale, self.decide(probabilities), labels)
        return float(np.average(costs, weights=weights))


def member_features(contrasts: Floats) -> FeatureMap:
    """``f = contrasts @ scores + theta``, with theta cumulated as thresholds are."""
    n_levels = len(contrasts)
    return FeatureMap("contrasts", contrasts, np.triu(np.ones((n_levels, n_levels - 1))))


def member_loss(n_levels: int, temperature: float) -> Soft:
    return Soft(Absolute(n_levels), temperature)
