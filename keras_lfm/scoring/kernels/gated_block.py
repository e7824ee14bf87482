"""The usual block, in which each chunk is gated by its own two supports.

Its result, v + W e, is linear in v and e. So the kernel stops at e, and W is folded into the head.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_lfm.scoring.engine import Floats
from keras_lfm.scoring.kernels.arrays import aligned_zeros, round_up
from keras_lfm.scoring.kernels.compiler import Kernel, helper
from keras_lfm.scoring.kernels.products import TILE, Matrix, multiply, pack
from keras_lfm.scoring.kernels.simd import (
    FLOAT_LANES,
    fill,
    load,
    maximum,
    multiply_add,
    store,
    store_floats,
    total,
)
from keras_lfm.scoring.network import BlockWeights

_RELATIONS = ("cosine", "dot", "sigmoid")
_COSINE, _DOT, _SIGMOID = range(len(_RELATIONS))
_ACTIVATION_FLOORS = {"relu": 0.0, "linear": -math.inf}

# Rows and columns of this length fit int16, and by Cauchy-Schwarz their products fit int32.
_LENGTH = 32_000


class GatedBlock:
    """Takes rows that start with v, and writes e after it."""

    @staticmethod
    def covers(block: BlockWeights) -> bool:
        return (
            block.relation in _RELATIONS
            and block.pairing == "matched"
            and block.basis is None
            and block.activation in _ACTIVATION_FLOORS
        )

    def __init__(self, block: BlockWeights, *, quantised: bool) -> None:
        self._block = block
        self._start = round_up(block.width)
        # The last chunk's last vector is stored whole.
        self.width = self._start + round_up(block.width + -block.chunk_size % FLOAT_LANES)
        is_linear = block.views.ndim == 2
        weights = block.views if is_linear else np.zeros((1, 0), np.float32)
        steps = np.linalg.norm(weights.astype(float), axis=0) / _LENGTH if quantised else None
        self._projection = pack(weights, steps)
        self._selection = (block.views[:0, 0] if is_linear else block.views).astype(np.uint32)
        self._in_chunk = (np.arange(round_up(block.chunk_size)) < block.chunk_size).astype("f4")

    def fold(self, head: NDArray[Any]) -> NDArray[Any]:
        """The weights that give from v and e what `head` gives from the block's result."""
        block = self._block
        # Not `@`, which would wake BLAS's threads and let their number touch the last digits.
        kernels = block.merge.reshape(-1, *block.merge.shape[-2:])
        pieces = np.einsum("ced,cdk->cek", kernels, head.reshape(len(kernels), -1, head.shape[1]))
        folded = np.zeros((self.width, head.shape[1]))
        folded[: block.width] = head
        folded[self._start : self._start + block.width] = pieces.reshape(head.shape)
        return folded

    def __call__(self, rows: Floats) -> Floats:
        """Returns the length of each text's shortest support under a cosine; infinite if none."""
        block, tile = self._block, min(TILE, len(rows))
        shortest = np.empty(len(rows), np.float32)
        _gate(
            aligned_zeros((tile, self._start), self._projection.panels.dtype),
            np.zeros(tile, np.float32),
            aligned_zeros((tile, round_up(3 * block.width + 2 * 3 * FLOAT_LANES))),
            self._projection,
            self._selection,
            self._in_chunk,
            (block.num_chunks, block.chunk_size, _RELATIONS.index(block.relation)),
            _ACTIVATION_FLOORS[block.activation],
            rows,
            shortest,
        )
        return shortest


@Kernel
def _gate(
    scaled: NDArray[Any],
    units: Floats,
    views: Floats,
    projection: Matrix,
    selection: NDArray[np.uint32],
    in_chunk: Floats,
    form: tuple[int, int, int],
    floor: float,
    rows: Floats,
    shortest: Floats,
) -> None:
    for start in range(0, len(rows), TILE):
        count = min(TILE, len(rows) - start)
        for row in range(count):
            pooled, own_views = rows[start + row], views[row]
            if len(selection):
                units[row] = 1
                for column in range(len(selection)):
                    own_views[column] = pooled[selection[column]]
            else:
                units[row] = _scale(pooled, scaled[row])
        multiply(scaled, count, projection, views)
        for row in range(count):
            encodings = rows[start + row][scaled.shape[1] :]
            shortest[start + row] = _relate(
                views[row], units[row], in_chunk, form, floor, encodings
            )


@helper
def _scale(pooled: Floats, scaled: NDArray[Any]) -> Any:
    """Bring v to the length that uses all of int16, and return what 1 then stands for."""
    squares = fill(0)
    for column in range(0, len(scaled), FLOAT_LANES):
        squares = multiply_add(squares, load(pooled, column), load(pooled, column))
    unit = np.float32(max(math.sqrt(total(squares)), 1e-15) / _LENGTH)
    for column in range(0, len(scaled), FLOAT_LANES):
        store_floats(scaled, column, load(pooled, column) * fill(1 / unit))
    return unit


@helper
def _relate(
    views: Floats,
    unit: Any,
    in_chunk: Floats,
    form: tuple[int, int, int],
    floor: float,
    encodings: Floats,
) -> float:
    least_squares = math.inf
    num_chunks, size, relation = form
    width, squared_unit = num_chunks * size, np.float64(unit) * unit
    for column in range(len(encodings) - 2 * FLOAT_LANES, len(encodings), FLOAT_LANES):
        store(encodings, column, fill(0))  # the padding
    for chunk in range(num_chunks):
        start = chunk * size
        ab = aa = bb = fill(0)
        for column in range(0, size, FLOAT_LANES):
            a = load(views, start + column) * load(in_chunk, column)
            b = load(views, width + start + column) * load(in_chunk, column)
            ab, aa, bb = multiply_add(ab, a, b), multiply_add(aa, a, a), multiply_add(bb, b, b)
        weight = total(ab) * squared_unit
        if relation == _COSINE:
            squares_a, squares_b = total(aa) * squared_unit, total(bb) * squared_unit
            least_squares = min(least_squares, squares_a, squares_b)
            weight /= math.sqrt(max(squares_a, 1e-12) * max(squares_b, 1e-12))
        else:
            weight /= math.sqrt(size)
        if relation == _SIGMOID:
            weight = 1 / (1 + math.exp(-weight))
        # What spills over a chunk's end is zero, and the next chunk writes over it.
        for column in range(0, size, FLOAT_LANES):
            values = load(views, 2 * width + start + column) * load(in_chunk, column)
            store(encodings, start + column, maximum(values * fill(weight * unit), fill(floor)))
    return math.sqrt(least_squares)
