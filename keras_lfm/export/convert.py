"""Writing one format and checking it. This needs Keras to run on TensorFlow."""

from dataclasses import replace
from pathlib import Path

import keras
import tensorflow as tf

from keras_lfm.errors import ModelError
from keras_lfm.export import onnx, savedmodel
from keras_lfm.storage.folder import Trained


def convert(trained: Trained, folder: Path, format: str) -> None:
    exporter = savedmodel if format == "savedmodel" else onnx
    # A GPU's reduced-precision products would differ by more than the check allows.
    with tf.device("CPU"):
        copy = replace(trained, model=_float32_copy(trained.model))
        try:
            exporter.write(copy, folder)
        except (OSError, tf.errors.OpError) as error:
            raise ModelError(
                f"Cannot write the export's temporary files: {error}. Free some space, or set "
                "TMPDIR to another folder."
            ) from error
        # Only the original can show a fault in the copy, but in half precision it is too coarse.
        is_float32 = all(layer.compute_dtype == "float32" for layer in trained.model.layers)
        exporter.verify(trained if is_float32 else copy, folder)


def _float32_copy(model: keras.Model) -> keras.Model:
    """Mixed precision speeds up training, but a server's CPU lacks many half-precision ops."""

    def copy_layer(layer: keras.Layer) -> keras.Layer:
        return layer.from_config({**layer.get_config(), "dtype": "float32"})

    copy = keras.models.clone_model(model, clone_function=copy_layer)
    for layer in copy.layers:
        layer.set_weights(model.get_layer(layer.name).get_weights())
    return copy
