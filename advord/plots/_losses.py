"""One example's game, and the surrogate loss that is its value."""

from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from advord._games import solve_game, surrogate_loss
from advord._inspection.raw_table import estimator_with
from advord._ordinal.features import feature_map
from advord._ordinal.inputs import check_potentials, check_ranks
from advord._ordinal.losses import Abstain, Loss, resolve_loss
from advord._ordinal.model import decide
from advord._utils.typing import Floats, Ints
from advord._utils.validation import check_number
from advord.plots._style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    ORDERED_COLOURS,
    axes_or_new,
    label_text,
    legend_below,
)

_MOST_WRITTEN = 10  # beyond this many rows, numbers no longer fit in the cells
_MOST_TICKS = 10
_PLAYED = 0.005
_N_CONTOUR_POINTS = 161
_N_SCORES = 1001
_LETTERS_AN_INCH = 12
_LEADER_POINTS = 7


def game(potentials: Any, y: Any, *, loss: Any = "absolute", ax: Any = None) -> Any:
    """Draw the payoffs ``L[prediction, label] + f[label] - f[y]`` and an equilibrium.

    The bars on the right are the predictor's strategy, and those on top are the adversary's.

    Parameters
    ----------
    potentials : array of shape (K,)
    y : int
        The true label, as a rank from 0.
    loss : str, Abstain or matrix, default="absolute"
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    F, ranks, single = check_potentials(potentials, y)
    if not single:
        raise ValueError(f"One game is drawn at a time: potentials must be (K,); got {F.shape}.")
    f, rank = F[0], int(ranks[0])
    payoff = resolve_loss(loss, len(f)).matrix + (f - f[rank])
    solution = solve_game(f, rank, loss=loss)
    n_actions, n_labels = payoff.shape

    ax = axes_or_new(ax)
    reach = np.abs(payoff).max() or 1.0
    # The pale middle of the colour map, so that black numbers can be read on every cell.
    image = ax.imshow(payoff, cmap="PuOr_r", vmin=-2 * reach, vmax=2 * reach, aspect="auto")
    is_written = n_actions <= _MOST_WRITTEN
    if is_written:
        for (row, column), value in np.ndenumerate(payoff):
            ax.text(column, row, _short(value), ha="center", va="center", fontsize="small")
    else:
        ax.figure.colorbar(image, ax=ax, label="Payoff").ax.set_ylim(payoff.min(), reach)
    _draw_strategies(ax, solution.predictor, solution.adversary, is_written)

    shown = list(range(0, n_labels, -(-n_labels // _MOST_TICKS)))
    levels = shown if n_actions >= n_labels else []  # with fewer rows, no action is a label
    extras = list(range(n_labels if levels else 0, n_actions))
    names = [loss.label] if isinstance(loss, Abstain) else [f"action {row}" for row in extras]
    ax.set_xticks(shown)
    ax.set_yticks(levels + extras, [label_text(name) for name in levels + names])
    ax.spines[:].set_visible(False)
    ax.set(xlabel="The adversary's label", ylabel="The predictor's action")
    ax.set_title(f"Payoffs when the true label is {rank}: the value is {_short(solution.value)}")
    return ax


def _draw_strategies(ax: Any, predictor: Floats, adversary: Floats, is_written: bool) -> None:
    n_actions, n_labels = len(predictor), len(adversary)
    # The length, in cells, of a bar of probability 1, and where the bars start.
    wide, tall = n_labels / 5, n_actions / 5
    right, top = n_labels - 0.5 + wide / 10, -0.5 - tall / 10
    bars = (
        ax.barh(range(n_actions), wide * predictor, 0.6, right, color=BLUE, label="Predictor"),
        ax.bar(range(n_labels), -tall * adversary, 0.6, top, color=ORANGE, label="Adversary"),
    )
    if is_written:
        for group, shares in zip(bars, (predictor, adversary), strict=True):
            texts = [f"{share:.0%}" if share >= _PLAYED else "" for share in shares]
            ax.bar_label(group, texts, padding=2, fontsize="small")
    ax.set(xlim=(-0.5, right + 1.6 * wide), ylim=(n_actions - 0.5, top - 1.4 * tall))
    ax.legend(handles=bars, loc="upper right", frameon=False, fontsize="small", handlelength=1)


def _short(value: float) -> str:
    """Three figures, without the rounding error of a zero."""
    return f"{round(value, 7) + 0.0:.3g}"


def loss_contours(
    y: Any, *, loss: Any = "absolute", limit: float = 4.0, levels: Any = 12, ax: Any = None
) -> Any:
    """Draw ``AL(f, y)`` for three labels, over the two differences ``f_j - f_y``: Figure 3.

    Parameters
    ----------
    y : {0, 1, 2}
        The true label.
    loss : str, Abstain or matrix with three columns, default="absolute"
    limit : float, default=4.0
        Each axis runs from ``-limit`` to ``limit``.
    levels : int or ascending array, default=12
        About how many contours to draw, or their values. Plots with the same values share a
        colour scale; a loss outside them is left white.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    check_number("limit", limit)
    rank = int(check_ranks(y, 1, 3)[0])
    across, up = (other for other in range(3) if other != rank)
    steps = np.linspace(-limit, limit, _N_CONTOUR_POINTS)
    F = np.zeros((len(steps), len(steps), 3))
    F[..., across], F[..., up] = np.meshgrid(steps, steps)
    # Rounded, so that a flat facet that lies on a contour is not speckled.
    values = surrogate_loss(F.reshape(-1, 3), rank, loss=loss).reshape(F.shape[:2]).round(10)

    ax = axes_or_new(ax)
    filled = ax.contourf(steps, steps, values, levels=levels, cmap=ORDERED_COLOURS)
    ax.contour(filled, colors="white", linewidths=0.4, linestyles="solid")
    ax.figure.colorbar(filled, cax=ax.inset_axes((1.04, 0, 0.05, 1)), label="Surrogate loss")
    ax.set(xlabel=f"$f_{across} - f_{rank}$", ylabel=f"$f_{up} - f_{rank}$", aspect="equal")
    ax.set_title(f"True label {rank}")
    return ax


def loss_along_score(model: Any, y: Any, *, ax: Any = None) -> Any:
    """Draw ``AL(f, y)`` against the score ``w.x`` of a model with threshold features: Figure 2.

    Beside it is the loss that the prediction really incurs, in ranks. For the absolute error there
    are also the two hinge losses: over all thresholds, and over the two next to the true level.

    Parameters
    ----------
    model : fitted ordinal model, or array of shape (K - 1,)
        A model may be inside a pipeline or a search. An array holds ascending thresholds.
    y : label
        The true label: one of the model's levels, or a rank from 0 for an array.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    thresholds, game, loss, actions, rank = _threshold_model(model, y)
    margin = max(2.5 * max(game.unit, game.temperature), np.ptp(thresholds) / 8)
    scores = np.linspace(thresholds.min() - margin, thresholds.max() + margin, _N_SCORES)
    scores = np.union1d(scores, thresholds[:, None] + [-1, 0, 1])  # the absolute loss's corners
    scores = np.union1d(scores, (thresholds[1:] + thresholds[:-1]) / 2)  # the narrowest levels
    F = feature_map("threshold", loss.n_classes, True).potentials(scores[:, None], thresholds)
    decisions = decide(loss, game, F)

    ax = axes_or_new(ax)
    ax.vlines(thresholds, 0, 1, GREY, "dotted", linewidth=0.8, transform=ax.get_xaxis_transform())
    surrogate = surrogate_loss(F, rank, loss=game)
    ax.plot(scores, surrogate, color=BLUE, linewidth=2.5, label="Adversarial surrogate", zorder=3)
    name = "Absolute error" if game.is_absolute else "Loss of the prediction"
    ax.step(scores, loss.matrix[decisions, rank], color="black", linewidth=1, label=name)
    if game.is_absolute:
        sides = np.where(np.arange(len(thresholds)) < rank, 1, -1)
        hinges = np.maximum(0, 1 - sides * (scores[:, None] - thresholds))
        adjacent = hinges[:, max(rank - 1, 0) : rank + 1]
        ax.plot(scores, hinges.sum(axis=1), "--", color=ORANGE, label="All-threshold hinge")
        ax.plot(scores, adjacent.sum(axis=1), "-.", color=GREEN, label="Immediate-threshold hinge")
    ax.set(xlim=scores[[0, -1]], xlabel="Score (dotted lines are thresholds)")
    truth = label_text(y)
    ax.set_ylabel("Loss if the true label is" + (" " if len(truth) < 10 else "\n") + truth)
    _name_predictions(ax, scores, decisions, actions)
    legend_below(ax)
    return ax


def _threshold_model(model: Any, y: Any) -> tuple[Floats, Loss, Loss, list[Any], int]:
    """The thresholds, the game, the loss, the name of each action, and the rank of ``y``."""
    if hasattr(model, "predict"):
        needs = "loss_along_score needs a fitted ordinal model with features='threshold'"
        found = estimator_with("thresholds_", model, needs).__advord_model__()
        if not np.isfinite(found.offsets).all():
            raise ValueError(f"{needs} and finite thresholds; an end level had no training rows.")
        actions = found.loss.action_labels(found.scale).tolist()
        return found.offsets, found.game, found.loss, actions, int(found.scale.ranks([y])[0])
    thresholds = np.asarray(model, dtype=np.float64)
    is_list = thresholds.ndim == 1 and thresholds.size and np.isfinite(thresholds).all()
    if not is_list or (np.diff(thresholds) < 0).any():
        raise ValueError(f"The thresholds must be finite numbers in ascending order; got {model}.")
    n_classes = len(thresholds) + 1
    rank = int(check_ranks(y, 1, n_classes)[0])
    loss = resolve_loss("absolute", n_classes)
    return thresholds, loss, loss, list(range(n_classes)), rank


def _name_predictions(ax: Any, scores: Floats, decisions: Ints, actions: list[Any]) -> None:
    """Write each prediction above its stretch of scores, with a line from one to the other."""
    from matplotlib.patches import ConnectionPatch
    from matplotlib.transforms import offset_copy

    starts = np.flatnonzero(np.diff(decisions, prepend=-1))
    edges = np.append(scores[starts], scores[-1])
    middles, names = (
        (edges[:-1] + edges[1:]) / 2,
        [label_text(actions[a]) for a in decisions[starts]],
    )
    # The layout may yet narrow the axes.
    letter = np.ptp(scores) / (_LETTERS_AN_INCH * 0.85 * ax.bbox.width / ax.figure.dpi)
    widths = letter * (1.0 + np.array([len(name) for name in names]))
    style: dict[str, Any] = {}
    if widths.sum() > np.ptp(scores):
        room = np.ptp(scores) / (len(names) * letter)  # for each name, in letters
        widths = np.full(len(names), letter * min(room, 3))
        style = {"rotation": 35 if room > 3 else 90, "ha": "left", "rotation_mode": "anchor"}
        style |= {"va": "center", "fontsize": min(8.5, 5.5 * room)}
    places = _spread_out(middles, widths, scores[0], scores[-1])
    top = ax.secondary_xaxis("top")
    top.set_xticks(places, names, **style)
    top.tick_params(length=0, pad=_LEADER_POINTS + 2)
    top.set_xlabel("Prediction")
    edge = ax.get_xaxis_transform()
    above = offset_copy(edge, ax.figure, y=_LEADER_POINTS, units="points")
    for middle, place in zip(middles, places, strict=True):
        ax.add_artist(ConnectionPatch((middle, 1), (place, 1), edge, above, color=GREY))


def _spread_out(wanted: Floats, widths: Floats, low: float, high: float) -> Floats:
    """The nearest middles at which things of these widths fit side by side, from low to high."""
    packed = widths.cumsum() - widths / 2
    return packed + isotonic_regression(wanted - packed).x.clip(low, high - widths.sum())
