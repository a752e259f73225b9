"""What a report or an output file asks of each kind of frozen model. None loads scikit-learn."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from advord._ordinal.losses import Loss, ZeroOne
from advord._utils.typing import Floats, Labels, Matrix

Report: TypeAlias = dict[str, Any]


class Answers(NamedTuple):
    """A model's output for some rows. What it cannot give is None."""

    predicted: Labels
    probabilities: Floats | None = None  # (n, K), in the order of the scale
    scores: Floats | None = None  # of a model that is judged by AUC; higher is the upper level
    intervals: Labels | None = None  # (n, 2)


@dataclass(frozen=True, eq=False)
class Predictor:
    """An ordinal model. ``levels`` are its labels, in the order that the user gave them."""

    model: Any
    levels: Labels

    has_intervals = False
    is_judged_by_auc = False

    @property
    def loss(self) -> Loss:
        return self.model.loss

    @property
    def has_probabilities(self) -> bool:
        return bool(self.model.game.temperature)

    def answers(self, X: Matrix, coverage: float | None = None) -> Answers:
        """``coverage`` asks a model that ``has_intervals`` for them."""
        loss, potentials = self.model.loss, self.model.checked_potentials(X)
        game = self.model.game
        predicted = loss.action_labels(self.model.scale)[self.model.decide_from(potentials)]
        return Answers(predicted, game.probabilities(potentials) if game.temperature else None)

    def solution(self, columns: list[str]) -> Report:
        """The objective, the certificate, and any weights by column.

        A column has one weight, which pushes toward the upper levels, or one for each level.
        """
        proof, coef = self.model.certificate, getattr(self.model.scores, "coef", None)
        weights = None if coef is None else _by_column(coef, columns)
        return _solution(proof.converged, proof.objective, proof.duality_gap, weights=weights)


class ErrorPredictor(Predictor):
    """A Gaussian model, whose own scale is sorted whatever the user's order."""

    @property
    def loss(self) -> Loss:
        return ZeroOne(2)

    def answers(self, X: Matrix, coverage: float | None = None) -> Answers:
        return Answers(self.model.predict(X))

    def solution(self, columns: list[str]) -> Report:
        fit = self.model.fit
        weights = _by_column(self._toward_upper_level * fit.coef, columns)
        return _solution(self.model.converged, fit.objective, None, fit.gradient_norm, weights)

    @property
    def _toward_upper_level(self) -> int:
        return 1 if self.model.scale.levels[1] == self.levels[1] else -1


class AUCPredictor(ErrorPredictor):
    is_judged_by_auc = True

    def answers(self, X: Matrix, coverage: float | None = None) -> Answers:
        return Answers(self.model.predict(X), scores=self._toward_upper_level * self.model.fit(X))


class AutoPredictor(Predictor):
    has_intervals = True
    has_probabilities = True

    def answers(self, X: Matrix, coverage: float | None = None) -> Answers:
        probabilities = self.model.probabilities(X)
        intervals = None if coverage is None else self.model.intervals(probabilities, coverage)
        return Answers(self.model.labels(probabilities), probabilities, intervals=intervals)

    def solution(self, columns: list[str]) -> Report:
        """The members have an objective each, and the gap is the largest of theirs."""
        shares = dict(zip(columns, self.model.importances.tolist(), strict=True))
        return _solution(self.model.converged, None, self.model.duality_gap) | {
            "importances": shares
        }


def never_predicted(predictor: Predictor, predicted: Labels) -> list[Any]:
    """The levels that are not among the predictions."""
    seen = set(predicted.tolist())
    return [level for level in predictor.levels.tolist() if level not in seen]


def _by_column(coef: Floats, columns: list[str]) -> dict[str, Any]:
    return dict(zip(columns, (coef[0] if len(coef) == 1 else coef.T).tolist(), strict=True))


def _solution(
    converged: bool,
    objective: float | None,
    duality_gap: float | None,
    gradient_norm: float | None = None,
    weights: dict[str, Any] | None = None,
) -> Report:
    return {
        "objective": objective,
        "duality_gap": duality_gap,
        "gradient_norm": gradient_norm,
        "converged": bool(converged),
        "weights": weights,
    }
