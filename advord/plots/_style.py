"""What the plots share: their axes, their colours, and the way they write labels."""

from typing import Any

import numpy as np

from advord._utils.optional import import_extra
from advord._utils.words import printable

# From Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
GREY = "#666666"
# Its lightness rises steadily, so an order survives colour blindness and printing in grey.
ORDERED_COLOURS = "viridis"

_LONGEST_LABEL = 28


def axes_or_new(ax: Any) -> Any:
    """``ax``, or the axes of a new figure whose layout leaves room for every label."""
    if ax is not None:
        return ax
    pyplot = import_extra("matplotlib.pyplot", "plots", "advord.plots")
    return pyplot.subplots(figsize=(6.4, 4.4), layout="constrained")[1]


def label_text(label: Any, longest: int = _LONGEST_LABEL) -> str:
    """A label or a column's name, short enough to draw, and never read as mathematics."""
    text = f"{label:.10g}" if isinstance(label, float | np.floating) else str(label)
    # Control characters, and these two that are no characters, would make an SVG file invalid.
    text = printable(text).replace("\ufffe", "").replace("\uffff", "")
    if len(text) > longest:
        half = longest // 2
        text = f"{text[:half]}…{text[1 - half :]}"
    return text.replace("$", r"\$")


def legend_below(ax: Any, n_columns: int = 2) -> None:
    """A legend under the label of the x axis, where it hides nothing."""
    from matplotlib.transforms import offset_copy

    below = offset_copy(ax.transAxes, ax.figure, y=-32, units="points")
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=n_columns,
        frameon=False,
        fontsize="small",
    )
