"""Names for the array types that the package passes around."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[Any]
# Python integers or fractions, in an array of objects.
Exact: TypeAlias = NDArray[Any]


class HoldsAnything(type):
    """The type of an annotation that only tells the loader of model files what to read."""

    def __instancecheck__(cls, instance: Any) -> bool:
        return True


if TYPE_CHECKING:
    Matrix: TypeAlias = Any  # SciPy ships no types to form the union with
else:

    class Matrix(metaclass=HoldsAnything):
        """A NumPy array or a SciPy sparse matrix."""
