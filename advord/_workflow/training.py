"""Train a model on a table, and estimate its error on unseen rows."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from advord._columns.encoder import Encoder
from advord._estimators.auto import AutoOrdinalClassifier
from advord._estimators.gaussian import GaussianAUCClassifier, GaussianErrorClassifier
from advord._estimators.ordinal import AdversarialOrdinalClassifier
from advord._io.loss_matrix import LossMatrix
from advord._ordinal.losses import Abstain
from advord._storage.tables import TableInputs, TableModel
from advord._training.folds import Fold, Sample
from advord._training.subjects import find_subject
from advord._training.validation import Evidence, HeldOut
from advord._utils.answers import Report
from advord._utils.kernels import KERNELS
from advord._utils.memory import require_memory
from advord._utils.options import option
from advord._utils.typing import Ints
from advord._utils.validation import issparse
from advord._utils.words import listing, normalise, quote
from advord._workflow.labelled import FitOptions, LabelledRows, read_labelled
from advord._workflow.saved_model import ScaledModel, column_notes
from advord._workflow.tuning import Tuned, tune_gaussian, tune_ordinal
from advord.exceptions import DegenerateModelWarning

_FOLDS = 5
_MOST_SPARSE_COLUMNS = 1000  # for the automatic model by default, which makes them dense
_MOST_PROBED_ROWS = 20_000  # to find the levels that the model never predicts


class _Kind(NamedTuple):
    estimator: type
    tune: Callable[..., Tuned] | None
    reported: tuple[str, ...]  # the parameters that the report shows
    is_binary: bool = False


_GAUSSIAN = "shrinkage", "n_components"
_KINDS = {
    "auto": _Kind(AutoOrdinalClassifier, None, ("loss", "monotone")),
    "ordinal": _Kind(
        AdversarialOrdinalClassifier, tune_ordinal, ("features", "C", "temperature", "loss")
    ),
    "error": _Kind(GaussianErrorClassifier, tune_gaussian, _GAUSSIAN, is_binary=True),
    "auc": _Kind(GaussianAUCClassifier, tune_gaussian, _GAUSSIAN, is_binary=True),
}


@dataclass(frozen=True, eq=False)
class Trained:
    """One fit. The automatic model takes a table's values as they are, and has no ``encoder``."""

    estimator: Any
    model: ScaledModel
    encoder: Encoder | None = None
    tuned: Tuned | None = None

    def encode(self, data: LabelledRows, rows: Ints) -> Any:
        values = data.values.take(rows)
        return values if self.encoder is None else self.encoder.transform(values)


@dataclass(frozen=True, eq=False)
class TableFit:
    """The model of all rows, and what was found out on the way to it."""

    model: TableModel
    report: Report
    data: LabelledRows
    trained: Trained
    evidence: Evidence


def fit_table(source: Any, options: FitOptions) -> TableFit:
    """The rows that score a model have had no say in its weights, its encoding or its search."""
    is_binary = options.model is not None and _KINDS[options.model].is_binary
    ignores_order = isinstance(options.loss, Abstain) or str(options.loss) == "zero_one"
    needs_order = options.model == "auto" or bool(options.monotone) or not ignores_order
    data = read_labelled(source, options, needs_order=needs_order and not is_binary)
    target = data.target
    is_ordered = target.declared or target.is_numeric or len(target.levels) == 2
    options = replace(options, model=options.model or _default_model(data, options, is_ordered))
    estimator = _estimator(data, options, is_ordered)
    with _recorded_warnings() as cautions:
        if options.model == "auto":
            trained, evidence = _fit_automatic(estimator, data, options)
        else:
            trained, evidence = _cross_validate(estimator, data, options)
    for caution in cautions:
        warnings.warn(caution, stacklevel=2)
    inputs = TableInputs(data.values.schema, trained.encoder, data.dialect, data.by_position)
    problems = [str(one) for one in cautions if isinstance(one, DegenerateModelWarning)]
    report = {
        **_rows_report(data, evidence, options),
        "tuned": options.tune or options.model == "auto",
        "parameters": _parameters(trained.estimator, options),
        **_errors_report(trained, evidence),
        **trained.model.solution(inputs.names),
        "never_predicted": _never_predicted(trained, data, evidence.sample),
        "degenerate": problems[0] if problems else None,
    }
    return TableFit(TableModel(trained.estimator, inputs, target), report, data, trained, evidence)


def _default_model(data: LabelledRows, options: FitOptions, is_ordered: bool) -> str:
    """The automatic one, but for labels with no order, and for sparse columns by the thousand."""
    if options.monotone or str(options.loss) == "kappa":
        return "auto"
    is_wide = issparse(data.values.numbers) and data.values.shape[1] > _MOST_SPARSE_COLUMNS
    return "auto" if is_ordered and not is_wide else "ordinal"


def _estimator(data: LabelledRows, options: FitOptions, is_ordered: bool) -> Any:
    kind = _KINDS[str(options.model)]
    levels = data.target.levels.tolist()
    estimator = kind.estimator(random_state=options.seed, **options.parameters)
    estimator.set_params(class_weight="balanced" if options.balanced else None)
    if kind.is_binary and len(levels) > 2:
        raise ValueError(
            f"{option('model', options.model)} needs two classes, but {quote(data.target.name)} "
            f"has {len(levels)}: {listing(levels)}. Leave out {option('model')}."
        )
    if kind.is_binary:
        return estimator
    loss = options.loss
    actions = None
    if isinstance(loss, LossMatrix):
        loss, actions = loss.on_scale(levels)
    if isinstance(loss, Abstain) and normalise(loss.label) in map(normalise, levels):
        raise ValueError(f"{loss.label!r} is a level. Choose another {option('abstain_label')}.")
    classes = levels if is_ordered else None
    return estimator.set_params(loss=loss, actions=actions or None, classes=classes)


def _fit_automatic(
    estimator: Any, data: LabelledRows, options: FitOptions
) -> tuple[Trained, Evidence]:
    """One fit, whose search has held rows out already: its figures are ``validation_``."""
    n_rows, n_columns = data.values.shape
    if issparse(data.values.numbers):
        what = f"The automatic model on {n_rows:,} rows and {n_columns:,} columns"
        advice = f"{option('model', 'ordinal')} keeps them sparse."
        require_memory(24 * (n_rows + n_columns) * n_columns, what, advice)
    names = {normalise(name): name for name in data.values.schema.names}
    monotone = {names.get(normalise(name), name): sign for name, sign in options.monotone.items()}
    is_watched = sys.stderr.isatty() and not options.quiet
    estimator.set_params(monotone=monotone or None, n_jobs=options.jobs, verbose=is_watched)
    labels = data.target.levels[data.ranks]
    evidence = estimator.__advord_fit__(
        data.values, labels, data.weights, data.groups, data.counts, options.folds
    )
    estimator.set_params(verbose=False)
    model = ScaledModel(estimator.__advord_model__(), data.target.levels)
    return Trained(estimator, model), evidence


def _cross_validate(
    estimator: Any, data: LabelledRows, options: FitOptions
) -> tuple[Trained, Evidence]:
    """The model of all rows, and the same procedure on each fold."""
    table = data.values, data.ranks, data.weights, data.counts
    subject = find_subject(data.values, data.ranks, data.counts) if data.groups is None else None
    sample = Sample.of_values(*table, subject.groups if subject else data.groups)
    folds = _folds(sample, options)
    known_folds = []
    if subject:
        for train, test in Sample.of_values(*table).split(options.folds or _FOLDS, options.seed):
            is_known = np.isin(subject.groups[test.rows], subject.groups[train.rows])
            if is_known.any() and np.ptp(train.ranks):
                known_folds.append(Fold(train, test.take(is_known)))
    with _progress_bar(1 + len(folds) + len(known_folds), options) as bar:
        # The largest fit goes first, so that a refusal does not come after all the others.
        final = _fit(estimator, data, sample, options)
        bar.update()
        held_out = _held_out(estimator, data, folds, options, bar)
        # A search on these folds would tune for known subjects, which the saved model's did not.
        known = _held_out(final.estimator, data, known_folds, replace(options, tune=False), bar)
    return final, Evidence(sample, held_out, subject.name if subject else None, known)


def _folds(sample: Sample, options: FitOptions) -> list[Fold]:
    folds = sample.split(options.folds or _FOLDS, options.seed)
    if not all(np.ptp(train.ranks) for train, _ in folds):
        units = "groups" if len(np.unique(sample.units)) < len(sample) else "rows"
        raise ValueError(
            f"There are too few {units} to estimate the error: holding some out leaves one class. "
            f"At least two classes need two or more different {units}."
        )
    return folds


def _fit(template: Any, data: LabelledRows, sample: Sample, options: FitOptions) -> Trained:
    """Learn all that there is to learn from these rows alone."""
    values = data.values.take(sample.rows)
    encoder = Encoder.learn(values.schema, values, sample.weights, counts=sample.counts)
    X = encoder.transform(values)
    levels = data.target.levels
    estimator = clone(template)
    tune = _KINDS[str(options.model)].tune
    tuned = tune(estimator, X, sample, levels, options) if tune and options.tune else None
    if tuned:
        estimator.set_params(**tuned.parameters)
    estimator.fit(X, levels[sample.ranks], sample.weights)
    model = ScaledModel(estimator.__advord_model__(), levels, by_auc=options.model == "auc")
    return Trained(estimator, model, encoder, tuned)


def _held_out(
    template: Any, data: LabelledRows, folds: list[Fold], options: FitOptions, bar: tqdm
) -> list[HeldOut]:
    """Of the folds' warnings, only a missed tolerance bears on the report."""
    parts = []
    n_unconverged = 0
    for train, test in folds:
        with _recorded_warnings() as cautions:
            trained = _fit(template, data, train, options)
        n_unconverged += any(isinstance(caution, ConvergenceWarning) for caution in cautions)
        answers = trained.model.answers(trained.encode(data, test.rows))
        parts.append(HeldOut(answers, test, train))
        bar.update()
    if n_unconverged:
        warnings.warn(
            f"In {n_unconverged} of {len(folds)} folds a fit stopped short of its tolerance, which "
            "may affect the error's estimate.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return parts


@contextmanager
def _recorded_warnings() -> Iterator[list[Warning]]:
    """The list is filled when the block ends."""
    cautions: list[Warning] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield cautions
    cautions += [one.category(str(one.message)) for one in caught]


def _progress_bar(n_models: int, options: FitOptions) -> tqdm:
    if options.tune and not options.quiet and not sys.stderr.isatty():
        print(f"tuning {n_models} models", file=sys.stderr, flush=True)  # a log gets no bar
    return tqdm(
        desc="tuning" if options.tune else "training",
        total=n_models,
        bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}",
        disable=options.quiet or None,  # None shows it on a terminal only
        delay=0 if options.tune else 1,
        leave=False,
        smoothing=0,
    )


def _rows_report(data: LabelledRows, evidence: Evidence, options: FitOptions) -> Report:
    sample = evidence.sample
    edges = data.target.edges
    tested = sum(int(part.test.counts.sum()) for part in evidence.held_out) / sample.counts.sum()
    set_aside = {name: f"left out: {reason}" for name, reason in data.set_aside.items()}
    is_grouped = data.groups is not None or evidence.subject is not None
    return {
        "model": options.model,
        "target": data.target.name,
        "rows": len(data.ranks),
        "rows_without_label": data.n_unlabelled,
        "observations": int(data.counts.sum()) if options.counts else None,
        "total_weight": float(data.weights @ data.counts) if options.weights else None,
        "copies": sample.n_copies,
        "groups": sample.n_units if is_grouped else None,
        "subject": evidence.subject or data.subject,
        "bin_edges": None if edges is None else edges.tolist(),
        "columns": column_notes(data.values.schema, data.values) | set_aside,
        "folds": len(evidence.held_out),
        "held_out_rows": round(tested * len(data.ranks)),
    }


def _errors_report(trained: Trained, evidence: Evidence) -> Report:
    metric = trained.model.metric()
    report = metric.summary(evidence.held_out, evidence.sample)
    report["cv_error"] = report.pop("error")
    # Known subjects' rows may hold one class in each fold, and then have no AUC.
    is_measurable = any(np.ptp(part.test.ranks) or not metric.by_auc for part in evidence.known)
    known = metric.summary(evidence.known, evidence.sample) if is_measurable else None
    return report | {"known_subjects": known}


def _parameters(estimator: Any, options: FitOptions) -> Report:
    """The settings that are worth reporting, with each "auto" as the fit settled it."""
    names = [*_KINDS[str(options.model)].reported, "class_weight"]
    if kernel := getattr(estimator, "kernel", None):
        names = ["kernel", *KERNELS[kernel].parameters, *names]
        names += ["n_landmarks"] * (kernel != "linear")
    values = {name: getattr(estimator, name) for name in names}
    if options.model == "ordinal":
        values |= {"features": estimator.features_, "temperature": estimator.temperature_}
    if "loss" in values:
        values["loss"] = "matrix" if isinstance(estimator.loss, np.ndarray) else str(estimator.loss)
    return {name: value for name, value in values.items() if value is not None}


def _never_predicted(trained: Trained, data: LabelledRows, sample: Sample) -> list[Any]:
    """The rarest labels' rows are probed first, since their levels are the likeliest to be lost."""
    rarity = np.bincount(sample.ranks)[sample.ranks]
    order = np.argsort(np.random.default_rng(0).random(len(sample)) * rarity)
    X = trained.encode(data, sample.rows[order[:_MOST_PROBED_ROWS]])
    seen = set(trained.model.answers(X).predicted.tolist())
    return [level for level in data.target.levels.tolist() if level not in seen]
