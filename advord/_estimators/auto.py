"""The automatic ordinal classifier."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted

from advord._ensemble.columns import find_columns
from advord._ensemble.members import FINAL, Trainer
from advord._ensemble.model import AutoModel
from advord._ensemble.sample import DealtRows
from advord._ensemble.search import AutoSearch, HeldOut
from advord._estimators.fitted import FittedAttribute
from advord._io.block import Block
from advord._io.python_input import as_frame, is_frame, training_block
from advord._ordinal.losses import resolve_loss
from advord._utils.labels import as_labels, cumulative, declared_scale, find_scale
from advord._utils.typing import Floats, Ints, Labels
from advord._utils.validation import (
    check_number,
    check_sample_weight,
    class_weights,
    refuse_dask,
    require_two_classes,
    unchanged_on_failure,
)
from advord.exceptions import DegenerateModelWarning


@dataclass(eq=False, repr=False, kw_only=True)
class AutoOrdinalClassifier(ClassifierMixin, BaseEstimator):
    """``P(y | x) = sum_m s_m q_m(x)``: a mixture of soft-game kernel models, from a raw table.

    Each ``q_m`` is the adversary's strategy in a certified convex fit. The columns' encoding, the
    kernels' distances, each member's C and the shares ``s_m`` are all learnt, so there is nothing
    to tune. X may hold numbers, text, categoricals, booleans, dates and blanks.

    Parameters
    ----------
    classes : list, optional
        The levels, lowest first. By default, the order of an ordered pandas Categorical or a polars
        Enum, or else the numbers in ``y``. Three or more text labels need a declared order.
    loss : str, WeightedAbsolute, Abstain or matrix, default="absolute"
        What ``predict`` minimises in expectation, as in ``AdversarialOrdinalClassifier``. It does
        not change the probabilities.
    actions : list, optional
        What ``predict`` returns for each extra row of a loss matrix.
    class_weight : dict or "balanced", optional
        The probabilities are then those of the reweighted rows.
    categorical : list, optional
        Columns, by name or position, whose numbers are codes with no order.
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
    feature_importances_ : array of shape (d,)
        Each input column's share of the mean squared change in the cumulative probabilities when
        one column is shuffled. A column that was left out has 0.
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
    n_jobs: int | None = None
    random_state: Any = 0
    verbose: bool = False

    levels_ = FittedAttribute("scale.levels")
    feature_importances_ = FittedAttribute("importances")
    duality_gap_ = FittedAttribute("duality_gap")
    converged_ = FittedAttribute("converged")

    @property
    def classes_(self) -> Labels:
        """The levels as ``np.unique`` sorts them, which is the order scikit-learn assumes."""
        return np.sort(self.levels_)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train on a pandas or polars frame, or on an array.

        Parameters
        ----------
        X : data frame or array of shape (n, d)
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional
            Only their ratios matter, unless they are the counts of a frequency table.
        groups : array of shape (n,), optional
            Rows of one subject, which stay in one fold. The tuning and the ranges are then those
            for a new subject.

        Returns
        -------
        self
        """
        refuse_dask(self, X, y, sample_weight, groups)
        with unchanged_on_failure(self):
            block = training_block(as_frame(X), self.categorical)
            self.__advord_fit__(block, y, sample_weight, groups, by_name=is_frame(X))
            if is_frame(X) and all(isinstance(label, str) for label in X.columns):
                self.feature_names_in_ = np.array(list(X.columns), dtype=object)
            elif hasattr(self, "feature_names_in_"):
                del self.feature_names_in_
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
        return self.__advord_model__().labels(self._probabilities(X))

    def predict_proba(self, X: Any) -> Floats:
        """The (n, K) probabilities of the labels, in the order of ``classes_``.

        Parameters
        ----------
        X : data frame or array of shape (n, d)

        Returns
        -------
        array of shape (n, K)
        """
        return self.__advord_model__().scale.in_class_order(self._probabilities(X))

    def predict_cumulative(self, X: Any) -> Floats:
        """The (n, K) values of ``P(label <= level)``, in the order of ``levels_``.

        Parameters
        ----------
        X : data frame or array of shape (n, d)

        Returns
        -------
        array of shape (n, K)
        """
        return cumulative(self._probabilities(X))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Labels:
        """A range of labels around the median that holds the truth as often as asked.

        Parameters
        ----------
        X : data frame or array of shape (n, d)
        coverage : float, default=0.9
            The share of new rows, on average over all of them, whose label is in its range. It is
            set on held-out rows, and is not promised for any one kind of row.

        Returns
        -------
        array of shape (n, 2)
            The lowest and the highest label of each range.
        """
        return self.__advord_model__().intervals(self._probabilities(X), coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean loss, so that higher is better.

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
        probabilities, labels = self._probabilities(X), as_labels(y)
        check_consistent_length(probabilities, labels)
        weights = check_sample_weight(sample_weight, len(labels))
        return -self._model.mean_cost(probabilities, labels, weights)

    def __advord_model__(self) -> AutoModel:
        check_is_fitted(self)
        return self._model

    def __advord_fit__(
        self, block: Block, y: Any, sample_weight: Any, groups: Any, by_name: bool = True
    ) -> None:
        """``fit`` on every column of a block, which may come from a file."""
        if not isinstance(self.verbose, bool | np.bool_):
            check_number("verbose", self.verbose, integer=True, strict=False)
        if self.n_jobs is not None:
            check_number("n_jobs", self.n_jobs, minimum=-np.inf, integer=True)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        labels = as_labels(y)
        check_consistent_length(block.rows, labels)
        scale = declared_scale(y, self.classes) or find_scale(labels)
        ranks, weights = scale.ranks(labels), check_sample_weight(sample_weight, len(labels))
        totals = np.bincount(ranks, weights, len(scale.levels)).astype(np.float64)
        by_class = class_weights(self.class_weight, scale.levels, totals)
        require_two_classes(weights * by_class[ranks], scale.levels, ranks)
        loss = resolve_loss(self.loss, len(totals)).with_actions(self.actions, scale)

        kept = np.flatnonzero(weights * by_class[ranks])
        columns, values = find_columns(block, kept)
        rng = np.random.default_rng(seed)
        subjects = _subjects(groups, len(labels), kept)
        sample = DealtRows.deal(values, ranks[kept], weights[kept], subjects, rng)
        by_class /= np.average(by_class[ranks[kept]], weights=weights[kept])
        trainer = Trainer.for_labels(scale, totals * by_class, seed)
        search = AutoSearch(columns, sample, by_class, trainer, self.n_jobs, bool(self.verbose))
        found, dialect = search.run(), block.provenance.dialect
        parts = found.encoding, found.views, found.calibration, found.importances
        self._model: AutoModel = AutoModel(columns, by_name, dialect, *parts, scale, loss)
        self.n_features_in_ = len(columns)
        _check_fit(self._model, found.held_out, by_class)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.non_deterministic = self.random_state is None
        return tags

    def _probabilities(self, X: Any) -> Floats:
        refuse_dask(self, X)
        model = self.__advord_model__()
        return model.probabilities(model.read(X))


def _subjects(groups: Any, n_rows: int, kept: Ints) -> Ints | None:
    """The groups of the kept rows, numbered from 0."""
    if groups is None:
        return None
    if (groups := np.asarray(groups)).shape != (n_rows,):
        raise ValueError(f"groups has shape {groups.shape}, but there are {n_rows} rows.")
    codes, distinct = pd.factorize(groups[kept], sort=True)
    if (codes < 0).any():
        raise ValueError("groups has blanks. Give each such row a group of its own.")
    if len(distinct) < 2:
        raise ValueError("groups must name at least two groups, so that one can be held out.")
    return codes


def _check_fit(model: AutoModel, held_out: HeldOut, by_class: Floats) -> None:
    if not model.converged:
        warnings.warn(
            f"A fit stopped at a duality gap of {model.duality_gap:.2g}, above {FINAL.tol:g}.",
            ConvergenceWarning,
            stacklevel=4,
        )
    actions = np.unique(model.decide(held_out.probabilities))
    if not held_out.beats_chance(by_class):
        problem = (
            "On held-out rows the model is not clearly better than the labels' frequencies. It "
            "needs more rows, or columns that bear on the label."
        )
    elif len(actions) == 1:
        problem = (
            f"The model predicts {model.loss.action_labels(model.scale).tolist()[actions[0]]!r} "
            "for every held-out row, since under this loss the columns never outweigh it. "
            "predict_proba still tells the rows apart."
        )
    else:
        return
    warnings.warn(problem, DegenerateModelWarning, stacklevel=4)
