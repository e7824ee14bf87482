"""Exporting from JAX and torch. This file must not import TensorFlow itself."""

import sys
from pathlib import Path

import keras
import numpy as np
import onnxruntime
import pytest

import keras_lfm
from keras_lfm import ModelError
from keras_lfm.export import convert, export_classifier
from tests.export.networks import untrained

IDS = np.array([[5, 9, 7, 0], [3, 0, 0, 0]], np.int32)


@pytest.mark.backend
def test_any_backend_exports_its_present_weights(classifier, tmp_path):
    trained = untrained(
        classifier, aspect_attention=True, projection="random", segments=True, context=True
    )
    trained.model.train_on_batch(IDS, np.array([[1, 2, 0], [0, 0, 3]]))
    had_tensorflow = "tensorflow" in sys.modules
    folder = export_classifier(trained, tmp_path, "savedmodel")
    assert ("tensorflow" in sys.modules) == had_tensorflow

    import tensorflow as tf

    outputs = tf.saved_model.load(folder).signatures["token_ids"](ids=tf.constant(IDS))
    expected = trained.model.predict_on_batch(IDS)
    np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-5)


def test_the_second_process_exports_onnx(classifier, tmp_path):
    convert._convert_in_child(classifier._trained, tmp_path, "keras_lfm.export.onnx")
    (exported,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"ids": IDS})
    np.testing.assert_allclose(exported, classifier.model.predict_on_batch(IDS), atol=1e-5)


def test_an_export_of_format_1_gives_no_verdict_on_nothing(tmp_path):
    old = keras_lfm.load(Path(__file__).parents[1] / "storage/formats/1/classifier")
    session = onnxruntime.InferenceSession(old.export(tmp_path, "onnx") / "model.onnx")
    (exported,) = session.run(None, {"ids": old.tokenizer(["", "?!", "our host was rude"])})
    assert exported[:2, :, 0].tolist() == [[1, 1]] * 2
    assert exported[2, 1].argmax() == 2


def test_the_second_process_hands_back_its_error(tmp_path, monkeypatch):
    arguments = [tmp_path / "missing", tmp_path, "onnx", tmp_path / "message"]
    monkeypatch.setattr(sys, "argv", ["-c", *map(str, arguments)])
    convert.child_main()
    assert "is not a saved classifier" in (tmp_path / "message").read_text()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import sys; sys.exit('out of memory')", r"(?s)status 1.*out of memory"),
        ("import sys; open(sys.argv[-1], 'w').write('It differs.')", r"^It differs\.$"),
    ],
)
def test_a_failure_of_the_second_process_is_reported(
    classifier, tmp_path, monkeypatch, code, message
):
    monkeypatch.setattr(keras.config, "backend", lambda: "jax")
    monkeypatch.setattr(convert, "_COMMAND", (sys.executable, "-c", code))
    with pytest.raises(ModelError, match=message):
        export_classifier(classifier._trained, tmp_path, "savedmodel")
    assert not any(tmp_path.iterdir())
