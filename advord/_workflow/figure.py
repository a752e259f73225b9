"""One figure with the plots that suit a fitted table."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay

from advord import plots
from advord._storage.atomic import save_figure
from advord._utils.answers import Report
from advord._utils.labels import cumulative
from advord._workflow.training import TableFit
from advord.plots._calibration import draw_reliability
from advord.plots._style import BLUE, GREY, label_text

_PANEL_WIDTH = 6.0  # inches
_PANEL_HEIGHT = 4.8
_MOST_WRITTEN = 12  # beyond this many levels, counts no longer fit in the confusion table's cells
_MOST_BARS = 12
_MOST_EFFECTS = 6
_NOT_DRAWN = ("left out", "text")  # the kinds of column that have no curve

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
    for index, (title, draw) in enumerate(panels):
        row, column = divmod(index, n_columns)
        end = column + 1 if title else None  # a last panel with its own titles fills the row
        # A figure each, so that one panel's long labels do not squeeze the others.
        ax = figure.add_subfigure(cells[row, column:end]).add_subplot()
        draw(ax=ax)
        if title:
            ax.set_title(title)
    save_figure(figure, path, "fit")


def _panels(fit: TableFit) -> Iterator[Panel]:
    y = pd.Categorical.from_codes(fit.data.ranks, fit.data.target.levels, ordered=True)
    yield "Predictions for held-out rows", partial(_confusion, fit.report)
    if fit.trained.model.model.has_probabilities:
        yield "Reliability on held-out rows", partial(_reliability, fit)
    yield from _OWN_PANELS[fit.report["model"]](fit, fit.model.estimator, y)
    if fit.trained.tuned and fit.trained.tuned.search:
        yield "Tuning", partial(plots.search_surface, fit.trained.tuned.search)


def _region_panel(fit: TableFit, y: Any) -> Iterator[Panel]:
    values = fit.data.values
    used = values.schema.used.tolist()
    if len(used) == 2 and values.schema.of_kind("numeric") == used:
        rows = pd.DataFrame({values.schema.names[index]: values.column(index) for index in used})
        draw = partial(plots.decision_regions, fit.model, rows, y)
        yield "Decision regions and training rows", draw


def _ordinal_panels(fit: TableFit, estimator: Any, y: Any) -> Iterator[Panel]:
    yield from _region_panel(fit, y)
    if estimator.features_ == "threshold":
        median = y.sort_values()[len(y) // 2]
        yield "Loss along the score", partial(plots.loss_along_score, estimator, median)
    yield "Convergence", partial(plots.gap_history, estimator)


def _binary_panels(fit: TableFit, estimator: Any, y: Any) -> Iterator[Panel]:
    X = fit.trained.encode(fit.data, np.arange(len(y)))
    yield from _region_panel(fit, y)
    yield "Scores of the training rows", partial(plots.projected_scores, estimator, X, y)
    yield "ROC curve of the training rows", partial(_roc, estimator, X, y, _totals(fit))


def _auto_panels(fit: TableFit, estimator: Any, y: Any) -> Iterator[Panel]:
    yield "Held-out labels inside their intervals", partial(_coverage, fit)
    yield "Importances", partial(_importances, fit.report)
    yield "", partial(_effects, fit)


_OWN_PANELS = {
    "ordinal": _ordinal_panels,
    "auto": _auto_panels,
    "error": _binary_panels,
    "auc": _binary_panels,
}


def _confusion(report: Report, ax: Any) -> None:
    names = np.array([label_text(action) for action in report["predictions"]])
    n_levels = len(report["levels"])
    is_written = len(names) <= _MOST_WRITTEN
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
    held_out = fit.evidence.held_out
    parts = ((answers.probabilities, test.ranks, test.weights) for answers, test, _ in held_out)
    probabilities, ranks, weights = map(np.concatenate, zip(*parts, strict=True))
    draw_reliability(cumulative(probabilities), ranks, weights, fit.data.target.levels, ax=ax)


def _coverage(fit: TableFit, ax: Any) -> None:
    """By the predicted level, which shows where the promise on average does not hold."""
    scale = fit.data.target.scale
    parts = []
    for answers, held, _ in fit.evidence.held_out:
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


def _importances(report: Report, ax: Any) -> None:
    shares = report["importances"]
    names = sorted(shares, key=shares.__getitem__)[-_MOST_BARS:]
    colours = [GREY if name in report["unclear"] else BLUE for name in names]
    labels = [label_text(name) for name in names]
    ax.barh(range(len(names)), [shares[name] for name in names], color=colours, tick_label=labels)
    noise = "\n(grey: no clear gain in the score)" * (GREY in colours)
    ax.set_xlabel(f"Share of the change in the probabilities, if shuffled{noise}")


def _effects(fit: TableFit, ax: Any) -> None:
    """Small panels, in place of ``ax``."""
    values = fit.data.values
    drawable = [column.name for column in values.schema.columns if column.kind not in _NOT_DRAWN]
    names = sorted(drawable, key=lambda name: -fit.report["importances"][name])[:_MOST_EFFECTS]
    figure = ax.figure
    ax.remove()
    if names:
        shape = -(-len(names) // 3), min(len(names), 3)
        axes = [figure.add_subplot(*shape, index + 1) for index in range(len(names))]
        plots.effects(fit.model, values, sample_weight=_totals(fit), columns=names, axes=axes)
        figure.suptitle("Effects of the main columns")


def _totals(fit: TableFit) -> Any:
    return fit.data.weights * fit.data.counts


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
