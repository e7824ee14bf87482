"""What only a new process can show."""

import json
import os
import subprocess
import sys
from pathlib import Path

import keras
import pytest
from numpy.testing import assert_allclose

import keras_lfm
from keras_lfm.common.options import VARIANTS
from tests.other_backend import answers_of, save_networks

ROOT = Path(__file__).parents[1]
# Files travel both ways, so the three backends' runs cover all six directions.
NEXT_BACKEND = {"tensorflow": "jax", "jax": "torch", "torch": "tensorflow"}


def python(*arguments, **environment):
    result = subprocess.run(
        [sys.executable, *arguments],
        cwd=ROOT,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.backend
@pytest.mark.filterwarnings("ignore:Skipping variable loading for optimizer")  # never trained
def test_another_backend_works_alone_and_exchanges_files_with_this_one(tmp_path):
    other = NEXT_BACKEND[keras.config.backend()]
    ours = save_networks(tmp_path)
    python("-m", "tests.other_backend", tmp_path, *ours, KERAS_BACKEND=other)
    report = json.loads((tmp_path / "report.json").read_text())

    assert report["imported_tensorflow"] == (other == "tensorflow")
    opened = report["opened"] | answers_of(report["saved"])
    for path, answers in (ours | report["saved"]).items():
        assert_allclose(opened[path], answers, atol=1e-5)
    classifier = keras_lfm.load(tmp_path / "model")
    assert classifier.predict_proba(["fine"]).shape == (1, 4, 4)


@pytest.fixture(scope="module")
def keras_files(tmp_path_factory):
    """A saved `build_model` of every variant, and the files that earlier releases stored."""
    folder = tmp_path_factory.mktemp("networks")
    for variant in VARIANTS:
        small = {"variant": variant, "num_kernels": 4, "embedding_dim": 6}
        keras_lfm.build_model(10, 2, **small).save(folder / f"{variant}.keras")
    return [*folder.iterdir(), *(ROOT / "tests/storage/formats").rglob("*.keras")]


@pytest.mark.parametrize(
    "imports", ["keras, keras_lfm", "keras_lfm, keras", "keras_lfm.layers, keras"]
)
def test_importing_the_package_lets_keras_open_a_model(keras_files, imports):
    code = f"""
import sys
# Keras can do without these, and would spend seconds on importing them.
sys.modules.update(dict.fromkeys(["tensorflow", "sklearn", "pandas", "matplotlib"]))
import {imports}
for path in sys.argv[1:]:
    print(keras.saving.load_model(path).output_shape[-1])
"""
    assert python("-c", code, *keras_files, KERAS_BACKEND="numpy") == "4\n" * len(keras_files)


def test_light_commands_and_mistakes_load_no_framework():
    code = """
import sys, keras_lfm.metrics, keras_lfm.text
from keras_lfm.cli.main import main
assert main(["inspect", "sample"]) == 0
assert main(["train", "missing.csv"]) == main(["evaluate", "missing", "sample"]) == 2
print({"keras", "tensorflow", "jax", "torch", "fastapi"} & {*sys.modules})
"""
    assert python("-c", code).endswith("set()\n")
