"""The bytes of a file, a pipe or an archive, and their text, to be read any number of times."""

import codecs
import functools
import io
import itertools
import os
import re
import shutil
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from gzip import BadGzipFile, GzipFile
from pathlib import Path
from typing import Any, BinaryIO, Self, cast
from zipfile import BadZipFile, ZipFile

from keras_lfm.common import limits
from keras_lfm.common.messages import listing, logger, quote
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.files.options import FileOptions

STANDARD_INPUT = "-"
BLOCK_BYTES = 2**20
ZIP_SIGNATURE = b"PK\x03\x04"
UNDECODABLE = "\udcff"
"""Stands in a text for bytes that are invalid in its encoding. No valid bytes decode to it."""

_ENCODINGS = (
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030"),
    *(f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949, 950)),
)
# On a word or two chardet's scores lie close, and most such files are Western.
_ODDS = {"Windows-1252": 1.5}
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_HEAD_CHARACTERS = 2**19
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_NO_TABLE = re.compile(r"/$|(^|/)(\.[^./]|__MACOSX/|readme\b|licen[cs]e\b)|\.(md|pdf)$", re.I)

codecs.register_error(__name__, lambda error: (UNDECODABLE, getattr(error, "end", 0)))


@dataclass(frozen=True, eq=False)
class Source:
    """A file's bytes, unpacked if it is gzip or zip.

    Attributes:
        name: The source, as messages call it.
        open: Gives a reader of its own, at the start.
        is_packed: Whether the reader unpacks, and so cannot jump about.
        is_held: Whether all its rows will be in memory, so that the limits apply to all of them.
    """

    name: str
    open: Callable[[], BinaryIO]
    is_packed: bool = False
    is_held: bool = False

    @classmethod
    def of_bytes(cls, name: str, content: bytes) -> Self:
        return cls(name, lambda: io.BytesIO(content))

    def start(self, size: int = 1024) -> bytes:
        with self.open() as file:
            return file.read(size)

    def blocks(self) -> Iterator[bytes]:
        """The bytes in blocks, which end where a line does unless it is very long."""
        line_size = 0
        with self.open() as file:
            while block := file.read(BLOCK_BYTES) + file.readline(2**16):
                line_size = 0 if b"\n" in block or b"\r" in block else line_size + len(block)
                limits.check_unpacked_size(line_size if self.is_packed else 0, self.name)
                yield block

    def check_size(self) -> None:
        """Raise if a packed source is too large to hold, without holding it."""
        for size in itertools.accumulate(map(len, self.blocks() if self.is_packed else ())):
            limits.check_unpacked_size(size, self.name)

    def check_cell_count(self, rows: int, columns: int) -> None:
        limits.check_cell_count(rows if self.is_held else 1, columns, self.name)

    def whole(self) -> bytes:
        self.check_size()
        return self.start(-1)


@contextmanager
def open_source(path: str | os.PathLike[str]) -> Iterator[Source]:
    """Open a file, or standard input for "-"."""
    name = "standard input" if path == STANDARD_INPUT else os.fspath(path)
    with ExitStack() as stack:
        try:
            if path != STANDARD_INPUT:
                file: BinaryIO = stack.enter_context(Path(name).expanduser().open("rb", 0))
            elif (file := sys.stdin.buffer).isatty():
                raise OSError("nothing is piped to it. Name a file instead of '-'")
        except (OSError, ValueError, RuntimeError) as error:
            raise _cannot_read(name, error) from None
        if path == STANDARD_INPUT or not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            file = stack.enter_context(_copy_of_pipe(file, name))
        version = _version(file)
        source = Source(name, lambda: io.BufferedReader(_Cursor(file, name, version)))
        yield stack.enter_context(_unpacked(source))


class Text:
    """A source's text without its byte-order mark. All of it is valid, unless bad rows may pass."""

    def __init__(self, source: Source, options: FileOptions) -> None:
        self.source, self.name, self.options = source, source.name, options
        self.encoding = options.encoding or _encoding_of(source)
        is_marked = source.start(4).startswith(_BYTE_ORDER_MARKS)
        try:
            codec = codecs.lookup(self.encoding).name
            if codec in ("utf-16", "utf-32") and not is_marked:
                self.encoding = f"{codec}-le"  # Python would insist on a mark.
            self.start(1)
        except (LookupError, ValueError):
            raise SettingsError(
                f"--encoding must name the encoding of {self.name}, such as utf-8, utf-16-le or "
                f"cp1252. Received: {self.encoding!r}"
            ) from None
        self.facts: dict[str, Any] = {"encoding": self.encoding}
        self.facts |= {"byte_order_mark": True} if is_marked else {}

    def start(self, size: int = _HEAD_CHARACTERS) -> str:
        with self._open() as file:
            return file.read(size).lstrip("\ufeff")

    def whole(self) -> str:
        return self._checked(self.start(-1), 0).replace(UNDECODABLE, "\ufffd")

    def blocks(self) -> Iterator[list[str]]:
        """The lines with their ends, many at a time. Only CR and LF end a line."""
        before, longest = 0, limits.MAX_ROW_CHARACTERS + 1
        with self._open() as file:
            while block := file.read(BLOCK_BYTES) + file.readline(longest):
                block = self._checked(block if before else block.lstrip("\ufeff"), before)
                lines = io.StringIO(block, "").readlines()
                before += len(lines)
                limits.check_row_size(len("".join(lines[-1:])), f"Line {before}", self.name)
                yield lines

    def lines(self) -> Iterator[str]:
        return itertools.chain.from_iterable(self.blocks())

    @functools.cached_property
    def head(self) -> list[str]:
        """The first lines, from which the file's layout is judged."""
        lines, size = [], 0
        for line in itertools.islice(self.lines(), 1000):
            lines.append(line)
            if (size := size + len(line)) > _HEAD_CHARACTERS and len(lines) > 1:
                break
        return lines

    def _open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.source.open(), self.encoding, errors=__name__, newline="")

    def _checked(self, block: str, lines_before: int) -> str:
        if self.options.skip_bad_rows or (at := block.find(UNDECODABLE)) < 0:
            return block
        line = lines_before + len(io.StringIO(block[: at + 1], "").readlines())
        raise DataError(
            f"Line {line} of {self.name} is not valid {self.encoding}. Mend the line, save the "
            f"file again as UTF-8, or name its encoding with --encoding.{self.options.skip_advice}"
        )


def _encoding_of(source: Source) -> str:
    sample = source.start(2**12)
    if b"\0" not in sample:  # Unless it is UTF-16 or UTF-32, only what is not ASCII tells.
        blocks = itertools.filterfalse(bytes.isascii, source.blocks())
        lines = (line for block in blocks for line in block.splitlines(True) if not line.isascii())
        sample = b"".join(itertools.islice(lines, 100))
        # chardet would take UTF-8 with one damaged byte for a code page, and garble every accent.
        text = sample.decode(errors=__name__)
        if 2 * text.count(UNDECODABLE) <= len(text) - len(text.encode("ascii", "ignore")):
            return "utf-8"

    import chardet

    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_ENCODINGS)
    best = max(guesses, key=lambda g: g["confidence"] * _ODDS.get(g["encoding"] or "", 1))
    if best["encoding"] is None:
        raise DataError(
            f"{source.name} is not a CSV, TSV, JSON, Parquet, XML or text file or a workbook, or "
            "it is damaged. Export it again as one of those, or name its --encoding."
        )
    encoding = codecs.lookup(best["encoding"]).name
    if not encoding.startswith("utf"):
        words = (word for word in sample.decode(encoding, "replace").split() if not word.isascii())
        shown = quote(" ".join(dict.fromkeys(words)))
        logger.info("Reading %s as %s: %s. --encoding names another.", source.name, encoding, shown)
    return encoding


@contextmanager
def _unpacked(source: Source) -> Iterator[Source]:
    start = source.start(len(ZIP_SIGNATURE))
    if not start.startswith((b"\x1f\x8b", ZIP_SIGNATURE)):
        yield source
        return
    try:
        if start == ZIP_SIGNATURE:
            yield _only_member(source)
        else:
            yield Source(source.name, lambda: cast(BinaryIO, GzipFile(fileobj=source.open())), True)
    except (BadGzipFile, BadZipFile, EOFError, zlib.error) as error:
        kind = "workbook or zip" if start == ZIP_SIGNATURE else "gzip"
        raise DataError(
            f"{source.name} is a damaged {kind} file ({error}). Get a fresh copy."
        ) from None


def _only_member(source: Source) -> Source:
    """The one table in a zip archive, or the archive itself if it is a workbook."""
    try:
        archive = ZipFile(source.open())
        if not _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
            return source
        names = [name for name in archive.namelist() if not _NO_TABLE.search(name)]
        if len(names) == 1:
            archive.open(names[0]).close()
    except (RuntimeError, ValueError) as error:  # A password, or a rare way of packing.
        raise DataError(f"Cannot unpack {source.name} ({error}). Unpack it yourself.") from None
    if len(names) != 1:
        raise DataError(
            f"{source.name} must hold one table, and holds: {listing(archive.namelist())}. "
            "Unpack it, and name the file that you want."
        )
    return Source(f"{source.name}/{names[0]}", lambda: cast(BinaryIO, archive.open(names[0])), True)


def _copy_of_pipe(pipe: BinaryIO, name: str) -> BinaryIO:
    """A pipe can be read only once. The copy has no name, so not even a kill leaves it behind."""
    try:
        with ExitStack() as unless_copied:
            copy = unless_copied.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, copy)
            copy.flush()
            unless_copied.pop_all()
    except OSError as error:
        raise DataError(
            f"Cannot copy {name} to a temporary file: {error.strerror or error}. "
            "Set TMPDIR to a folder that has room, or name a file instead."
        ) from None
    return copy


def _cannot_read(name: str, error: Exception) -> DataError:
    return DataError(f"Cannot read {name!r}: {getattr(error, 'strerror', None) or error}.")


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
            raise _cannot_read(self._name, error) from None
        if version != self._version:
            raise DataError(
                f"{self._name} changed while it was read. Run again once it is complete."
            )
        buffer[: len(block)] = block
        self._position += len(block)
        return len(block)
