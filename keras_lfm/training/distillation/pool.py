"""Which of the unlabelled texts the teacher gets to label."""

import heapq
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from keras_lfm.classes import POSITIVE
from keras_lfm.data.fingerprints import Fingerprints, fingerprint
from keras_lfm.training.targets import Targets

_SCORED_AT_ONCE = 10_000
_WORTH_OF_SILENCE = 0.02


def sample_pool(
    batches: Iterable[Sequence[str]], count: int, barred: Fingerprints, seed: int
) -> list[str]:
    """Up to `count` different texts, in random order, from a stream of any length.

    Those with the highest scrambled fingerprints stay. Repeats share theirs, so a text that occurs
    a thousand times has no better chance than any other.
    """
    mask, odd_factor = np.random.default_rng(seed).integers(2**64, size=2, dtype=np.uint64) | 1
    heap: list[int] = []
    kept: dict[int, str] = {}
    for texts in batches:
        prints = fingerprint(texts)
        ranks = ((prints ^ mask) * odd_factor).tolist()
        for text, rank, is_barred in zip(texts, ranks, np.isin(prints, barred), strict=True):
            is_full = len(heap) == count
            if is_barred or (is_full and rank < heap[0]) or rank in kept or not text.strip():
                continue
            kept[rank] = text
            heapq.heappush(heap, rank)
            if is_full:
                del kept[heapq.heappop(heap)]
    return [kept[rank] for rank in sorted(kept, reverse=True)]


def prefer_rare_opinions(
    texts: Sequence[str], count: int, predict: Callable[[Sequence[str]], Targets], seed: int
) -> list[str]:
    """Draw `count` texts, each by the number and rarity of the opinions that `predict` finds in it.

    Most reviews praise the food, and the ten-thousandth of those teaches nothing.
    """
    if len(texts) <= count:
        return list(texts)
    frequency = predict(texts[:_SCORED_AT_ONCE])[..., POSITIVE:].mean(axis=0)
    rarity = (frequency + 1 / _SCORED_AT_ONCE) ** -0.5
    worth = np.concatenate(
        [
            (predict(texts[start : start + _SCORED_AT_ONCE])[..., POSITIVE:] * rarity).sum((1, 2))
            for start in range(0, len(texts), _SCORED_AT_ONCE)
        ]
    )
    worth += _WORTH_OF_SILENCE * worth.mean() + 1e-9
    # The first to ring of clocks that run at these rates are a sample in proportion to them.
    order = np.argsort(np.random.default_rng(seed).exponential(size=len(texts)) / worth)
    return [texts[index] for index in order[:count]]
