"""The folder in which finished stages wait, each under a hash of all that it depends on."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keras_lfm.errors import ModelError
from keras_lfm.locks import take_lock


@contextmanager
def holding(folder: Path) -> Iterator[Path]:
    """Make the folder, and keep other runs out of it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = take_lock(folder / "lock")
    except TimeoutError as error:
        raise ModelError(
            f"Another distillation is working in {folder}. Wait for it, or choose another --cache."
        ) from error
    except OSError as error:
        raise _cannot_write(folder, error) from error
    with held:
        yield folder


def stage_name(stage: str, *facts: object) -> str:
    digest = hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()
    return f"{stage}-{digest[:16]}"


def file_facts(source: str) -> list[tuple[str, int, int]]:
    """What shows that the files in a folder have changed. A name on the hub has none."""
    folder = Path(source).expanduser()
    files = sorted(filter(Path.is_file, folder.iterdir())) if folder.is_dir() else []
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]


@contextmanager
def writing(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at. It becomes `target` only when it is whole."""
    staged = target.with_name(f"partial-{target.name}")
    _remove(staged)
    try:
        target.parent.mkdir(exist_ok=True)
        yield staged
        for path in staged.iterdir() if staged.is_dir() else [staged]:
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        staged.replace(target)
    # torch and safetensors report a full disk as errors of their own.
    except Exception as error:
        raise _cannot_write(target, error) from error
    finally:
        _remove(staged)


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Yield the path of a cached file or folder, and name the cure if it does not read."""
    try:
        yield path
    # Each of the formats has errors of its own.
    except Exception as error:
        raise ModelError(
            f"Cannot read {path} ({type(error).__name__}). Delete it, and run the command again."
        ) from error


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _cannot_write(path: Path, error: Exception) -> ModelError:
    return ModelError(
        f"Cannot write {path}: {error}. Free some space or choose another --cache, and run the "
        "command again."
    )
