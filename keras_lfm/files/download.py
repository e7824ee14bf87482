"""Files of known content, downloaded once into a cache."""

import hashlib
import http.client
import os
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import platformdirs

from keras_lfm.errors import DownloadError
from keras_lfm.messages import logger

SILENCE_LIMIT_SECONDS = 20.0
TIME_LIMIT_SECONDS = 600.0
_CHUNK_BYTES = 1 << 16


def cache_folder() -> Path:
    """`$KERAS_LFM_CACHE`, or the user's cache folder. All that it holds can be deleted."""
    if folder := os.environ.get("KERAS_LFM_CACHE"):
        return Path(folder).expanduser()
    return platformdirs.user_cache_path("keras-lfm", appauthor=False)


def download(url: str, *, sha256: str, size: int) -> bytes:
    """The file at `url`, which must have this checksum and at most `size` bytes."""
    path = cache_folder() / "downloads" / sha256
    cached = _read_cached(path, size)
    if cached is not None and hashlib.sha256(cached).hexdigest() == sha256:
        return cached
    if cached is not None:
        logger.warning("The cached file %s is damaged, so it is downloaded again.", path)

    logger.info("Downloading %s (%s bytes).", url, f"{size:,}")
    try:
        content = _receive(url, size)
    except (OSError, http.client.HTTPException) as error:
        if isinstance(error, urllib.error.HTTPError):
            error.close()
        raise DownloadError(
            f"Could not download {url}: {error}. Check the connection and try again."
        ) from error
    if hashlib.sha256(content).hexdigest() != sha256:
        raise DownloadError(
            f"The download of {url} does not have the expected checksum: it was cut short, or "
            "something else answered, such as a proxy's login page. Try again."
        )
    try:
        _store(content, path)
    except OSError as error:
        logger.warning(
            "The download was not cached: %s. Set KERAS_LFM_CACHE to a writable folder.", error
        )
    return content


def _read_cached(path: Path, size: int) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read(size + 1)
    except OSError:
        return None


def _receive(url: str, size: int) -> bytes:
    deadline = time.monotonic() + TIME_LIMIT_SECONDS
    content = bytearray()
    with urllib.request.urlopen(url, timeout=SILENCE_LIMIT_SECONDS) as response:
        # read1 returns what has arrived, so a server that trickles cannot outlast the deadline.
        while chunk := response.read1(_CHUNK_BYTES):
            content += chunk
            if len(content) > size:
                raise OSError(f"the answer is larger than the expected {size:,} bytes")
            if time.monotonic() > deadline:
                raise TimeoutError(f"it took more than {TIME_LIMIT_SECONDS:g} seconds")
    return bytes(content)


def _store(content: bytes, path: Path) -> None:
    """Write beside `path` and rename, so that other processes never see part of a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        partial = Path(folder, path.name)
        partial.write_bytes(content)
        partial.replace(path)
