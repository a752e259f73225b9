"""What every loss can do, from its matrix alone."""

import dataclasses
from collections.abc import Callable
from copy import copy
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from advord._ordinal.pieces import Pieces, enumerate_pieces
from advord._ordinal.simplex import equilibria, resolution
from advord._utils.labels import Scale
from advord._utils.stored import require_shape
from advord._utils.typing import Exact, Floats, Ints, Labels

STORED_LOSSES: dict[str, type["Loss"]] = {}
NAMED_LOSSES: dict[str, type["NamedLoss"]] = {}
STATED_LOSSES: dict[str, type["StatedLoss"]] = {}


class Slopes(NamedTuple):
    """Predicting p for y costs ``under (v_y - v_p)`` if too low, and else ``over (v_p - v_y)``."""

    under: float
    over: float
    values: Floats

    @property
    def shares(self) -> Floats:
        """The weights of the two maxima: over ``f + under v``, and over ``f - over v``."""
        return np.array([self.over, self.under]) / (self.under + self.over)

    @property
    def tilts(self) -> Floats:
        """(2, K): what each of the two maxima adds to the potentials."""
        return np.outer([self.under, -self.over], self.values - self.values[0])


class Loss:
    """Any matrix ``[action, label]``. Subclasses replace what they have a closed form for.

    The actions are the levels and then the ``extra_actions``, unless those name every row.
    """

    name = "matrix"
    has_closed_form = False
    slopes: Slopes | None = None
    temperature = 0.0
    # The highest potential is the Bayes decision only if that decision is always a label with some
    # probability. The squared loss fails this: its answer to "1 or 3" is 2.
    decides_by_potential = False

    def __init__(self, matrix: Floats, extra_actions: tuple[Any, ...] = ()) -> None:
        self.matrix = matrix
        self.extra_actions = extra_actions
        self.n_actions, self.n_classes = matrix.shape

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            STORED_LOSSES[cls.name] = cls

    def value(self, potentials: Floats) -> Floats:
        """The value of each row's game."""
        return (self.strategies(potentials)[0] @ self.matrix + potentials).max(axis=1)

    def strategies(self, potentials: Floats) -> tuple[Floats, Floats]:
        """An equilibrium: the predictor's (n, n_actions) and the adversary's (n, K)."""
        return equilibria(self.matrix, potentials)

    @cached_property
    def pieces(self) -> Pieces | None:
        """The value as a maximum of affine functions, or None if it takes too many."""
        return enumerate_pieces(self.matrix)

    @property
    def n_level_actions(self) -> int:
        """How many of the first actions are the levels: all of the levels, or none."""
        is_apart = self.n_actions < self.n_classes or len(self.extra_actions) == self.n_actions
        return 0 if is_apart else self.n_classes

    @property
    def is_absolute(self) -> bool:
        """Whether the game is exactly that of Eq. (5)."""
        if self.slopes is None or self.temperature:
            return False
        return bool((np.abs(self.slopes.tilts) == np.arange(self.n_classes)).all())

    @cached_property
    def ignores_order(self) -> bool:
        """Whether the same actions are on offer however the levels are ordered."""
        if self.slopes is not None or self.n_classes == 2:
            return False
        # One swap and one rotation generate every permutation.
        levels = np.arange(self.n_classes)
        orders = np.r_[1, 0, levels[2:]], np.roll(levels, 1)
        actions = np.unique(self.matrix, axis=0)
        return all(np.array_equal(np.unique(actions[:, o], axis=0), actions) for o in orders)

    @cached_property
    def unit(self) -> float:
        """The typical cost of being one level out, which is 1 for every named loss."""
        if not self.n_level_actions:
            return float(resolution(self.matrix))
        regrets = np.abs(self.matrix[: self.n_classes] - self.matrix.diagonal())
        one_out = (regrets.diagonal(1) + regrets.diagonal(-1)).mean() / 2
        return float(one_out or (regrets[regrets > 0].min() if regrets.any() else 1.0))

    def risk(self, adversary: Floats) -> tuple[Floats, Floats]:
        """True distributions near those claimed, and the least expected loss against each."""
        shares = distributions(adversary)
        return shares, (self.matrix @ shares.T).min(axis=0)

    def decide(self, potentials: Floats) -> Ints:
        """The highest potential where that is consistent, else the predictor's likeliest action."""
        if self.decides_by_potential or self._is_a_multiple_of_one_that_does():
            return potentials.argmax(axis=1)
        return self.strategies(potentials)[0].round(9).argmax(axis=1)

    def preferences(self, potentials: Floats) -> Floats:
        """The (n, K) values that ``decision_function`` shows."""
        return potentials

    def bayes(self, probabilities: Floats) -> Ints:
        """The action of least expected cost under each row's probabilities; the first on a tie."""
        return (probabilities @ self.matrix.T).argmin(axis=1)

    def costs(self, scale: Scale, actions: Ints, labels: Labels) -> Floats:
        """What each action costs, given the true label beside it."""
        return self.matrix[actions, scale.ranks(labels)]

    def metric(self, scale: Scale) -> str:
        """What a report calls the mean of ``costs``."""
        return "mean cost"

    def with_actions(self, actions: Any, scale: Scale) -> Self:
        """This loss, with the user's names for the rows beyond the levels, or for every row."""
        if actions is not None and self.extra_actions:
            raise ValueError("Name an abstention with Abstain(cost, label=...), not with actions.")
        given = self.extra_actions if actions is None else actions
        names = np.atleast_1d(np.array(given, dtype=object)).tolist()
        if not all(name is None or isinstance(name, str | Real) for name in names):
            raise ValueError(f"An action's label must be a number, text or None; got {names}.")
        if len(names) == self.n_actions and names[: self.n_classes] == scale.levels.tolist():
            names = names[self.n_classes :]
        named = copy(self)
        named.extra_actions = tuple(names)
        if named.n_level_actions + len(names) != self.n_actions:
            n_extra = self.n_actions - self.n_classes
            extra = f"{n_extra} extra actions, as in actions=['refer'], or " * (n_extra > 0)
            raise ValueError(
                f"The loss has {self.n_actions} rows for {self.n_classes} levels, so actions must "
                f"name {extra}all {self.n_actions} rows; got {actions!r}."
            )
        if len(set(named.action_names(scale))) != self.n_actions:
            raise ValueError(
                f"The labels {names} of the actions must differ from each other, and extra "
                "actions from every level."
            )
        return named

    def action_names(self, scale: Scale) -> list[Any]:
        """What ``predict`` gives for each row of the matrix."""
        return [*(scale.levels.tolist() if self.n_level_actions else ()), *self.extra_actions]

    def action_labels(self, scale: Scale) -> Labels:
        """The same as an array, in a type that changes none of them."""
        if not self.extra_actions:
            return scale.levels
        names = self.action_names(scale)
        is_numeric = all(isinstance(name, Real) and not isinstance(name, bool) for name in names)
        return np.array(names, dtype=None if is_numeric else object)

    def fields(self) -> dict[str, Any]:
        """What a model file keeps beside the name and the extra actions."""
        return {"matrix": self.matrix}

    @classmethod
    def from_fields(cls, n_classes: int, matrix: Floats) -> "Loss":
        """The loss that wrote these ``fields``. The loader checks each against its annotation."""
        require_shape("matrix", matrix, None, n_classes)
        return cls(matrix)

    def _is_a_multiple_of_one_that_does(self) -> bool:
        kinds = (kind for kind in NAMED_LOSSES.values() if kind.decides_by_potential)
        return self.n_actions == self.n_classes and any(
            np.allclose(self.matrix / self.unit, kind(self.n_classes).matrix, rtol=1e-12, atol=0)
            for kind in kinds
        )


STORED_LOSSES[Loss.name] = Loss


class NamedLoss(Loss):
    """A formula in the two ranks. A subclass's ``name`` works wherever a loss is asked for."""

    mean_name = "mean cost"

    def __init__(self, n_classes: int) -> None:
        self.ranks = np.arange(float(n_classes))
        super().__init__(self.formula(self.ranks[:, None], self.ranks).astype(np.float64))

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        NAMED_LOSSES[cls.name] = cls

    @staticmethod
    def formula(predicted: Any, true: Any) -> Any:
        """The cost, elementwise. A label that training never saw has a fractional rank."""
        raise NotImplementedError

    def costs(self, scale: Scale, actions: Ints, labels: Labels) -> Floats:
        return self.formula(actions, scale.fractional_ranks(labels))

    def metric(self, scale: Scale) -> str:
        return self.mean_name

    def fields(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_fields(cls, n_classes: int) -> Loss:  # type: ignore[override]
        return cls(n_classes)


class StatedLoss:
    """A loss with parameters, as a user states it. A subclass is a frozen dataclass.

    Its fields, each made by ``parameter``, are its flags and its stored form, and its ``name``
    works with ``--loss``. It needs only ``_costs``.
    """

    name: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        STATED_LOSSES[cls.__name__] = cls

    @property
    def _n_classes(self) -> int | None:
        """The number of levels, if the parameters fix it."""
        return None

    def _costs(self, ranks: Exact) -> Exact:
        """The matrix ``[action, label]``. Ranks are Python integers, so fractions stay exact."""
        raise NotImplementedError

    def _game(self, n_classes: int) -> Loss:
        """A subclass that has a closed form returns that."""
        return Loss(self._costs(np.arange(n_classes, dtype=object)).astype(np.float64))

    def _with_numbers(self, read: Callable[[str, Any], Any]) -> Self:
        """This loss, with ``read(name, value)`` for each parameter that holds numbers."""
        values = {
            each.name: getattr(self, each.name)
            for each in dataclasses.fields(self)
            if each.metadata["kind"] is not str
        }
        changes = {
            name: np.asarray(read(name, value)).tolist()
            for name, value in values.items()
            if value is not None
        }
        return dataclasses.replace(self, **changes)


def parameter(flag: str, summary: str, kind: type = float, **default: Any) -> Any:
    """A field of a ``StatedLoss``. ``kind`` is ``float``, ``str``, or ``list`` for numbers."""
    return dataclasses.field(metadata={"flag": flag, "summary": summary, "kind": kind}, **default)


def distributions(shares: Floats) -> Floats:
    """The last axis, made positive and scaled to sum to 1."""
    shares = np.maximum(shares, 1e-100)
    shares /= shares.sum(axis=-1, keepdims=True)
    return shares


def two_point_mix(width: int, chosen: Ints, other: Ints, share: Floats | float) -> Floats:
    """Distributions with ``share`` on ``chosen`` and the rest on ``other``."""
    rows = np.arange(len(chosen))
    mixed = np.zeros((len(chosen), width))
    mixed[rows, chosen] = share
    mixed[rows, other] += 1 - share
    return mixed
