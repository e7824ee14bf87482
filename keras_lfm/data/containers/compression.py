"""gzip."""

import gzip
import io
import zlib
from typing import Any

from keras_lfm.data.content import Content
from keras_lfm.errors import DataError


def unpack(content: bytes, name: str) -> bytes:
    """The content itself, unless it is gzip."""
    return unpacking(Content.of_bytes(name, content)).whole()


def unpacking(content: Content) -> Content:
    """The same, unpacked as it is read."""
    if content.start(2) != b"\x1f\x8b":
        return content
    return Content(content.name, lambda: io.BufferedReader(_Unpacker(content)), is_packed=True)


class _Unpacker(io.RawIOBase):
    def __init__(self, packed: Content) -> None:
        self._file, self._name = gzip.GzipFile(fileobj=packed.open()), packed.name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._file.readinto1(buffer)
        except (OSError, EOFError, zlib.error) as error:
            raise DataError(
                f"{self._name} is a damaged gzip file ({error}). Get a fresh copy."
            ) from None
