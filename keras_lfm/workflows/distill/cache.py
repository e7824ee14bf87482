"""The folder in which finished stages wait, each under a hash of all that it depends on."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.errors import ModelError
from keras_lfm.files.atomic import take_lock, writing_file
from keras_lfm.training.meter import Meter
from keras_lfm.training.targets import Targets

_SHARD = 2000


@contextmanager
def holding(folder: Path) -> Iterator[Path]:
    """Make the folder, and keep other runs out of it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = take_lock(folder / "lock")
    except TimeoutError as error:
        raise ModelError(
            f"Another distillation is working in {folder}. Wait for it, or choose another cache."
        ) from error
    except OSError as error:
        raise cannot_write(folder, error) from error
    with held:
        yield folder


def stage_name(stage: str, *facts: object) -> str:
    digest = hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()
    return f"{stage}-{digest[:16]}"


def label_once(
    texts: Sequence[str],
    predict: Callable[[Sequence[str]], Targets],
    folder: Path,
    *,
    verbose: bool,
) -> Targets:
    """Label `texts` from what `folder` holds, and the rest by `predict`, storing those too."""
    prints = fingerprint(texts).tolist()
    known: dict[int, Targets] = {}
    for path in sorted(folder.glob("shard-*.npz")):
        with reading(path), path.open("rb") as file, np.load(file) as shard:
            known.update(zip(shard["fingerprints"].tolist(), shard["targets"], strict=True))
    missing = [
        *{key: text for key, text in zip(prints, texts, strict=True) if key not in known}.values()
    ]
    with Meter("Labelling", len(texts), done=len(texts) - len(missing), verbose=verbose) as meter:
        for start in range(0, len(missing), _SHARD):
            part = missing[start : start + _SHARD]
            keys, targets = fingerprint(part), predict(part)
            with writing(folder / f"{stage_name('shard', keys.tolist())}.npz") as output:
                np.savez(output, fingerprints=keys, targets=targets)
            known.update(zip(keys.tolist(), targets, strict=True))
            meter.advance(len(part))
    return np.stack([known[key] for key in prints])


@contextmanager
def writing(target: Path) -> Iterator[BinaryIO]:
    """Yield a file that becomes `target` when it is whole, and name the cure if that fails."""
    try:
        target.parent.mkdir(exist_ok=True)
        with writing_file(target, draft=target.with_name("partial")) as file:
            yield file
    # torch reports a full disk as an error of its own.
    except Exception as error:
        raise cannot_write(target, error) from error


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the cure if a cached file or folder does not read."""
    try:
        yield
    # Each of the formats has errors of its own.
    except Exception as error:
        raise ModelError(
            f"Cannot read {path} ({type(error).__name__}). Delete it, and run the command again."
        ) from error


def cannot_write(path: Path, error: Exception) -> ModelError:
    return ModelError(
        f"Cannot write {path}: {error}. Free some space or choose another cache, and run the "
        "command again."
    )
