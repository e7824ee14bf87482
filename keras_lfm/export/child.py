"""Converting in a second process, because Keras keeps the backend that it was imported with."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from keras_lfm.errors import Error, ModelError
from keras_lfm.storage.folder import Trained, load_folder, save_folder

# -P keeps the working directory's files from shadowing a library.
_COMMAND = (sys.executable, "-P", "-c", f"from {__name__} import main; main()")
_ENVIRONMENT = {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1"}
_SHOWN_OUTPUT = 2000


def convert(trained: Trained, folder: Path, format: str) -> None:
    """Run `convert.convert` on the present weights, in a process whose backend is TensorFlow."""
    with tempfile.TemporaryDirectory(prefix="keras-lfm-") as scratch:
        classifier, message = Path(scratch, "classifier"), Path(scratch, "message")
        save_folder(trained, classifier)
        result = subprocess.run(
            [*_COMMAND, classifier, folder, format, message],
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


def main() -> None:
    from keras_lfm.export.convert import convert as convert_here

    classifier, folder, format, message = sys.argv[1:]
    try:
        convert_here(load_folder(Path(classifier)), Path(folder), format)
    except Error as error:
        Path(message).write_bytes(os.fsencode(str(error)))
