"""Running the network inside a graph on texts of any number and length."""

import keras
import tensorflow as tf

from keras_lfm.text.padding import MAX_BATCH_TOKENS

_SHORTEST = 32  # Below this, another pass through the network costs more than the padding.


def predict_ragged(model: keras.Model, ids: tf.RaggedTensor) -> tf.Tensor:
    """Probabilities of shape (texts, aspects, 4), in the order of `ids`.

    Texts go through the network longest first, in groups of similar length and of at most
    `MAX_BATCH_TOKENS`, so that one long text does not multiply the batch's memory.
    """
    count = tf.cast(ids.nrows(), tf.int32)
    lengths, order = tf.math.top_k(tf.cast(ids.row_lengths(), tf.int32), count)

    def predict_group(start: tf.Tensor, groups: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        longest = tf.maximum(lengths[start], _SHORTEST)
        similar = tf.math.count_nonzero(
            2 * tf.maximum(lengths[start:], _SHORTEST) > longest, dtype=tf.int32
        )
        end = start + tf.clip_by_value(MAX_BATCH_TOKENS // longest, 1, similar)
        padded = tf.ensure_shape(tf.gather(ids, order[start:end]).to_tensor(), [None, None])
        return end, groups.write(groups.size(), model(padded, training=False))

    shape = model.output_shape[1:]
    groups = tf.TensorArray(
        tf.float32, size=0, dynamic_size=True, infer_shape=False, element_shape=(None, *shape)
    )
    _, groups = tf.while_loop(
        lambda start, _: start < count, predict_group, (0, groups), parallel_iterations=1
    )
    return tf.gather(groups.concat(), tf.math.invert_permutation(order))
