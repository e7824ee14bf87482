"""From a weight for each word to a few phrases that a person can read."""

import numpy as np
from numpy.typing import NDArray

from keras_lfm.evidence.records import Phrase

MAX_PHRASES = 3
SHARE_OF_HEAVIEST = 0.3
"""A word is evidence if it has this much of the heaviest word's support."""


def choose_phrases(
    text: str, spans: NDArray[np.intp], support: NDArray[np.floating]
) -> tuple[Phrase, ...]:
    """The heaviest runs of words that support a verdict.

    Args:
        text: The original text.
        spans: (words, 2), where each word starts and ends in it.
        support: (words,), how much each speaks for the verdict; negative if against it.
    """
    support = np.maximum(support, 0)
    if not (total := support.sum()):
        return ()
    chosen = support >= SHARE_OF_HEAVIEST * support.max()
    runs = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    phrases = []
    for first, stop in runs.tolist():
        start, end = int(spans[first, 0]), int(spans[stop - 1, 1])
        phrases.append(
            Phrase(text[start:end], start, end, float(support[first:stop].sum() / total))
        )
    return tuple(sorted(phrases, key=lambda phrase: -phrase.weight)[:MAX_PHRASES])
