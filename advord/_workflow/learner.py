"""From a table's cells to a fitted estimator: what every kind of model has to supply."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone

from advord._io.block import Block
from advord._io.encoder import Encoder
from advord._io.features import select_features
from advord._io.loss_matrix import LossMatrix
from advord._io.preprocessing import Preprocessing, TableInputs
from advord._ordinal.losses import Abstain
from advord._utils.typing import Ints, Matrix
from advord._utils.words import count, fold
from advord._workflow.description import one_hot_note
from advord._workflow.folds import Sample
from advord._workflow.labelled import LabelledRows
from advord._workflow.options import FitOptions
from advord._workflow.predictors import Predictor

_MANY_ROWS = 500


class Trained(NamedTuple):
    """One fit. ``encode`` gives the frozen model's input for some of the table's rows."""

    estimator: Any
    predictor: Predictor
    inputs: TableInputs
    encode: Callable[[Ints], Matrix]
    search: Any = None  # if it is of a kind that can be drawn


class Learner(ABC):
    """Fits a new model each time, to whichever rows of the table it is given."""

    estimator_class: ClassVar[type]
    predictor_class: ClassVar[type[Predictor]]
    is_binary: ClassVar[bool] = False
    tunes_itself: ClassVar[bool] = False
    # Once the folds have held out this many rows, the others are skipped.
    enough_held_out: ClassVar[float] = np.inf

    def __init__(self, options: FitOptions, data: LabelledRows, table: Block) -> None:
        self.options, self.levels, self.dialect = (
            options,
            data.target.levels,
            table.provenance.dialect,
        )
        self.template = self.estimator_class(
            class_weight="balanced" if options.balanced else None,
            random_state=options.seed,
            **options.parameters,
            **({} if self.is_binary else self._scale_and_loss()),
        )

    @abstractmethod
    def fit(self, sample: Sample, after_step: Callable[[], Any]) -> Trained:
        """Learn all that there is to learn from these rows alone."""

    @abstractmethod
    def parameters(self, estimator: Any) -> dict[str, Any]:
        """The settings that are worth reporting."""

    @abstractmethod
    def column_notes(self, trained: Trained) -> dict[str, str]:
        """What was done to each column."""

    def _predictor(self, estimator: Any) -> Predictor:
        return self.predictor_class(estimator.__advord_model__(), self.levels)

    def _scale_and_loss(self) -> dict[str, Any]:
        loss, actions, classes = self.options.loss, None, self.levels.tolist()
        if isinstance(loss, LossMatrix):
            loss, actions = loss.on_scale(classes)
        if isinstance(loss, Abstain) and fold(loss.label) in map(fold, classes):
            flag = self.options.reading.flag("abstain_label")
            raise ValueError(f"{loss.label!r} is a level. Choose another {flag}.")
        return {"loss": loss, "actions": actions or None, "classes": classes}


class MatrixLearner(Learner):
    """For an estimator that takes standardised numbers and one-hot columns."""

    def __init__(self, options: FitOptions, data: LabelledRows, table: Block) -> None:
        super().__init__(options, data, table)
        self.selection = select_features(table, data.target.name, data.set_aside)

    def fit(self, sample: Sample, after_step: Callable[[], Any]) -> Trained:
        features = self.selection.features
        encoder = Encoder.learn(part := features.take(sample.rows), sample.weights)
        X, estimator, search = encoder.transform(part), clone(self.template), None
        if self.options.tune:
            best, search = self._search(X, sample, after_step)
            estimator.set_params(**best)
        estimator.fit(X, self.levels[sample.ranks], sample.weights)
        return Trained(
            estimator,
            self._predictor(estimator),
            Preprocessing(encoder, self.selection.by_position, self.dialect),
            lambda rows: encoder.transform(features.take(rows)),
            search,
        )

    def column_notes(self, trained: Trained) -> dict[str, str]:
        assert isinstance(trained.inputs, Preprocessing)
        features, encoder = self.selection.features, trained.inputs.encoder
        notes = {}
        if sparse.issparse(features.numbers):
            notes = dict.fromkeys(features.number_names, "number, divided by its largest magnitude")
        else:
            n_empties = np.isnan(features.numbers).sum(axis=0)
            for name, n, fill in zip(encoder.number_names, n_empties, encoder.fill, strict=True):
                filled = f"; {count(n, 'empty cell')} filled with the median, {fill:g}"
                notes[name] = "number, standardised" + (filled if n else "")
        for name, (values, codes) in features.words.items():
            n_empty = int((codes < 0).sum())
            filled = f"; {count(n_empty, 'empty cell')} filled with a category of their own"
            notes[name] = one_hot_note(values) + (filled if n_empty else "")
        return notes | {name: f"left out: {why}" for name, why in self.selection.left_out.items()}

    @abstractmethod
    def _search(
        self, X: Matrix, sample: Sample, after_step: Callable[[], Any]
    ) -> tuple[dict[str, Any], Any]:
        """The best values of the parameters that the options leave open, and ``Trained.search``."""


def search_folds(sample: Sample) -> int:
    """With many rows, three folds rank the candidates well enough, in a fraction of the time."""
    return 3 if sample.n_observations > _MANY_ROWS else 5


def settings(estimator: Any, *names: str) -> dict[str, Any]:
    """Those of the parameters that are set, as JSON values."""
    values = {name: getattr(estimator, name) for name in (*names, "class_weight")}
    if (loss := values.get("loss")) is not None:
        values["loss"] = "matrix" if isinstance(loss, np.ndarray) else str(loss)
    return {name: value for name, value in values.items() if value is not None}
