"""One figure with the plots that suit a fitted table."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay

from advord import plots
from advord._storage.atomic import atomic_write
from advord._workflow.scoring import Report
from advord._workflow.training import TableFit
from advord.plots._style import BLUE, label_text

_PANEL_WIDTH, _PANEL_HEIGHT = 6.0, 4.8  # inches
_MOST_WRITTEN = 12  # beyond this many levels, counts no longer fit in the confusion table's cells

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
        # A figure each, so that one panel's long labels do not squeeze the others.
        ax = figure.add_subfigure(cells[place]).add_subplot()
        draw(ax=ax)
        ax.set_title(title)
    with atomic_write(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=110)


def _panels(fit: TableFit) -> Iterator[Panel]:
    model, features = fit.model, fit.rows.selection.features
    y = pd.Categorical.from_codes(fit.rows.ranks, fit.rows.target.levels, ordered=True)
    yield "Predictions for held-out rows", partial(_confusion, fit.report)
    if len(features.number_names) == 2 and not features.words:
        numbers = features.numbers
        rows = pd.DataFrame(
            numbers.toarray() if sparse.issparse(numbers) else numbers,
            columns=features.number_names,
        )
        yield "Decision regions and training rows", partial(plots.decision_regions, model, rows, y)
    yield from _OWN_PANELS[fit.report["model"]](fit, model.estimator, y)
    if fit.search is not None:
        yield "Tuning", partial(plots.search_surface, fit.search)


def _ordinal_panels(fit: TableFit, estimator: Any, y: Any) -> Iterator[Panel]:
    if estimator.features == "threshold":
        median = y.sort_values()[len(y) // 2]
        yield "Loss along the score", partial(plots.loss_along_score, estimator, median)
    yield "Convergence", partial(plots.gap_history, estimator)


def _binary_panels(fit: TableFit, estimator: Any, y: Any) -> Iterator[Panel]:
    X = fit.encoder.transform(fit.rows.selection.features)
    yield "Scores of the training rows", partial(plots.projected_scores, estimator, X, y)
    yield "ROC curve of the training rows", partial(_roc, estimator, X, y)


_OWN_PANELS = {"ordinal": _ordinal_panels, "error": _binary_panels, "auc": _binary_panels}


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
        values_format="d",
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


def _roc(estimator: Any, X: Any, y: Any, ax: Any) -> None:
    positive = estimator.classes_[1]
    display = RocCurveDisplay.from_predictions(
        y == positive, estimator.decision_function(X), name="Model", plot_chance_level=True, ax=ax
    )
    display.line_.set_color(BLUE)
    ax.set(xlabel="False positive rate", aspect="auto")
    ax.set_ylabel(f"True positive rate (positive: {label_text(positive)})")
    ax.legend(loc="lower right", frameon=False, fontsize="small")
