import json
import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest

from keras_lfm import SettingsError
from keras_lfm.cli.main import main

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "export.md").read_text(encoding="utf-8")


def run_example(title):
    """Run the first Python example under that heading of the manual."""
    variables = {}
    exec(re.search(rf"## {title}\n.*?```python\n(.*?)```", PAGE, re.DOTALL)[1], variables)
    return variables


def test_a_later_export_is_the_next_version(saved_classifier, savedmodel, tmp_path, capsys):
    out = tmp_path / "client [2024] é"
    shutil.copytree(savedmodel.parent, out)
    assert main(["export", str(saved_classifier), "--out", str(out), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"format": "savedmodel", "path": str(out / "2")}
    assert sorted(path.name for path in out.iterdir()) == ["1", "2"]
    assert (out / "2" / "assets.extra" / "tf_serving_warmup_requests").is_file()


def test_the_manual_runs_a_savedmodel(savedmodel, monkeypatch):
    monkeypatch.chdir(savedmodel.parents[1])
    labels = run_example("SavedModel")["outputs"]["labels"].numpy()
    assert labels.tolist() == [[b"positive", b"negative"]]


def test_the_onnx_example(classifier, saved_classifier, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["export", str(saved_classifier), "--format", "onnx", "--out", "onnx"]) == 0
    texts = ["The pizza was tasty and our waiter was rude", "We came on Monday", ""]
    monkeypatch.setattr(sys, "argv", ["", "onnx", *texts])
    example = runpy.run_path(str(ROOT / "examples" / "onnx_verdicts.py"), run_name="__main__")
    assert list(map(json.loads, capsys.readouterr().out.splitlines())) == classifier.predict(texts)

    cautious = example["OnnxClassifier"](Path("onnx"))
    cautious.rule["complaint_thresholds"] = [1.0, 1.0]
    assert cautious.predict(texts[:1]) == [{"food": "positive"}]


@pytest.mark.parametrize("module", ["tf2onnx", "onnxruntime"])
def test_onnx_names_its_extra(saved_classifier, tmp_path, monkeypatch, capsys, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert main(["export", str(saved_classifier), "--format", "onnx", "--out", str(tmp_path)]) == 2
    assert '"onnx" extra' in capsys.readouterr().err


def test_an_unknown_format_is_refused(classifier, tmp_path):
    with pytest.raises(SettingsError, match="savedmodel, onnx"):
        classifier.export(tmp_path, "tflite")
