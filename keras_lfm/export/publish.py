"""Making an export appear whole or not at all, and never in place of a user's files."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from keras_lfm.errors import ModelError

Write = Callable[[Path], None]


def publish_version(path: Path, write: Write) -> Path:
    """Let `write` fill a folder, which becomes the highest numbered one in `path`."""
    with _reporting_os_errors(path):
        if (path / "saved_model.pb").exists():
            raise ModelError(
                f"{path} is itself a SavedModel. Give the folder that holds the numbered "
                "versions, or a new one."
            )
        with _staged(path, write) as staged:
            while True:
                version = path / str(_last_version(path) + 1)
                try:
                    return staged.rename(version)
                except OSError:
                    # If it exists, another export has just taken this number.
                    if not version.exists():
                        raise


def publish_folder(path: Path, write: Write) -> Path:
    """Let `write` fill a folder, which becomes `path`."""
    with _reporting_os_errors(path):
        target = path.resolve()
        _check_free(path)
        with _staged(target.parent, write) as staged:
            _check_free(path)
            staged.rename(target)
    return path


def _last_version(path: Path) -> int:
    names = (entry.name for entry in path.iterdir())
    return max((int(name) for name in names if name.isascii() and name.isdecimal()), default=0)


def _check_free(path: Path) -> None:
    if not path.exists():
        return
    if not path.is_dir() or any(path.iterdir()) or path.samefile(Path.cwd()) or path.is_mount():
        raise ModelError(
            f"{path} is in use, so it is left alone. Choose a new folder, or remove that one "
            "yourself."
        )


@contextmanager
def _staged(parent: Path, write: Write) -> Iterator[Path]:
    # TensorFlow Serving passes over a folder whose name is no number.
    staged = parent / f".export.{secrets.token_hex(4)}.partial"
    staged.mkdir(parents=True)
    try:
        write(staged)
        for path in filter(Path.is_file, staged.rglob("*")):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        yield staged
    finally:
        shutil.rmtree(staged, ignore_errors=True)


@contextmanager
def _reporting_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(
            f"Cannot export to {path}: {error}. Choose a folder that you may write in and that "
            "has free space."
        ) from error
