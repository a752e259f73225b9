"""Solve the per-example games, and check the fast answer against the linear program."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from advord._memory import row_blocks
from advord._ordinal.inputs import check_potentials
from advord._ordinal.losses import Loss, resolve_loss
from advord._text_tables import text_table
from advord._typing import Floats
from advord._validation import check_choice, check_number

_LP_BLOCK_BYTES = 2**19
_LP_TOLERANCE = 1e-6
_LP_POLISH = 1e-8
_ROWS_SHOWN = 8


@dataclass(frozen=True, eq=False)
class GameSolution:
    """The value and an equilibrium. A batch has one row of each a game."""

    value: Any
    predictor: Floats
    adversary: Floats


@dataclass(frozen=True, eq=False)
class GameReport:
    """For each game: both values, and what each fast strategy concedes to its best reply."""

    values: Floats
    lp_values: Floats
    predictor_exploitability: Floats
    adversary_exploitability: Floats
    tol: float

    @property
    def errors(self) -> Floats:
        """Each game's largest discrepancy."""
        exploits = self.predictor_exploitability, self.adversary_exploitability
        return np.abs([self.values - self.lp_values, *exploits]).max(axis=0)

    @property
    def max_error(self) -> float:
        return float(self.errors.max())

    @property
    def ok(self) -> bool:
        return self.max_error <= self.tol

    def __repr__(self) -> str:
        errors = self.errors
        shown = np.sort(np.argsort(-np.nan_to_num(errors, nan=np.inf), kind="stable")[:_ROWS_SHOWN])
        rows = [("game", "value", "LP value", "largest error")]
        rows += [
            (str(i), f"{self.values[i]:.8f}", f"{self.lp_values[i]:.8f}", f"{errors[i]:.1e}")
            for i in shown
        ]
        lines = [text_table(rows, widths=(6, 14, 14, 15))]
        count = f"{len(errors):,} game{'s' * (len(errors) > 1)}"
        if len(errors) > len(shown):
            count += f" (the worst {len(shown)} shown)"
        verdict = "ok" if self.ok else "FAILED"
        lines.append(f"{verdict}: {count}, largest error {self.max_error:.1e}, tol {self.tol:g}")
        return "\n".join(lines)


def surrogate_loss(potentials: Any, y: Any, *, loss: Any = "absolute") -> Any:
    """``max_j (f_j + j) / 2 + max_l (f_l - l) / 2 - f_y``: the game's value, Eq. (5).

    Parameters
    ----------
    potentials : array of shape (K,) or (n, K)
    y : int or array of shape (n,)
        The true labels, as ranks from 0.
    loss : {"absolute", "squared", "zero_one"}, Abstain or matrix, default="absolute"
        Another loss gives the value of its own game. A matrix is ``[prediction, label]``, and may
        have extra rows for extra actions.

    Returns
    -------
    float, or array of shape (n,)
    """
    F, head_start, single = _levelled(potentials, y)
    values = resolve_loss(loss, F.shape[1]).value(F) + head_start
    return float(values[0]) if single else values


def solve_game(
    potentials: Any,
    y: Any,
    *,
    loss: Any = "absolute",
    method: str = "auto",
    solver: str | None = None,
) -> GameSolution:
    """Solve ``min_p max_q  p' L q + q.f - f_y``, the game of Eq. (3).

    Parameters
    ----------
    potentials, y, loss
        As for :func:`surrogate_loss`.
    method : {"auto", "closed_form", "lp"}, default="auto"
        "auto" takes the closed form where there is one: not for a matrix, nor for an abstention
        cost above 1/2.
    solver : str, optional
        The cvxpy solver for the LP. The default is Clarabel, and then SciPy's HiGHS on any game
        that it leaves inexact. An inexact answer warns.

    Returns
    -------
    solution
        With ``value``, ``predictor`` and ``adversary``. The strategies need not be unique.
    """
    check_choice("method", method, ("auto", "closed_form", "lp"))
    F, head_start, single = _levelled(potentials, y)
    game = resolve_loss(loss, F.shape[1])
    if method == "closed_form" and not game.has_closed_form:
        raise ValueError(
            "This loss has no closed form: only 'absolute', 'squared', 'zero_one' and Abstain with "
            "a cost of at most 0.5 do. Use method='lp' or method='auto'."
        )
    if method == "lp" or not game.has_closed_form:
        values, predictor, adversary = _by_lp(F, game, solver)
        _warn_if_inexact(np.abs(_exploitability(F, game, values, predictor, adversary)).max(), game)
    else:
        values, (predictor, adversary) = game.value(F), game.strategies(F)
    values = values + head_start
    if single:
        return GameSolution(float(values[0]), predictor[0], adversary[0])
    return GameSolution(values, predictor, adversary)


def verify_games(
    potentials: Any, y: Any, *, loss: Any = "absolute", solver: str | None = None, tol: float = 1e-6
) -> GameReport:
    """Compare the fast value of each game with cvxpy's, and try to exploit both fast strategies.

    The fast answer is the closed form, or the package's own simplex method where there is none.
    ``tol`` is absolute; the other parameters are those of :func:`solve_game`.

    Returns
    -------
    report
        With ``ok`` and ``max_error``, and for each game ``values``, ``lp_values``,
        ``predictor_exploitability``, ``adversary_exploitability`` and ``errors``. It prints as a
        table.
    """
    check_number("tol", tol, strict=False)
    F, head_start, _ = _levelled(potentials, y)
    game = resolve_loss(loss, F.shape[1])
    values, lp_values = game.value(F), _by_lp(F, game, solver)[0]
    exploits = _exploitability(F, game, values, *game.strategies(F))
    return GameReport(values + head_start, lp_values + head_start, *exploits, float(tol))


def _levelled(potentials: Any, y: Any) -> tuple[Floats, Floats, bool]:
    """Potentials whose highest is 0, so that a large offset costs no digits, and ``-f_y`` there."""
    F, ranks, single = check_potentials(potentials, y)
    F = F - F.max(axis=1, keepdims=True)
    return F, -F[np.arange(len(F)), ranks], single


def _by_lp(F: Floats, game: Loss, solver: str | None) -> tuple[Floats, Floats, Floats]:
    answers = _solve_blocks(F, game, solver)
    if solver is None:
        # An interior-point method can stall on a game with ties, where a simplex method is exact.
        inexact = np.maximum(*_exploitability(F, game, *answers)) > _LP_POLISH
        if inexact.any():
            for answer, exact in zip(
                answers, _solve_blocks(F[inexact], game, "SCIPY"), strict=True
            ):
                answer[inexact] = exact
    return answers


def _solve_blocks(F: Floats, game: Loss, solver: str | None) -> tuple[Floats, Floats, Floats]:
    from advord.modeling import game_lp
    from advord.modeling._backend import solve_tightly

    # A label this far down is never played, and raising it keeps the LP well scaled.
    F = np.maximum(F, -2 * np.ptp(game.matrix) - 1)
    blocks = []
    for rows in row_blocks(len(F), game.matrix.size, _LP_BLOCK_BYTES):
        lp = game_lp(F[rows], F[rows].argmax(axis=1), loss=game)
        if not solve_tightly(lp.problem, solver):
            raise RuntimeError(f"The LP solver {solver or 'Clarabel'} failed; try solver='SCIPY'.")
        blocks.append((lp.value.value, lp.predictor.value, lp.adversary))
    values, predictor, adversary = map(np.concatenate, zip(*blocks, strict=True))
    return values, _distributions(predictor), _distributions(adversary)


def _distributions(shares: Floats) -> Floats:
    shares = np.maximum(shares, 0)
    return shares / shares.sum(axis=1, keepdims=True)


def _exploitability(
    F: Floats, game: Loss, values: Floats, predictor: Floats, adversary: Floats
) -> tuple[Floats, Floats]:
    """How far each best reply beats ``values``, plus any way the strategy is no distribution."""
    conceded = (predictor @ game.matrix + F).max(axis=1) - values
    forgone = values - (adversary @ game.matrix.T).min(axis=1) - (adversary * F).sum(axis=1)
    return (
        np.abs(conceded) + np.abs(predictor - _distributions(predictor)).sum(axis=1),
        np.abs(forgone) + np.abs(adversary - _distributions(adversary)).sum(axis=1),
    )


def _warn_if_inexact(error: float, game: Loss) -> None:
    if not error <= _LP_TOLERANCE * max(1, np.ptp(game.matrix)):
        from sklearn.exceptions import ConvergenceWarning

        warnings.warn(
            f"The LP solver stopped {error:.1e} from an equilibrium. Use solver='CLARABEL' or "
            "solver='SCIPY'.",
            ConvergenceWarning,
            stacklevel=3,
        )
