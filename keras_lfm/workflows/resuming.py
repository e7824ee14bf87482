"""The hidden files beside a target while it is made, from which a run that was cut short resumes.

Only answers are kept, and the output is always written from its start. So every format resumes in
the same way, and the result cannot mix rows of an older input with those of the present one.
"""

import hashlib
import os
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from keras_lfm.common.messages import logger
from keras_lfm.errors import SettingsError
from keras_lfm.files.atomic import take_lock
from keras_lfm.files.writing import reporting_faults

_LONGEST_STEM = 48
# A hash of the texts and the recipe, the answers' size, and a checksum that finds a torn record.
_RECORD_HEAD = struct.Struct("<32sQI")


class UnfinishedRun:
    """A run's answers so far, in a record for each batch that is reused only for the same texts.

    Attributes:
        draft: Where the output is written until it is complete.
    """

    def __init__(self, draft: Path, answers: BinaryIO) -> None:
        self.draft, self._file = draft, answers
        self._size = answers.seek(0, os.SEEK_END)
        self._is_replaying = self._size > 0
        self._reused = 0
        answers.seek(0)

    def recall_or(self, score: Callable[[], bytes], texts: Sequence[str], recipe: str) -> bytes:
        """Return an earlier run's answers for the next batch, or else call `score` and keep those.

        `recipe` describes everything else that the answers depend on, such as the model.
        """
        digest = hashlib.sha256(recipe.encode())
        digest.update(np.array([len(texts), *map(len, texts)], "<i8").tobytes())
        digest.update("".join(texts).encode(errors="surrogatepass"))
        key = digest.digest()
        if self._is_replaying and (recalled := self._recall(key)):
            return recalled
        content = score()
        record = memoryview(_RECORD_HEAD.pack(key, len(content), zlib.crc32(content)) + content)
        while record:
            record = record[self._file.write(record) :]
        return content

    def _recall(self, key: bytes) -> bytes | None:
        start = self._file.tell()
        if len(head := self._file.read(_RECORD_HEAD.size)) == _RECORD_HEAD.size:
            recorded_key, size, checksum = _RECORD_HEAD.unpack(head)
            if recorded_key != key:
                logger.info(
                    "The input, the model or the flags differ from those of the unfinished run. %s",
                    "Scoring the rest anew." if self._reused else "Starting again.",
                )
            elif zlib.crc32(content := self._file.read(min(size, self._size))) == checksum:
                if not self._reused:
                    logger.info("Resuming: what the unfinished run scored is not scored again.")
                self._reused += 1
                return content
        self._is_replaying = False
        self._file.truncate(start)
        return None


@contextmanager
def resuming(target: str) -> Iterator[UnfinishedRun]:
    """Keep other runs off `target`, and open what an earlier one left. Success removes that."""
    path = Path(target).expanduser().resolve()
    # The checksum tells long names apart, which are cut so as to leave room for the endings.
    stem = f".{path.name[:_LONGEST_STEM]}.{zlib.crc32(path.name.encode(errors='replace')):08x}"
    draft, answers, lock = (path.with_name(stem + end) for end in (".partial", ".answers", ".lock"))
    with ExitStack() as stack:
        with reporting_faults(target):
            try:
                stack.enter_context(take_lock(lock))
            except TimeoutError:
                raise SettingsError(
                    f"Another run is writing {target}. Wait for it to end, or give --out another "
                    "name."
                ) from None
            # Delete the lock's file while it is held: afterwards it may be the next run's.
            stack.callback(_remove, lock)
            file = answers.open("a+b", buffering=0)
        try:
            with file:
                yield UnfinishedRun(draft, file)
        except BaseException:
            if answers.exists() and answers.stat().st_size:
                logger.info("The answers so far are kept. The same command resumes from them.")
            else:
                _remove(answers)
            raise
        _remove(answers)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
