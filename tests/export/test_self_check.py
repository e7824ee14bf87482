"""A sabotaged export is found out, and nothing of it appears."""

from dataclasses import replace

import keras
import numpy as np
import pytest

from keras_lfm import ModelError, build_model
from keras_lfm.export import check, convert, export_classifier, onnx, unicode_tables
from keras_lfm.export.savedmodel import verify
from tests.export.networks import untrained


def assert_discarded(trained, folder, format, problem):
    with pytest.raises(ModelError, match=problem):
        export_classifier(trained, folder / "out", format)
    assert not [path for path in folder.rglob("*") if path != folder / "out"]


def test_a_tokenizer_that_does_not_compose_accents(classifier, tmp_path, monkeypatch):
    monkeypatch.setattr(unicode_tables, "compositions", lambda: {("x", "\u0301"): "y"})
    assert_discarded(classifier._trained, tmp_path, "savedmodel", "token ids differ")


def test_a_savedmodel_with_other_weights(classifier, savedmodel):
    other = replace(classifier._trained, model=build_model(classifier.tokenizer.size, 2, seed=0))
    with pytest.raises(ModelError, match="probabilities differ"):
        verify(other, savedmodel)


def test_a_savedmodel_with_other_thresholds(classifier, savedmodel):
    metadata = replace(classifier._trained.metadata, thresholds=(0.0, 1.0))
    with pytest.raises(ModelError, match="labels differ"):
        verify(replace(classifier._trained, metadata=metadata), savedmodel)


def test_onnx_with_slightly_other_weights(classifier, tmp_path, monkeypatch):
    def write_nudged(trained, folder, write=onnx.write):
        bias = trained.model.get_layer("head").bias
        bias.assign_add(np.eye(3, 4) * 1e-3)
        write(trained, folder)
        bias.assign_sub(np.eye(3, 4) * 1e-3)

    monkeypatch.setattr(onnx, "write", write_nudged)
    assert_discarded(untrained(classifier), tmp_path, "onnx", "probabilities differ")


def test_a_copy_that_loses_the_weights(classifier, tmp_path, monkeypatch):
    monkeypatch.setattr(convert, "_float32_copy", keras.models.clone_model)
    assert_discarded(untrained(classifier), tmp_path, "onnx", "probabilities differ")


def test_onnx_that_does_not_open(classifier, tmp_path, monkeypatch):
    def write_torn(trained, folder):
        (folder / "tokenizer.json").write_text(trained.tokenizer.to_json(), encoding="utf-8")
        (folder / "model.onnx").write_bytes(b"torn")

    monkeypatch.setattr(onnx, "write", write_torn)
    assert_discarded(classifier._trained, tmp_path, "onnx", "onnxruntime cannot run it")


def test_nan_is_never_close():
    nan, zero = np.full((1, 1, 4), np.nan), np.zeros((1, 1, 4))
    with pytest.raises(ModelError, match="differ from Keras's by nan"):
        check.check_probabilities(nan, zero)
    with pytest.raises(ModelError, match="Train it again"):
        check.check_probabilities(nan, nan)
