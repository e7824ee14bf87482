"""The embedding and the convolutions as one table: what each token adds to its neighbours.

A token's row has five parts, for when it stands at -1, 0, +1, +2 and -2 from the position whose
features are summed. The last two leave out the n-gram sizes that do not reach so far. The bias is
in the part for 0, and padding's row is all zeros.
"""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_lfm.scoring import cache
from keras_lfm.scoring.engine import Floats
from keras_lfm.scoring.kernels.arrays import round_up
from keras_lfm.scoring.kernels.products import Dense

LARGEST_FEATURE = 16_383
"""In an int16 table. One bit more would have to be taken from attention's weights."""

_LAYOUT = 1  # Raise it with any change to what a table holds: it is part of the cached name.
_OFFSETS = (-1, 0, 1, 2, -2)
_TOKENS_AT_ONCE = 960
_WORTH_CACHING_BYTES = 4 * 1024**2


class TokenTable(NamedTuple):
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


class TableBuilder:
    """`kernels` and `biases` are those of the sizes 3, 4 and 5."""

    def __init__(
        self,
        embeddings: Floats,
        kernels: Sequence[Floats],
        biases: Sequence[Floats],
        *,
        cached: bool = True,
    ) -> None:
        self._cached = cached
        self._sources = [embeddings, *kernels, *biases]
        self._embeddings, self._bias = embeddings, np.concatenate(biases)
        self._width = round_up(len(self._bias))
        # The vectors that hold the first features of the sizes 4 and 5.
        self._starts = [round_up(len(biases[0]) * sizes + 1) - round_up(1) for sizes in (1, 2)]
        starts = [0, 0, 0, *self._starts]
        self._feature_of_column = np.concatenate([np.arange(at, self._width) for at in starts])
        self._convolve = Dense(_taps(kernels, self._width, starts))

    def open(self, *, quantised: bool) -> TokenTable:
        """The whole table: from the cache, or else built."""
        dtype = np.dtype(np.int16 if quantised else np.float32)
        size = len(self._embeddings) * len(self._feature_of_column) * dtype.itemsize
        build = partial(self._build, dtype)
        if not self._cached or size < _WORTH_CACHING_BYTES:
            content = cache.in_memory(build)
        else:
            content = cache.fetch("table", f"{dtype}-{_digest(self._sources)}", build)
        rows = np.frombuffer(content[:size], dtype).reshape(len(self._embeddings), -1)
        return TokenTable(rows, np.frombuffer(content[size:], np.float32), *self._starts)

    def excerpt(self, tokens: NDArray[Any]) -> TokenTable:
        """A float32 table with only the rows of `tokens`, of which the first must be padding."""
        rows, steps = np.ascontiguousarray(self._rows(tokens)), np.ones(self._width, np.float32)
        # To Numba, arrays that can be written are another type than those from the cache.
        rows.flags.writeable = steps.flags.writeable = False
        return TokenTable(rows, steps, *self._starts)

    def _build(self, dtype: np.dtype[Any]) -> Iterator[bytes]:
        tokens = np.arange(len(self._embeddings))
        groups = np.split(tokens, range(_TOKENS_AT_ONCE, len(tokens), _TOKENS_AT_ONCE))
        steps = np.ones(self._width, np.float32)
        if dtype == np.int16:
            # The rows are made twice, since keeping them would take several times the memory.
            largest = np.max([abs(self._rows(group)).max(axis=0) for group in groups], axis=0)
            bounds = np.bincount(self._feature_of_column, largest)
            # Each of the five parts may be rounded up by a half.
            steps[:] = np.maximum(bounds / (LARGEST_FEATURE - 3), 1e-30)
        for rows in map(self._rows, groups):
            stored = np.rint(rows / steps[self._feature_of_column]) if dtype == np.int16 else rows
            yield stored.astype(dtype, copy=False).tobytes()
        yield steps.tobytes()

    def _rows(self, tokens: NDArray[Any]) -> Floats:
        rows = self._convolve(self._embeddings[tokens])
        rows[:, self._width : self._width + len(self._bias)] += self._bias
        rows[tokens == 0] = 0
        return rows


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
