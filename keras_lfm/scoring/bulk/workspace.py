"""The hidden files beside a target while it is made. One run at a time has them."""

import contextlib
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from keras_lfm.data.targets import cannot_write
from keras_lfm.errors import SettingsError
from keras_lfm.locks import take_lock
from keras_lfm.messages import logger

_LONGEST_STEM = 48


@dataclass(frozen=True)
class Workspace:
    """Their names follow from the target's, so a run finds what a killed one left.

    Attributes:
        draft: Where the output is written until it is complete.
        journal: The answers so far, which outlast a failure.
    """

    draft: Path
    journal: BinaryIO


@contextlib.contextmanager
def workspace(target: str) -> Iterator[Workspace]:
    path = Path(target).expanduser().resolve()
    # The checksum tells long names apart, which are cut so as to leave room for the endings.
    stem = f".{path.name[:_LONGEST_STEM]}.{zlib.crc32(path.name.encode(errors='replace')):08x}"
    draft, answers, lock = (path.with_name(stem + end) for end in (".partial", ".answers", ".lock"))
    with _locked(lock, target):
        try:
            journal = answers.open("a+b", buffering=0)
        except OSError as error:
            raise cannot_write(target, error) from None
        try:
            with journal:
                yield Workspace(draft, journal)
        except BaseException:
            if answers.exists() and answers.stat().st_size:
                logger.info("The answers so far are kept. The same command resumes from them.")
            else:
                answers.unlink(missing_ok=True)
            raise
        answers.unlink(missing_ok=True)


@contextlib.contextmanager
def _locked(path: Path, target: str) -> Iterator[None]:
    try:
        lock = take_lock(path)
    except TimeoutError:
        raise SettingsError(
            f"Another run is writing {target}. Wait for it to end, or give --out another name."
        ) from None
    except OSError as error:
        raise cannot_write(target, error) from None
    with lock:
        try:
            yield
        finally:
            # Before the release, or it could be the next run's by then. Windows does it on release.
            with contextlib.suppress(OSError):
                path.unlink()
