"""What pyproject.toml declares, and what a user is told when a package is missing."""

import os
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from keras_lfm.cli.main import main

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def test_the_spark_extra_brings_a_pyarrow_that_spark_accepts():
    def pyarrow(lines):
        return next(each.specifier for each in map(Requirement, lines) if each.name == "pyarrow")

    [oldest] = pyarrow(PROJECT["optional-dependencies"]["spark"])
    assert oldest.version in pyarrow(metadata.requires("pyspark"))


def test_discovering_training_and_predicting_need_no_scikit_learn():
    assert "scikit-learn" not in {Requirement(line).name for line in PROJECT["dependencies"]}
    code = """
import sys
sys.modules["sklearn"] = None
import keras_lfm
from tests.tiny import TINY
assert keras_lfm.discover("sample")
keras_lfm.AspectClassifier(**TINY).fit("sample", verbose=False).predict(["fine"])
"""
    environment = {**os.environ, "KERAS_BACKEND": "torch"}
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=environment, check=True)


def test_a_package_that_the_small_install_lacks_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "keras", None)
    monkeypatch.delitem(sys.modules, "keras_lfm.training.fit", raising=False)
    assert main(["train", "sample", "--embeddings=none", f"--out={tmp_path / 'model'}"]) == 2
    assert "needs the package keras, which is not installed" in capsys.readouterr().err
