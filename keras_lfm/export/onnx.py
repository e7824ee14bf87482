"""An ONNX model from token ids to probabilities, and the files that a client needs beside it."""

import json
from pathlib import Path

import tensorflow as tf

from keras_lfm.classes import CLASSES
from keras_lfm.export import check
from keras_lfm.storage.folder import TOKENIZER_FILE, Trained
from keras_lfm.text import Tokenizer

MODEL_FILE = "model.onnx"
ASPECTS_FILE = "aspects.json"

_OPSET = 17


def write(trained: Trained, folder: Path) -> None:
    import tf2onnx

    signature = [tf.TensorSpec([None, None], tf.int32, name="ids")]
    predict = tf.function(
        lambda ids: {"probabilities": trained.model(ids, training=False)},
        input_signature=signature,
        autograph=False,
    )
    model, _ = tf2onnx.convert.from_function(predict, signature, opset=_OPSET)
    (ids,), (probabilities,) = model.graph.input, model.graph.output
    for tensor, names in [(ids, ["batch", "length"]), (probabilities, ["batch"])]:
        for axis, name in zip(tensor.type.tensor_type.shape.dim, names, strict=False):
            axis.dim_param = name
    (folder / MODEL_FILE).write_bytes(model.SerializeToString())

    (folder / TOKENIZER_FILE).write_text(trained.tokenizer.to_json(), encoding="utf-8")
    metadata = trained.metadata
    aspects = {"aspects": metadata.aspects, "thresholds": metadata.thresholds, "classes": CLASSES}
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
