"""Small pieces that the graph's splitter and tokenizer share."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf


def positions(condition: tf.Tensor) -> tf.Tensor:
    """The indices at which a vector is true."""
    return tf.cast(tf.reshape(tf.where(condition), [-1]), tf.int32)


def owners(splits: tf.Tensor) -> tf.Tensor:
    """For each element of a ragged tensor, its row."""
    return tf.searchsorted(splits, tf.range(splits[-1]), side="right") - 1


def hash_table(values: Mapping[Any, int], key_type: tf.DType) -> tf.lookup.StaticHashTable:
    """A table of int32 that gives 0 for any other key."""
    initializer = tf.lookup.KeyValueTensorInitializer(
        [*values], [*values.values()], key_type, tf.int32
    )
    table = tf.lookup.StaticHashTable(initializer, default_value=0)
    # An eager table leaves None in this global list, and a later ONNX export would warn of it.
    pending = tf.compat.v1.get_collection_ref(tf.compat.v1.GraphKeys.TABLE_INITIALIZERS)
    pending[:] = [operation for operation in pending if operation is not None]
    return table
