"""The paper's equations as cvxpy objects, to read, change and solve.

Each ``.problem`` is a ``cvxpy.Problem`` whose ``solve()`` uses Clarabel unless told otherwise.
The defaults are the paper's model: ``intercept_penalty=1``, and no multiclass intercepts.
"""

from advord.modeling._dual import dual_qp
from advord.modeling._features import joint_features
from advord.modeling._game import game_lp
from advord.modeling._moments import moment_game
from advord.modeling._primal import primal_problem
from advord.modeling._surrogate import surrogate

__all__ = ["dual_qp", "game_lp", "joint_features", "moment_game", "primal_problem", "surrogate"]
