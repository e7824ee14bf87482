"""What is timed: each contestant as one function from raw strings to probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import keras_lfm

Predict = Callable[[Sequence[str]], NDArray[np.float32]]

# About a second's work for one core.
SAMPLE_SIZES = {
    "auto": 100_000,
    "exact": 35_000,
    "keras": 1_500,
    "savedmodel": 1_024,
    "fastText": 40_000,
    "model2vec": 80_000,
    "onnx": 300,
}
OURS = ("auto", "exact", "keras", "savedmodel")
_SAVEDMODEL_BATCH = 1024


@dataclass(frozen=True)
class Contestant:
    """A prepared model. `kind` is a key of `SAMPLE_SIZES`, and says how to run it."""

    name: str
    kind: str
    path: Path
    aspects: tuple[str, ...]
    thresholds: tuple[float, ...]

    @property
    def has_threads(self) -> bool:
        return self.kind != "fastText"

    def open(self, threads: int) -> Predict:
        """Each kind imports only its own libraries. Most take `threads` from the environment."""
        if self.kind == "fastText":
            from peer_fasttext import FastText

            return FastText.open(self.path, len(self.aspects)).predict_proba
        if self.kind == "model2vec":
            from peer_model2vec import Model2Vec

            return Model2Vec.open(self.path, len(self.aspects)).predict_proba
        if self.kind == "onnx":
            from speed_minilm import OnnxTeacher

            return OnnxTeacher.open(self.path, threads).predict_proba
        if self.kind == "savedmodel":
            return _open_savedmodel(self.path)
        if self.kind == "keras":
            classifier = keras_lfm.load(self.path)
            _ = classifier.model  # from now on it predicts with Keras, in batches by length
            return classifier.predict_proba
        return keras_lfm.load(self.path, precision=self.kind, threads=threads).predict_proba


def _open_savedmodel(folder: Path) -> Predict:
    import tensorflow as tf

    model = tf.saved_model.load(str(folder))

    def predict(texts: Sequence[str]) -> NDArray[np.float32]:
        serve, size = model.signatures["serving_default"], _SAVEDMODEL_BATCH
        batches = (tf.constant(texts[start : start + size]) for start in range(0, len(texts), size))
        return np.concatenate([serve(text=batch)["probabilities"] for batch in batches])

    return predict
