"""The game of one example: solved, verified, and put in closed form for any loss."""

from advord._games.derivation import check_consistency, derive_surrogate
from advord._games.formula import verify_formula
from advord._games.solve import solve_game, surrogate_loss
from advord._games.verify import verify_games

__all__ = [
    "check_consistency",
    "derive_surrogate",
    "solve_game",
    "surrogate_loss",
    "verify_formula",
    "verify_games",
]
