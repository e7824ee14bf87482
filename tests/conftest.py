import gc
import os
from pathlib import Path

import pytest

import keras_lfm
from tests.tiny import TINY, tiny_examples

# The frameworks hold millions of objects, which Python would otherwise walk again and again.
gc.set_threshold(100_000, 20, 20)
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Compiling takes far longer than running a tiny model.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
# Not the user's cache. It outlasts the run, so that the scorer's kernels are compiled only once.
os.environ["KERAS_LFM_CACHE"] = str(Path(__file__).parents[1] / ".pytest_cache" / "keras-lfm")

# These train dozens of tiny networks to test what is built on training. TensorFlow takes ten
# times as long to trace one as torch takes to train it.
MANY_TRAININGS = (
    "test_pretraining",
    "tune/",
    "distill/",
    "test_documentation",
    "test_tutorial",
    "test_pandas",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        # The one whole training is shared, so all who need it run on the default backend.
        is_listed = item.nodeid.removeprefix("tests/").startswith(MANY_TRAININGS)
        if is_listed and "trained_on_the_sample" not in item.fixturenames:
            item.add_marker(pytest.mark.many_trainings)


def pytest_collection_finish():
    gc.freeze()  # What has been imported by now stays, so no collection needs to visit it.


@pytest.fixture(scope="session")
def classifier():
    """A tiny classifier that has learned food and service. Tests must not change it."""
    settings = {**TINY, "epochs": 12, "batch_size": 16, "learning_rate": 0.02, "weight_decay": 0.3}
    return keras_lfm.AspectClassifier(**settings).fit(tiny_examples(), verbose=False)


@pytest.fixture(scope="session")
def trained_on_the_sample():
    """What the defaults give, without a download. Tests must not change it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("keras_lfm.text.hub.fetch", None)
        return keras_lfm.AspectClassifier().fit("sample", verbose=False)


@pytest.fixture(scope="session")
def saved_classifier(classifier, tmp_path_factory) -> Path:
    folder = tmp_path_factory.mktemp("saved") / "model"
    classifier.save(folder)
    return folder


@pytest.fixture
def brief_offline_training(tmp_path, monkeypatch):
    """For the manual's examples: a scratch folder, no download, and one epoch."""
    monkeypatch.chdir(tmp_path)
    from keras_lfm.text import learned, sources

    monkeypatch.setattr(sources, "_best_fit", learned.learn_vocabulary)
    monkeypatch.setattr("keras_lfm.training.corpus._choose_preset", lambda *arguments: None)
    monkeypatch.setattr("keras_lfm.training.fit.count_epochs", lambda *arguments: 1)
