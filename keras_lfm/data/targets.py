"""Writing a file so that neither a mistake nor a failure loses anything."""

import contextlib
import os
import secrets
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from keras_lfm.data.sources import STANDARD_INPUT
from keras_lfm.errors import SettingsError


def check_target(target: str, sources: Iterable[str], suffixes: Collection[str]) -> None:
    """Raise now, before any slow work, if `target` cannot be written or is one of `sources`."""
    path = Path(target).expanduser()
    if path.suffix.lower() not in suffixes:
        raise SettingsError(f"--out must end in {', '.join(suffixes)}. Received: {target!r}")
    try:
        if path.is_dir():
            raise SettingsError(f"{target} is a folder. Give --out the name of a file.")
        if path.exists() and any(_is_source(path, source) for source in sources):
            raise SettingsError(f"{target} is the input file. Give --out another name.")
        if path.exists() and not os.access(path, os.W_OK):
            raise SettingsError(f"{target} is read-only. Give --out another name.")
        trial = _beside(path.resolve())
        trial.touch()
        trial.unlink()
    except OSError as error:
        raise _cannot_write(target, error) from None


@contextlib.contextmanager
def replacing(target: str) -> Iterator[BinaryIO]:
    """A file beside `target` that takes its place once it is complete."""
    path = Path(target).expanduser().resolve()
    draft = _beside(path)
    try:
        with draft.open("xb") as file:
            yield file
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise _cannot_write(target, error) from None
    finally:
        draft.unlink(missing_ok=True)


def _is_source(path: Path, source: str) -> bool:
    try:
        is_piped = source == STANDARD_INPUT
        status = os.fstat(sys.stdin.fileno()) if is_piped else Path(source).expanduser().stat()
    except (OSError, ValueError):
        return False
    return os.path.samestat(status, path.stat())


def _beside(path: Path) -> Path:
    return path.with_name(f".keras-lfm-{secrets.token_hex(4)}.partial")


def _cannot_write(target: str, error: OSError) -> SettingsError:
    return SettingsError(
        f"Cannot write {target}: {error.strerror or error}. "
        "Give --out a path in a folder that exists and has room."
    )
