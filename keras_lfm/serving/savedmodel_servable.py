"""Serving an exported SavedModel. It runs on TensorFlow alone, whatever Keras's backend is."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_lfm.errors import ModelError
from keras_lfm.serving.prediction import Prediction, as_predictions, unknown_id_error
from keras_lfm.text.padding import pad, plan_batches
from keras_lfm.text.tokenizer import Ids


class SavedModelServable:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        try:
            self._loaded = tf.saved_model.load(str(folder))  # signatures do not keep it alive
            self._from_texts = self._loaded.signatures["serving_default"]
            self._from_ids = self._loaded.signatures["token_ids"]
            self._tokenize = self._loaded.signatures["tokenize"]
            outputs = self._from_texts(text=tf.constant([""]))
            aspects = outputs["aspects"].numpy()[0]
        except Exception as error:  # TensorFlow and protobuf raise many kinds, with no common base
            if "[" in str(folder):
                raise ModelError(
                    f"TensorFlow cannot open {folder}, since it reads [ as a pattern. Move the "
                    "folder to a path without one."
                ) from error
            raise ModelError(
                f"The SavedModel in {folder} is damaged, or `keras-lfm export` did not write it "
                f"({error!r:.200}). Export it again."
            ) from error
        self.aspects = tuple(name.decode() for name in aspects)
        self.knows_languages = "other_language" in outputs

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self._folder,)

    def predict_texts(self, texts: Sequence[str]) -> list[Prediction]:
        return _read(self._from_texts(text=_as_tensor(texts)))

    def explain_texts(self, texts: Sequence[str]) -> list[Prediction]:
        """Answer without phrases, for which the graph has no output."""
        return self.predict_texts(texts)

    def predict_ids(self, sequences: Sequence[Ids]) -> list[Prediction]:
        predictions: dict[int, Prediction] = {}
        # Padding all to the longest would let one request multiply the memory of the others.
        for indices, length in plan_batches(sequences, len(sequences)):
            batch = pad([sequences[index] for index in indices], len(indices), length)
            try:
                outputs = self._from_ids(ids=tf.constant(batch))
            except tf.errors.InvalidArgumentError as error:
                raise unknown_id_error() from error
            predictions.update(zip(indices.tolist(), _read(outputs), strict=True))
        return [predictions[index] for index in range(len(sequences))]

    def tokenize(self, texts: Sequence[str]) -> list[Ids]:
        # One at a time, since the graph pads every row to the longest.
        return [self._tokenize(text=_as_tensor([text]))["ids"].numpy()[0] for text in texts]


def _as_tensor(texts: Sequence[str]) -> tf.Tensor:
    # Half of an emoji has no UTF-8 form. The classifier's tokenizer drops it too.
    return tf.constant([text.encode(errors="ignore") for text in texts])


def _read(outputs: Mapping[str, tf.Tensor]) -> list[Prediction]:
    labels = outputs["labels"].numpy().astype(np.str_)
    unread = np.asarray(outputs.get("other_language", np.zeros(len(labels), bool)))
    return as_predictions(labels, outputs["probabilities"].numpy(), unread)
