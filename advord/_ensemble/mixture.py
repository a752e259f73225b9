"""A mixture of members, with the sparse additive fit that turns ids and text into coordinates."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from advord._ensemble.choices import Calibration
from advord._ensemble.members import Fit, Inputs, Member
from advord._ordinal.losses import Loss
from advord._utils.memory import row_blocks
from advord._utils.stored import AnyOf, Stored, require, require_shape
from advord._utils.typing import Floats, Ints, Matrix

_BLOCK_WIDTH = 1000  # about the number of features that a member has


class Encoded(NamedTuple):
    """Rows after the encoders, which never see a label."""

    dense: Floats
    sparse: Matrix  # None if the model has no sparse fit

    def take(self, rows: Ints | slice) -> "Encoded":
        return Encoded(self.dense[rows], None if self.sparse is None else self.sparse[rows])


class Summary(Stored, tag="summary"):
    """A coordinate: ``scale`` times one score of the sparse columns ``start`` to ``stop``.

    ``values`` takes the place of the fit's weights, as an id's log count does. The coordinate is
    clipped to ``limits``, since far from its landmarks a kernel would fall back to the mean.
    """

    start: int
    stop: int
    score: int = 0
    scale: float = 1.0
    values: Floats | None = None
    limits: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        require(0 <= self.start <= self.stop, "a summary's columns are out of order")
        if self.values is not None:
            require_shape("values", self.values, self.stop - self.start)

    def weights(self, coef: Floats) -> Floats:
        return coef[self.start : self.stop, self.score] if self.values is None else self.values


class Additive(Stored, tag="additive_score"):
    """The sparse fit. ``fit`` takes the scores ``X @ coef`` as its features."""

    coef: Floats
    fit: Fit
    summaries: tuple[Summary, ...] = ()

    def __post_init__(self) -> None:
        require_shape("coef", self.coef, None, self.fit.coef.shape[1])
        for one in self.summaries:
            is_inside = one.stop <= len(self.coef) and 0 <= one.score < self.coef.shape[1]
            require(is_inside, "a summary names weights that the fit lacks")

    @cached_property
    def limits(self) -> Floats:
        return np.reshape([summary.limits for summary in self.summaries], (-1, 2)).T

    @cached_property
    def matrix(self) -> Matrix:
        """Takes a sparse row to its summaries, and last to its scores."""
        width, n_scores = self.coef.shape
        summaries = [*self.summaries, *(Summary(0, width, score) for score in range(n_scores))]
        indices = [np.arange(one.start, one.stop) for one in summaries]
        data = [one.scale * one.weights(self.coef) for one in summaries]
        pointers = np.cumsum([0, *map(len, indices)])
        entries = np.concatenate(data), np.concatenate(indices), pointers
        return scipy.sparse.csc_array(entries, shape=(width, len(summaries))).tocsr()


def member_inputs(rows: Encoded, additive: Additive | None) -> Inputs:
    return joined_inputs(rows.dense, additive_outputs(rows, additive), additive)


def additive_outputs(rows: Encoded, additive: Additive | None) -> Floats:
    """The summaries and then the scores, which without a sparse fit are none."""
    if additive is None:
        return np.empty((len(rows.dense), 0))
    return (rows.sparse @ additive.matrix).toarray()


def joined_inputs(dense: Floats, outputs: Floats, additive: Additive | None) -> Inputs:
    if additive is None:
        return Inputs(dense, outputs)
    n_summaries = len(additive.summaries)
    summaries = outputs[:, :n_summaries].clip(*additive.limits)
    return Inputs(np.hstack([dense, summaries]), outputs[:, n_summaries:].copy())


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
        total = np.zeros((len(inputs.scores), len(self.members[0].fits[0].contrasts)))
        for block in row_blocks(len(total), _BLOCK_WIDTH):
            for member in self.members:
                total[block] += member.weighted_probabilities(member.features(inputs.take(block)))
        return total


def decide(probabilities: Floats, loss: Loss, costs: Floats | None) -> Ints:
    """Each row's action of least expected cost, as an index into the loss's actions."""
    return (loss if costs is None else Loss(costs)).bayes(probabilities)
