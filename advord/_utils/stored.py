"""What a fitted value needs in order to have a place in a model file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeAlias, TypeVar, dataclass_transform

import msgspec
import numpy as np
from numpy.typing import NDArray

from advord._utils.typing import HoldsAnything

_T = TypeVar("_T")

# A stored ``Floats`` must be finite. This one may hold NaN and infinity.
FloatsOrNaN: TypeAlias = NDArray[np.floating[Any]]


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(msgspec.field,))
class Stored(msgspec.Struct, frozen=True, eq=False, dict=True, tag_field="type"):
    """A frozen value whose annotated fields are its place in the model format.

    Give each subclass a ``tag``, so that renaming the class cannot change the format. A new field
    needs a default, which older files take. ``__post_init__`` raises ``ValueError`` for fields that
    do not fit together, which is how a damaged file is refused.
    """


if TYPE_CHECKING:
    AnyOf: TypeAlias = Annotated[_T, "or any subclass"]
else:

    class AnyOf(Generic[_T], metaclass=HoldsAnything):
        """``AnyOf[Base]`` annotates a field that holds any subclass of a ``Stored`` base.

        The loader looks the subclass up by its tag, so a new one needs no entry in any list.
        """


@dataclass(frozen=True, repr=False)
class NotSaved:
    """Stands for a parameter that a model file could not keep, so that no refit omits it unseen."""

    description: str = "a function"

    def __repr__(self) -> str:
        return f"<{self.description}, which the model file did not keep; set it with set_params>"


def subclasses(base: Any) -> Iterator[Any]:
    """All that descend from ``base``, which is how a new kind of value is found."""
    for subclass in base.__subclasses__():
        yield subclass
        yield from subclasses(subclass)


def require(holds: Any, problem: str) -> None:
    """Refuse a stored value, with ``problem`` as the reason, unless ``holds``."""
    if not holds:
        raise ValueError(problem)


def require_shape(name: str, array: Any, *shape: int | None) -> None:
    """Refuse a stored array of another shape. None allows any length."""
    actual = getattr(array, "shape", ())
    fits = len(actual) == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, actual, strict=True)
    )
    require(fits, f"{name} has shape {actual}, which does not fit the model")
