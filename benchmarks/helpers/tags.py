"""Our labels as the (aspect, polarity) tags that a multi-label classifier learns, and back."""

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.classes import CLASSES, NIL, POSITIVE

POLARITIES = len(CLASSES) - POSITIVE


def pair_tags(labels: NDArray[np.int8]) -> list[list[int]]:
    """For each text, the numbers of its pairs. Tags cannot say "unknown", so that has none."""
    return [
        [aspect * POLARITIES + label - POSITIVE for aspect, label in enumerate(row) if label > NIL]
        for row in labels.tolist()
    ]


def as_probabilities(tag_scores: NDArray[np.float32]) -> NDArray[np.float32]:
    """From independent probabilities (texts, aspects * 3) to (texts, aspects, 4)."""
    polarities = tag_scores.reshape(len(tag_scores), -1, POLARITIES)
    mentioned = np.einsum("tap->ta", polarities)[..., None]
    nil = np.maximum(1 - mentioned, 0)
    return np.concatenate([nil, polarities / np.maximum(mentioned, 1)], axis=-1)
