"""The request that TensorFlow Serving runs on a version before it takes traffic."""

from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"


def write_warmup(folder: Path, texts: Sequence[str]) -> None:
    """Write one `PredictionLog`.

    Its few fields are encoded here, since the package that defines it, tensorflow-serving-api,
    ties its users to one release of TensorFlow.
    """
    model_spec = _field(3, b"serving_default")  # ModelSpec.signature_name
    text = _field(1, b"text") + _field(2, tf.make_tensor_proto(texts).SerializeToString())
    request = _field(1, model_spec) + _field(2, text)  # PredictRequest.model_spec and .inputs
    log = _field(6, _field(1, request))  # PredictionLog.predict_log.request
    path = folder / WARMUP_FILE
    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as writer:
        writer.write(log)


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited field of a protocol buffer."""
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
