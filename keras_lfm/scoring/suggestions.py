"""Which texts to label next: those that the model is unsure of, and that differ from each other."""

from collections.abc import Sequence

import numpy as np

from keras_lfm.scoring.engine import Engine, Floats
from keras_lfm.text.presets import unit_length
from keras_lfm.text.tokenizer import Ids

# Among all texts, the most different would be the outliers: other languages, noise.
_SHORTLIST_FACTOR = 10


def suggest(engine: Engine, sequences: Sequence[Ids], count: int) -> list[int]:
    """Choose up to `count` indices into `sequences`, the most useful first."""
    doubt = entropy(engine.score_ids(sequences))
    shortlist = np.argsort(-doubt, kind="stable")[: _SHORTLIST_FACTOR * count]
    # Only a text with nothing to read leaves no doubt at all.
    shortlist = shortlist[doubt[shortlist] > 0]
    if not len(shortlist):
        return []
    features = engine.pooled([sequences[index] for index in shortlist])
    return shortlist[choose_varied(doubt[shortlist], features, count)].tolist()


def entropy(probabilities: Floats) -> Floats:
    """(texts, aspects, classes) to (texts,), summed over the aspects."""
    return -(probabilities * np.log(np.maximum(probabilities, 1e-12))).sum(axis=(1, 2))


def choose_varied(doubt: Floats, features: Floats, count: int) -> list[int]:
    """Take, in turn, the row with the most doubt times distance from the nearest one taken."""
    # Pooled features are never negative, so without centring all would point much the same way.
    directions = unit_length(features - features.mean(axis=0))
    distance = np.ones(len(doubt), np.float32)
    chosen: list[int] = []
    for _ in range(min(count, len(doubt))):
        worth = doubt * distance
        worth[chosen] = -np.inf
        chosen.append(int(worth.argmax()))
        distance = np.minimum(distance, 1 - directions @ directions[chosen[-1]])
    return chosen
