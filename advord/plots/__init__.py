"""Pictures of games, losses and fitted models. Drawing needs the ``plots`` extra.

Each function draws on ``ax``, or else on a new figure, and returns the axes.
"""

from advord.plots._calibration import projected_scores, reliability
from advord.plots._effects import effects, forest
from advord.plots._losses import game, loss_along_score, loss_contours
from advord.plots._regions import decision_regions
from advord.plots._training import gap_history, search_surface

__all__ = [
    "decision_regions",
    "effects",
    "forest",
    "game",
    "gap_history",
    "loss_along_score",
    "loss_contours",
    "projected_scores",
    "reliability",
    "search_surface",
]
