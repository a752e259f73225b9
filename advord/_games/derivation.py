"""The closed form of any loss's game, and whether ``argmax f`` is consistent for it.

Under a label distribution P, the expected surrogate is least at the potentials with
``f + L'p <= 0``, equal on P's support, up to a constant, for some mix p of Bayes actions. They are
also minimisers at each corner of the face that holds P, and P's Bayes actions are those common to
these corners, so only corners need checking. There a label j can be highest if some p makes
``(L'p)_j <= (L'p)_k`` for every k in the support: a small game, whose value must be positive.

The regret constant is the least c with ``regret of argmax f <= c * regret of the surrogate``. Both
regrets are linear in P wherever one action is Bayes, so the worst case is at a corner too. By LP
duality, the least surrogate regret of an f that is highest at j equals the most that the Bayes risk
can rise when probability moves from the other labels to j.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from advord._ordinal.inputs import implied_n_classes, intended_matrix
from advord._ordinal.pieces import list_corners, require_few_entries
from advord._ordinal.simplex import as_integers, exact_equilibrium, exact_lp, quotients
from advord._utils.typing import Exact, Ints
from advord._utils.validation import check_number
from advord.exceptions import ProblemTooLargeError

MAX_GAMES = 30_000
_GAMES_TRIED_BEYOND = 2_000  # one counterexample settles a loss of any size
_PIECES_SHOWN = 40


@dataclass(frozen=True, eq=False)
class DerivedSurrogate:
    """``max(corners @ f + offsets) - f[y]``. ``str`` gives it whole, as a Python expression."""

    corners: Exact
    offsets: Exact

    def __str__(self) -> str:
        return self._text(len(self.offsets))

    def __repr__(self) -> str:
        return self._text(_PIECES_SHOWN)

    def _text(self, n_shown: int) -> str:
        lines = [f"{piece}," for piece in self._pieces(n_shown, "f[{}]", "*", "({}) / {}")]
        if (n_more := len(self.offsets) - n_shown) > 0:
            lines.append(f"... and {n_more:,} more, which print() shows")
        return "\n    ".join(["max(", *lines]) + "\n) - f[y]"

    def _repr_latex_(self) -> str:
        lines = self._pieces(_PIECES_SHOWN, "f_{{{}}}", " ", r"\frac{{{}}}{{{}}}")
        if (n_more := len(self.offsets) - _PIECES_SHOWN) > 0:
            lines.append(rf"\text{{and {n_more:,} more}}")
        body = r" \\ ".join(lines)
        return rf"$$\max \left\{{ \begin{{array}}{{l}} {body} \end{{array}} \right\}} - f_y$$"

    def _pieces(self, n_shown: int, symbol: str, times: str, quotient: str) -> list[str]:
        """Each piece as a sum with whole coefficients over one denominator."""
        pieces = []
        for numbers in np.column_stack([self.corners, self.offsets])[:n_shown]:
            (*weights, constant), denominator = as_integers(numbers)
            total = " + ".join(
                f"{weight}{times}" * (weight != 1) + symbol.format(label)
                for label, weight in enumerate(weights)
                if weight
            )
            if constant:
                total += f" {'+' if constant > 0 else '-'} {abs(constant)}"
            pieces.append(total if denominator == 1 else quotient.format(total, denominator))
        return pieces


@dataclass(frozen=True, eq=False)
class BayesRisk:
    """The corners of ``q -> min_a (matrix @ q)_a / scale`` in integers, the simplest first."""

    matrix: Exact
    scale: int
    weights: Exact  # a corner is its row over the row's sum
    is_bayes: np.ndarray  # [corner, action]

    @property
    def predicts_labels(self) -> bool:
        return self.matrix.shape[0] >= self.matrix.shape[1]

    @cached_property
    def corners(self) -> Exact:
        return quotients(self.weights, self.weights.sum(axis=1, keepdims=True))

    @cached_property
    def risks(self) -> Exact:
        """The Bayes risk at each corner."""
        costs = (self.matrix[self.is_bayes.argmax(axis=1)] * self.weights).sum(axis=1)
        return quotients(costs, self.weights.sum(axis=1) * self.scale)

    def surrogate(self) -> DerivedSurrogate:
        return DerivedSurrogate(self.corners, self.risks)


def count_classes(loss: Any, n_classes: int | None) -> int:
    if n_classes is None and (n_classes := implied_n_classes(loss)) is None:
        raise ValueError(f"Pass n_classes: the loss {loss!r} does not say how many there are.")
    check_number("n_classes", n_classes, minimum=1, integer=True)
    return n_classes


def bayes_risk(loss: Any, n_classes: int | None) -> BayesRisk:
    n_classes = count_classes(loss, n_classes)
    try:
        require_few_entries(n_classes, n_classes)
        matrix, scale = as_integers(intended_matrix(loss, n_classes))
        require_few_entries(*matrix.shape)
        weights, is_bayes = list_corners(matrix)
    except ProblemTooLargeError as reason:
        raise ProblemTooLargeError(
            f"This loss is too large to derive with {n_classes:,} classes: {reason}. Use fewer "
            "classes. Single games can be solved exactly at this size."
        ) from None
    supports = [np.flatnonzero(row).tolist() for row in weights]
    firsts = quotients(weights[range(len(weights)), [s[0] for s in supports]], weights.sum(axis=1))
    order = sorted(range(len(weights)), key=lambda i: (len(supports[i]), supports[i], -firsts[i]))
    return BayesRisk(matrix, scale, weights[order], is_bayes[order])


def derive_surrogate(loss: Any, n_classes: int | None = None) -> DerivedSurrogate:
    """Write a loss's game as ``max_i (corners[i] @ f + offsets[i]) - f_y``, exactly.

    Each corner is a strategy of the adversary, and its offset is its Bayes risk. No piece can be
    dropped: each is alone the highest for some potentials.

    Parameters
    ----------
    loss : str, Abstain, WeightedAbsolute or matrix
        As for :func:`surrogate_loss`. Floats are read as the simple fractions that they round,
        such as 1/3; a ``Fraction`` is taken as it is.
    n_classes : int, optional
        Needed unless the loss is a matrix or has level values.

    Returns
    -------
    surrogate
        With ``corners`` (m, K) and ``offsets`` (m,), which hold ``fractions.Fraction``. It prints
        as a formula, and as LaTeX in a notebook.

    Raises
    ------
    ProblemTooLargeError
        Beyond 10,000 pieces, 40,000 matrix entries, or a fixed count of operations.

    Examples
    --------
    >>> from advord import derive_surrogate
    >>> derive_surrogate([[0, 3], [1, 0]])
    max(
        f[0],
        f[1],
        (3*f[0] + f[1] + 3) / 4,
    ) - f[y]
    """
    return bayes_risk(loss, n_classes).surrogate()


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
    weights = risk.weights[corner, support]
    costs = risk.matrix[risk.is_bayes[corner]]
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
