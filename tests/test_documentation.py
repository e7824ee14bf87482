"""The examples in docstrings, under examples/ and in the manual all run."""

import doctest
import importlib
import re
import runpy
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import keras_lfm

ROOT = Path(__file__).parents[1]
DOCUMENTED = [getattr(keras_lfm.layers, name) for name in keras_lfm.layers.__all__]


@pytest.fixture(autouse=True)
def offline_in_scratch_folder(tmp_path, monkeypatch):
    from keras_lfm.text import learned, sources

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sources, "_best_fit", learned.learn_vocabulary)
    monkeypatch.setattr("keras_lfm.training.fit.count_epochs", lambda *arguments: 1)


@pytest.mark.parametrize("item", [*DOCUMENTED, keras_lfm.build_model, keras_lfm.AspectClassifier])
def test_docstring_examples(item):
    result = doctest.testmod(importlib.import_module(item.__module__))
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize(
    ("script", "expected"),
    [("train.py", r"Test micro-F1: \d.*I love the pizza -> \{"), ("own_model.py", "Chunk weights")],
)
def test_example_scripts(script, expected, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert re.search(expected, capsys.readouterr().out, re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/training.md", "docs/method.md"])
def test_python_in_the_manual(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_the_manual_lists_every_setting_with_its_default():
    manual = "".join(
        (ROOT / "docs" / page).read_text("utf-8") for page in ("training.md", "method.md")
    )
    for setting in fields(keras_lfm.Settings):
        assert f"| `{setting.name}` | `{setting.default}`" in manual
