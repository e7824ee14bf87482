"""Bytes that can be read any number of times, a block at a time."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, AnyStr, BinaryIO, Self

from keras_lfm.data.limits import check_unpacked_size
from keras_lfm.errors import DataError

BLOCK_BYTES = 2**20


@dataclass(frozen=True, eq=False)
class Content:
    """A source's bytes.

    Attributes:
        name: The source, as messages call it.
        open: Gives a reader of its own, at the start.
        held: All the bytes, if the source is read whole. Then the limits on its size apply, and
            what is made of the bytes is kept, not made again at each reading.
        is_packed: Whether the reader unpacks, and so cannot jump about.
    """

    name: str
    open: Callable[[], BinaryIO]
    held: bytes | None = None
    is_packed: bool = False

    @classmethod
    def of_bytes(cls, name: str, content: bytes) -> Self:
        return cls(name, lambda: io.BytesIO(content), content)

    @classmethod
    def of_file(cls, name: str, file: BinaryIO) -> Self:
        version = _version(file)
        return cls(name, lambda: io.BufferedReader(_Cursor(file, name, version)))

    def start(self, size: int = 1024) -> bytes:
        with self.open() as file:
            return file.read(size)

    def blocks(self) -> Iterator[bytes]:
        with self.open() as file:
            while block := file.read(BLOCK_BYTES):
                yield block

    def check_size(self, held_at_once: int) -> None:
        """A small packed file must not be able to fill the memory."""
        if self.is_packed:
            check_unpacked_size(held_at_once, self.name)

    def whole(self) -> bytes:
        if self.held is not None:
            return self.held
        size = -1
        with self.open() as file:
            if self.is_packed:
                # Measure first, so that a file past the limit never takes up memory.
                size = 0
                for block in self.blocks():
                    size += len(block)
                    self.check_size(size)
            return file.read(size)


def in_whole_lines(
    blocks: Iterable[AnyStr], cr: AnyStr, lf: AnyStr, source: Content
) -> Iterator[AnyStr]:
    """The same content in blocks that end where a line does."""
    pending: list[AnyStr] = []
    size = 0
    for block in blocks:
        # A CR at the very end may be half of a CRLF.
        if end := max(block.rfind(lf), block.rfind(cr, 0, -1)) + 1:
            pending.append(block[:end])
            yield lf[:0].join(pending)
            pending, size = [], 0
        pending.append(block[end:])
        size += len(pending[-1])
        source.check_size(size)
    if size:
        yield lf[:0].join(pending)


def _version(file: BinaryIO) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns


class _Cursor(io.RawIOBase):
    """A position of its own in a shared file, which must stay as it was when it was opened."""

    def __init__(self, file: BinaryIO, name: str, version: tuple[int, int]) -> None:
        self._file, self._name, self._version = file, name, version
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._version[0])[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        try:
            self._file.seek(self._position)
            block = self._file.read(len(buffer))
            version = _version(self._file)
        except OSError as error:
            raise DataError(f"Cannot read {self._name!r}: {error.strerror or error}.") from None
        if version != self._version:
            raise DataError(
                f"{self._name} changed while it was read. Run again once it is complete."
            )
        buffer[: len(block)] = block
        self._position += len(block)
        return len(block)
