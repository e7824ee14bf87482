"""A SavedModel from raw text to named aspects, in core TensorFlow ops."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_lfm.classes import CLASSES, NIL, POSITIVE
from keras_lfm.export import check
from keras_lfm.export.graph_batches import predict_ragged
from keras_lfm.export.graph_tokenizer import GraphTokenizer
from keras_lfm.export.warmup import write_warmup
from keras_lfm.metrics import decide
from keras_lfm.storage.folder import Trained
from keras_lfm.storage.metadata import Metadata

Outputs = dict[str, tf.Tensor]

_TEXT = tf.TensorSpec([None], tf.string, name="text")
_IDS = tf.TensorSpec([None, None], tf.int32, name="ids")
_RAGGED_IDS = tf.RaggedTensorSpec([None, None], tf.int32, row_splits_dtype=tf.int32)
_WARMUP_TEXTS = ("The crème bru\u0302le\u0301e was unforgettable, but the service was slow.", "")


def write(trained: Trained, folder: Path) -> None:
    root = tf.Module()
    # Variables and lookup tables are saved only if the root leads to them.
    root.weights = [weight.value for weight in trained.model.weights]
    root.tokenizer = GraphTokenizer(trained.tokenizer)
    # As functions of their own, these two are traced and stored once for all signatures.
    encode = tf.function(root.tokenizer.__call__, [_TEXT], autograph=False)

    @tf.function(input_signature=[_RAGGED_IDS], autograph=False)
    def answer(ids: tf.RaggedTensor) -> Outputs:
        return _outputs(predict_ragged(trained.model, ids), trained.metadata)

    def serving_default(text: tf.Tensor) -> Outputs:
        return answer(encode(text))

    def token_ids(ids: tf.Tensor) -> Outputs:
        ids = _in_vocabulary(ids, trained.tokenizer.size)
        return answer(tf.RaggedTensor.from_tensor(ids, padding=0, row_splits_dtype=tf.int32))

    def tokenize(text: tf.Tensor) -> Outputs:
        return {"ids": tf.ensure_shape(encode(text).to_tensor(), _IDS.shape)}

    signatures = {
        function.__name__: tf.function(function, [spec], autograph=False)
        for function, spec in [(serving_default, _TEXT), (token_ids, _IDS), (tokenize, _TEXT)]
    }
    tf.saved_model.save(root, str(folder), signatures)
    write_warmup(folder, _WARMUP_TEXTS)


def verify(trained: Trained, folder: Path) -> None:
    texts = check.awkward_texts(trained.tokenizer)
    sequences = trained.tokenizer.encode(texts)
    text, ids = tf.constant(texts), check.padded(sequences)
    try:
        loaded = tf.saved_model.load(str(folder))
        tokenized = loaded.signatures["tokenize"](text=text)
        answers = [
            loaded.signatures["serving_default"](text=text),
            loaded.signatures["token_ids"](ids=tf.constant(ids)),
        ]
    except tf.errors.OpError as error:
        raise check.mismatch(f"TensorFlow cannot run it ({error.message:.300})") from error

    check.check_equal("token ids", tokenized["ids"].numpy(), ids)
    expected = check.keras_probabilities(trained.model, sequences)
    aspects = [[name.encode() for name in trained.metadata.aspects]] * len(texts)
    for answer in answers:
        probabilities = answer["probabilities"].numpy()
        check.check_probabilities(probabilities, expected)
        labels = np.array(CLASSES, bytes)[decide(probabilities, trained.metadata.thresholds)]
        check.check_equal("labels", answer["labels"].numpy(), labels)
        check.check_equal("aspects", answer["aspects"].numpy(), np.array(aspects, object))


def _outputs(probabilities: tf.Tensor, metadata: Metadata) -> Outputs:
    """The labels follow the rule of `metrics.decide`."""
    mentioned = 1 - probabilities[..., NIL] >= tf.constant(metadata.thresholds, tf.float32)
    polarity = POSITIVE + tf.argmax(probabilities[..., POSITIVE:], axis=-1, output_type=tf.int32)
    return {
        "probabilities": probabilities,
        "labels": tf.gather(tf.constant(CLASSES), tf.where(mentioned, polarity, NIL)),
        "aspects": tf.tile(tf.constant([metadata.aspects]), [tf.shape(probabilities)[0], 1]),
    }


def _in_vocabulary(ids: tf.Tensor, size: int) -> tf.Tensor:
    """Keras would read a negative id from the end of the vocabulary."""
    message = f"Token ids must be from 0 to {size - 1}. Use this model's own tokenizer."
    known = tf.raw_ops.Assert(condition=tf.reduce_all((ids >= 0) & (ids < size)), data=[message])
    with tf.control_dependencies([known]):
        return tf.identity(ids)
