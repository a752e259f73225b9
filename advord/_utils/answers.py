"""What a report or an output file asks of a fitted model, whatever its kind."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from advord._utils.typing import Floats, Labels

Report: TypeAlias = dict[str, Any]  # of JSON values

OVERFLOW = "The model's scores overflow on these rows. Look for huge values in them."


class Answers(NamedTuple):
    """A model's output for some rows. What it cannot give is None."""

    predicted: Labels
    probabilities: Floats | None = None  # (n, K), in the order of the scale
    scores: Floats | None = None  # of a binary model; higher is the upper level of its scale
    intervals: Labels | None = None  # (n, 2): the lowest and the highest label


class Solution(NamedTuple):
    """How far a fit got, and what it learnt of each column. What a model lacks is None."""

    converged: bool
    objective: float | None = None
    duality_gap: float | None = None
    gradient_norm: float | None = None
    # One weight, which pushes toward the upper levels, or a list with one for each level.
    weights: dict[str, Any] | None = None
    importances: dict[str, float] | None = None
    unclear: Sequence[str] = ()  # the columns whose importance is within its own noise
    # For each text column, its most telling words: {"lower": [...], "higher": [...]}.
    words: dict[str, dict[str, list[str]]] | None = None


class Predictor(Protocol):
    """A frozen model. Its X is a matrix, or for the automatic model a table's ``Values``."""

    @property
    def scale(self) -> Any:
        """The ``Scale`` of its levels."""

    @property
    def loss(self) -> Any:
        """The ``Loss`` that it decides by, or None for a binary model that takes no loss."""

    @property
    def has_probabilities(self) -> bool: ...

    @property
    def has_intervals(self) -> bool: ...

    def answers(self, X: Any, coverage: float | None = None) -> Answers:
        """``coverage`` asks a model that ``has_intervals`` for them."""

    def solution(self, names: Sequence[str]) -> Solution:
        """``names`` are those of X's columns."""


def weights_by_name(coef: Floats, names: Sequence[str]) -> dict[str, Any]:
    """``Solution.weights``, from an array of shape (n_scores, d)."""
    return dict(zip(names, (coef[0] if len(coef) == 1 else coef.T).tolist(), strict=True))
