"""Every network and vocabulary exports. Each export has compared itself with Keras, too."""

import json

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

from keras_lfm.common import options
from keras_lfm.export import export_classifier
from keras_lfm.export.check import as_matrix
from keras_lfm.text import Tokenizer
from keras_lfm.text.tokenizer import WordSplitter
from tests.export.networks import untrained

TOKENS = ["[PAD]", "[UNK]", "The", "the", "crème", "creme", "soup", "##s", "好", "吃", "好吃", "!"]
TEXTS = ["The CRÈME soups!", "", "the cre\u0300me 好吃"]
FOREIGNNESS = np.array(
    [{"the": -30, "好": 30, "吃": 30}.get(token, 0) for token in TOKENS], "int32"
)
UNCASED, CASED = WordSplitter(strip_accents=True), WordSplitter(False, False, False)

# The options and the shapes of normalizer are spread over the variants: an export takes seconds.
CASES = {
    "traditional": (
        UNCASED,
        {"context": True, "aspect_attention": True, "foreignness": FOREIGNNESS},
    ),
    "deep_linear": (CASED, {"activation": "gelu"}),
    "independent_view": (WordSplitter(), {"activation": "celu"}),
    "partial_view": (UNCASED, {"activation": None}),
    "weighted_partial_view": (CASED, {"relation": "sigmoid", "pairing": "all"}),
    "self_attention": (WordSplitter(), {"aspect_attention": True, "num_blocks": 2}),
    "lfm": (
        UNCASED,
        {"relation": "bilinear", "projection": "random", "decoder": "basis", "merge": "per_chunk"},
    ),
}


def run_onnx(folder, ids):
    return onnxruntime.InferenceSession(folder / "model.onnx").run(None, {"ids": ids})[0]


@pytest.mark.parametrize("variant", options.VARIANTS)
def test_each_variant_exports_in_both_formats(classifier, tmp_path, variant):
    splitter, settings = CASES[variant]
    tokenizer = Tokenizer.from_tokens(TOKENS, splitter)
    trained = untrained(classifier, tokenizer, variant=variant, **settings)
    ids = as_matrix(tokenizer.encode(TEXTS))
    expected = trained.model(ids).numpy()
    assert np.ptp(expected, axis=0).max() > 1e-3

    loaded = tf.saved_model.load(export_classifier(trained, tmp_path / "serving", "savedmodel"))
    outputs = loaded.signatures["serving_default"](text=tf.constant(TEXTS))
    np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-5)

    onnx = export_classifier(trained, tmp_path / "onnx", "onnx")
    np.testing.assert_allclose(run_onnx(onnx, ids), expected, atol=1e-5)
    np.testing.assert_allclose(run_onnx(onnx, ids[:, :0]), expected[[1, 1, 1]], atol=1e-5)
    assert run_onnx(onnx, ids[:0]).shape == (0, 3, 4)
    if "foreignness" in settings:
        texts = [*TEXTS, "好吃!", "อร่อย", "🦞"]
        outputs = loaded.signatures["serving_default"](text=tf.constant(texts))
        assert outputs["other_language"].numpy().tolist() == [0, 0, 0, 1, 1, 0]
        for probabilities in (outputs["probabilities"], run_onnx(onnx, tokenizer(texts))):
            assert np.all(probabilities[:, :, 0] == 1, axis=1).tolist() == [0, 1, 0, 1, 1, 1]
    assert json.loads((onnx / "aspects.json").read_bytes()) == {
        "aspects": ["food", "décor", "値段"],
        "thresholds": [0.2, 0.3, 0.5],
        "complaint_thresholds": [0, 0, 0],
        "classes": ["nil", "positive", "negative", "neutral"],
    }


def test_a_mixed_precision_model_is_exported_in_float32(classifier, tmp_path):
    single = untrained(classifier, relation="dot")
    keras.config.set_dtype_policy("mixed_float16")
    try:
        mixed = untrained(classifier, relation="dot")
        mixed.model.set_weights(single.model.get_weights())
        folder = export_classifier(mixed, tmp_path / "onnx", "onnx")
    finally:
        keras.config.set_dtype_policy("float32")
    ids = np.array([[5, 9, 7, 0]], np.int32)
    np.testing.assert_allclose(run_onnx(folder, ids), single.model(ids), atol=1e-6)
