"""The closed form of any loss's game, as a maximum of affine pieces."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from advord._ordinal.inputs import implied_n_classes, intended_matrix
from advord._ordinal.pieces import list_corners, require_few_entries
from advord._ordinal.rational import as_integers, quotients
from advord._utils.typing import Exact
from advord._utils.validation import check_number
from advord.exceptions import ProblemTooLargeError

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
