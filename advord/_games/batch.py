"""The games that a user's arguments describe, in floats or in fractions."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from advord._ordinal.inputs import check_potentials, exact_matrix, exact_potentials
from advord._ordinal.losses import Loss, resolve_loss
from advord._ordinal.rational import as_integers, exact_equilibrium
from advord._utils.typing import Ints
from advord._utils.validation import check_number


class Answer(NamedTuple):
    """One row a game. The value leaves out ``-f_y``, as a loss's does."""

    value: NDArray[Any]
    predictor: NDArray[Any]
    adversary: NDArray[Any]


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
    return Batch.levelled(exact_matrix(loss, F.shape[1]), F, ranks, single)
