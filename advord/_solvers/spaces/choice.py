"""The space and the threads that suit a design."""

from contextlib import AbstractContextManager

from advord._ordinal.design import Design, DesignMatrix
from advord._ordinal.tiles import LandmarkColumns, TiledGram
from advord._solvers.spaces.column_space import ColumnSpace
from advord._solvers.spaces.kernel_space import KernelSpace
from advord._solvers.spaces.space import Space
from advord._utils.threads import one_blas_thread

# From these sizes NumPy's products, or SciPy's factors, gain more from threads than waking costs.
_THREADED_COLUMNS, _THREADED_ENTRIES, _THREADED_GRAM_ROWS = 200, 5_000_000, 5000


def space_of(design: Design, *, few_change: bool = False) -> Space:
    if isinstance(design, DesignMatrix):
        return ColumnSpace(design, few_change)
    return KernelSpace(design, few_change)


def blas_threads(design: Design) -> AbstractContextManager[None]:
    if isinstance(design, LandmarkColumns | TiledGram):
        return one_blas_thread()
    if isinstance(design, DesignMatrix):
        is_large = design.n_coef >= _THREADED_COLUMNS and design.X.size >= _THREADED_ENTRIES
        return one_blas_thread("numpy" if is_large else None)
    return one_blas_thread("scipy" if design.n_coef >= _THREADED_GRAM_ROWS else None)
