"""The paper's equations as cvxpy objects, to read, change and solve.

Each ``.problem`` is a ``cvxpy.Problem`` whose ``solve()`` uses Clarabel unless told otherwise.
The defaults are the paper's model: ``intercept_penalty=1``, and no multiclass intercepts.
"""

from advord.modeling._games import game_lp, moment_game, surrogate
from advord.modeling._training import dual_qp, primal_problem
from advord.modeling._training_set import joint_features

__all__ = ["dual_qp", "game_lp", "joint_features", "moment_game", "primal_problem", "surrogate"]
