"""Running a network over texts of any number and length."""

from collections.abc import Sequence

import keras
import numpy as np
from numpy.typing import NDArray

from keras_lfm.models.devices import shareable_rows
from keras_lfm.text.padding import batch_rows, pad, plan_batches
from keras_lfm.text.tokenizer import Ids

_BATCH_SIZE = 128


def predict_ids(model: keras.Model, sequences: Sequence[Ids]) -> NDArray[np.float32]:
    """Probabilities of shape (texts, aspects, 4), in the order of `sequences`."""
    probabilities = np.empty((len(sequences), *model.output_shape[1:]), np.float32)
    for indices, length in plan_batches(sequences, _BATCH_SIZE):
        # A last batch is filled up to a power of two, which keeps the shapes few.
        rows = min(1 << (len(indices) - 1).bit_length(), batch_rows(length, _BATCH_SIZE))
        batch = pad([sequences[index] for index in indices], shareable_rows(rows), length)
        probabilities[indices] = model.predict_on_batch(batch)[: len(indices)]
    return probabilities
