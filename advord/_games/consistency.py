"""Whether the highest potential is a Bayes decision where the surrogate is least, and how nearly.

Under a label distribution P, the minimisers are the potentials with ``f + L'p <= 0``, equal on
P's support, up to a constant, for some mix p of Bayes actions. They are also minimisers at each
corner of the face that holds P, and P's Bayes actions are those common to these corners, so only
corners need checking. There a label j can be highest if some p makes ``(L'p)_j <= (L'p)_k`` for
every k in the support: a small game, whose value must be positive.

The regret constant is the least c with ``regret of argmax f <= c * regret of the surrogate``. Both
regrets are linear in P wherever one action is Bayes, so the worst case is at a corner too. By LP
duality, the least surrogate regret of an f that is highest at j equals the most that the Bayes risk
can rise when probability moves from the other labels to j.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from advord._games.derivation import BayesRisk, bayes_risk
from advord._ordinal.rational import exact_equilibrium, exact_lp
from advord._utils.typing import Exact, Ints
from advord.exceptions import ProblemTooLargeError

MAX_GAMES = 30_000
_GAMES_TRIED_BEYOND = 2_000  # one counterexample settles a loss of any size


@dataclass(frozen=True, eq=False)
class Consistency:
    """The verdict, with the worst case: a counterexample, or one that attains the constant."""

    consistent: bool
    regret_constant: Fraction | float | None
    distribution: Exact | None = None
    potentials: Exact | None = None
    prediction: int | None = None
    bayes_actions: list[int] | None = None

    def __bool__(self) -> bool:
        return self.consistent

    def __repr__(self) -> str:
        lines = [f"argmax f is {'' if self.consistent else 'not '}Fisher consistent for this loss."]
        if self.regret_constant is None:
            lines.append(f"Its regret constant would take more than {MAX_GAMES:,} small LPs.")
        elif self.consistent:
            lines.append(f"Its regret is at most {self.regret_constant} times the surrogate's.")
        if self.distribution is not None and self.potentials is not None:
            is_tied = np.count_nonzero(self.potentials == 0) > 1
            claim = "attains that bound" if self.consistent else "minimises the expected surrogate"
            lines += [
                f"Under the label distribution [{', '.join(map(str, self.distribution))}], "
                f"f = [{', '.join(map(str, self.potentials))}] {claim}.",
                f"Label {self.prediction} {'ties for' if is_tied else 'has'} the highest "
                f"potential, but the Bayes actions are {self.bayes_actions}.",
            ]
        return "\n".join(lines)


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
        With ``consistent`` and ``regret_constant``: the least ``c`` such that the regret of
        ``argmax f`` is at most ``c`` times that of the surrogate, for every ``f`` and label
        distribution. It is a ``fractions.Fraction``, or ``math.inf`` for an inconsistent loss, or
        None if it would take more than 30,000 small LPs. The worst case comes with it, in
        fractions: under the label ``distribution`` (K,), the ``potentials`` (K,) are highest at the
        label ``prediction``, which is not among the ``bayes_actions``. They attain the constant,
        so for an inconsistent loss they minimise the expected surrogate.

    Raises
    ------
    ProblemTooLargeError
        Where :func:`derive_surrogate` does, or if a proof needs more than 30,000 small games.

    Examples
    --------
    >>> from advord import check_consistency
    >>> check_consistency("absolute", 5).regret_constant
    Fraction(2, 1)
    >>> check_consistency("squared", 3).consistent
    False
    """
    return decide_consistency(bayes_risk(loss, n_classes))


def decide_consistency(risk: BayesRisk) -> Consistency:
    if not risk.predicts_labels:
        raise ValueError(
            "argmax f is a label, but this loss has fewer rows than labels, so its actions are not "
            "the labels. derive_surrogate and solve_game take such a loss."
        )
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
    return _worst_regret(risk)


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
    costs = risk.matrix[risk.is_bayes[corner]]
    rivals = [k for k in np.flatnonzero(risk.weights[corner]) if k != label]
    mix: Any = np.full(len(costs), Fraction(1, len(costs)))
    if rivals:
        deficit, mix, _ = exact_equilibrium(costs[:, [label]] - costs[:, rivals])
        if deficit > 0:
            return None
    return _worst_case(risk, math.inf, corner, label, mix @ costs)


def _worst_case(
    risk: BayesRisk, constant: Fraction | float, corner: int, label: int, costs: Exact
) -> Consistency:
    """The best potentials that are highest at ``label``, for a predictor with these ``costs``."""
    potentials = (costs[label] - np.maximum(costs, costs[label])) / risk.scale
    # A label that never occurs may lie anywhere below its bound.
    is_free = (risk.weights[corner] == 0) & (np.arange(len(costs)) != label)
    potentials[is_free & (potentials == 0)] = Fraction(-1)
    bayes = np.flatnonzero(risk.is_bayes[corner]).tolist()
    distribution = risk.corners[corner]
    return Consistency(constant != math.inf, constant, distribution, potentials, label, bayes)


def _worst_regret(risk: BayesRisk) -> Consistency:
    """For a consistent loss: one LP for each corner and label that a cheap bound leaves open."""
    worst = Consistency(True, Fraction(0))
    constant = Fraction(0)
    cases = sorted(_bounded_ratios(risk), key=lambda case: (case[0], -case[1]), reverse=True)
    for n_solved, (bound, label, corner, regret) in enumerate(cases):
        if bound <= constant:
            break
        if n_solved == MAX_GAMES:
            return Consistency(True, None)
        rise, mix = _greatest_rise(risk, corner, label)
        if regret / rise > constant:
            constant = regret / rise
            worst = _worst_case(risk, constant, corner, label, mix @ risk.matrix)
    return worst


def _bounded_ratios(risk: BayesRisk) -> Iterator[tuple[Fraction | float, int, int, Fraction]]:
    """For each corner and label that is not Bayes there: a bound, label, corner and regret.

    The bound on the ratio of the regrets comes from the highest other corner that moving
    probability to the label can reach. For the named losses it is the ratio itself.
    """
    n_classes = risk.weights.shape[1]
    support = risk.weights != 0
    # Ranks compare as the fractions do, at the speed of small integers.
    shares = np.zeros(support.shape, dtype=np.int32)
    shares[support] = 1 + _ranks(risk.corners[support])
    ascending = np.argsort(_ranks(risk.risks))
    by_label = np.ascontiguousarray(shares[ascending].T)
    for corner, weights in enumerate(risk.weights):
        gains = by_label > shares[corner, :, None]
        reachable = np.flatnonzero(gains.sum(axis=0, dtype=np.int16) == 1)
        highest = dict(zip(gains[:, reachable].argmax(axis=0), ascending[reachable], strict=True))
        costs = risk.matrix[:, support[corner]] @ weights[support[corner]]
        excess = costs - costs.min()
        denominator = weights.sum() * risk.scale
        for label in np.flatnonzero(excess[:n_classes]).tolist():
            regret = Fraction(excess[label], denominator)
            rise = risk.risks[highest.get(label, corner)] - risk.risks[corner]
            yield regret / rise if rise > 0 else math.inf, label, corner, regret


def _ranks(fractions: Exact) -> Ints:
    rank = {value: index for index, value in enumerate(sorted(set(fractions)))}
    return np.array([rank[value] for value in fractions])


def _greatest_rise(risk: BayesRisk, corner: int, label: int) -> tuple[Fraction, Exact]:
    """The most that moving probability to ``label`` adds to the Bayes risk, and the predictor.

    The variables are the rise and what each label gives up. The rise is limited by each action's
    cost, and the multipliers of those limits are the predictor's mix.
    """
    weights = risk.weights[corner]
    givers = np.flatnonzero(weights)
    n_actions = len(risk.matrix)
    costs = risk.matrix[:, givers] @ weights[givers]
    rates = np.zeros((n_actions + len(givers), 1 + len(givers)), dtype=object)
    rates[:n_actions, 0] = 1
    rates[:n_actions, 1:] = risk.matrix[:, givers] - risk.matrix[:, [label]]
    rates[n_actions:, 1:] = np.eye(len(givers), dtype=int)
    limits = [*(costs - costs.min()), *weights[givers]]
    rise, _, multipliers = exact_lp([1] + [0] * len(givers), rates, limits)
    return rise / (weights.sum() * risk.scale), multipliers[:n_actions]
