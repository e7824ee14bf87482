"""Data-parallel training. JAX takes its number of devices once, so that needs a new process."""

import json
import os
import subprocess
import sys

import pytest
from numpy.testing import assert_allclose

import keras_lfm
from tests.tiny import TINY

CODE = """
import keras
from keras_lfm.cli.main import main

train = ["train", "sample", "--settings", "tiny.json"]
assert main([*train, "--out", "one"]) == 0
assert main([*train, "--out", "three", "--data-parallel"]) == 0
assert len(keras.Variable([0.0]).value.devices()) == 3
"""


def test_three_devices_train_the_model_that_one_does(tmp_path):
    # Three divides neither a batch of 32 nor the last one of 2. Dropout would draw other masks
    # for the batches that are filled up.
    settings = {**TINY, "epochs": 2, "dropout": 0, "embedding_dropout": 0, "learning_rate": 0.02}
    (tmp_path / "tiny.json").write_text(json.dumps(settings))
    result = subprocess.run(
        [sys.executable, "-c", CODE],
        cwd=tmp_path,
        env={**os.environ, "KERAS_BACKEND": "jax", "JAX_NUM_CPU_DEVICES": "3"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    one, three = (keras_lfm.load(tmp_path / name) for name in ("one", "three"))
    texts = keras_lfm.read_examples("sample:test").texts
    assert_allclose(three.predict_proba(texts), one.predict_proba(texts), atol=1e-4)
    assert three.validation_scores.micro_f1 == pytest.approx(one.validation_scores.micro_f1)
