"""How a loaded classifier chooses between the fast scorer and Keras."""

import copy
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import keras_lfm
from keras_lfm.classifier.runner import KerasEngine
from keras_lfm.scoring.scorer import Scorer
from keras_lfm.storage.folder import save_folder

TEXTS = ["the soup was tasty", "our host was rude", "", "café crème 🍕"]

pytestmark = pytest.mark.filterwarnings("ignore:Skipping variable loading for optimizer")


@pytest.fixture
def folder(saved_classifier, tmp_path):
    return shutil.copytree(saved_classifier, tmp_path / "model")


def save_untrained(classifier, folder, **settings):
    model = keras_lfm.build_model(classifier.tokenizer.size, 2, num_kernels=2, seed=0, **settings)
    save_folder(replace(classifier._trained, model=model), folder)


def test_it_predicts_without_a_framework_when_unpickled_and_after_a_fork(folder):
    classifier = keras_lfm.load(folder, threads=2)
    classifier.explain(TEXTS)
    (folder / "pickled").write_bytes(pickle.dumps(classifier))
    code = """
import os, pickle, sys
classifier = pickle.loads(open(sys.argv[1], "rb").read())
texts = ["the pizza was burnt"] * 3000
before = classifier.predict(texts)
assert classifier.explain(texts[:1])[0].aspects["food"].phrases and classifier.suggest(["soup"])
if hasattr(os, "fork"):
    if os.fork() == 0:
        os._exit(classifier.predict(texts) != before)
    assert os.wait()[1] == 0
print(before[-1], {"keras", "tensorflow", "jax", "torch", "ml_dtypes"} & {*sys.modules})
"""
    command = [sys.executable, "-c", code, os.fspath(folder / "pickled")]
    assert subprocess.check_output(command, text=True) == "{'food': 'negative'} set()\n"


def test_only_auto_is_quantised(classifier, folder):
    expected = classifier.predict_proba(TEXTS)
    auto, exact = (keras_lfm.load(folder, precision=each) for each in ("auto", "exact"))
    assert abs(exact.predict_proba(TEXTS) - expected).max() < 1e-6
    assert 1e-6 < abs(auto.predict_proba(TEXTS) - expected).max() < 2e-3
    assert auto.predict([]) == []


def test_explain_reports_the_probabilities_of_predict(folder):
    classifier = keras_lfm.load(folder)
    before = classifier.predict_proba(TEXTS)
    assert classifier.explain(TEXTS)[0].aspects["food"].probability == before[0, 0, 1]
    assert_array_equal(classifier.predict_proba(TEXTS), before)


def test_a_fitted_classifier_uses_the_scorer(classifier):
    assert isinstance(classifier._runner.engine(), Scorer)


def test_once_the_model_is_taken_no_prediction_is_stale(folder):
    classifier = keras_lfm.load(folder)
    scorer, head = classifier._runner.engine(), classifier.model.get_layer("head")
    assert classifier._runner.engine() is scorer
    assert classifier.knows_what_it_saw
    assert classifier.predict(["we came on friday"]) == [{}]
    twin = copy.copy(classifier)
    head.bias.assign(np.array([[0, 0, 0, 99]] * 2, np.float32))
    for each in (classifier, twin, pickle.loads(pickle.dumps(classifier))):
        assert each.predict(["we came on friday"]) == [{"food": "neutral", "service": "neutral"}]
    classifier.save(folder)
    assert not keras_lfm.load(folder).knows_what_it_saw


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_it_outlives_its_folder(classifier, folder, tmp_path, fate):
    loaded = keras_lfm.load(folder, precision="exact")
    if fate == "deleted":
        shutil.rmtree(folder)
    else:
        save_untrained(classifier, folder)
    expected = classifier.predict_proba(TEXTS)
    assert_allclose(loaded.predict_proba(TEXTS), expected, atol=1e-5)
    loaded.save(tmp_path / "again")
    assert_allclose(keras_lfm.load(tmp_path / "again").predict_proba(TEXTS), expected, atol=2e-3)
    for ours, theirs in zip(
        loaded.model.get_weights(), classifier.model.get_weights(), strict=True
    ):
        assert_array_equal(ours, theirs)


def test_a_network_that_is_not_covered_runs_on_keras(classifier, folder):
    save_untrained(classifier, folder, variant="deep_linear")
    loaded = keras_lfm.load(folder)
    probabilities = loaded.predict_proba(TEXTS[:1])
    ids = np.array(loaded.tokenizer.encode(TEXTS[:1]))
    assert_allclose(probabilities, loaded.model(ids), atol=1e-6)


def test_without_numbas_compiler_it_runs_on_keras(classifier, folder, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    loaded = keras_lfm.load(folder)
    assert_allclose(loaded.predict_proba(TEXTS), classifier.predict_proba(TEXTS), atol=1e-6)
    assert isinstance(loaded._runner.engine(), KerasEngine)
    assert loaded.explain(TEXTS)[0].aspects["food"].phrases


def test_the_manuals_example(folder, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "scoring.md").read_text("utf-8")
    monkeypatch.chdir(folder.parent)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})


def test_edited_settings_do_not_change_the_network(folder):
    expected = keras_lfm.load(folder).predict_proba(TEXTS)
    document = json.loads((folder / "metadata.json").read_text())
    document["settings"] |= {"relation": "dot", "num_chunks": 4}
    (folder / "metadata.json").write_text(json.dumps(document))
    assert_array_equal(keras_lfm.load(folder).predict_proba(TEXTS), expected)


@pytest.mark.parametrize("argument", [{"threads": 0}, {"threads": 1.5}, {"precision": "int8"}])
def test_a_wrong_argument_is_refused(folder, argument):
    with pytest.raises(keras_lfm.SettingsError, match=f"{next(iter(argument))} must"):
        keras_lfm.load(folder, **argument)
