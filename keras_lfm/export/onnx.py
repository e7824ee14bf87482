"""An ONNX model from token ids to probabilities, and the files that a client needs beside it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_lfm.classes import CLASSES
from keras_lfm.export import check, graph_segments
from keras_lfm.storage.folder import TOKENIZER_FILE, Trained
from keras_lfm.text import Tokenizer

MODEL_FILE = "model.onnx"
ASPECTS_FILE = "aspects.json"


# tf2onnx lacks these ops of gelu and celu. Each is a difference between 1 and an op that ONNX has.
_OFFSET_OPS = {"Erfc": "Erf", "Expm1": "Exp"}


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
    handlers |= dict.fromkeys(graph_segments.REDUCTIONS, (graph_segments.convert_reduction, ()))
    model, _ = tf2onnx.convert.from_function(
        predict, signature, opset=graph_segments.OPSET, custom_op_handlers=handlers
    )
    (ids,), (probabilities,) = model.graph.input, model.graph.output
    for tensor, names in [(ids, ["batch", "length"]), (probabilities, ["batch"])]:
        for axis, name in zip(tensor.type.tensor_type.shape.dim, names, strict=False):
            axis.dim_param = name
    (folder / MODEL_FILE).write_bytes(model.SerializeToString())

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
    ids = check.padded(tokenizer.encode(texts))
    check.check_equal("token ids", ids, check.padded(sequences))
    try:
        session = onnxruntime.InferenceSession(
            folder / MODEL_FILE, providers=["CPUExecutionProvider"]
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
