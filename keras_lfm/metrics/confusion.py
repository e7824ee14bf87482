"""What was taken for what."""

import numpy as np

from keras_lfm.classes import CLASSES, UNKNOWN
from keras_lfm.metrics.intervals import Counts
from keras_lfm.metrics.scores import Labels


def confusion_matrices(gold: Labels, predicted: Labels) -> Counts:
    """Counts of shape (aspects, true class, predicted class). Unknown labels are left out."""
    matrices = np.zeros((gold.shape[1], len(CLASSES), len(CLASSES)), np.int64)
    rows, aspects = np.nonzero(gold != UNKNOWN)
    np.add.at(matrices, (aspects, gold[rows, aspects], predicted[rows, aspects]), 1)
    return matrices
