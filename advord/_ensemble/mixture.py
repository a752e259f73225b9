"""A mixture of members, with the sparse additive fit that turns ids and text into coordinates."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from advord._ensemble.intervals import Calibration
from advord._ensemble.members.base import Fit, Inputs, Member
from advord._ordinal.losses import Loss
from advord._utils.memory import row_blocks
from advord._utils.stored import AnyOf, Stored, require, require_shape
from advord._utils.typing import Floats, Ints, Matrix

_BLOCK_WIDTH = 1000  # about the number of features that a member has


class Encoded(NamedTuple):
    """Rows after the encoders, which never see a label."""

    dense: Floats
    sparse: Matrix | None

    def take(self, rows: Ints | slice) -> "Encoded":
        return Encoded(self.dense[rows], None if self.sparse is None else self.sparse[rows])


class Summary(Stored, tag="summary"):
    """A coordinate: ``scale`` times the score of the sparse columns ``start`` to ``stop``.

    ``values`` takes the place of the fit's weights, as an id's log count does.
    """

    start: int
    stop: int
    scale: float = 1.0
    values: Floats | None = None

    def __post_init__(self) -> None:
        require(0 <= self.start <= self.stop, "a summary's columns are out of order")
        if self.values is not None:
            require_shape("values", self.values, self.stop - self.start)


class Additive(Stored, tag="additive_score"):
    """The sparse fit. ``fit`` takes the score ``X @ coef`` as its one feature."""

    coef: Floats
    fit: Fit
    summaries: tuple[Summary, ...] = ()

    def __post_init__(self) -> None:
        require_shape("coef", self.coef, None)
        are_inside = all(summary.stop <= len(self.coef) for summary in self.summaries)
        require(are_inside, "a summary names columns that the fit lacks")

    @cached_property
    def matrix(self) -> Matrix:
        """Takes a sparse row to its summaries, and last to its score."""
        summaries = [*self.summaries, Summary(0, len(self.coef))]
        indices = [np.arange(one.start, one.stop) for one in summaries]
        data = [
            one.scale * (self.coef[one.start : one.stop] if one.values is None else one.values)
            for one in summaries
        ]
        pointers = np.cumsum([0, *map(len, indices)])
        entries = np.concatenate(data), np.concatenate(indices), pointers
        return scipy.sparse.csc_array(entries, shape=(len(self.coef), len(summaries))).tocsr()


def member_inputs(rows: Encoded, additive: Additive | None) -> Inputs:
    if additive is None:
        return Inputs(rows.dense, np.zeros(len(rows.dense)))
    return joined_inputs(rows.dense, (rows.sparse @ additive.matrix).toarray())


def joined_inputs(dense: Floats, summaries: Floats) -> Inputs:
    """``summaries`` ends with the score, as the product with ``Additive.matrix`` does."""
    return Inputs(np.hstack([dense, summaries[:, :-1]]), summaries[:, -1])


class Mixture(Stored, tag="mixture"):
    """``costs``, by action and label, decides in place of the model's loss. Kappa needs that."""

    members: tuple[AnyOf[Member], ...]
    calibration: Calibration
    additive: Additive | None = None
    costs: Floats | None = None

    def __post_init__(self) -> None:
        require(all(member.fits for member in self.members), "a member has no fit")
        total = sum(fit.share for member in self.members for fit in member.fits)
        require(np.isclose(total, 1), "the shares must sum to 1")

    @property
    def fits(self) -> list[Fit]:
        """Every certified fit that a prediction depends on."""
        own = [fit for member in self.members for fit in member.fits]
        return own if self.additive is None else [*own, self.additive.fit]

    def probabilities(self, rows: Encoded) -> Floats:
        """(n, K), in the order of the scale."""
        inputs = member_inputs(rows, self.additive)
        total = np.zeros((len(inputs.score), len(self.members[0].fits[0].contrasts)))
        for block in row_blocks(len(total), _BLOCK_WIDTH):
            for member in self.members:
                total[block] += member.weighted_probabilities(member.features(inputs.take(block)))
        return total


def decide(probabilities: Floats, loss: Loss, costs: Floats | None) -> Ints:
    """Each row's action of least expected cost, as an index into the loss's actions."""
    return (loss if costs is None else Loss(costs)).bayes(probabilities)
