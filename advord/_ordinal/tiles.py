"""Designs that read a kernel matrix in tiles, and compute again those that memory does not keep.

A product then needs bounded memory on any number of rows, and is still exact.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from advord._ordinal.design import DesignMatrix, Gram, Response
from advord._utils.exponential import exp, exponentiate
from advord._utils.jit import compiled
from advord._utils.kernels import (
    LARGEST_SAFE_EXPONENT,
    RBF,
    Kernel,
    Laplacian,
    Matern,
    extended_rows,
)
from advord._utils.memory import affordable, require_memory, row_blocks
from advord._utils.threads import map_spans, summed
from advord._utils.typing import Floats, Ints, Matrix

# Writes the kernel between some rows and a range of the columns into a row-major array.
Fill: TypeAlias = Callable[[slice | Ints, slice, Floats], None]
Window: TypeAlias = tuple[slice, slice]

KEPT_BYTES = 2**30  # of tiles; a fit then stays under 2 GB
_GRAM_TILE_ROWS = 128  # few, since the tiles on the diagonal hold both of its sides
_GRAM_TILE_COLUMNS = 2048  # a tile then stays in cache from being computed to being read
_LANDMARK_TILE_BYTES = 2**23  # in cache too, and large enough to repay the calls made for each
_COMPUTED_ENTRY_COST = 6  # entries that are read in the time that one is computed
_SINGLE_ERROR = 0.02  # of the ridge, that float32 may add to a product with the Hessian
_PROBE_ROWS = 512  # enough to tell each column's mean square within a tenth


def kernel_fill(kernel: Kernel, X: Matrix, Z: Matrix) -> Fill:
    """For the kernel between the rows of X and of Z, by compiled loops where there are some."""
    is_dense = isinstance(X, np.ndarray) and isinstance(Z, np.ndarray)
    if is_dense and isinstance(kernel, Laplacian):
        by_column = np.zeros((-(-Z.shape[1] // 4) * 4, len(Z)))
        by_column[: Z.shape[1]] = Z.T

        def fill_laplacian(rows: slice | Ints, columns: slice, out: Floats) -> None:
            padded = np.zeros((len(out), len(by_column)))
            padded[:, : X.shape[1]] = X[rows]
            _laplacian(padded, by_column, columns.start, kernel.gamma, out)

        return fill_laplacian
    if is_dense and isinstance(kernel, RBF | Matern):
        centre = Z.mean(axis=0)
        right = extended_rows(Z, centre, kernel.gamma)
        if -right[:, -1].min() <= LARGEST_SAFE_EXPONENT:
            swapped = right.T[[*range(Z.shape[1]), -1, -2]]

            finish = exponentiate if isinstance(kernel, RBF) else _matern

            def fill_euclidean(rows: slice | Ints, columns: slice, out: Floats) -> None:
                left = right[rows] if X is Z else extended_rows(X[rows], centre, kernel.gamma)
                finish(np.matmul(left, swapped[:, columns], out=out).ravel())

            return fill_euclidean
    return lambda rows, columns, out: np.copyto(out, kernel.matrix(X[rows], Z[columns]))


def part_fill(matrix: Floats, part: Ints) -> Fill:
    """For the rows and columns ``part`` of a Gram matrix."""
    return lambda rows, columns, out: _gather(matrix, part[rows], part[columns], out)


def _product_cost(n_entries: int) -> int:
    return n_entries + _COMPUTED_ENTRY_COST * max(n_entries - KEPT_BYTES // 8, 0)


class _Tiles:
    """The tiles in these windows. The first ones are kept, and the others computed at each use."""

    def __init__(self, fill: Fill, windows: list[Window], dtype: type = np.float64) -> None:
        self._fill = fill
        self._windows = windows
        self.dtype = dtype
        self._shapes = [tuple(side.stop - side.start for side in window) for window in windows]
        sizes = np.prod(self._shapes, axis=1)
        self._largest = int(sizes.max())
        self._bounds = np.r_[0, sizes.cumsum()]
        ends = np.dtype(dtype).itemsize * self._bounds[1:]
        room = affordable(min(int(ends[-1]), KEPT_BYTES))
        self._n_kept = int(np.count_nonzero(ends <= room))
        self._kept = np.empty(self._bounds[self._n_kept], dtype)
        self._is_filled = np.zeros(len(windows), bool)

    def total(self, function: Callable[[Iterator[tuple[Window, Floats]]], tuple]) -> tuple:
        """The sum of the function's results on runs of tiles, which threads share."""
        parts = map_spans(lambda span: function(self._run(span)), len(self._windows), self._largest)
        return tuple(summed(parts))

    def in_single_precision(self) -> "_Tiles":
        """A copy in float32, which is read twice as fast, if there is room to keep both."""
        n_bytes = 12 * int(self._bounds[-1])
        if n_bytes > KEPT_BYTES or self._n_kept < len(self._windows):
            return self
        indices = {rows.start: index for index, (rows, _) in enumerate(self._windows)}

        def fill(rows: Any, columns: slice, out: Floats) -> None:
            index = indices[rows.start]
            out[...] = next(self._run(slice(index, index + 1)))[1]

        return _Tiles(fill, self._windows, np.float32)

    def _run(self, span: slice) -> Iterator[tuple[Window, Floats]]:
        scratch: Floats = np.empty(self._largest if span.stop > self._n_kept else 0, self.dtype)
        for index in range(span.start, span.stop):
            start, stop = self._bounds[index : index + 2]
            is_kept = index < self._n_kept
            memory = self._kept[start:stop] if is_kept else scratch[: stop - start]
            tile = memory.reshape(self._shapes[index])
            if not self._is_filled[index]:
                self._fill(*self._windows[index], tile)
                self._is_filled[index] = is_kept
            yield self._windows[index], tile


class TiledGram(Gram):
    """A Gram matrix by its lower triangle. ``whole()`` forms it, for a method that needs that."""

    def __init__(self, n_rows: int, fill: Fill, whole: Callable[[], Floats]) -> None:
        self.n_coef = n_rows
        self.product_cost = 2 * _product_cost(n_rows**2 // 2)
        self._fill = fill
        self._whole = whole

    @cached_property
    def matrix(self) -> Floats:  # type: ignore[override]
        return self._whole()

    @cached_property
    def diagonal(self) -> Floats:
        blocks = row_blocks(self.n_coef, 1, 8 * _GRAM_TILE_ROWS)
        return np.concatenate([self._block(rows, rows).diagonal().copy() for rows in blocks])

    def stored(self) -> Gram:
        return Gram(self.matrix)

    def rows(self, rows: Ints) -> Floats:
        out = np.empty((len(rows), self.n_coef))
        self._fill(rows, slice(0, self.n_coef), out)
        return out

    def scores(self, coef: Floats) -> Floats:
        by_score = np.array(coef.T, order="C")

        def of_run(tiles: Iterator[tuple[Window, Floats]]) -> tuple[Floats]:
            scores = np.zeros_like(by_score)
            for (rows, columns), tile in tiles:
                if rows == columns:
                    _add_products(tile, by_score, columns.start, scores, rows.start)
                else:
                    _add_both_products(tile, by_score, rows.start, columns.start, scores)
            return (scores,)

        return self._tiles.total(of_run)[0].T if coef.any() else np.zeros_like(by_score).T

    @cached_property
    def _tiles(self) -> _Tiles:
        windows = []
        for rows in row_blocks(self.n_coef, 1, 8 * _GRAM_TILE_ROWS):
            before = row_blocks(rows.start, 1, 8 * _GRAM_TILE_COLUMNS)
            windows += [(rows, columns) for columns in (*before, rows)]
        return _Tiles(self._fill, windows)

    def _block(self, rows: slice, columns: slice) -> Floats:
        out = np.empty((rows.stop - rows.start, columns.stop - columns.start))
        self._fill(rows, columns, out)
        return out


class LandmarkColumns(DesignMatrix):
    """``kernel(rows, landmarks) @ whitening``, a product that is formed only if ``X`` is read.

    With a whitening from ``landmarks.whiten``, the columns are nearly orthogonal.
    """

    def __init__(self, kernel: Kernel, rows: Matrix, landmarks: Matrix, whitening: Floats) -> None:
        self.n_rows = rows.shape[0]
        self.n_coef = whitening.shape[1]
        self.product_cost = _product_cost(self.n_rows * len(whitening))
        self._given = kernel, rows, landmarks
        self._fill = kernel_fill(kernel, rows, landmarks)
        self._whitening = whitening
        self._magnification = np.linalg.norm(whitening, axis=0).max()
        self._is_bounded = isinstance(kernel, RBF | Laplacian | Matern)
        self._landmarks = slice(0, len(whitening))

    @cached_property
    def X(self) -> Floats:  # type: ignore[override]
        what = f"A fit on {self.n_rows:,} rows with {len(self._whitening):,} landmarks"
        require_memory(12 * self.n_rows * self.n_coef, what, "Use fewer landmarks.")
        return self.dense_rows(np.arange(self.n_rows))

    def stored(self) -> DesignMatrix:
        return DesignMatrix(self.X)

    def scores(self, coef: Floats) -> Floats:
        if not coef.any():
            return np.zeros((coef.shape[1], self.n_rows)).T
        return self._sweep(self._tiles, coef, None)[0]

    def combine(self, row_weights: Floats) -> Floats:
        by_score = np.array(row_weights.T, order="C")

        def of_run(tiles: Iterator[tuple[Window, Floats]]) -> tuple[Floats]:
            total = np.zeros((len(by_score), len(self._whitening)))
            for (rows, _), tile in tiles:
                _add_rows(tile, by_score, rows.start, total)
            return (total,)

        return (self._tiles.total(of_run)[0] @ self._whitening).T

    def allows_single(self, total_curvature: float) -> bool:
        # The whitening magnifies a rounding of the kernel.
        error = np.finfo(np.float32).eps * self._magnification * np.sqrt(total_curvature)
        return bool(self._is_bounded and error < _SINGLE_ERROR and self._single is not self._tiles)

    def round_trip(
        self, coef: Floats, respond: Response, single: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        scores, total, extra = self._sweep(self._single if single else self._tiles, coef, respond)
        return scores, (total @ self._whitening).T, extra

    def column_squares(self, row_weights: Floats) -> Floats:
        """An estimate, as if the weights did not depend on the rows' columns."""
        return np.outer(self._mean_squares, row_weights.sum(axis=0))

    def total_squared_length(self, row_weights: Floats) -> float:
        return float(self._mean_squares.sum() * row_weights.sum())

    def take(self, rows: Ints) -> "LandmarkColumns":
        kernel, X, landmarks = self._given
        return LandmarkColumns(kernel, X[rows], landmarks, self._whitening)

    def dense_rows(self, rows: Ints, columns: Ints | None = None) -> Floats:
        whitening = self._whitening if columns is None else self._whitening[:, columns]
        out = np.empty((len(rows), whitening.shape[1]))

        def fill(span: slice) -> None:
            for block in row_blocks(span.stop - span.start, len(whitening), _LANDMARK_TILE_BYTES):
                tile = np.empty((block.stop - block.start, len(whitening)))
                self._fill(rows[span][block], self._landmarks, tile)
                np.matmul(tile, whitening, out=out[span][block])

        map_spans(fill, len(rows), len(whitening))
        return out

    @cached_property
    def _mean_squares(self) -> Floats:
        count = min(self.n_rows, _PROBE_ROWS)
        probe = np.random.default_rng(0).choice(self.n_rows, count, replace=False)
        return np.square(self.dense_rows(probe)).mean(axis=0)

    @cached_property
    def _tiles(self) -> _Tiles:
        blocks = row_blocks(self.n_rows, len(self._whitening), _LANDMARK_TILE_BYTES)
        return _Tiles(self._fill, [(rows, self._landmarks) for rows in blocks])

    @cached_property
    def _single(self) -> _Tiles:
        return self._tiles.in_single_precision()

    def _sweep(
        self, tiles: _Tiles, coef: Floats, respond: Response | None
    ) -> tuple[Floats, Floats, Floats]:
        """The scores; and in the same pass the sums of any response to them, before whitening."""
        by_score: Floats = (coef.T @ self._whitening.T).astype(tiles.dtype)
        scores: Floats = np.zeros((len(by_score), self.n_rows), tiles.dtype)

        def of_run(run: Iterator[tuple[Window, Floats]]) -> tuple[Floats, Floats | float]:
            total = np.zeros_like(by_score)
            extra: Floats | float = 0.0
            for (rows, _), tile in run:
                _add_products(tile, by_score, 0, scores, rows.start)
                if respond is not None:
                    row_weights, part = respond(scores[:, rows].T, rows)
                    _add_rows(tile, np.array(row_weights.T, tiles.dtype, order="C"), 0, total)
                    extra += part
            return total, extra

        total, extra = tiles.total(of_run)
        return scores.T, total, extra


# BLAS copies a matrix before it multiplies it by a few vectors, which takes as long as the product.
# These loops take four rows at a time, so that each entry of a vector is loaded once for all four.
# Past the last row they repeat it, with a weight of zero.


@compiled
def _add_products(tile: Floats, coef: Floats, column: int, scores: Floats, row: int) -> None:
    """``scores[:, row:] += coef[:, column:] @ tile.T``."""
    last = len(tile) - 1
    zero = tile.dtype.type(0)
    at = np.uintp(column)
    for i in range(0, len(tile), 4):
        i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        for r in range(len(coef)):
            sum0 = sum1 = sum2 = sum3 = zero
            for j in range(np.uintp(tile.shape[1])):
                value = coef[r, at + j]
                sum0 += tile[i, j] * value
                sum1 += tile[i1, j] * value
                sum2 += tile[i2, j] * value
                sum3 += tile[i3, j] * value
            scores[r, row + i] += sum0
            scores[r, row + i1] += sum1 if i1 > i else zero
            scores[r, row + i2] += sum2 if i2 > i1 else zero
            scores[r, row + i3] += sum3 if i3 > i2 else zero


@compiled
def _add_rows(tile: Floats, weights: Floats, row: int, total: Floats) -> None:
    """``total += weights[:, row:] @ tile``."""
    last = len(tile) - 1
    zero = tile.dtype.type(0)
    for i in range(0, len(tile), 4):
        i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        for r in range(len(weights)):
            w0 = weights[r, row + i]
            w1 = weights[r, row + i1] if i1 > i else zero
            w2 = weights[r, row + i2] if i2 > i1 else zero
            w3 = weights[r, row + i3] if i3 > i2 else zero
            for j in range(tile.shape[1]):
                total[r, j] += (
                    w0 * tile[i, j] + w1 * tile[i1, j] + w2 * tile[i2, j] + w3 * tile[i3, j]
                )


@compiled
def _add_both_products(tile: Floats, coef: Floats, row: int, column: int, scores: Floats) -> None:
    """Add the products of a tile below the diagonal and of its mirror image, reading it once."""
    last = len(tile) - 1
    at = np.uintp(column)
    for i in range(0, len(tile), 4):
        i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        for r in range(len(coef)):
            w0 = coef[r, row + i]
            w1 = coef[r, row + i1] if i1 > i else 0.0
            w2 = coef[r, row + i2] if i2 > i1 else 0.0
            w3 = coef[r, row + i3] if i3 > i2 else 0.0
            sum0 = sum1 = sum2 = sum3 = 0.0
            for j in range(np.uintp(tile.shape[1])):
                k0, k1, k2, k3 = tile[i, j], tile[i1, j], tile[i2, j], tile[i3, j]
                value = coef[r, at + j]
                sum0 += k0 * value
                sum1 += k1 * value
                sum2 += k2 * value
                sum3 += k3 * value
                scores[r, at + j] += w0 * k0 + w1 * k1 + w2 * k2 + w3 * k3
            scores[r, row + i] += sum0
            scores[r, row + i1] += sum1 if i1 > i else 0.0
            scores[r, row + i2] += sum2 if i2 > i1 else 0.0
            scores[r, row + i3] += sum3 if i3 > i2 else 0.0


@compiled
def _laplacian(X: Floats, by_column: Floats, start: int, gamma: float, out: Floats) -> None:
    """The rows of X against the columns from ``start``. Coordinates come in fours."""
    at = np.uintp(start)
    width = np.uintp(out.shape[1])
    for i in range(len(X)):
        for j in range(width):
            out[i, j] = 0.0
        for a in range(0, len(by_column), 4):
            x0, x1, x2, x3 = X[i, a], X[i, a + 1], X[i, a + 2], X[i, a + 3]
            for j in range(width):
                first = abs(x0 - by_column[a, at + j]) + abs(x1 - by_column[a + 1, at + j])
                second = abs(x2 - by_column[a + 2, at + j]) + abs(x3 - by_column[a + 3, at + j])
                out[i, j] += first + second
        for j in range(width):
            out[i, j] = exp(-gamma * out[i, j])


@compiled
def _matern(values: Floats) -> None:
    """Overwrite minus the squared distances with the kernel."""
    for i in range(len(values)):
        r = np.sqrt(max(-values[i], 0.0))
        values[i] = (1 + r) * exp(-r)


@compiled
def _gather(matrix: Floats, rows: Ints, columns: Ints, out: Floats) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            out[i, j] = matrix[np.uintp(rows[i]), np.uintp(columns[j])]
