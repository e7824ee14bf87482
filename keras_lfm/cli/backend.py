"""The --backend flag. Keras reads its backend once, on import, so this acts before that."""

import argparse
import os
import sys

from keras_lfm.checks import check_choice
from keras_lfm.errors import SettingsError
from keras_lfm.extras import require

BACKENDS = ("tensorflow", "jax", "torch")


def add_backend_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend",
        choices=BACKENDS,
        help="the Keras backend (default: $KERAS_BACKEND, or as Keras is set up)",
    )


def select_backend(name: str | None) -> None:
    # TensorFlow's notes on processors and missing GPUs would bury our own messages.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    name = name or os.environ.get("KERAS_BACKEND")
    if not name:
        return
    check_choice("KERAS_BACKEND", name, BACKENDS)
    if name != "tensorflow":
        require(name, extra=name)
    if (keras := sys.modules.get("keras")) and keras.config.backend() != name:
        raise SettingsError(
            f"Keras already runs on {keras.config.backend()} in this process. Set "
            f"KERAS_BACKEND={name} before it is imported."
        )
    os.environ["KERAS_BACKEND"] = name
