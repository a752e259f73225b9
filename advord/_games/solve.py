"""The value and an equilibrium of each example's game, in floats or in fractions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from advord._games.lp import Answer, solve_by_lp, warn_if_inexact
from advord._ordinal.inputs import check_potentials, exact_matrix, exact_potentials
from advord._ordinal.losses import Loss, resolve_loss
from advord._ordinal.simplex import as_fractions, as_integers, exact_equilibrium
from advord._utils.typing import Ints
from advord._utils.validation import check_choice, check_number


@dataclass(frozen=True, eq=False)
class Batch:
    """Each row's highest potential is 0, so that a large offset costs no digits."""

    matrix: NDArray[Any]
    potentials: NDArray[Any]
    head_start: NDArray[Any]  # -f_y
    single: bool

    @classmethod
    def levelled(cls, matrix: NDArray[Any], F: NDArray[Any], ranks: Ints, single: bool) -> Self:
        F = F - F.max(axis=1, keepdims=True)
        return cls(matrix, F, -F[np.arange(len(F)), ranks], single)

    def solve_exactly(self) -> Answer:
        """For a batch of fractions."""
        games = (exact_equilibrium(*as_integers(self.matrix + f)) for f in self.potentials)
        return Answer(*(np.array(part, dtype=object) for part in zip(*games, strict=True)))


def float_batch(potentials: Any, y: Any, loss: Any, temperature: float) -> tuple[Batch, Loss]:
    F, ranks, single = check_potentials(potentials, y)
    game = resolve_loss(loss, F.shape[1], temperature)
    return Batch.levelled(game.matrix, F, ranks, single), game


def exact_batch(potentials: Any, y: Any, loss: Any, temperature: float) -> Batch:
    check_number("temperature", temperature, strict=False)
    if temperature:
        raise ValueError(
            "An exact answer needs temperature 0: the soft game's value holds logarithms, so it "
            "is not a fraction. Leave out the temperature, or take the answer in floats."
        )
    F, ranks, single = exact_potentials(potentials, y)
    return Batch.levelled(exact_matrix(loss, F.shape[1], as_fractions), F, ranks, single)


@dataclass(frozen=True, eq=False)
class GameSolution:
    """The value and an equilibrium. A batch has one row of each a game."""

    value: Any
    predictor: Any
    adversary: Any


def surrogate_loss(
    potentials: Any, y: Any, *, loss: Any = "absolute", temperature: float = 0.0
) -> Any:
    """``max_j (f_j + j) / 2 + max_l (f_l - l) / 2 - f_y``: the game's value, Eq. (5).

    Parameters
    ----------
    potentials : array of shape (K,) or (n, K)
    y : int or array of shape (n,)
        The true labels, as ranks from 0.
    loss : str, Abstain, WeightedAbsolute or matrix, default="absolute"
        Another loss, such as "squared" or "zero_one", gives the value of its own game. A matrix
        is ``[prediction, label]``, and may have extra rows for extra actions.
    temperature : float, default=0
        Above 0, the soft game: each ``max`` becomes ``temperature * logsumexp(. / temperature)``.
        It needs the absolute loss or a weighted one.

    Returns
    -------
    float, or array of shape (n,)
    """
    batch, game = float_batch(potentials, y, loss, temperature)
    values = game.value(batch.potentials) + batch.head_start
    return float(values[0]) if batch.single else values


def solve_game(
    potentials: Any,
    y: Any,
    *,
    loss: Any = "absolute",
    temperature: float = 0.0,
    method: str = "auto",
    solver: str | None = None,
) -> GameSolution:
    """Solve ``min_p max_q  p' L q + q.f - f_y``, the game of Eq. (3).

    Parameters
    ----------
    potentials, y, loss, temperature
        As for :func:`surrogate_loss`.
    method : {"auto", "closed_form", "lp", "exact"}, default="auto"
        "auto" takes the closed form where there is one: not for a general matrix, nor for an
        abstention cost above 1/2. "lp" is cvxpy, with exponential cones at a temperature.
        "exact" answers in ``fractions.Fraction``, at temperature 0. It takes integers, fractions,
        and floats at their exact values, in the potentials and in the loss.
    solver : str, optional
        The cvxpy solver for the LP. The default is Clarabel; a game that it leaves inexact goes
        to SciPy's HiGHS, and then to exact arithmetic. A named solver's inexact answer warns.

    Returns
    -------
    solution
        With ``value``, ``predictor`` and ``adversary``. The strategies need not be unique.

    Examples
    --------
    >>> from fractions import Fraction
    >>> from advord import solve_game
    >>> solve_game([0, Fraction(-3, 2), Fraction(1, 3)], 1, method="exact").value
    Fraction(8, 3)
    """
    check_choice("method", method, ("auto", "closed_form", "lp", "exact"))
    if method == "exact":
        batch = exact_batch(potentials, y, loss, temperature)
        values, predictor, adversary = batch.solve_exactly()
    else:
        batch, game = float_batch(potentials, y, loss, temperature)
        F = batch.potentials
        if method == "closed_form" and not game.has_closed_form:
            raise ValueError(
                "This loss has no closed form: only 'absolute', 'squared', 'zero_one', "
                "WeightedAbsolute and Abstain with a cost of at most 0.5 do. Use method='lp' or "
                "method='auto'; advord.derive_surrogate writes one out for a small matrix."
            )
        if method == "lp" or not game.has_closed_form:
            values, predictor, adversary = answer = solve_by_lp(F, game, solver)
            warn_if_inexact(F, game, answer)
        else:
            values = game.value(F)
            predictor, adversary = game.strategies(F)
    values = values + batch.head_start
    if batch.single:
        return GameSolution(values.item(), predictor[0], adversary[0])
    return GameSolution(values, predictor, adversary)
