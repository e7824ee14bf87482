"""A SavedModel from raw text to named aspects, in core TensorFlow ops."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_lfm.common.classes import CLASSES, NEGATIVE, NIL, POSITIVE
from keras_lfm.export import check
from keras_lfm.export.graph_tokenizer import GraphTokenizer
from keras_lfm.layers import Segments
from keras_lfm.metrics import decide
from keras_lfm.storage.folder import Trained
from keras_lfm.storage.metadata import Metadata
from keras_lfm.text.padding import MAX_BATCH_TOKENS
from keras_lfm.text.segments import MOST_FOREIGNNESS, Role

Outputs = dict[str, tf.Tensor]

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"

_TEXT = tf.TensorSpec([None], tf.string, name="text")
_IDS = tf.TensorSpec([None, None], tf.int32, name="ids")
_RAGGED_IDS = tf.RaggedTensorSpec([None, None], tf.int32, row_splits_dtype=tf.int32)
_WARMUP_TEXTS = ("The crème bru\u0302le\u0301e was unforgettable, but the service was slow.", "")

_SHORTEST = 32  # Below this, another pass through the network costs more than the padding.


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
        ids = encode(text)
        return answer(ids) | _other_language(trained.model, ids, text)

    def token_ids(ids: tf.Tensor) -> Outputs:
        ids = _in_vocabulary(ids, trained.tokenizer.size)
        ragged = tf.RaggedTensor.from_tensor(ids, padding=0, row_splits_dtype=tf.int32)
        return answer(ragged) | _other_language(trained.model, ragged)

    def tokenize(text: tf.Tensor) -> Outputs:
        return {"ids": tf.ensure_shape(encode(text).to_tensor(), _IDS.shape)}

    signatures = {
        function.__name__: tf.function(function, [spec], autograph=False)
        for function, spec in [(serving_default, _TEXT), (token_ids, _IDS), (tokenize, _TEXT)]
    }
    tf.saved_model.save(root, str(folder), signatures)
    _write_warmup(folder)


def verify(trained: Trained, folder: Path) -> None:
    texts = check.awkward_texts(trained.tokenizer)
    sequences = trained.tokenizer.encode(texts)
    text, ids = tf.constant(texts), check.as_matrix(sequences)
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
    metadata = trained.metadata
    aspects = [[name.encode() for name in metadata.aspects]] * len(texts)
    for answer in answers:
        probabilities = answer["probabilities"].numpy()
        check.check_probabilities(probabilities, expected)
        classes = decide(probabilities, metadata.thresholds, metadata.complaint_thresholds)
        labels = np.array(CLASSES, bytes)[classes]
        check.check_equal("labels", answer["labels"].numpy(), labels)
        check.check_equal("aspects", answer["aspects"].numpy(), np.array(aspects, object))


def _outputs(probabilities: tf.Tensor, metadata: Metadata) -> Outputs:
    """Name the outputs, with labels by the rule of `metrics.decide`."""
    mentioned = 1 - probabilities[..., NIL] >= tf.constant(metadata.thresholds, tf.float32)
    polarity = POSITIVE + tf.argmax(probabilities[..., POSITIVE:], axis=-1, output_type=tf.int32)
    if for_complaints := metadata.complaint_thresholds:
        is_sure = probabilities[..., NEGATIVE] >= tf.constant(for_complaints, tf.float32)
        mentioned &= tf.not_equal(polarity, NEGATIVE) | is_sure
    return {
        "probabilities": probabilities,
        "labels": tf.gather(tf.constant(CLASSES), tf.where(mentioned, polarity, NIL)),
        "aspects": tf.tile(tf.constant([metadata.aspects]), [tf.shape(probabilities)[0], 1]),
    }


def _other_language(
    model: keras.Model, ids: tf.RaggedTensor, text: tf.Tensor | None = None
) -> Outputs:
    """The output of `in_other_language`, for a network that leaves such texts unread."""
    layer = next((layer for layer in model.layers if isinstance(layer, Segments)), None)
    if layer is None or layer.foreignness is None:
        return {}
    roles, scores = (
        ids.with_flat_values(tf.gather(table.value, ids.flat_values))
        for table in (layer.roles, layer.foreignness)
    )
    is_foreign = tf.reduce_sum(scores, axis=1) > MOST_FOREIGNNESS
    if text is not None:
        is_blank = tf.reduce_max(roles, axis=1) < int(Role.PIECE)
        is_foreign |= is_blank & tf.strings.regex_full_match(text, r"\C*[^\PL[:ascii:]]\C*")
    return {"other_language": tf.ensure_shape(is_foreign, [None])}


def _in_vocabulary(ids: tf.Tensor, size: int) -> tf.Tensor:
    """Refuse ids outside the vocabulary. Keras would read a negative one from its end."""
    message = f"Token ids must be from 0 to {size - 1}. Use this model's own tokenizer."
    known = tf.raw_ops.Assert(condition=tf.reduce_all((ids >= 0) & (ids < size)), data=[message])
    with tf.control_dependencies([known]):
        return tf.identity(ids)


def _write_warmup(folder: Path) -> None:
    """Write the `PredictionLog` that TensorFlow Serving runs before a version takes traffic.

    Its few fields are encoded here, since the package that defines it, tensorflow-serving-api,
    ties its users to one release of TensorFlow.
    """
    model_spec = _field(3, b"serving_default")  # ModelSpec.signature_name
    text = _field(1, b"text") + _field(2, tf.make_tensor_proto(_WARMUP_TEXTS).SerializeToString())
    request = _field(1, model_spec) + _field(2, text)  # PredictRequest.model_spec and .inputs
    log = _field(6, _field(1, request))  # PredictionLog.predict_log.request
    path = folder / WARMUP_FILE
    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as writer:
        writer.write(log)


def _field(number: int, content: bytes) -> bytes:
    """Encode a length-delimited field of a protocol buffer."""
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def predict_ragged(model: keras.Model, ids: tf.RaggedTensor) -> tf.Tensor:
    """Run the network inside a graph, for probabilities of shape (texts, aspects, 4).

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
