"""The child process of test_processes.py: open what another backend saved, and save in turn."""

import json
import sys
from pathlib import Path

import keras
import numpy as np

import keras_lfm
from keras_lfm.cli.main import main
from tests.maths import randomize
from tests.tiny import TINY

IDS = np.array([[5, 9, 2, 7], [4, 0, 0, 0]], "int32")
# Between them, every kind of layer and weight that we save.
NETWORKS = [
    {"relation": "bilinear", "projection": "random", "decoder": "basis", "aspect_attention": True},
    {"variant": "self_attention"},
]


def save_networks(folder):
    """Returns each file's answers."""
    answers = {}
    for index, settings in enumerate(NETWORKS):
        model = keras_lfm.build_model(10, 2, num_kernels=4, embedding_dim=6, **settings)
        randomize(model, IDS)
        path = str(folder / f"{keras.config.backend()}-{index}.keras")
        model.save(path)
        answers[path] = model.predict_on_batch(IDS).tolist()
    return answers


def answers_of(paths):
    return {path: keras.saving.load_model(path).predict_on_batch(IDS).tolist() for path in paths}


if __name__ == "__main__":
    folder, *paths = sys.argv[1:]
    settings = Path(folder, "settings.json")
    settings.write_text(json.dumps(TINY))
    model = f"{folder}/model"
    assert main(["train", "sample", "--out", model, "--settings", str(settings)]) == 0
    assert main(["predict", model, "sample", "--out", f"{folder}/predictions.csv"]) == 0
    report = {"imported_tensorflow": "tensorflow" in sys.modules}
    # Keras's layers that need TensorFlow must still get it afterwards.
    keras.layers.StringLookup(vocabulary=["a"])
    report |= {"opened": answers_of(paths), "saved": save_networks(Path(folder))}
    Path(folder, "report.json").write_text(json.dumps(report))
