"""Whether the highest potential is a Bayes decision wherever the expected loss is least.

Under a label distribution P, the minimisers are the potentials with ``f + L'p <= 0``, equal on
P's support, up to a constant, for some mix p of Bayes actions. They are also minimisers at each
corner of the face that holds P, and P's Bayes actions are those common to these corners, so only
corners need checking. There a label j can be highest if some p makes ``(L'p)_j <= (L'p)_k`` for
every k in the support: a small game, whose value must be positive.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from advord._games.derivation import BayesRisk, bayes_risk
from advord._ordinal.rational import exact_equilibrium, quotients
from advord._utils.typing import Exact
from advord.exceptions import ProblemTooLargeError

MAX_GAMES = 30_000
_GAMES_TRIED_BEYOND = 2_000  # one counterexample settles a loss of any size


@dataclass(frozen=True, eq=False)
class Consistency:
    """The verdict. Unless it is ``consistent``, the other fields are a counterexample."""

    consistent: bool
    distribution: Exact | None = None
    potentials: Exact | None = None
    prediction: int | None = None
    bayes_actions: list[int] | None = None

    def __bool__(self) -> bool:
        return self.consistent

    def __repr__(self) -> str:
        if self.distribution is None or self.potentials is None:
            return "argmax f is Fisher consistent for this loss."
        is_tied = np.count_nonzero(self.potentials == 0) > 1
        return (
            "argmax f is not Fisher consistent for this loss.\n"
            f"Under the label distribution [{', '.join(map(str, self.distribution))}], "
            f"f = [{', '.join(map(str, self.potentials))}] minimises the expected surrogate.\n"
            f"Label {self.prediction} {'ties for' if is_tied else 'has'} the highest potential, "
            f"but the Bayes actions are {self.bayes_actions}."
        )


def check_consistency(loss: Any, n_classes: int | None = None) -> Consistency:
    """Decide Eq. (9): is ``argmax f`` a Bayes decision for every ``f`` of least expected loss?

    The verdict covers every label distribution, and is proved in rational arithmetic. A label
    that only ties for the highest potential counts as a prediction.

    Parameters
    ----------
    loss, n_classes
        As for :func:`derive_surrogate`.

    Returns
    -------
    verdict
        With ``consistent``. If that is false, ``potentials`` (K,) minimise the expected surrogate
        under the label ``distribution`` (K,), and are highest at the label ``prediction``, which
        is not among the ``bayes_actions``. Both arrays hold ``fractions.Fraction``.

    Raises
    ------
    ProblemTooLargeError
        Where :func:`derive_surrogate` does, or if a proof needs more than 30,000 small games.

    Examples
    --------
    >>> from advord import check_consistency
    >>> check_consistency("absolute", 5).consistent
    True
    >>> check_consistency("squared", 3).consistent
    False
    """
    return decide_consistency(bayes_risk(loss, n_classes))


def decide_consistency(risk: BayesRisk) -> Consistency:
    doubts = [(i, label) for i in range(len(risk.weights)) for label in _doubtful_labels(risk, i)]
    is_too_large = len(doubts) > MAX_GAMES
    ties = []
    for corner, label in doubts[:_GAMES_TRIED_BEYOND] if is_too_large else doubts:
        if (found := _counterexample(risk, corner, label)) is not None:
            if np.count_nonzero(found.potentials == 0) == 1:
                return found
            ties.append(found)
    if ties:  # best is one that fails when the lowest label wins a tie, as it does in predict
        return max(ties, key=lambda tie: np.argmax(tie.potentials == 0) == tie.prediction)
    if is_too_large:
        raise ProblemTooLargeError(
            f"Deciding this loss's consistency takes {len(doubts):,} small games, and the limit is "
            f"{MAX_GAMES:,}; the first {_GAMES_TRIED_BEYOND:,} gave no counterexample. Use fewer "
            "classes."
        )
    return Consistency(True)


def _doubtful_labels(risk: BayesRisk, corner: int) -> list[int]:
    """The labels outside the Bayes set that no simple strategy keeps from being highest."""
    support = np.flatnonzero(risk.weights[corner])
    weights, costs = risk.weights[corner, support], risk.matrix[risk.is_bayes[corner]]
    is_safe = risk.is_bayes[corner, : costs.shape[1]].copy()
    # Under every Bayes action, the label costs more than the corner itself does, ...
    is_safe |= costs.min(axis=0) * weights.sum() > costs[0, support] @ weights
    # ... or more than one label of the support.
    rest = np.flatnonzero(~is_safe)
    return rest[~(costs[:, rest, None] > costs[:, None, support]).all(axis=0).any(axis=1)].tolist()


def _counterexample(risk: BayesRisk, corner: int, label: int) -> Consistency | None:
    """The minimiser at this corner in which ``label`` leads by most, unless it must trail."""
    weights, bayes = risk.weights[corner], np.flatnonzero(risk.is_bayes[corner])
    costs, rivals = risk.matrix[bayes], [k for k in np.flatnonzero(weights) if k != label]
    mix: Any = np.full(len(bayes), Fraction(1, len(bayes)))
    if rivals:
        deficit, mix, _ = exact_equilibrium(costs[:, [label]] - costs[:, rivals])
        if deficit > 0:
            return None
    potentials = -(mix @ costs) / risk.scale
    potentials -= potentials[label]
    # A label that never occurs may lie anywhere below its bound.
    is_free = (weights == 0) & (np.arange(len(weights)) != label)
    potentials[is_free & (potentials >= 0)] = Fraction(-1)
    return Consistency(False, quotients(weights, weights.sum()), potentials, label, bayes.tolist())
