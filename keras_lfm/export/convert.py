"""Writing one format and checking it, in a process where Keras runs on TensorFlow.

Keras cannot trace torch into a TensorFlow graph, traces JAX into one XLA-only op, and keeps the
backend that it was imported with. So on those two, a second process does the work.
"""

import importlib
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from keras_lfm.errors import Error, ModelError
from keras_lfm.storage.folder import Trained, load_folder, save_folder

if TYPE_CHECKING:
    import keras

# -P keeps the working directory's files from shadowing a library.
_COMMAND = (sys.executable, "-P", "-c", f"from {__name__} import child_main; child_main()")
_ENVIRONMENT = {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1"}
_SHOWN_OUTPUT = 2000


def write_and_verify(trained: Trained, folder: Path, module: str) -> None:
    """Have a format's `module` write the present weights into `folder`, and check the result."""
    import keras

    run = _convert_here if keras.config.backend() == "tensorflow" else _convert_in_child
    run(trained, folder, module)


def _convert_here(trained: Trained, folder: Path, module: str) -> None:
    import tensorflow as tf

    exporter = importlib.import_module(module)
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


def _float32_copy(model: "keras.Model") -> "keras.Model":
    """Undo mixed precision, since a server's CPU lacks many half-precision ops."""
    import keras

    def copy_layer(layer: keras.Layer) -> keras.Layer:
        return layer.from_config({**layer.get_config(), "dtype": "float32"})

    copy = keras.models.clone_model(model, clone_function=copy_layer)
    for layer in copy.layers:
        layer.set_weights(model.get_layer(layer.name).get_weights())
    return copy


def _convert_in_child(trained: Trained, folder: Path, module: str) -> None:
    with tempfile.TemporaryDirectory(prefix="keras-lfm-") as scratch:
        classifier, message = Path(scratch, "classifier"), Path(scratch, "message")
        save_folder(trained, classifier)
        result = subprocess.run(
            [*_COMMAND, classifier, folder, module, message],
            env={**os.environ, **_ENVIRONMENT, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if message.exists():
            raise ModelError(os.fsdecode(message.read_bytes()))
    if result.returncode:
        output = result.stderr.decode(errors="replace").strip()[-_SHOWN_OUTPUT:]
        raise ModelError(
            f"The TensorFlow process that exports ended with status {result.returncode}. Check "
            f"that TensorFlow imports, and that there is free memory and disk space.\n{output}"
        )


def child_main() -> None:
    """Run the second process, which leaves an error meant for the user in a file."""
    classifier, folder, module, message = sys.argv[1:]
    try:
        _convert_here(load_folder(Path(classifier)), Path(folder), module)
    except Error as error:
        Path(message).write_bytes(os.fsencode(str(error)))
