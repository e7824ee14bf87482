"""The answers so far, kept on the disk so that a run that was cut short need not score again.

Only answers are kept, and the output is always written from its start. So every format resumes in
the same way, and the result cannot mix rows of an older input with those of the present one.
"""

import hashlib
import os
import struct
import zlib
from collections.abc import Callable
from typing import BinaryIO

import numpy as np

from keras_lfm.messages import logger
from keras_lfm.scoring.bulk.answers import Answers

# What the answers are for, their size and their checksum, which shows up a torn record.
_RECORD_HEAD = struct.Struct("<32sQI")


class Journal:
    """A record for each batch, which counts only for the same texts and the same `recipe`.

    Args:
        file: Open to read and to append, without a buffer.
        recipe: Stands for all but the texts that the answers depend on.
    """

    def __init__(self, file: BinaryIO, recipe: str) -> None:
        self._file, self._recipe = file, recipe.encode()
        self._size = file.seek(0, os.SEEK_END)
        self._is_replaying = self._size > 0
        self._reused = 0
        file.seek(0)

    def recall_or(self, score: Callable[[list[str]], Answers], texts: list[str]) -> Answers:
        """The next batch's answers: an earlier run's, or else those of `score`, now recorded."""
        key = self._key(texts)
        if self._is_replaying and (recalled := self._recall(key)):
            return recalled
        answers = score(texts)
        content = answers.to_bytes()
        record = memoryview(_RECORD_HEAD.pack(key, len(content), zlib.crc32(content)) + content)
        while record:
            record = record[self._file.write(record) :]
        return answers

    def _key(self, texts: list[str]) -> bytes:
        digest = hashlib.sha256(self._recipe)
        digest.update(np.array([len(texts), *map(len, texts)], "<i8").tobytes())
        digest.update("".join(texts).encode(errors="surrogatepass"))
        return digest.digest()

    def _recall(self, key: bytes) -> Answers | None:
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
                return Answers.from_bytes(content)
        self._is_replaying = False
        self._file.truncate(start)
        return None
