"""Bootstrap intervals for the scores.

Texts that add the same to a score are interchangeable, so their kinds are drawn instead of the
texts themselves, and the cost does not grow with their number.
"""

import numpy as np

from keras_lfm.classes import NIL, UNKNOWN
from keras_lfm.metrics.intervals import Counts, Estimates, Floats, draw_shares, from_draws, ratio
from keras_lfm.metrics.scores import Labels

_DRAWS = 4000
# The pairs that are right, given and true in a hit, a wrong polarity, a false alarm and a miss.
_SINGLE_OUTCOMES = np.array([[1, 1, 1], [0, 1, 1], [0, 1, 0], [0, 0, 1]])


def bootstrap_scores(gold: Labels, predicted: Labels, seed: int = 0) -> Estimates:
    """Precision, recall and F1 over the (aspect, polarity) pairs of arrays (texts, aspects).

    A text's pairs are drawn together, since its errors tend to come together.
    """
    wanted = gold > NIL
    given = (predicted > NIL) & (gold != UNKNOWN)
    per_text = np.stack([wanted & (gold == predicted), given, wanted], axis=-1).sum(1)
    # The single outcomes are always among the kinds, so that the imaginary text can be any of them.
    kinds, counts = np.unique(
        np.concatenate([per_text[per_text.any(1)], _SINGLE_OUTCOMES]), axis=0, return_counts=True
    )
    counts -= (kinds[:, None] == _SINGLE_OUTCOMES).all(-1).any(-1)
    draws = draw_shares(counts, _DRAWS, np.random.default_rng(seed))
    return from_draws(_scores(counts @ kinds), _scores(draws @ kinds))


def _scores(pairs: Counts | Floats) -> Floats:
    right, given, wanted = np.moveaxis(pairs, -1, 0)
    scores = [ratio(right, given), ratio(right, wanted), ratio(2 * right, given + wanted)]
    return np.stack(scores, axis=-1)
