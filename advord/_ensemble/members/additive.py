"""The sparse additive fit as a member. It is trained before the others, which build on it."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

from advord._ensemble.members.base import Fit, Inputs, Member
from advord._utils.typing import Floats

if TYPE_CHECKING:
    from advord._ensemble.training import Training


class AdditiveMember(Member, tag="additive"):
    needs_score: ClassVar[bool] = True

    @classmethod
    def learn(cls, training: "Training") -> Self:
        return cls()

    def features(self, inputs: Inputs) -> Floats:
        return inputs.score[:, None]

    def path(self, training: "Training", strengths: Sequence[float]) -> Iterator[Fit]:
        """One fit, since its ridges are already learnt."""
        assert training.additive_fit is not None
        yield training.additive_fit
