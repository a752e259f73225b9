"""The game of Eq. (2), in which the adversary must match the data's moments."""

from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np

from advord._ordinal.inputs import check_ranks
from advord._ordinal.losses import resolve_loss
from advord._utils.typing import Floats
from advord._utils.validation import check_sample_weight
from advord.modeling._backend import ClarabelProblem
from advord.modeling._features import check_joint_features
from advord.modeling._players import state_adversary
from advord.modeling._training_set import check_coefficient, require_training_size


@dataclass(frozen=True, eq=False)
class MomentGame:
    """``adversary`` is an (n, K) expression whose rows are distributions over the labels."""

    problem: cp.Problem
    adversary: cp.Expression
    _moments: cp.Constraint = field(repr=False)

    def weights(self) -> Floats:
        """The multipliers of the moments, which are the weights ``w`` of the best predictor.

        Returns
        -------
        array of shape (m,)
            The potentials are ``phi @ w``.
        """
        if self._moments.dual_value is None:
            raise ValueError("The game has not been solved: call game.problem.solve() first.")
        return np.array(self._moments.dual_value, ndmin=1)


def moment_game(
    phi: Any,
    y: Any,
    *,
    loss: Any = "absolute",
    slack: float | cp.Parameter = 0.0,
    norm: Any = 2,
    sample_weight: Any = None,
) -> MomentGame:
    """``max_q min_p E[L(p, q)]`` subject to ``|E_q[phi] - E_data[phi]| <= slack``: Eq. (2).

    The value bounds the best predictor's mean loss on these inputs, under every distribution of
    the labels that meets the constraint. It equals ``min_w mean AL + slack |w|`` in the dual norm.

    Parameters
    ----------
    phi : array of shape (n, K, m)
        The features of each row with each label, as from :func:`joint_features`.
    y : array of shape (n,)
        The labels, as ranks from 0.
    loss : str, Abstain, WeightedAbsolute or matrix, default="absolute"
    slack : float or cvxpy.Parameter, default=0.0
        How far the adversary's moments may be from the data's.
    norm : {1, 2, numpy.inf}, default=2
        The norm that measures this.
    sample_weight : array of shape (n,), optional
        The weights of the rows in every mean.

    Returns
    -------
    game
        With ``problem``, the (n, K) expression ``adversary`` and, once solved, ``weights()``.
    """
    pairs, n_rows, n_classes = check_joint_features(phi)
    observed = np.eye(n_classes)[check_ranks(y, n_rows, n_classes)]
    check_coefficient("slack", slack, strict=False)
    if isinstance(norm, bool) or np.ndim(norm) or norm not in (1, 2, np.inf, "inf"):
        raise ValueError(f"norm must be 1, 2 or numpy.inf; got {norm!r}.")
    shares = check_sample_weight(sample_weight, n_rows)
    shares /= shares.sum()
    game = resolve_loss(loss, n_classes)
    require_training_size(n_rows, pairs.size, min(pairs.shape), 1, game)

    adversary = state_adversary(n_rows, game)
    excess = cp.vec(adversary.distribution - observed, order="C")
    moments = pairs.T @ cp.multiply(np.repeat(shares, n_classes), excess)
    constraints = list(adversary.constraints)
    mismatch: cp.Expression = cp.Constant(np.zeros(moments.shape))
    if isinstance(slack, cp.Parameter) or slack > 0:  # a ball of radius 0 has no interior
        mismatch = cp.Variable(moments.shape, name="mismatch")
        constraints.append(cp.norm(mismatch, norm) <= slack)
    constraints.append(link := mismatch == moments)
    problem = ClarabelProblem(cp.Maximize(shares @ adversary.risk), constraints)
    return MomentGame(problem, adversary.distribution, link)
