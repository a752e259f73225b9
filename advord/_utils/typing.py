"""Names for the array types that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Labels: TypeAlias = NDArray[Any]
# Python integers or fractions, in an array of objects.
Exact: TypeAlias = NDArray[Any]
# A NumPy array or a SciPy sparse matrix; SciPy ships no types to form the union with.
Matrix: TypeAlias = Any
