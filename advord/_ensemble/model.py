"""The fitted automatic model: one frozen value, which needs only NumPy, SciPy and pandas."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from msgspec import field

import advord._ensemble.encoding  # noqa: F401  (a model file may name its encoders)
from advord._columns.encoder import Encoder
from advord._columns.encoders import TfIdf
from advord._columns.schema import Schema, Values
from advord._ensemble.members import Inputs
from advord._ensemble.mixture import Encoded, Mixture, decide
from advord._ordinal.losses import Loss
from advord._utils.answers import OVERFLOW, Answers, Solution
from advord._utils.labels import Scale
from advord._utils.memory import row_blocks
from advord._utils.stored import Stored, require, require_shape
from advord._utils.typing import Bools, Floats, Ints, Matrix

_CLEAR_LEVEL = 0.025  # the chance that any one of a table's useless columns is called clear
_FREQUENCY_POWER = 1 / 3  # a half would put words such as "the" first
_ROW_WIDTH = 100  # about how many numbers a row takes while it is encoded


class Importances(Stored, tag="importances"):
    """What shuffling each column does on held-out rows. Files of format 2 have only the shares.

    ``shares`` divides up the mean squared change in the cumulative probabilities. ``gains`` is the
    rise in the ranked probability score, and ``errors`` its standard error.
    """

    shares: Floats
    gains: Floats | None = None
    errors: Floats | None = None

    def __post_init__(self) -> None:
        require_shape("shares", self.shares, None)
        if self.gains is not None or self.errors is not None:
            require_shape("gains", self.gains, len(self.shares))
            require_shape("errors", self.errors, len(self.shares))

    @property
    def is_clear(self) -> Bools:
        """Whether each gain stands out from its noise, given how many columns were tried."""
        from statistics import NormalDist

        if self.gains is None or self.errors is None:
            return self.shares > 0
        return self.gains > NormalDist().inv_cdf(1 - _CLEAR_LEVEL / len(self.gains)) * self.errors


class KnownSubjects(Stored, tag="known_subjects"):
    """The mixture for rows whose value in the schema's column ``column`` was seen in training."""

    column: int
    mixture: Mixture


class AutoModel(Stored, tag="auto_model"):
    """Mixtures of soft-game models. ``loss`` has no part in them but the decision.

    If the column ``subject`` names a repeating subject, ``mixture`` is for new ones and does not
    see it, and ``known`` is there if knowing it helps. Rows come as the ``Values`` of ``schema``.
    """

    has_probabilities: ClassVar[bool] = True
    has_intervals: ClassVar[bool] = True

    scale: Scale
    loss: Loss
    schema: Schema
    dense_encoder: Encoder
    mixture: Mixture
    importances: Importances
    sparse_encoder: Encoder | None = None
    subject: str | None = None
    known: KnownSubjects | None = None
    monotone: dict[str, int] = field(default_factory=dict)
    validation: dict[str, float] | None = None

    def __post_init__(self) -> None:
        n_columns = len(self.schema.columns)
        require_shape("importances", self.importances.shares, n_columns)
        require(not self.dense_encoder.is_sparse, "the dense encoder is sparse")
        self.dense_encoder.require_fit(self.schema)
        if self.sparse_encoder is not None:
            require(self.sparse_encoder.is_sparse, "the sparse encoder is dense")
            self.sparse_encoder.require_fit(self.schema)
        if self.known is not None:
            encoded = () if self.sparse_encoder is None else self.sparse_encoder.slices
            require(self.known.column in encoded, "the subject column has no encoder")
        for mixture in self._mixtures:
            self._require_fit(mixture)

    @property
    def duality_gap(self) -> float:
        return max(fit.duality_gap for mixture in self._mixtures for fit in mixture.fits)

    @property
    def converged(self) -> bool:
        return all(fit.converged for mixture in self._mixtures for fit in mixture.fits)

    def check(self, n_features: int) -> None:
        require(len(self.schema.columns) == n_features, "the schema has another number of columns")

    def probabilities(self, values: Values) -> Floats:
        """(n, K), in the order of the scale."""
        return self._predict(values, None)[0]

    def decide(self, values: Values) -> Ints:
        """Each row's action of least expected loss, as an index into the loss's actions."""
        return self._predict(values, None)[1]

    def answers(self, X: Values, coverage: float | None = None) -> Answers:
        probabilities, actions, ends = self._predict(X, coverage)
        intervals = None if coverage is None else self.scale.levels[ends]
        labels = self.loss.action_labels(self.scale)[actions]
        return Answers(labels, probabilities, intervals=intervals)

    def solution(self, names: Sequence[str]) -> Solution:
        """The fits have an objective each, and the gap is the largest of theirs."""
        is_unclear = ~self.importances.is_clear
        return Solution(
            self.converged,
            duality_gap=self.duality_gap,
            importances=dict(zip(names, self.importances.shares.tolist(), strict=True)),
            unclear=[names[index] for index in self.schema.used if is_unclear[index]],
            words=self.telling_words() or None,
        )

    def telling_words(self, count: int = 10) -> dict[str, dict[str, list[str]]]:
        """For each text column, the terms that do most to lower the label, and to raise it."""
        additive = self.mixture.additive
        if additive is None or self.sparse_encoder is None:
            return {}
        words = {}
        for part in self.sparse_encoder.parts:
            if isinstance(part, TfIdf):
                start = self.sparse_encoder.slices[part.column].start
                weights = additive.coef[start : start + len(part.terms), 0]
                idf = part.idf[: len(weights)]
                # A rare term's weight is mostly noise, and exp(-idf) follows its frequency.
                effects = weights * idf * np.exp(-_FREQUENCY_POWER * idf)
                order = np.argsort(effects, kind="stable")
                words[self.schema.names[part.column]] = {
                    "lower": [part.terms[i] for i in order[:count] if effects[i] < 0],
                    "higher": [part.terms[i] for i in order[::-1][:count] if effects[i] > 0],
                }
        return words

    @property
    def _mixtures(self) -> list[Mixture]:
        return [self.mixture] if self.known is None else [self.mixture, self.known.mixture]

    def _predict(self, values: Values, coverage: float | None) -> tuple[Floats, Ints, Ints]:
        """The probabilities, the actions, and the intervals' ranks if there is a coverage."""
        probabilities = np.empty((len(values), len(self.scale.levels)))
        actions = np.empty(len(values), dtype=np.intp)
        ends = np.empty((len(values), 2), dtype=np.intp)
        for rows, mixture, found in self._by_mixture(values):
            if not np.isfinite(found).all():
                raise ValueError(OVERFLOW)
            probabilities[rows] = found
            actions[rows] = decide(found, self.loss, mixture.costs)
            if coverage is not None:
                ends[rows] = mixture.calibration.intervals(found, coverage)
        return probabilities, actions, ends

    def _by_mixture(self, values: Values) -> Iterator[tuple[Ints, Mixture, Floats]]:
        """Some of the rows at a time, with the mixture that answers for them and its answer."""
        for block in row_blocks(len(values), _ROW_WIDTH + self.dense_encoder.width):
            part = values if block == slice(0, len(values)) else values.take(block)
            rows = np.arange(block.start, block.stop)
            sparse = None if self.sparse_encoder is None else self.sparse_encoder.transform(part)
            encoded = Encoded(self.dense_encoder.transform(part), sparse)
            choices = self._are_known(part, sparse)
            for is_known, mixture in enumerate(self._mixtures):
                chosen = np.flatnonzero(choices == is_known)
                if len(chosen):
                    own = encoded if len(chosen) == len(rows) else encoded.take(chosen)
                    yield rows[chosen], mixture, mixture.probabilities(own)

    def _are_known(self, values: Values, sparse: Matrix) -> Bools:
        if self.known is None:
            return np.zeros(len(values), dtype=bool)
        return (sparse @ self._is_a_subject > 0) & ~np.isnan(values.column(self.known.column))

    @cached_property
    def _is_a_subject(self) -> Floats:
        """1 for each sparse column that stands for a known subject."""
        assert self.known is not None and self.sparse_encoder is not None
        return 1.0 * (self.sparse_encoder.column_of_coordinate == self.known.column)

    def _require_fit(self, mixture: Mixture) -> None:
        """Refuse a damaged file whose parts do not fit together, by putting one row through."""
        n_levels = len(self.scale.levels)
        width = self.dense_encoder.width
        n_scores = 0
        if mixture.additive is not None:
            n_sparse: Any = self.sparse_encoder and self.sparse_encoder.width
            require(len(mixture.additive.coef) == n_sparse, "the sparse fit has another width")
            width += len(mixture.additive.summaries)
            n_scores = mixture.additive.coef.shape[1]
        if mixture.costs is not None:
            require_shape("costs", mixture.costs, n_levels, n_levels)
        for member in mixture.members:
            row = Inputs(np.zeros((1, width)), np.zeros((1, n_scores)))
            n_features = member.features(row).shape[1]
            for fit in member.fits:
                require_shape("coef", fit.coef, None, n_features)
                require_shape("contrasts", fit.contrasts, n_levels, None)
