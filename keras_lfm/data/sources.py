"""The bytes behind a path, a dataset's name or standard input."""

import contextlib
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from keras_lfm.data.content import Content
from keras_lfm.errors import DataError

STANDARD_INPUT = "-"

_STANDARD_INPUT_NAME = "standard input"
_CANNOT_OPEN = (OSError, ValueError, RuntimeError)


def fetch(source: str | os.PathLike[str], split: str) -> tuple[str, bytes]:
    """A name for messages, and the content. A file wins over a dataset of the same name."""
    if source == STANDARD_INPUT:
        return _STANDARD_INPUT_NAME, _standard_input().read()
    name = os.fspath(source)
    try:
        return name, Path(name).expanduser().read_bytes()
    except _CANNOT_OPEN as error:
        failure = error
    return _fetch_dataset(name, split, failure)


@contextlib.contextmanager
def opened(source: str | os.PathLike[str], split: str) -> Iterator[Content]:
    """What `fetch` gives, left on the disk."""
    with contextlib.ExitStack() as stack:
        yield _open(source, split, stack)


def _open(source: str | os.PathLike[str], split: str, stack: contextlib.ExitStack) -> Content:
    if source == STANDARD_INPUT:
        return _copy_of_pipe(_standard_input(), _STANDARD_INPUT_NAME, stack)
    name = os.fspath(source)
    try:
        file = stack.enter_context(Path(name).expanduser().open("rb", buffering=0))
    except _CANNOT_OPEN as error:
        failure = error
    else:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return Content.of_file(name, file)
        return _copy_of_pipe(file, name, stack)
    return Content.of_bytes(*_fetch_dataset(name, split, failure))


def _standard_input() -> BinaryIO:
    if sys.stdin.isatty():
        raise DataError("Nothing is piped to standard input. Name a file instead of '-'.")
    return sys.stdin.buffer


def _copy_of_pipe(pipe: BinaryIO, name: str, stack: contextlib.ExitStack) -> Content:
    """A pipe can be read only once. The copy has no name, so not even a kill leaves it behind."""
    try:
        with contextlib.ExitStack() as unless_copied:
            copy = unless_copied.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, copy)
            copy.flush()
            stack.enter_context(unless_copied.pop_all())
    except OSError as error:
        raise DataError(
            f"Cannot copy {name} to a temporary file: {error.strerror or error}. "
            "Set TMPDIR to a folder that has room, or name a file instead."
        ) from None
    return Content.of_file(name, copy)


def _fetch_dataset(name: str, split: str, failure: Exception) -> tuple[str, bytes]:
    """What `name` may mean, given that opening it as a file ended in `failure`."""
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
