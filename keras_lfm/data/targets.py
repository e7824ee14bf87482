"""Writing a file so that neither a mistake nor a failure loses anything."""

import contextlib
import os
import secrets
import shutil
import stat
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
        if path.exists() and any(_is_source(path.stat(), source) for source in sources):
            raise SettingsError(f"{target} is the input file. Give --out another name.")
        if path.exists() and not os.access(path, os.W_OK):
            raise SettingsError(f"{target} is read-only. Give --out another name.")
        trial = _beside(path.resolve())
        trial.touch()
        trial.unlink()
    except OSError as error:
        raise cannot_write(target, error) from None


def check_standard_output(source: str) -> None:
    """Raise if the shell points standard output at `source`, as `>> SOURCE` does."""
    try:
        status = os.fstat(sys.stdout.fileno())
    except (OSError, ValueError):
        return
    if stat.S_ISREG(status.st_mode) and _is_source(status, source):
        raise SettingsError("Standard output is the input file. Redirect it to another.")


@contextlib.contextmanager
def standard_output() -> Iterator[BinaryIO]:
    try:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        # Python would try the rest of the buffer again as it exits.
        with contextlib.suppress(OSError):
            sys.stdout.close()
        raise SettingsError(
            f"Cannot write to standard output: {error.strerror or error}. What it has is "
            "incomplete. Make room, or name a file with --out."
        ) from None


@contextlib.contextmanager
def replacing(target: str, draft: Path | None = None) -> Iterator[BinaryIO]:
    """A file beside `target`, by default of a new name, that takes its place once complete."""
    path = Path(target).expanduser().resolve()
    draft = draft or _beside(path)
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            yield file
            if not file.closed:
                # Otherwise a power cut could leave the name on a file without its content.
                file.flush()
                os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise cannot_write(target, error) from None
    finally:
        draft.unlink(missing_ok=True)


def _is_source(target: os.stat_result, source: str) -> bool:
    try:
        is_piped = source == STANDARD_INPUT
        status = os.fstat(sys.stdin.fileno()) if is_piped else Path(source).expanduser().stat()
    except (OSError, ValueError):
        return False
    return os.path.samestat(status, target)


def _beside(path: Path) -> Path:
    return path.with_name(f".keras-lfm-{secrets.token_hex(4)}.partial")


def cannot_write(target: str, error: OSError) -> SettingsError:
    return SettingsError(
        f"Cannot write {target}: {error.strerror or error}. "
        "Give --out a path in a folder that exists and has room."
    )
