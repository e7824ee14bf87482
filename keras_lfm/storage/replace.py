"""Putting a new classifier folder in place so that a failure loses nothing."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keras_lfm.errors import ModelError
from keras_lfm.storage.metadata import read_document


def check_target(folder: Path) -> None:
    """Raise unless a classifier can be saved as `folder`. Call it before slow work, too."""
    try:
        target = folder.resolve()
        if target.exists() and not (target.is_dir() and _is_empty_or_classifier(target)):
            raise ModelError(
                f"{folder} exists and is not a saved classifier, so it is left alone. "
                "Choose a new folder, or remove that one yourself."
            )
        if Path.cwd().is_relative_to(target) or target.is_mount():
            raise ModelError(
                f"{folder} holds the working directory or is a mount point, so it cannot be "
                f"replaced. Choose a folder inside it, such as {folder / 'model'}."
            )
        parent = next(parent for parent in target.parents if parent.exists())
    except OSError as error:
        raise _cannot_save(folder, error) from error
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise ModelError(f"Cannot save {folder}: {parent} is no folder that you may write in.")


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder beside `folder`, and rename it into place if all goes well.

    Files that the user keeps in an older classifier's folder move over to the new one.
    """
    check_target(folder)
    target = folder.resolve()
    staged = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        staged.mkdir(parents=True)
        yield staged
        for path in staged.iterdir():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        _swap(staged, target)
    except OSError as error:
        raise _cannot_save(folder, error) from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _swap(staged: Path, target: Path) -> None:
    if not target.exists():
        staged.rename(target)
        return
    outdated = (read_document(target).get("checksums") or {}) if any(target.iterdir()) else {}
    previous = staged.with_suffix(".previous")
    try:
        target.rename(previous)
        staged.rename(target)
    except BaseException:
        if not target.exists():
            previous.rename(target)
        raise
    for path in list(previous.iterdir()):
        if path.name not in outdated and not (target / path.name).exists():
            path.rename(target / path.name)
    shutil.rmtree(previous)


def _is_empty_or_classifier(folder: Path) -> bool:
    try:
        read_document(folder)
    except ModelError:
        return not any(folder.iterdir())
    return True


def _cannot_save(folder: Path, error: OSError) -> ModelError:
    return ModelError(f"Cannot save {folder}: {error}. Free some space, or choose another folder.")
