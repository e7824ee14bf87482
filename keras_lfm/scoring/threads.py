"""Sharing texts out among threads."""

import os
from collections.abc import Callable, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

# In characters. A chunk is some milliseconds of work, on arrays that stay in the processor's cache.
_CHUNK_COST = 100_000
_COST_OF_A_TEXT = 100
# A big call has chunks enough to share, and longer ones make threads wait for the GIL less often.
_ENOUGH_CHUNKS, _MOST_GROWTH = 48, 4


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def plan_chunks(texts: Sequence[Sized]) -> list[slice]:
    """Runs of texts that take about equally long."""
    if len(texts) < 2:
        return [slice(0, 1)] * len(texts)
    costs = np.fromiter(map(len, texts), np.int64, len(texts)) + _COST_OF_A_TEXT
    size = np.clip(costs.sum() // _ENOUGH_CHUNKS, _CHUNK_COST, _MOST_GROWTH * _CHUNK_COST)
    ends = np.flatnonzero(np.diff(costs.cumsum() // size)) + 1
    return [slice(*pair) for pair in pairwise([0, *ends.tolist(), len(texts)])]


def run_chunks(work: Callable[[slice], None], chunks: Sequence[slice], threads: int | None) -> None:
    """The threads end with the call, so there is no pool for a fork to leave broken."""
    if len(chunks) < 2 or (count := threads or usable_cores()) == 1:
        for chunk in chunks:
            work(chunk)
        return
    with ThreadPoolExecutor(count, thread_name_prefix="scorer") as pool:
        list(pool.map(work, chunks))
