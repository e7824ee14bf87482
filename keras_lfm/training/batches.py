"""The stream of batches that `model.fit` reads."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_lfm.models.devices import shareable_rows
from keras_lfm.text.padding import batch_rows, pad, plan_batches
from keras_lfm.text.tokenizer import Ids
from keras_lfm.training.joining import Joiner
from keras_lfm.training.targets import Targets


class Batches:
    """Endless length-bucketed (ids, targets) batches, shuffled and joined anew in each pass."""

    def __init__(
        self,
        sequences: Sequence[Ids],
        targets: Targets,
        batch_size: int,
        seed: int,
        join: Joiner | None = None,
    ) -> None:
        self._sequences, self._targets, self._join = sequences, targets, join
        self._batch_size = batch_size
        self._rng = np.random.default_rng(seed)
        self._plan: list[tuple[Sequence[Ids], Targets, NDArray[np.intp], int]] = []
        self._add_pass()
        self.steps_per_epoch = len(self._plan)

    def __iter__(self) -> Iterator[tuple[Ids, Targets]]:
        return (self._batch(step) for step in count())

    def for_fit(self) -> Any:
        if keras.config.backend() != "tensorflow":
            return iter(self)
        # Left to itself, Keras would take a length that the first two batches share as fixed. And
        # `from_generator` retunes malloc for the whole process, which then loses a quarter of its
        # time to page faults.
        import tensorflow as tf

        def fetch(step: Any) -> tuple[Any, Any]:
            ids, targets = tf.numpy_function(self._batch, [step], (tf.int32, tf.float32))
            ids.set_shape((None, None))
            targets.set_shape((None, *self._targets.shape[1:]))
            return ids, targets

        return tf.data.Dataset.counter().map(fetch)

    def _batch(self, step: int) -> tuple[Ids, Targets]:
        while step >= len(self._plan):
            self._add_pass()
        sequences, of_pass, indices, length = self._plan[step]
        # Rows that only fill the batch up are unknown, so they add nothing to the loss.
        wanted = batch_rows(length, self._batch_size)
        rows = shareable_rows(wanted)
        targets = np.zeros((rows, *self._targets.shape[1:]), np.float32)
        # The loss is a mean over the rows, of which more devices may need more.
        targets[: len(indices)] = of_pass[indices] * (rows / wanted)
        return pad([sequences[index] for index in indices], rows, length), targets

    def _add_pass(self) -> None:
        sequences, targets = self._sequences, self._targets
        if self._join:
            sequences, targets = self._join(sequences, targets, self._rng)
        batches = plan_batches(sequences, self._batch_size, self._rng)
        self._plan += [(sequences, targets, *batch) for batch in batches]
