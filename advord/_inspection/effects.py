"""The average effect of each raw column under a linear soft model, with its standard error."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from advord._columns.encoder import Encoder
from advord._columns.kinds import MIN_ROWS_TO_STORE, Categorical
from advord._columns.quantities import Quantity
from advord._columns.schema import Values
from advord._estimators.adversarial import AdversarialClassifier
from advord._estimators.table_encoder import TableEncoder
from advord._inspection.raw_table import RawTable, transformers
from advord._inspection.sandwich import Estimate, Sandwich
from advord._ordinal.losses import Soft
from advord._ordinal.model import LinearScores
from advord._training.folds import group_codes
from advord._utils.labels import as_labels
from advord._utils.memory import require_memory
from advord._utils.options import option
from advord._utils.typing import Floats, Ints, Labels
from advord._utils.validation import check_sample_weight, dense, require_two_classes
from advord._utils.words import listing

SLOPE = "slope"

MIN_GROUPS = 5
MAX_WEIGHTS = 1000  # the Hessian is inverted, and each contrast passes over all of them
_STEP = 1e-4  # of a column's spread, for a central difference
_COPIES_OF_THE_DESIGN = 8


def marginal_effects(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    by_level: bool = False,
    coverage: float = 0.95,
) -> Any:
    """The average effect of each column on the expected rank, with a confidence interval.

    A number has a slope, in ranks for one of its own units; a date or a duration, for one day. Each
    category is compared with the column's first that five rows hold. The model gives the form of
    the fit, which is made again on these rows without its ridge or class weights, so C has no
    effect. An effect is an association with the other columns held fixed, and need not be a cause.

    Parameters
    ----------
    model : fitted model
        A linear ``AdversarialOrdinalClassifier`` or its CV form, with probabilities. It may follow
        a ``TableEncoder`` or a ``StandardScaler`` in a pipeline.
    X : data frame or array of shape (n, d)
    y : array of shape (n,)
    sample_weight : array of shape (n,), optional
        Survey weights. Each row is one observation, and only their ratios matter.
    groups : array of shape (n,), optional
        Clusters, such as schools or subjects, whose rows are not independent. At least 5.
    by_level : bool, default=False
        Give the effect on each level's probability instead.
    coverage : float, default=0.95

    Returns
    -------
    pandas.DataFrame
        ``column``, ``contrast``, with ``by_level`` also ``level``, and then ``estimate``,
        ``std_error``, ``low``, ``high`` and ``p_value``. The errors are the sandwich estimator's,
        corrected for few groups. An effect that the rows cannot tell (collinear, separated, or
        borne by a row or two) is NaN, with a warning that gives the cause.

    Examples
    --------
    >>> import numpy as np
    >>> from advord import AdversarialOrdinalClassifier, marginal_effects
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 2))
    >>> y = np.digitize(X[:, 0] + rng.logistic(size=500), [-1, 0, 1])
    >>> effects = marginal_effects(AdversarialOrdinalClassifier().fit(X, y), X, y)
    >>> (effects["p_value"] < 0.01).tolist()
    [True, False]
    """
    if not (isinstance(coverage, float) and 0 < coverage < 1):
        raise ValueError(
            f"{option('coverage')} must lie between 0 and 1, as 0.95 does; got {coverage!r}."
        )
    return Refit.of(RawTable(model, (X,)), y, sample_weight, groups).table(by_level, coverage)


class Contrast(NamedTuple):
    """The change from the rows ``before`` to the rows ``after``, for each ``unit`` of a column."""

    column: str
    name: str
    after: Floats
    before: Floats
    unit: float = 1.0
    counted: Any = 1.0

    @property
    def title(self) -> str:
        return self.column if self.name == SLOPE else f"{self.column}: {self.name}"


class Refit:
    """A model's form, fitted without a ridge to the rows of positive weight."""

    def __init__(
        self,
        values: Values,
        levels: Labels,
        ranks: Ints,
        weights: Floats,
        groups: Any,
        game: Soft,
        one_score: bool,
    ) -> None:
        require_two_classes(weights, levels, ranks)
        kept = np.flatnonzero(weights)
        self.values = values.take(kept)
        self.weights = weights[kept]
        self._levels = levels
        self._present = np.unique(ranks[kept])
        self._schema = values.schema
        self._encoder = Encoder.learn(self._schema, self.values, self.weights)
        self._require_small(1 if one_score else len(levels) - 1)
        quantities = [i for i in self._schema.used if isinstance(self._schema.columns[i], Quantity)]
        self._with_blanks = [i for i in quantities if np.isnan(self.values.column(i)).any()]
        self._spreads = {self._schema.names[i]: self._spread(i) for i in quantities}
        self._X = self.design(self.values)
        clusters = _clusters(groups, len(ranks), kept)
        self.sandwich = Sandwich(self._X, ranks[kept], self.weights, clusters, game, one_score)

    @classmethod
    def of(cls, table: RawTable, y: Any, sample_weight: Any, groups: Any) -> Self:
        if reason := _why_not_linear(table):
            raise ValueError(
                f"Standard errors need a linear model with probabilities, but {reason}. Fit "
                "make_pipeline(advord.TableEncoder(), advord.AdversarialOrdinalClassifier()), and "
                "pass that. For any model, advord.plots.effects(model, X) draws the effects "
                "without errors."
            )
        model = table.estimator.__advord_model__()
        ranks = model.scale.ranks(as_labels(y))
        if len(ranks) != len(table.values):
            raise ValueError(f"X has {len(table.values):,} rows, but y has {len(ranks):,} labels.")
        weights = check_sample_weight(sample_weight, len(ranks))
        form = model.game, model.has_thresholds
        return cls(table.values, model.scale.levels, ranks, weights, groups, *form)

    def table(self, by_level: bool, coverage: float) -> pd.DataFrame:
        """What ``marginal_effects`` returns."""
        ranks = np.arange(len(self._levels), dtype=np.float64)[:, None]
        outcomes = 1.0 * (ranks == self._present) if by_level else ranks
        parts = []
        faults: dict[str, list[str]] = {}
        for contrast in self._contrasts():
            found = self._effect(contrast, outcomes)
            if found.fault:
                faults.setdefault(found.fault, []).append(contrast.title)
            part: dict[str, Any] = {"column": contrast.column, "contrast": contrast.name}
            if by_level:
                part["level"] = self._levels[self._present]
            low, high = found.interval(coverage)
            part |= {"estimate": found.estimate, "std_error": found.std_error}
            parts.append(pd.DataFrame(part | {"low": low, "high": high, "p_value": found.p_value}))
        _report(faults, len(parts))
        effects = pd.concat(parts, ignore_index=True)
        effects.attrs.update(coverage=coverage, spreads=self._spreads)
        return effects

    def design(self, values: Values) -> Floats:
        """The encoded rows. Blanks get a weight of their own, so that they bend no slope."""
        X = self._encoder.transform(values)
        blanks = [np.isnan(values.column(index)) for index in self._with_blanks]
        return np.column_stack([dense(X), *blanks])

    def _contrasts(self) -> Iterator[Contrast]:
        for index in self._schema.used.tolist():
            column = self._schema.columns[index]
            if isinstance(column, Quantity):
                yield self._slope(index)
            elif isinstance(column, Categorical):
                yield from self._against_reference(index)
            else:
                yield from self._ticks(index)

    def _effect(self, contrast: Contrast, outcomes: Floats) -> Estimate:
        found = self.sandwich.average(outcomes, contrast.after, contrast.before, contrast.counted)
        return found._replace(
            estimate=found.estimate / contrast.unit, std_error=found.std_error / contrast.unit
        )

    def _slope(self, index: int) -> Contrast:
        """Along the column's first coordinate, which is its value standardised: a date's trend."""
        name = self._schema.names[index]
        x = self.values.column(index)
        step = np.zeros(self._X.shape[1])
        step[coordinate := self._encoder.slices[index].start] = _STEP
        is_filled = ~np.isnan(x)
        if not self._spreads[name]:
            return Contrast(name, SLOPE, self._X + step, self._X - step)
        units = np.ptp(x[is_filled]) / np.ptp(self._X[is_filled, coordinate])
        return Contrast(name, SLOPE, self._X + step, self._X - step, 2 * _STEP * units, is_filled)

    def _against_reference(self, index: int) -> Iterator[Contrast]:
        column = self._schema.columns[index]
        codes = self.values.column(index)
        present, counts = np.unique(codes[~(codes < 0)], return_counts=True)
        if not len(present):
            return
        reference = present[np.argmax(counts >= min(MIN_ROWS_TO_STORE, counts.max()))]
        before = self.design(self.values.with_column(index, reference))
        for code in present[present != reference]:
            name = f"{column.label(code)} vs {column.label(reference)}"
            after = self.design(self.values.with_column(index, code))
            if name != "(empty) vs (empty)":
                yield Contrast(column.name, name, after, before)

    def _ticks(self, index: int) -> Iterator[Contrast]:
        name = self._schema.names[index]
        options = self._encoder.feature_names(self._schema)
        span = self._encoder.slices.get(index, slice(0, 0))
        for coordinate in range(span.start, span.stop):
            after, before = np.array([self._X, self._X])
            after[:, coordinate] = 1
            before[:, coordinate] = 0
            ticked = options[coordinate].removeprefix(f"{name}=")
            yield Contrast(name, f"{ticked} vs not ticked", after, before)

    def _spread(self, index: int) -> float:
        x = self.values.column(index)
        if not (is_filled := ~np.isnan(x)).any():
            return 0.0
        return float(np.sqrt(np.cov(x[is_filled], aweights=self.weights[is_filled], ddof=0)))

    def _require_small(self, n_scores: int) -> None:
        for index, documents in self.values.documents.items():
            if not documents.column.separator:
                raise ValueError(
                    f"Column {self._schema.names[index]!r} is free text, which has no one effect. "
                    "Leave it out of the model."
                )
        n_weights = self._encoder.width * n_scores
        if n_weights > MAX_WEIGHTS:
            widest = self._schema.names[np.bincount(self._encoder.column_of_coordinate).argmax()]
            raise ValueError(
                f"The model has {n_weights:,} weights, and the limit for standard errors is "
                f"{MAX_WEIGHTS:,}. Column {widest!r} has the most. Leave it out, and if it names "
                f"subjects, pass it as {option('groups')}."
            )
        n_bytes = 8 * _COPIES_OF_THE_DESIGN * len(self.values) * (n_weights + len(self._levels))
        require_memory(n_bytes, "Standard errors for this table", "Use a sample of its rows.")


def _why_not_linear(table: RawTable) -> str:
    """Why a model has no standard errors, or nothing if it has."""
    estimator = table.estimator
    if not isinstance(estimator, AdversarialClassifier):
        return f"this one is a {type(estimator).__name__}"
    if not isinstance(estimator.__advord_model__().scores, LinearScores):
        return "this one has a kernel"
    if not estimator.temperature_:
        return "this one was fitted at temperature 0"
    if getattr(estimator, "constraints", None) or getattr(estimator, "penalty", None):
        return "this one has constraints or a penalty of your own"
    for step in transformers(table.model):
        if not isinstance(step, TableEncoder | StandardScaler):
            return f"this one follows a {type(step).__name__}"
    return ""


def _clusters(groups: Any, n_rows: int, kept: Ints) -> Ints:
    codes = group_codes(groups, n_rows)
    distinct, clusters = np.unique(kept if codes is None else codes[kept], return_inverse=True)
    if len(distinct) < MIN_GROUPS and groups is None:
        raise ValueError(f"Standard errors need at least {MIN_GROUPS} rows; got {len(distinct)}.")
    if len(distinct) < MIN_GROUPS:
        raise ValueError(
            f"{option('groups')} has too few clusters: {len(distinct)}, where standard errors need "
            f"at least {MIN_GROUPS}. Use so few as a column of the model instead."
        )
    return clusters


def _report(faults: dict[str, list[str]], n_contrasts: int) -> None:
    causes = "; ".join(f"{listing(names)} ({fault})" for fault, names in faults.items())
    advice = "Drop or merge those columns or categories."
    if sum(map(len, faults.values())) == n_contrasts:
        raise ValueError(f"These rows cannot tell any effect: {causes or 'none varies'}. {advice}")
    if faults:
        warnings.warn(f"These rows cannot tell the effect of {causes}. {advice}", stacklevel=4)
