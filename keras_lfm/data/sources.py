"""The bytes behind a path, a dataset's name or standard input."""

import os
import sys
from pathlib import Path

from keras_lfm.errors import DataError

STANDARD_INPUT = "-"


def fetch(source: str | os.PathLike[str], split: str) -> tuple[str, bytes]:
    """A name for messages, and the content. A file wins over a dataset of the same name."""
    if source == STANDARD_INPUT:
        if sys.stdin.isatty():
            raise DataError("Nothing is piped to standard input. Name a file instead of '-'.")
        return "standard input", sys.stdin.buffer.read()
    name = os.fspath(source)
    try:
        return name, Path(name).expanduser().read_bytes()
    except (OSError, ValueError, RuntimeError) as error:
        failure = error

    from keras_lfm.data import catalogue

    is_folder = os.path.isdir(name)  # noqa: PTH112 (Path.is_dir raises on an overlong name)
    if not is_folder and not isinstance(failure, FileNotFoundError):
        raise DataError(f"Cannot read {name!r}: {getattr(failure, 'strerror', None) or failure}.")
    if catalogue.is_dataset_name(name):
        return catalogue.fetch(name, split)
    if is_folder:
        raise DataError(f"{name} is a folder. Name a file in it.")
    raise DataError(
        f"There is no file or dataset named {name!r}. "
        f"The datasets are: {', '.join(catalogue.names())}."
    )
