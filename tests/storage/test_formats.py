"""What earlier releases stored still opens. Never remake these files: add a folder beside them.

Each folder holds a tiny classifier trained on `tests.tiny`, `.keras` files that between them
have every weight of our layers, and the answers that all gave when they were made.
"""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_lfm
import keras_lfm.layers
from keras_lfm.storage.metadata import FORMAT_VERSION

pytestmark = [pytest.mark.backend, pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))]


def stored(version):
    folder = Path(__file__).parent / "formats" / str(version)
    return folder, json.loads((folder / "expected.json").read_text("utf-8"))


def test_a_stored_classifier_gives_its_answers(version, tmp_path):
    folder, expected = stored(version)
    keras_lfm.load(folder / "classifier").save(tmp_path / "again")
    for source in (folder / "classifier", tmp_path / "again"):
        classifier = keras_lfm.load(source, precision="exact")
        texts = expected["texts"]
        # Format 1 recorded its head's bias for a blank text, which is now surely nil.
        answers = np.array(expected["probabilities"])
        answers[texts.index("")] = [1, 0, 0, 0]
        assert_allclose(classifier.predict_proba(texts), answers, atol=1e-5)
        in_keras = classifier.model.predict_on_batch(classifier.tokenizer(texts))
        assert_allclose(in_keras, answers, atol=1e-5)
        assert classifier.predict(texts) == expected["verdicts"]
        assert classifier.has_seen(texts).tolist() == expected["seen"]


def test_stored_networks_give_their_answers(version):
    folder, expected = stored(version)
    assert expected["networks"]
    for name, probabilities in expected["networks"].items():
        model = keras.saving.load_model(folder / name, compile=False)
        assert_allclose(model.predict_on_batch(np.array(expected["ids"])), probabilities, atol=1e-5)
