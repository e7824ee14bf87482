"""The formats, and the steps that every export takes."""

import shutil
import tempfile
from pathlib import Path

from keras_lfm.checks import check_choice
from keras_lfm.export.publish import publish_folder, publish_version
from keras_lfm.extras import require
from keras_lfm.storage.folder import Trained

FORMATS = ("savedmodel", "onnx")


def export_classifier(trained: Trained, path: Path, format: str) -> Path:
    """Export from any backend, and return the folder, which appears only when whole and checked.

    A SavedModel becomes the next numbered folder in `path`. ONNX becomes `path` itself.
    """
    check_choice("format", format, FORMATS)
    if format == "onnx":
        require("tf2onnx", extra="onnx")
        require("onnxruntime", extra="onnx")
    publish = publish_version if format == "savedmodel" else publish_folder
    return publish(path.expanduser(), lambda folder: _convert(trained, folder, format))


def _convert(trained: Trained, folder: Path, format: str) -> None:
    import keras

    if keras.config.backend() == "tensorflow":
        from keras_lfm.export.convert import convert
    else:
        # Keras cannot trace torch into a TensorFlow graph, and traces JAX into one XLA-only op.
        from keras_lfm.export.child import convert

    # Not in `folder`: TensorFlow takes a path with brackets for a pattern, and needs it in UTF-8.
    with tempfile.TemporaryDirectory(prefix="keras-lfm-") as scratch:
        converted = Path(scratch, "export")
        converted.mkdir()
        convert(trained, converted, format)
        for path in converted.iterdir():
            copy = shutil.copytree if path.is_dir() else shutil.copyfile
            copy(path, folder / path.name)
