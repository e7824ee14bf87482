"""An ONNX model from token ids to probabilities, and the files that a client needs beside it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_lfm.common.classes import CLASSES
from keras_lfm.export import check
from keras_lfm.storage.folder import TOKENIZER_FILE, Trained
from keras_lfm.text import Tokenizer

ONNX_FILE = "model.onnx"
ASPECTS_FILE = "aspects.json"

# tf2onnx lacks these ops of gelu and celu. Each is a difference between 1 and an op that ONNX has.
_OFFSET_OPS = {"Erfc": "Erf", "Expm1": "Exp"}

_OPSET = 18  # the first in which a scatter can take the maximum
# TensorFlow's reductions by segment: ONNX's name for each, and what an empty segment gives.
_REDUCTIONS = {"UnsortedSegmentSum": ("add", 0), "UnsortedSegmentMax": ("max", -3e38)}


def write(trained: Trained, folder: Path) -> None:
    import tf2onnx

    signature = [tf.TensorSpec([None, None], tf.int32, name="ids")]

    @tf.function(input_signature=signature, autograph=False)
    def predict(ids: tf.Tensor) -> dict[str, tf.Tensor]:
        # Several of onnxruntime's ops fail on an axis of size 0, so such an axis is padded to 1.
        shape = tf.shape(ids)
        filled = tf.pad(ids, tf.maximum(1 - shape, 0)[:, None] * [0, 1])
        return {"probabilities": trained.model(filled, training=False)[: shape[0]]}

    handlers = dict.fromkeys(_OFFSET_OPS, (_convert_offset_op, ()))
    handlers |= dict.fromkeys(_REDUCTIONS, (_convert_reduction, ()))
    model, _ = tf2onnx.convert.from_function(
        predict, signature, opset=_OPSET, custom_op_handlers=handlers
    )
    (ids,), (probabilities,) = model.graph.input, model.graph.output
    for tensor, names in [(ids, ["batch", "length"]), (probabilities, ["batch"])]:
        for axis, name in zip(tensor.type.tensor_type.shape.dim, names, strict=False):
            axis.dim_param = name
    (folder / ONNX_FILE).write_bytes(model.SerializeToString())

    (folder / TOKENIZER_FILE).write_text(trained.tokenizer.to_json(), encoding="utf-8")
    metadata = trained.metadata
    aspects = {
        "aspects": metadata.aspects,
        "thresholds": metadata.thresholds,
        "complaint_thresholds": metadata.complaint_thresholds or [0.0] * len(metadata.aspects),
        "classes": CLASSES,
    }
    (folder / ASPECTS_FILE).write_text(json.dumps(aspects, indent=2) + "\n", encoding="utf-8")


def verify(trained: Trained, folder: Path) -> None:
    import onnxruntime

    texts = check.awkward_texts(trained.tokenizer)
    sequences = trained.tokenizer.encode(texts)
    tokenizer = Tokenizer.from_json((folder / TOKENIZER_FILE).read_text(encoding="utf-8"))
    ids = check.as_matrix(tokenizer.encode(texts))
    check.check_equal("token ids", ids, check.as_matrix(sequences))
    try:
        session = onnxruntime.InferenceSession(
            folder / ONNX_FILE, providers=["CPUExecutionProvider"]
        )
        (probabilities,) = session.run(["probabilities"], {"ids": ids})
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise check.mismatch(f"onnxruntime cannot run it ({error!s:.300})") from error
    check.check_probabilities(probabilities, check.keras_probabilities(trained.model, sequences))


def _convert_offset_op(graph: Any, node: Any, name: str, args: Any) -> None:
    """Rewrite a node as erfc(x) = 1 - erf(x), or expm1(x) = exp(x) - 1."""
    one = graph.make_const(f"{name}/one", np.ones((), np.float32)).output[0]
    inner = graph.make_node(_OFFSET_OPS[node.type], node.input).output[0]
    graph.replace_inputs(node, [one, inner] if node.type == "Erfc" else [inner, one])
    node.type = "Sub"


def _convert_reduction(graph: Any, node: Any, name: str, args: Any) -> None:
    """Rewrite a reduction by segment as ScatterElements.

    tf2onnx's own conversion pads every segment to the longest, which takes gigabytes on long texts.
    """
    import onnx

    values, segments, count = node.input
    reduction, empty = _REDUCTIONS[node.type]

    def constant(role: str, numbers: list[int]) -> Any:
        return graph.make_const(f"{name}/{role}", np.array(numbers, np.int64)).output[0]

    def op(kind: str, *inputs: Any, **attributes: Any) -> Any:
        return graph.make_node(kind, inputs, attr=attributes).output[0]

    count, segments = (op("Cast", each, to=onnx.TensorProto.INT64) for each in (count, segments))
    rows = op("Reshape", count, constant("one", [1]))
    shape = op("Concat", rows, op("Shape", values, start=1), axis=0)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(graph.get_dtype(values))
    start = op(
        "ConstantOfShape", shape, value=onnx.numpy_helper.from_array(np.full(1, empty, dtype))
    )
    column = op("Reshape", segments, constant("column", [-1] + [1] * (graph.get_rank(values) - 1)))
    graph.replace_inputs(node, [start, op("Expand", column, op("Shape", values)), values])
    node.type = "ScatterElements"
    node.set_attr("reduction", reduction)
