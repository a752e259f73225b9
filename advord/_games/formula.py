"""Search for a counterexample to a user's closed form of a game's value.

The potentials at which the adversary plays a corner q are ``-L'p - drop``, up to a constant: p is
any mix of q's Bayes actions, and ``drop >= 0`` lowers only labels that q never plays. With all of
those weights positive, q's piece is alone the highest. With some at zero, it ties with others.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from advord._games.derivation import BayesRisk, bayes_risk, count_classes
from advord._ordinal.losses import Loss, resolve_loss
from advord._ordinal.simplex import ROUNDING, resolution
from advord._utils.typing import Floats
from advord._utils.validation import check_number
from advord.exceptions import ProblemTooLargeError

_PROBES_OF_A_KIND = 500  # enough to meet each piece of a small loss many times
_FAR = 1000  # in units of the loss's range, where every clipped or saturating formula has failed
_DIGITS = 13  # the most decimals to which a counterexample is rounded
_SHRINKAGES = np.r_[1 - 0.5 ** np.arange(10), 1, 2]  # factors to try on one potential


@dataclass(frozen=True, eq=False)
class FormulaReport:
    """The verdict. Unless it is ``ok``, ``formula(potentials, label)`` is ``got``."""

    ok: bool
    n_probes: int
    n_pieces: int | None
    potentials: Floats | None = None
    label: int | None = None
    got: float | None = None
    expected: float | None = None

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if self.potentials is not None:
            return (
                f"FAILED: at f = {self.potentials.tolist()} and y = {self.label}, the formula "
                f"gives {self.got:.12g}, but the game's value is {self.expected:.12g}."
            )
        if self.n_pieces is None:
            reach = "The loss has too many pieces to list, so some may have had no probe"
        else:
            reach = f"They cover all {self.n_pieces:,} pieces of the true form, and their ties"
        return (
            f"ok: no counterexample in {self.n_probes:,} probes. {reach}.\n"
            "This is evidence, and not a proof."
        )


def verify_formula(
    formula: Callable[[Floats, int], float],
    loss: Any = "absolute",
    n_classes: int | None = None,
    *,
    tol: float = 1e-9,
) -> FormulaReport:
    """Try to refute a closed form of the game of Eq. (3). Passing is evidence, and not a proof.

    Random games miss the small pieces of the true form. This probes inside every piece that
    :func:`derive_surrogate` finds, on their ties, far out and at random, the same way each time.
    It shrinks a failure to small numbers. Where the pieces are too many to list, it draws them.

    Parameters
    ----------
    formula : callable
        ``formula(f, y)`` gives the value, with the term ``-f_y``, for potentials of shape (K,)
        and a rank from 0.
    loss, n_classes
        As for :func:`derive_surrogate`.
    tol : float, default=1e-9
        The largest error that passes, as a share of the largest potential or of the loss's unit.

    Returns
    -------
    report
        With ``ok``, ``n_probes`` and ``n_pieces`` (None if they were not listed). If ``ok`` is
        false, ``formula(potentials, label)`` is ``got``, where the game's value is ``expected``.

    Examples
    --------
    >>> from advord import verify_formula
    >>> verify_formula(lambda f, y: max(f[0], f[1], (f[0] + f[1] + 1) / 2) - f[y], n_classes=2).ok
    True
    >>> verify_formula(lambda f, y: max(f) - f[y], n_classes=2)
    FAILED: at f = [0.0, 0.0] and y = 0, the formula gives 0, but the game's value is 0.5.
    """
    if not callable(formula):
        raise ValueError(f"formula must be a function of (f, y); got {formula!r}.")
    check_number("tol", tol, strict=False)
    game = resolve_loss(loss, count_classes(loss, n_classes))
    try:
        risk = bayes_risk(loss, game.n_classes)
    except ProblemTooLargeError:
        risk = None
    n_pieces = None if risk is None else len(risk.weights)
    judge = _Judge(formula, game, tol)
    rng = np.random.default_rng(0)
    for index, F in enumerate(_probes(game, risk, rng)):
        # Every label inside each piece; elsewhere one, since the label only shifts the value.
        drawn = [rng.integers(game.n_classes, size=len(F))]
        for labels in drawn if index else range(game.n_classes):
            if (failure := judge.first_failure(F, labels)) is not None:
                f, label, got, expected = _shrunk(judge, failure)
                return FormulaReport(False, judge.n_probes, n_pieces, f, label, got, expected)
    return FormulaReport(True, judge.n_probes, n_pieces)


def _probes(game: Loss, risk: BayesRisk | None, rng: np.random.Generator) -> Iterator[Floats]:
    """Batches of potentials, the first of them in the middle of each piece."""
    unit = resolution(game.matrix)
    far = _FAR * max(np.ptp(game.matrix), unit)

    def some(n_rows: int, width: int) -> np.ndarray:
        """Masks of every density."""
        return rng.random((n_rows, width)) < rng.random((n_rows, 1))

    if risk is None:
        is_bayes = some(4 * _PROBES_OF_A_KIND, game.n_actions)
        is_unplayed = ~is_bayes[:, np.arange(game.n_classes) % game.n_actions]
    else:
        copies = -(-_PROBES_OF_A_KIND // len(risk.weights))
        is_bayes = np.tile(risk.is_bayes, (copies, 1))
        is_unplayed = np.tile(risk.weights == 0, (copies, 1))

    def potentials(mix: Floats, drop: Any) -> Floats:
        mix = (mix + ~(mix * is_bayes).any(axis=1, keepdims=True)) * is_bayes
        totals = np.maximum(mix.sum(axis=1, keepdims=True), ROUNDING)
        return -(mix / totals) @ game.matrix - drop * is_unplayed

    def random_mix() -> Floats:
        return rng.exponential(size=is_bayes.shape)

    n_distinct = _PROBES_OF_A_KIND // 10 if risk is None else len(risk.weights)
    yield potentials(np.ones(is_bayes.shape), unit)[:n_distinct]
    yield potentials(random_mix(), unit * rng.exponential(size=is_unplayed.shape))
    ties = potentials(1.0 * some(*is_bayes.shape), unit * some(*is_unplayed.shape))
    yield ties
    yield ties + unit * rng.normal(scale=1e-3, size=ties.shape)
    yield potentials(random_mix(), far * rng.random(is_unplayed.shape))
    yield potentials(random_mix(), unit) + far * rng.normal(size=(len(is_bayes), 1))
    shape = _PROBES_OF_A_KIND, game.n_classes
    yield unit * rng.integers(-game.n_classes, game.n_classes + 1, size=shape) / 2
    yield rng.normal(size=shape) * np.geomspace(unit / 100, far, _PROBES_OF_A_KIND)[:, None]


_Failure = tuple[Floats, int, float, float]  # potentials, label, got, expected


@dataclass
class _Judge:
    formula: Callable[[Floats, int], float]
    game: Loss
    tol: float
    n_probes: int = 0

    def first_failure(self, F: Floats, labels: Any) -> _Failure | None:
        labels = np.broadcast_to(labels, len(F))
        levelled = F - F.max(axis=1, keepdims=True)
        values = self.game.value(levelled) - levelled[np.arange(len(F)), labels]
        sizes = np.maximum(abs(F).max(axis=1), resolution(self.game.matrix))
        allowed = self.tol * sizes + ROUNDING * (sizes + abs(values))
        for f, label, value, error in zip(F, labels.tolist(), values, allowed, strict=True):
            got = self._evaluate(f, label)
            if not abs(got - value) <= error:
                return f, label, got, float(value)
        return None

    def _evaluate(self, f: Floats, label: int) -> float:
        self.n_probes += 1
        try:
            got = self.formula(f.copy(), label)
        except Exception as error:
            error.add_note(f"The formula raised this at f = {f.tolist()} and y = {label}.")
            raise
        try:
            return float(np.asarray(got).item())
        except (TypeError, ValueError):
            raise ValueError(f"formula(f, y) must return one number; got {got!r}.") from None


def _shrunk(judge: _Judge, failure: _Failure) -> _Failure:
    """Take the simplest neighbour that still fails, until none is simpler."""
    # One unit, its tenth and so on, as powers of ten.
    decimals = np.arange(_DIGITS) - round(np.log10(resolution(judge.game.matrix)))

    def roundings(values: Floats) -> Floats:
        return np.array([values.round(places) for places in decimals]) + 0.0  # no -0.0

    def simplest(neighbours: Floats) -> _Failure:
        F = np.unique(np.vstack([failure[0], neighbours]), axis=0)
        n_digits = (roundings(F) != F).sum(axis=(0, 2))
        is_current = (failure[0] == F).all(axis=1)
        order = np.lexsort([~is_current, abs(F).sum(axis=1), n_digits])
        simpler = F[order[: is_current[order].argmax()]]
        return (judge.first_failure(simpler, failure[1]) if len(simpler) else None) or failure

    while True:
        before = failure
        f = failure[0]
        failure = simplest(roundings(np.array([f, f - f.max(), f / 2, 0 * f])).reshape(-1, len(f)))
        for index in range(len(f)):
            values = roundings(failure[0][index] * _SHRINKAGES).ravel()
            failure = simplest(np.where(np.arange(len(f)) == index, values[:, None], failure[0]))
        if failure is before:
            return failure
