"""Matrix products, in float32 or in int16, which takes half the time.

A row's result depends on that row alone. BLAS gives no such promise, has no int16, and starts
threads of its own.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_lfm.scoring.engine import Floats
from keras_lfm.scoring.kernels.arrays import aligned_zeros, padded, round_up
from keras_lfm.scoring.kernels.compiler import Kernel, helper
from keras_lfm.scoring.kernels.simd import (
    FLOAT_LANES,
    as_floats,
    lanes,
    load,
    multiply_add,
    spread,
    store,
    zero_sums,
)

PANEL = 3 * FLOAT_LANES
"""Columns that are summed at once, for three rows: nine sums, of AVX2's sixteen registers."""

TILE = 48
"""Rows that go through all the panels together, and stay in the processor's cache meanwhile."""


class Matrix(NamedTuple):
    """The right side of a product.

    Attributes:
        panels: (columns / PANEL, depth x PANEL), in the order in which they are read.
        scales: (columns,), what each column's sums are multiplied by.
    """

    panels: NDArray[Any]
    scales: Floats


def pack(weights: NDArray[Any], steps: NDArray[Any] | None = None, panel: int = PANEL) -> Matrix:
    """`weights` in float32, or in int16 as multiples of each column's step."""
    depth, columns = round_up(len(weights)), round_up(weights.shape[1], panel)
    scales = np.ones(columns, np.float32)
    if steps is not None:
        scales[: len(steps)] = np.maximum(steps, 1e-30)
        weights = np.rint(weights / scales[: len(steps)])
    filled = np.zeros((depth, columns), np.float32 if steps is None else np.int16)
    filled[: len(weights), : weights.shape[1]] = weights
    together = 4 // filled.itemsize
    panels = aligned_zeros((columns // panel, depth * panel), filled.dtype)
    by_panel = filled.reshape(depth // together, together, len(panels), panel)
    panels[:] = by_panel.transpose(2, 0, 3, 1).reshape(panels.shape)
    return Matrix(panels, scales)


def steps_for(weights: NDArray[Any], largest: int) -> NDArray[Any]:
    """Find the finest that fit int16, and with which no inputs from 0 to `largest` overflow."""
    one_sign = np.maximum(weights.clip(min=0).sum(axis=0), -weights.clip(max=0).sum(axis=0))
    room = (2**31 - 1) / largest
    # Rounding at most doubles a weight.
    room = max(room - len(weights) / 2, room / 2)
    return np.maximum(abs(weights).max(axis=0) / 32_000, one_sign / room * 1.001)


class Dense:
    """rows @ weights in float32, for use from Python."""

    def __init__(self, weights: NDArray[Any]) -> None:
        self._depth, self._columns = round_up(len(weights)), weights.shape[1]
        self._matrix = pack(weights)

    def __call__(self, rows: Floats) -> Floats:
        products = aligned_zeros((len(rows), len(self._matrix.scales)))
        _multiply_all(padded(rows, self._depth), self._matrix, products)
        return products[:, : self._columns]


@Kernel
def _multiply_all(rows: Floats, matrix: Matrix, products: Floats) -> None:
    for start in range(0, len(rows), TILE):
        multiply(rows[start:], min(TILE, len(rows) - start), matrix, products[start:])


@helper
def multiply(rows: NDArray[Any], count: int, matrix: Matrix, products: Floats) -> None:
    """products[:count] = rows[:count] @ matrix. Both may be wider than the matrix needs."""
    panels, scales = matrix
    width, stride = lanes(panels), products.shape[1]
    together = width // FLOAT_LANES
    for panel in range(len(panels)):
        weights, column = panels[panel], panel * PANEL
        for a in range(0, count, 3):
            # Past the end, the last row is simply done again.
            b, c = min(a + 1, count - 1), min(a + 2, count - 1)
            row_a, row_b, row_c = rows[a], rows[b], rows[c]
            a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = zero_sums(panels)
            for pair in range(len(weights) // (6 * width)):
                # Two steps a turn: the loop's own instructions would otherwise set the pace.
                for second in range(2):
                    step = 2 * pair + second
                    w, at = _load_step(weights, step), step * together
                    a0, a1, a2 = _add_row(a0, a1, a2, spread(row_a, at), w)
                    b0, b1, b2 = _add_row(b0, b1, b2, spread(row_b, at), w)
                    c0, c1, c2 = _add_row(c0, c1, c2, spread(row_c, at), w)
            _store_row(products, a * stride, column, scales, a0, a1, a2)
            _store_row(products, b * stride, column, scales, b0, b1, b2)
            _store_row(products, c * stride, column, scales, c0, c1, c2)


@helper
def multiply_sparse(
    row: NDArray[Any], steps: NDArray[np.uint32], matrix: Matrix, panel: int, products: Floats
) -> None:
    """One panel of row @ matrix. `steps` lists the row's four-byte words that are not zero."""
    if panel < len(matrix.panels):
        weights = matrix.panels[panel]
        together = lanes(weights) // FLOAT_LANES
        s0 = s1 = s2 = zero_sums(weights)
        for index in range(len(steps)):
            step = np.int64(steps[index])
            factor = spread(row, step * together)
            s0, s1, s2 = _add_row(s0, s1, s2, factor, _load_step(weights, step))
        _store_row(products, 0, panel * PANEL, matrix.scales, s0, s1, s2)


@helper
def _load_step(weights: NDArray[Any], step: int) -> Any:
    width = lanes(weights)
    start = 3 * step * width
    return load(weights, start), load(weights, start + width), load(weights, start + 2 * width)


@helper
def _add_row(s0: Any, s1: Any, s2: Any, factor: Any, weights: Any) -> Any:
    w0, w1, w2 = weights
    return multiply_add(s0, factor, w0), multiply_add(s1, factor, w1), multiply_add(s2, factor, w2)


@helper
def _store_row(
    products: Floats, row: int, column: int, scales: Floats, s0: Any, s1: Any, s2: Any
) -> None:
    for sums in (s0, s1, s2):
        store(products, row + column, as_floats(sums) * load(scales, column))
        column += FLOAT_LANES
