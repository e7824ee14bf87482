"""Files that take a while to derive: tables and machine code. All of them can be deleted.

An entry is its content and then the content's CRC-32. It is written under another name and
renamed, so a reader sees all of it or nothing, and it is checked whenever it is opened.
"""

import io
import mmap
import os
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from keras_lfm.common.messages import logger
from keras_lfm.files.atomic import take_lock, writing_file
from keras_lfm.files.download import cache_folder

MAX_BYTES = 2 * 1024**3
"""Beyond this, the entries that have gone unused for longest are removed."""

Build = Callable[[], Iterable[bytes]]

_SUFFIX = ".entry"
_CHECKSUM_BYTES = 4
_LOCK_SECONDS = 120
_warned: set[Path] = set()


def fetch(kind: str, key: str, build: Build) -> memoryview:
    """The entry's content, mapped into memory. `build` yields it in parts, if it is missing.

    Of each kind, one entry is built at a time. Where the cache cannot be written, the content
    is built in memory instead.
    """
    folder = cache_folder() / "scorer"
    path = folder / f"{kind}.{key}{_SUFFIX}"
    try:
        return _open(path) or _add(path, kind, build)
    except OSError as error:
        if folder not in _warned:
            _warned.add(folder)
            logger.warning(
                "The scorer cannot use its cache (%s), so each start is slower. Free some space, "
                "or set KERAS_LFM_CACHE to a writable folder.",
                error,
            )
    return in_memory(build)


def in_memory(build: Build) -> memoryview:
    content = io.BytesIO()
    content.writelines(build())
    return content.getbuffer().toreadonly()


def _open(path: Path) -> memoryview | None:
    """`None` if it is missing or damaged."""
    with suppress(OSError), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES
        crc = 0
        # Read, not mapped: rows of a table that no text needs should not count as our memory.
        for start in range(0, size, 1 << 20):
            crc = zlib.crc32(file.read(min(1 << 20, size - start)), crc)
        if size > 0 and file.read() == crc.to_bytes(_CHECKSUM_BYTES):
            with suppress(OSError):
                os.utime(path)
            return memoryview(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ))
    return None


def _add(path: Path, kind: str, build: Build) -> memoryview:
    path.parent.mkdir(parents=True, exist_ok=True)
    with take_lock(path.with_name(f"{kind}.lock"), wait_seconds=_LOCK_SECONDS):
        if content := _open(path):
            return content
        with writing_file(path, draft=path.with_name(f"{kind}.partial")) as file:
            crc = 0
            for part in build():
                file.write(part)
                crc = zlib.crc32(part, crc)
            file.write(crc.to_bytes(_CHECKSUM_BYTES))
        _evict(path)
        if content := _open(path):
            return content
    raise OSError(f"{path} does not read back as it was written")


def _evict(newest: Path) -> None:
    """A process that has mapped an entry keeps it; Windows then refuses to remove it."""
    entries = {}
    for path in newest.parent.glob(f"*{_SUFFIX}"):
        with suppress(OSError):  # the builder of another kind has just removed it
            entries[path] = path.stat()
    excess = sum(status.st_size for status in entries.values()) - MAX_BYTES
    for path in sorted(entries.keys() - {newest}, key=lambda path: entries[path].st_mtime_ns):
        if excess > 0:
            with suppress(OSError):
                path.unlink()
                excess -= entries[path].st_size
