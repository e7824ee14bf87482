"""What a network is trained towards: four probabilities for each text and aspect.

A true label is a one among zeros, and an unknown cell is all zeros, so it adds nothing to a loss.
"""

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.classes import CLASSES, NIL, POSITIVE
from keras_lfm.data.examples import Labels

Targets = NDArray[np.float32]


def as_targets(labels: Labels) -> Targets:
    return (labels[..., None] == np.arange(len(CLASSES))).astype(np.float32)


def join_targets(parts: Targets) -> Targets:
    """The targets of a text that consists of the parts along the first axis.

    It is silent on an aspect only if every part is, and the parts that speak share the polarity.
    What is unknown of one part is unknown of the whole.
    """
    silent = parts[..., NIL, None].prod(axis=0)
    polarities = parts[..., POSITIVE:].sum(axis=0)
    polarities *= (1 - silent) / np.maximum(polarities.sum(axis=-1, keepdims=True), 1e-12)
    is_known = parts.any(axis=-1, keepdims=True).all(axis=0)
    return np.concatenate([silent, polarities], axis=-1) * is_known
