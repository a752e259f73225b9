"""One game: its payoff matrix, with the two strategies along its edges."""

from typing import Any

import numpy as np

from advord._games import solve_game
from advord._ordinal.inputs import check_potentials
from advord._ordinal.losses import Abstain, resolve_loss
from advord._utils.typing import Floats
from advord.plots._style import BLUE, ORANGE, axes_or_new, label_text

_MOST_WRITTEN = 10  # beyond this many rows, numbers no longer fit in the cells
_MOST_TICKS = 10
_PLAYED = 0.005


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
