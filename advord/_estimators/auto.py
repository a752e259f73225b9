"""The automatic ordinal classifier."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_consistent_length, check_random_state

from advord._columns.cells import Frame
from advord._columns.schema import Schema, Values
from advord._ensemble.choices import Kappa
from advord._ensemble.encoding import is_boolean
from advord._ensemble.fit import AutoTrainer
from advord._ensemble.model import AutoModel
from advord._ensemble.training import FINAL
from advord._estimators.base import ModelWrapper, ProbabilityMixin
from advord._estimators.fitted import FittedAttribute
from advord._ordinal.losses import Loss, resolve_loss
from advord._training.folds import checked_counts, group_codes
from advord._training.validation import Evidence
from advord._utils.labels import Scale, as_labels, declared_scale, find_scale
from advord._utils.options import option
from advord._utils.typing import Bools, Floats, Ints, Labels
from advord._utils.validation import (
    check_number,
    check_sample_weight,
    class_weights,
    refuse_dask,
    require_two_classes,
    unchanged_on_failure,
)
from advord._utils.words import quote
from advord.exceptions import DegenerateModelWarning
from advord.metrics import quadratic_kappa

_ORDERED_KINDS = "numeric", "datetime", "duration", "ordinal"


@dataclass(eq=False, repr=False, kw_only=True)
class AutoOrdinalClassifier(ProbabilityMixin, ClassifierMixin, ModelWrapper):
    """Predict ordered labels, with probabilities and intervals, from a raw table with no tuning.

    ``P(y | x) = sum_m s_m q_m(x)`` is a mixture of soft-game models.

    Each ``q_m`` is the adversary's strategy in a certified convex fit. The columns' encoding, the
    kernels' distances, each member's C and the shares ``s_m`` are all learnt, so there is nothing
    to tune. X may hold numbers, categories, ids, free text, dates and blanks.

    Parameters
    ----------
    classes : list, optional
        The levels, lowest first. By default, the order of an ordered pandas Categorical or a polars
        Enum, or else the numbers in ``y``. Three or more text labels need a declared order.
    loss : str, WeightedAbsolute, Abstain or matrix, default="absolute"
        What ``predict`` minimises in expectation, as in ``AdversarialOrdinalClassifier``. With
        "kappa" it maximises quadratic weighted kappa. It does not change the probabilities.
    actions : list, optional
        What ``predict`` returns for each extra row of a loss matrix.
    class_weight : dict or "balanced", optional
        The probabilities are then those of the reweighted rows.
    categorical, numeric, text : list, optional
        Columns, by name or position, to take as that kind whatever they look like.
    monotone : dict, optional
        By column, 1 if the label must not fall as the column rises, or -1 if it must not rise.
        Every ``P(label >= level)`` obeys that. For numbers, dates, booleans and ordered categories.
    n_jobs : int, optional
        How many fits run at once, on threads. -1 is one for each core.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the landmarks.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    levels_ : array of shape (K,)
        The scale, lowest first.
    classes_ : array of shape (K,)
        The same labels, sorted. ``predict_proba`` follows this order.
    validation_ : dict
        On held-out rows: ``error`` and ``ranked_probability_score``, the same of a constant after
        ``baseline_``, and the ``coverage`` of 90% intervals. If a column names a subject, those
        are for new subjects, and the keys that start with ``known_`` are for known ones. Those
        are absent if a subject's id tells nothing.
    subject_ : str
        The name of that column. Absent if there is none.
    feature_importances_ : array of shape (d,)
        Each input column's share of the mean squared change in the cumulative probabilities when
        one column is shuffled. A column that was left out has 0.
    importances_ : pandas.DataFrame
        By column: that ``share``; the ``gain``, which is how much the shuffle adds to the held-out
        ranked probability score; its ``std_error``; and whether it ``is_clear`` of its noise.
    duality_gap_ : float
        The largest of the members' certified relative gaps.
    converged_ : bool
        Whether that is at most 1e-6.
    n_features_in_ : int
    feature_names_in_ : array of shape (d,)
        If the columns' names are all text.

    References
    ----------
    Fathony, Bashiri and Ziebart (2017). Adversarial surrogate losses for ordinal regression.

    Examples
    --------
    >>> import pandas as pd
    >>> from advord import AutoOrdinalClassifier
    >>> X = pd.DataFrame({"hours": [1, 2, None, 5, 6, 9] * 10, "shop": ["north", "south"] * 30})
    >>> y = ["low", "low", "mid", "mid", "high", "high"] * 10
    >>> model = AutoOrdinalClassifier(classes=["low", "mid", "high"]).fit(X, y)
    >>> model.predict(X.head(3)).tolist()
    ['low', 'low', 'mid']
    >>> model.predict_interval(X.head(1), coverage=0.9).tolist()
    [['low', 'low']]
    """

    classes: Any = None
    loss: Any = "absolute"
    actions: Any = None
    class_weight: Any = None
    categorical: Any = None
    numeric: Any = None
    text: Any = None
    monotone: Any = None
    n_jobs: int | None = None
    random_state: Any = 0
    verbose: bool = False

    validation_ = FittedAttribute("validation")
    subject_ = FittedAttribute("subject")
    feature_importances_ = FittedAttribute("importances.shares")
    duality_gap_ = FittedAttribute("duality_gap")
    converged_ = FittedAttribute("converged")

    @property
    def importances_(self) -> pd.DataFrame:
        """Each column's importance, beside its noise."""
        model = self.__advord_model__()
        found = model.importances
        columns = {"share": found.shares, "gain": found.gains, "std_error": found.errors}
        return pd.DataFrame(columns | {"is_clear": found.is_clear}, index=model.schema.names)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, counts: Any = None
    ) -> Self:
        """Train on a pandas, polars or Arrow table, on records, or on an array.

        Parameters
        ----------
        X : data frame or array of shape (n, d)
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional
            A weighted row is one observation, and only the weights' ratios matter.
        groups : array of shape (n,), optional
            Rows of one subject, which stay in one fold. The tuning and the intervals are then
            those for a new subject.
        counts : array of shape (n,), optional
            How many observations each row of a frequency table stands for.

        Returns
        -------
        self
        """
        refuse_dask(self, X, y, sample_weight, groups, counts)
        with unchanged_on_failure(self):
            self.__advord_fit__(X, y, sample_weight, groups, counts)
        return self

    def predict(self, X: Any) -> Labels:
        """The action of least expected loss under ``predict_proba``: by default, the median.

        Parameters
        ----------
        X : data frame or array of shape (n, d)

        Returns
        -------
        array of shape (n,)
        """
        return self.__advord_model__().answers(self._read(X)).predicted

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Labels:
        """An interval of labels around the median that holds the truth as often as asked.

        Parameters
        ----------
        X : data frame or array of shape (n, d)
        coverage : float, default=0.9
            The share of new rows, on average over all of them, whose label is in its interval. It
            is set on held-out rows, and is not promised for any one kind of row.

        Returns
        -------
        array of shape (n, 2)
            The lowest and the highest label of each interval.
        """
        if coverage is None:
            raise ValueError("coverage must lie between 0 and 1, as 0.9 does; got None.")
        return self.__advord_model__().answers(self._read(X), coverage).intervals

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean loss, so that higher is better; or kappa, with ``loss="kappa"``.

        Parameters
        ----------
        X : data frame or array of shape (n, d)
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional

        Returns
        -------
        float
        """
        refuse_dask(self, y)
        model: AutoModel = self.__advord_model__()
        actions = model.decide(self._read(X))
        labels = as_labels(y)
        check_consistent_length(actions, labels)
        weights = check_sample_weight(sample_weight, len(labels))
        if isinstance(model.loss, Kappa):
            levels = model.scale.levels
            classes = levels if model.scale.declared else np.union1d(levels, labels)
            return quadratic_kappa(labels, levels[actions], classes=classes, sample_weight=weights)
        return -float(np.average(model.loss.costs(model.scale, actions, labels), weights=weights))

    def __advord_fit__(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        counts: Any = None,
        n_folds: int | None = None,
    ) -> Evidence:
        """``fit``, which also gives the held-out answers. X may be ``Values``, already read."""
        if not isinstance(self.verbose, bool | np.bool_):
            check_number("verbose", self.verbose, integer=True, strict=False)
        if self.n_jobs is not None:
            check_number("n_jobs", self.n_jobs, minimum=-np.inf, integer=True)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        labels = as_labels(y)
        scale = declared_scale(y, self.classes) or find_scale(labels)
        ranks = scale.ranks(labels)
        weights = check_sample_weight(sample_weight, len(labels))
        counts = checked_counts(counts, len(labels))
        groups = group_codes(groups, len(labels))
        totals = np.bincount(ranks, weights / weights.max() * counts, len(scale.levels))
        by_class = class_weights(self.class_weight, scale.levels, totals.astype(np.float64))
        is_kept = (weights > 0) & (counts > 0) & (by_class[ranks] > 0)
        require_two_classes(1.0 * is_kept, scale.levels, ranks)
        loss = self._loss(scale)

        values = self._training_values(X, is_kept, counts)
        monotone = _monotone_signs(self.monotone, values.schema)
        trainer = AutoTrainer(
            scale, loss, by_class, monotone, n_folds, seed, self.n_jobs, bool(self.verbose)
        )
        self._model, evidence = trainer.fit(
            values,
            ranks[is_kept],
            weights[is_kept],
            counts[is_kept],
            None if groups is None else groups[is_kept],
        )
        self.n_features_in_ = len(values.schema.columns)
        if values.schema.by_name:
            self.feature_names_in_ = np.array(values.schema.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        _check_fit(self._model, trainer, evidence)
        return evidence

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        tags.non_deterministic = self.random_state is None
        return tags

    def _loss(self, scale: Scale) -> Loss:
        n_levels = len(scale.levels)
        is_kappa = isinstance(self.loss, str) and self.loss == Kappa.name
        loss = Kappa.for_levels(n_levels) if is_kappa else resolve_loss(self.loss, n_levels)
        return loss.with_actions(self.actions, scale)

    def _training_values(self, X: Any, is_kept: Bools, counts: Ints) -> Values:
        """The rows that count. The others must leave no trace, even in the schema."""
        if isinstance(X, Values):
            return X if is_kept.all() else X.take(is_kept)
        table = Frame(X).native
        check_consistent_length(range(table.shape[0]), is_kept)
        if not is_kept.all():
            table = getattr(table, "iloc", table)[np.flatnonzero(is_kept)]
        kinds = {"categorical": self.categorical, "numeric": self.numeric, "text": self.text}
        values = Schema.infer_and_read(table, counts=counts[is_kept], **kinds)
        values.schema.warn_of_left_out()
        return values

    def _read(self, X: Any) -> Values:
        """Callers have checked that there is a model, which is slow beside a single row."""
        refuse_dask(self, X)
        return self._model.schema.read(X, owner=type(self).__name__)

    def _from_probabilities(self, function: Callable[[Scale, Floats], Floats], X: Any) -> Floats:
        model = self.__advord_model__()
        return function(model.scale, model.probabilities(self._read(X)))


def _monotone_signs(monotone: Any, schema: Schema) -> dict[int, int]:
    """The user's signs, by the index of each column that the model uses."""
    if monotone is None:
        return {}
    name = option("monotone")
    if not isinstance(monotone, Mapping):
        raise ValueError(f"{name} must be a dict such as {{'debt': -1}}; got {monotone!r}.")
    indices = {key: index for index, name in enumerate(schema.names) for key in (index, name)}
    signs = {}
    for key, sign in monotone.items():
        index = indices.get(key)
        if index is None:
            raise ValueError(f"{name} names {key!r}, which is not a column of the table.")
        if isinstance(sign, bool | np.bool_) or sign not in (-1, 0, 1):
            raise ValueError(f"{name} must give each column 1, -1 or 0; {key!r} has {sign!r}.")
        column = schema.columns[index]
        if not sign or index not in schema.used:
            continue
        if not (column.kind in _ORDERED_KINDS or is_boolean(column)):
            raise ValueError(
                f"{name} names {quote(column.name)}, whose values have no order. Make it numbers, "
                "dates or an ordered categorical."
            )
        signs[index] = int(sign)
    return signs


def _check_fit(model: AutoModel, trainer: AutoTrainer, evidence: Evidence) -> None:
    if not model.converged:
        warnings.warn(
            f"A fit stopped at a duality gap of {model.duality_gap:.2g}, above {FINAL.tol:g}.",
            ConvergenceWarning,
            stacklevel=4,
        )
    runs = [run for run in (evidence.held_out, evidence.known) if run]
    predicted = {label for run in runs for part in run for label in part.answers.predicted.tolist()}
    if not any(map(trainer.beats_chance, runs)):
        problem = (
            "On held-out rows the model is not clearly better than the labels' frequencies. It "
            "needs more rows, or columns that bear on the label."
        )
    elif len(predicted) == 1:
        problem = (
            f"The model predicts {predicted.pop()!r} for every held-out row, since under this loss "
            "the columns never outweigh it. Its probabilities still tell the rows apart."
        )
    else:
        return
    warnings.warn(problem, DegenerateModelWarning, stacklevel=4)
