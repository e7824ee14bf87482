"""Arrays that suit the kernels."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from keras_lfm.scoring.engine import Floats

_CACHE_LINE = 64
_WIDEST_VECTOR = 16


def round_up(count: int, multiple: int = _WIDEST_VECTOR) -> int:
    return count + -count % multiple


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """It starts on a cache line, since a vector that lies across two takes twice as long."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    array = aligned_empty(shape, dtype)
    array.fill(0)
    return array


def padded(rows: NDArray[Any], width: int) -> Floats:
    """A float32 copy, with zeros at the end of each row."""
    copy = aligned_zeros((len(rows), width))
    copy[:, : rows.shape[1]] = rows
    return copy
