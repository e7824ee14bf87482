"""Rectangular batches from texts of any length, in few shapes, since JAX compiles once for each."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int32]
Offsets = NDArray[np.int64]
"""(texts + 1,): where each text starts in one long array, and where the last one ends."""

MAX_BATCH_TOKENS = 16_384
"""Long texts get fewer neighbours, so that one of them does not multiply a batch's memory."""

_SHORTEST = 16


def bucket_length(length: int) -> int:
    """The least of 16, 24, 32, 48, 64, 96... that holds `length` tokens."""
    if length <= _SHORTEST:
        return _SHORTEST
    power = 1 << (length - 1).bit_length()
    return power * 3 // 4 if length <= power * 3 // 4 else power


def batch_rows(length: int, batch_size: int) -> int:
    """How many texts of `length` tokens go in one batch."""
    return max(1, min(batch_size, MAX_BATCH_TOKENS // length))


def plan_batches(
    sequences: Sequence[Ids], batch_size: int, rng: np.random.Generator | None = None
) -> list[tuple[NDArray[np.intp], int]]:
    """Each batch's indices into `sequences`, and its padded length.

    Texts of similar length go together. `rng` shuffles texts within a bucket and the batches'
    order, and does not change the number or the shapes of the batches.
    """
    lengths = np.array([bucket_length(len(ids)) for ids in sequences], np.intp)
    order = np.arange(len(lengths)) if rng is None else rng.permutation(len(lengths))
    order = order[np.argsort(-lengths[order], kind="stable")]
    batches = []
    while len(order):
        length = int(lengths[order[0]])
        rows = batch_rows(length, batch_size)
        batches.append((order[:rows], length))
        order = order[rows:]
    if rng is not None:
        batches = [batches[index] for index in rng.permutation(len(batches))]
    return batches


def pad(sequences: Sequence[Ids], rows: int, length: int) -> Ids:
    """An array of (rows, length) that starts with `sequences` and is otherwise padding."""
    batch = np.zeros((rows, length), np.int32)
    for row, ids in enumerate(sequences):
        batch[row, : len(ids)] = ids
    return batch


def join_ids(sequences: Sequence[Ids]) -> tuple[Ids, Offsets]:
    """Put the texts' ids end to end."""
    offsets = np.cumsum([0, *map(len, sequences)], dtype=np.int64)
    return np.concatenate([np.zeros(0, np.int32), *sequences], dtype=np.int32), offsets
