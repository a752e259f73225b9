"""One figure with the plots that suit a fitted table."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay

from advord import plots
from advord._storage.atomic import save_figure
from advord._utils.labels import cumulative
from advord._workflow.learner import MatrixLearner
from advord._workflow.predictors import Report
from advord._workflow.training import TableFit
from advord.plots._reliability import draw_reliability
from advord.plots._style import BLUE, GREY, label_text

_PANEL_WIDTH, _PANEL_HEIGHT = 6.0, 4.8  # inches
_MOST_WRITTEN = 12  # beyond this many levels, counts no longer fit in the confusion table's cells
_MOST_BARS, _MOST_EFFECTS = 12, 6

Panel = tuple[str, Callable[..., Any]]


def write_figure(path: str, fit: TableFit) -> None:
    """Draw the panels, and write the file whole or not at all."""
    from matplotlib.figure import Figure  # not pyplot, which would look for a display

    panels = list(_panels(fit))
    n_rows = 1 if len(panels) < 4 else 2
    n_columns = -(-len(panels) // n_rows)
    figure = Figure(
        figsize=(_PANEL_WIDTH * n_columns, _PANEL_HEIGHT * n_rows), layout="constrained"
    )
    cells = figure.add_gridspec(n_rows, n_columns)
    for place, (title, draw) in enumerate(panels):
        row, column = divmod(place, n_columns)
        end = column + 1 if title else None  # a last panel with its own titles fills the row
        # A figure each, so that one panel's long labels do not squeeze the others.
        ax = figure.add_subfigure(cells[row, column:end]).add_subplot()
        draw(ax=ax)
        if title:
            ax.set_title(title)
    save_figure(figure, path, "fit")


def _panels(fit: TableFit) -> Iterator[Panel]:
    y = pd.Categorical.from_codes(fit.rows.sample.ranks, fit.rows.target.levels, ordered=True)
    yield "Predictions for held-out rows", partial(_confusion, fit.report)
    if fit.trained.predictor.has_probabilities:
        yield "Reliability on held-out rows", partial(_reliability, fit)
    yield from _OWN_PANELS[fit.report["model"]](fit, fit.model.estimator, y)
    if fit.trained.search is not None:
        yield "Tuning", partial(plots.search_surface, fit.trained.search)


def _region_panel(fit: TableFit, y: Any) -> Iterator[Panel]:
    assert isinstance(fit.learner, MatrixLearner)
    features = fit.learner.selection.features
    if len(features.number_names) == 2 and not features.words:
        numbers = features.numbers
        rows = pd.DataFrame(
            numbers.toarray() if sparse.issparse(numbers) else numbers,
            columns=features.number_names,
        )
        draw = partial(plots.decision_regions, fit.model, rows, y)
        yield "Decision regions and training rows", draw


def _ordinal_panels(fit: TableFit, estimator: Any, y: Any) -> Iterator[Panel]:
    yield from _region_panel(fit, y)
    if estimator.features_ == "threshold":
        median = y.sort_values()[len(y) // 2]
        yield "Loss along the score", partial(plots.loss_along_score, estimator, median)
    yield "Convergence", partial(plots.gap_history, estimator)


def _binary_panels(fit: TableFit, estimator: Any, y: Any) -> Iterator[Panel]:
    X = fit.trained.encode(fit.rows.sample.rows)
    yield from _region_panel(fit, y)
    yield "Scores of the training rows", partial(plots.projected_scores, estimator, X, y)
    yield "ROC curve of the training rows", partial(_roc, estimator, X, y, fit.rows.sample.weights)


def _auto_panels(fit: TableFit, estimator: Any, y: Any) -> Iterator[Panel]:
    model, values = fit.trained.predictor.model, fit.trained.encode(fit.rows.sample.rows)
    yield "Held-out labels inside their intervals", partial(_coverage, fit)
    yield "Importances", partial(_importances, fit.report["importances"])
    yield "", partial(_effects, model, values, model.places_by_importance[:_MOST_EFFECTS])


_OWN_PANELS = {
    "ordinal": _ordinal_panels,
    "auto": _auto_panels,
    "error": _binary_panels,
    "auc": _binary_panels,
}


def _confusion(report: Report, ax: Any) -> None:
    names = np.array([label_text(action) for action in report["predictions"]])
    n_levels, is_written = len(report["levels"]), len(names) <= _MOST_WRITTEN
    # scikit-learn draws square tables only, so extra actions get empty rows, out of view.
    counts = np.pad(report["confusion"], ((0, len(names) - n_levels), (0, 0)))
    display = ConfusionMatrixDisplay(counts).plot(
        ax=ax,
        cmap="Blues",
        colorbar=not is_written,
        include_values=is_written,
        values_format="d" if counts.dtype.kind == "i" else ".3g",
        im_kw={"aspect": "auto"},
        text_kw={"fontsize": "small"},
    )
    for text in display.text_[n_levels:].flat if is_written else ():
        text.remove()
    shown = np.arange(0, n_levels, -(-n_levels // _MOST_WRITTEN))
    columns = np.append(shown, np.arange(n_levels, len(names)))
    is_crowded = len(columns) * max(map(len, names)) > 36
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(columns, names[columns], **slant)
    ax.set_yticks(shown, names[shown])
    ax.set_ylim(n_levels - 0.5, -0.5)


def _reliability(fit: TableFit, ax: Any) -> None:
    parts = ((answers.probabilities, held.ranks, held.weights) for answers, held, _ in fit.outcomes)
    probabilities, ranks, weights = map(np.concatenate, zip(*parts, strict=True))
    draw_reliability(cumulative(probabilities), ranks, weights, fit.rows.target.levels, ax=ax)


def _coverage(fit: TableFit, ax: Any) -> None:
    """By the predicted level, which shows where the promise on average does not hold."""
    scale, parts = fit.rows.target.scale, []
    for answers, held, _ in fit.outcomes:
        assert answers.intervals is not None and answers.probabilities is not None
        lowest, highest = map(scale.ranks, answers.intervals.T)
        medians = (cumulative(answers.probabilities) < 0.5).sum(axis=1)
        parts.append((medians, (lowest <= held.ranks) & (held.ranks <= highest), held.weights))
    medians, holds, weights = map(np.concatenate, zip(*parts, strict=True))
    ranks, bins = np.unique(medians, return_inverse=True)
    ax.bar(ranks, np.bincount(bins, weights * holds) / np.bincount(bins, weights), color=BLUE)
    interval = fit.report["interval"]
    label = f"Asked for {interval['nominal']:.0%}; all rows have {interval['coverage']:.1%}"
    ax.axhline(interval["nominal"], color=GREY, linestyle="dashed", label=label)
    shown = ranks[:: -(-len(ranks) // _MOST_WRITTEN)]
    ax.set_xticks(shown, [label_text(level) for level in scale.levels[shown]])
    ax.set(xlabel="Predicted median", ylabel="Share of the rows", ylim=(0, 1.1))
    ax.legend(loc="upper center", frameon=False, fontsize="small")


def _importances(shares: dict[str, float], ax: Any) -> None:
    names = sorted(shares, key=shares.__getitem__)[-_MOST_BARS:]
    places, labels = range(len(names)), [label_text(name) for name in names]
    ax.barh(places, [shares[name] for name in names], color=BLUE, tick_label=labels)
    ax.set_xlabel("Share of the change in the probabilities, if shuffled")


def _effects(model: Any, values: Any, places: list[int], ax: Any) -> None:
    """Small panels, in place of ``ax``."""
    figure, n_rows = ax.figure, -(-len(places) // 3)
    ax.remove()
    axes = [figure.add_subplot(n_rows, min(len(places), 3), i + 1) for i in range(len(places))]
    plots.effects(model, values, columns=len(places), axes=axes)
    figure.suptitle("Effects of the main columns")


def _roc(estimator: Any, X: Any, y: Any, weights: Any, ax: Any) -> None:
    positive = estimator.classes_[1]
    display = RocCurveDisplay.from_predictions(
        y == positive,
        estimator.decision_function(X),
        sample_weight=weights,
        name="Model",
        plot_chance_level=True,
        ax=ax,
    )
    display.line_.set_color(BLUE)
    ax.set(xlabel="False positive rate", aspect="auto")
    ax.set_ylabel(f"True positive rate (positive: {label_text(positive)})")
    ax.legend(loc="lower right", frameon=False, fontsize="small")
