"""Check an answer to a batch of games, ours or the user's, against an independent one."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tabulate import tabulate

from advord._games.lp import Answer, exploitability, hard_exploitability, solve_by_lp, unit_of
from advord._games.solve import Batch, exact_batch, float_batch
from advord._ordinal.simplex import ROUNDING, allowance, as_fractions, resolution
from advord._utils.typing import Floats
from advord._utils.validation import check_choice, check_number

_ROWS_SHOWN = 8


@dataclass(frozen=True, eq=False)
class GameReport:
    """For each game: both values, and what each strategy concedes to its best reply."""

    values: NDArray[Any]
    lp_values: NDArray[Any]
    predictor_exploitability: NDArray[Any]
    adversary_exploitability: NDArray[Any]
    tol: Any
    unit: Any
    _rounding: Any  # what floats of this size cannot resolve, for each game

    @property
    def errors(self) -> NDArray[Any]:
        """Each game's largest discrepancy."""
        return self._discrepancies.max(axis=0)

    @property
    def worst(self) -> int:
        """The row of the game with the largest error beyond rounding."""
        return int((self.errors - self._rounding).argmax())

    @property
    def max_error(self) -> Any:
        return self.errors.item(self.worst)

    @property
    def ok(self) -> bool:
        return bool((self.errors - self._rounding <= self.tol * self.unit).all())

    @property
    def _discrepancies(self) -> NDArray[Any]:
        exploits = self.predictor_exploitability, self.adversary_exploitability
        return np.abs([self.values - self.lp_values, *exploits])

    def __repr__(self) -> str:
        values, lp_values, errors = np.array([self.values, self.lp_values, self.errors], float)
        shown = np.sort(np.argsort(-np.nan_to_num(errors, nan=np.inf), kind="stable")[:_ROWS_SHOWN])
        rows = [("game", "value", "LP value", "largest error")]
        rows += [
            (str(i), f"{values[i]:#.9g}", f"{lp_values[i]:#.9g}", f"{errors[i]:.1e}") for i in shown
        ]
        count = f"{len(errors):,} game{'s' * (len(errors) > 1)}"
        if len(errors) > len(shown):
            count += f" (the worst {len(shown)} shown)"
        allowed = float(self.tol * self.unit)
        summary = f"{count}, largest error {float(self.max_error):.1e}, tol {allowed:g}"
        part = Answer._fields[self._discrepancies[:, self.worst].argmax()]
        failure = f"FAILED: {summary}; the worst is the {part} of game {self.worst}"
        table = tabulate(rows, tablefmt="plain", stralign="right", disable_numparse=True)
        return f"{table}\n{f'ok: {summary}' if self.ok else failure}"


def verify_games(
    potentials: Any,
    y: Any,
    *,
    loss: Any = "absolute",
    temperature: float = 0.0,
    value: Any = None,
    predictor: Any = None,
    adversary: Any = None,
    method: str = "auto",
    solver: str | None = None,
    tol: float = 1e-6,
) -> GameReport:
    """Compare each game's value with an independent one, and try to exploit both strategies.

    The answer under test is yours, as far as you bring one. Otherwise it is the closed form, or
    the package's own simplex method where there is none.

    Parameters
    ----------
    potentials, y, loss, temperature, solver
        As for :func:`solve_game`.
    value : number or array of shape (n,), optional
        Your values, with the term ``-f_y``.
    predictor : array of shape (n_actions,) or (n, n_actions), optional
    adversary : array of shape (K,) or (n, K), optional
        Your strategies. Any optimal one passes.
    method : {"auto", "lp", "exact"}, default="auto"
        The reference: cvxpy, or rational arithmetic, in which the report holds fractions. "auto"
        is exact if you bring an answer that holds a ``Fraction``, or bring one with ``tol=0``,
        unless you also name a temperature or a solver.
    tol : float, default=1e-6
        The largest error that passes, in the loss's unit: the cost of a label's cheapest mistake,
        for the median label, or the temperature if that is more. Floats may also round.

    Returns
    -------
    report
        With ``ok``, ``unit``, ``max_error`` and ``worst``, the row where that occurs; and per game
        ``values``, ``lp_values``, ``predictor_exploitability``, ``adversary_exploitability`` and
        ``errors``. It prints as a table.
    """
    check_number("tol", tol, strict=False)
    check_choice("method", method, ("auto", "lp", "exact"))
    parts = {"value": value, "predictor": predictor, "adversary": adversary}
    claims = {name: part for name, part in parts.items() if part is not None}
    if method == "auto" and claims and not temperature and solver is None:
        method = "exact" if tol == 0 or any(map(_holds_fraction, claims.values())) else "lp"
    if method == "exact":
        batch = exact_batch(potentials, y, loss, temperature)
        own = reference = batch.solve_exactly()
        if not claims:
            batch_in_floats, game = float_batch(potentials, y, loss, temperature)
            F = batch_in_floats.potentials
            own = Answer(*(as_fractions("", x) for x in (game.value(F), *game.strategies(F))))
        answer = _with_claims(own, batch, claims, as_fractions)
        judged = answer._replace(value=reference.value)
        exploits = hard_exploitability(batch.potentials, batch.matrix, judged)
        unit = resolution(batch.matrix)
        rounding: Any = 0
        tol = as_fractions("tol", tol).item()
    else:
        batch, game = float_batch(potentials, y, loss, temperature)
        F = batch.potentials
        own = Answer(game.value(F), *game.strategies(F))
        answer = _with_claims(own, batch, claims, _as_floats)
        reference = solve_by_lp(F, game, solver)
        # Against our value, so that a wrong one of the user's is not blamed on right strategies.
        exploits = exploitability(F, game, answer._replace(value=own.value))
        unit = unit_of(game)
        rounding = allowance(game.matrix, F, 0) + ROUNDING * batch.head_start if tol else 0
    lp_values = reference.value + batch.head_start
    return GameReport(answer.value, lp_values, *exploits, tol, unit, rounding)


def _with_claims(
    own: Answer, batch: Batch, claims: dict[str, Any], convert: Callable[[str, Any], NDArray[Any]]
) -> Answer:
    """``own`` with ``-f_y`` in its value, and with the user's parts in place of ours."""
    parts = own._asdict() | {"value": own.value + batch.head_start}
    for name, claim in claims.items():
        numbers = convert(name, claim)
        shape = parts[name].shape
        if numbers.shape != shape and not (batch.single and numbers.shape == shape[1:]):
            raise ValueError(
                f"{name} must have shape {shape[batch.single :]} for these games; "
                f"got {numbers.shape}."
            )
        parts[name] = numbers.reshape(shape)
    return Answer(**parts)


def _as_floats(name: str, claim: Any) -> Floats:
    """An answer that is not finite is a wrong answer: as NaN, it fails its own game quietly."""
    try:
        numbers = np.asarray(claim, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers, in rows of one length.") from None
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _holds_fraction(claim: Any) -> bool:
    return any(isinstance(number, Fraction) for number in np.array(claim, dtype=object).flat)
