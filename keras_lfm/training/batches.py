"""The stream of batches that `model.fit` reads."""

from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np

from keras_lfm.models.devices import shareable_rows
from keras_lfm.text.padding import batch_rows, pad, plan_batches
from keras_lfm.text.tokenizer import Ids
from keras_lfm.training.targets import Targets


class Batches:
    """Endless length-bucketed (ids, targets) batches, shuffled anew in each epoch."""

    def __init__(
        self, sequences: Sequence[Ids], targets: Targets, batch_size: int, seed: int
    ) -> None:
        self._sequences = sequences
        self._targets = targets
        self._batch_size = batch_size
        self._seed = seed
        self.steps_per_epoch = len(plan_batches(sequences, batch_size))

    def __iter__(self) -> Iterator[tuple[Ids, Targets]]:
        rng = np.random.default_rng(self._seed)
        while True:
            for indices, length in plan_batches(self._sequences, self._batch_size, rng):
                # Rows that only fill the batch up are unknown, so they add nothing to the loss.
                wanted = batch_rows(length, self._batch_size)
                rows = shareable_rows(wanted)
                targets = np.zeros((rows, *self._targets.shape[1:]), np.float32)
                # The loss is a mean over the rows, of which more devices may need more.
                targets[: len(indices)] = self._targets[indices] * (rows / wanted)
                yield pad([self._sequences[index] for index in indices], rows, length), targets

    def for_fit(self) -> Any:
        if keras.config.backend() != "tensorflow":
            return iter(self)
        # Left to itself, Keras would take a length that the first two batches share as fixed.
        import tensorflow as tf

        signature = (
            tf.TensorSpec((None, None), tf.int32),
            tf.TensorSpec((None, *self._targets.shape[1:]), tf.float32),
        )
        return tf.data.Dataset.from_generator(self.__iter__, output_signature=signature)
