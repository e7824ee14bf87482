"""A TFDS dataset as the batches that a model from `build_model` takes."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from keras_lfm.data.tfds.records import examples_from_dataset
from keras_lfm.errors import SettingsError

_NARROWEST_BATCH = 32


def encode_batches(
    dataset: tf.data.Dataset,
    encode: Callable[[list[str]], Sequence[NDArray[np.int32]]],
    *,
    batch_size: int = 32,
    shuffle: bool = False,
    seed: int = 0,
) -> tf.data.Dataset:
    """Turn records into `(ids, labels)` batches, which Keras takes on every backend.

    Args:
        dataset: Records from one of these builders.
        encode: Gives each text's token ids, as `vocabulary.tokenizer.encode` does.
        batch_size: Texts in a batch. The last batch may have fewer.
        shuffle: Whether to draw a new order for each epoch. Otherwise it is the files' order.
        seed: The seed of those orders.

    Returns:
        int32 ids (batch, length), padded with 0, and int32 labels (batch, aspects), -1 for unknown.
    """
    if batch_size < 1:
        raise SettingsError(f"batch_size must be at least 1. Received: {batch_size}")
    examples = examples_from_dataset(dataset)
    encoded = encode(examples.texts)
    lengths = [len(each) for each in encoded]
    ids = tf.RaggedTensor.from_row_lengths(np.concatenate(encoded).astype(np.int32), lengths)
    labels = tf.constant(examples.labels, tf.int32)
    # JAX compiles once for each shape, so a batch's width is a power of two.
    widths = tf.constant([max(_NARROWEST_BATCH, 1 << (n - 1).bit_length()) for n in lengths])

    def gather(rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        shape = tf.stack([tf.size(rows), tf.reduce_max(tf.gather(widths, rows))])
        return tf.gather(ids, rows).to_tensor(shape=shape), tf.gather(labels, rows)

    order = tf.data.Dataset.range(len(examples))
    if shuffle:
        order = order.shuffle(len(examples), seed=seed)
    return order.batch(batch_size).map(gather)
