"""The embedding and the convolutions as one table: what each token adds to its neighbours.

A token's row has five parts, for when it stands at -1, 0, +1, +2 and -2 from the position whose
features are summed. The last two leave out the n-gram sizes that do not reach so far. The bias is
in the part for 0, and padding's row is all zeros.
"""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_lfm.scoring import cache
from keras_lfm.scoring.kernels.arrays import Floats, round_up
from keras_lfm.scoring.kernels.products import Dense

LARGEST_FEATURE = 16_383
"""In an int16 table. One bit more would have to be taken from attention's weights."""

_LAYOUT = 1  # Raise it with any change to what a table holds: it is part of the cached name.
_OFFSETS = (-1, 0, 1, 2, -2)
_TOKENS_AT_ONCE = 960
_WORTH_CACHING_BYTES = 4 * 1024**2


class Table(NamedTuple):
    """The rows, and how to read them.

    Attributes:
        rows: (V, the five parts), float32 or int16.
        steps: (D in whole vectors,), what 1 stands for in each feature.
        start_of_4: The first feature of the part for +2, at the start of a vector.
        start_of_5: The same for -2.
    """

    rows: NDArray[Any]
    steps: Floats
    start_of_4: int
    start_of_5: int


def open_table(
    embeddings: Floats, kernels: Sequence[Floats], biases: Sequence[Floats], *, quantised: bool
) -> Table:
    """From the cache, or else built. `kernels` and `biases` are those of the sizes 3, 4 and 5."""
    num_kernels = len(biases[0])
    width = round_up(3 * num_kernels)
    starts = [0, 0, 0, *(round_up(size * num_kernels + 1) - round_up(1) for size in (1, 2))]
    feature_of_column = np.concatenate([np.arange(start, width) for start in starts])
    dtype = np.dtype(np.int16 if quantised else np.float32)
    size = len(embeddings) * len(feature_of_column) * dtype.itemsize

    def float_rows() -> Iterator[Floats]:
        convolve = Dense(_taps(kernels, width, starts))
        for start in range(0, len(embeddings), _TOKENS_AT_ONCE):
            rows = convolve(embeddings[start : start + _TOKENS_AT_ONCE])
            rows[:, width : width + 3 * num_kernels] += np.concatenate(biases)
            if start == 0:
                rows[0] = 0
            yield rows

    def build() -> Iterator[bytes]:
        steps = np.ones(width, np.float32)
        if quantised:
            # The rows are made twice, since keeping them would take several times the memory.
            largest = np.max([abs(rows).max(axis=0) for rows in float_rows()], axis=0)
            bounds = np.bincount(feature_of_column, largest)
            # Each of the five parts may be rounded up by a half.
            steps[:] = np.maximum(bounds / (LARGEST_FEATURE - 3), 1e-30)
        for rows in float_rows():
            stored = np.rint(rows / steps[feature_of_column]) if quantised else rows
            yield stored.astype(dtype, copy=False).tobytes()
        yield steps.tobytes()

    if size < _WORTH_CACHING_BYTES:
        content = cache.in_memory(build)
    else:
        content = cache.fetch("table", f"{dtype}-{_digest([embeddings, *kernels, *biases])}", build)
    rows = np.frombuffer(content[:size], dtype).reshape(len(embeddings), -1)
    return Table(rows, np.frombuffer(content[size:], np.float32), *starts[3:])


def _taps(kernels: Sequence[Floats], width: int, starts: Sequence[int]) -> Floats:
    """(E, the five parts): from a token's vector to its row."""
    _, channels, num_kernels = kernels[0].shape
    taps = {offset: np.zeros((channels, width), np.float32) for offset in _OFFSETS}
    for index, kernel in enumerate(kernels):
        for offset, tap in enumerate(kernel, -((len(kernel) - 1) // 2)):
            taps[offset][:, index * num_kernels : (index + 1) * num_kernels] = tap
    return np.hstack([tap[:, start:] for tap, start in zip(taps.values(), starts, strict=True)])


def _digest(arrays: Sequence[Floats]) -> str:
    digest = hashlib.sha256(repr((_LAYOUT, [array.shape for array in arrays])).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]
