"""Files of known content, downloaded once into the package's cache folder."""

import io
import logging
import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import platformdirs

from keras_lfm.errors import DownloadError
from keras_lfm.files.atomic import check_writable
from keras_lfm.messages import logger

SILENCE_LIMIT_SECONDS = 20.0
TIME_LIMIT_SECONDS = 600.0


def cache_folder() -> Path:
    """`$KERAS_LFM_CACHE`, or the user's cache folder. All that it holds can be deleted."""
    if folder := os.environ.get("KERAS_LFM_CACHE"):
        return Path(folder).expanduser()
    return platformdirs.user_cache_path("keras-lfm", appauthor=False)


def download(url: str, *, sha256: str, size: int) -> bytes:
    """The file at `url`, which must have this checksum and at most `size` bytes."""
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)  # Our own notices can be silenced with the rest.
    folder = cache_folder() / "downloads"
    with ExitStack() as stack:

        def fetch(url: str, path: str, _: object) -> None:
            if (folder / sha256).exists():
                logger.warning("The cached file %s is damaged.", folder / sha256)
            logger.info("Downloading %s (%s bytes).", url, f"{size:,}")
            hooks = {"response": lambda response, **_: stack.enter_context(response)}
            with _BoundedFile(path, size) as file:
                pooch.HTTPDownloader(timeout=SILENCE_LIMIT_SECONDS, hooks=hooks)(url, file, None)

        try:
            if not os.path.exists(folder / sha256):  # noqa: PTH110 (it never raises)
                check_writable(folder / sha256, folder=True)
        except OSError as error:
            logger.warning("Cannot cache (%s). Set KERAS_LFM_CACHE to a writable folder.", error)
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        try:
            return Path(pooch.retrieve(url, sha256, sha256, folder, downloader=fetch)).read_bytes()
        except OSError as error:
            raise DownloadError(
                f"Could not download {url}: {error}. Check the connection and try again."
            ) from error
        except ValueError as error:
            raise DownloadError(
                f"The download of {url} does not have the expected checksum: it was cut short, or "
                "something else answered, such as a proxy's login page. Try again."
            ) from error


class _BoundedFile(io.FileIO):
    """Ends a download that has grown too large or has taken too long."""

    def __init__(self, path: str, size: int) -> None:
        super().__init__(path, "w")
        self._size, self._deadline = size, time.monotonic() + TIME_LIMIT_SECONDS

    def write(self, chunk: Any) -> int:
        if self.tell() + len(chunk) > self._size:
            raise OSError(f"the answer is larger than the expected {self._size:,} bytes")
        if time.monotonic() > self._deadline:
            raise TimeoutError(f"it took more than {TIME_LIMIT_SECONDS:g} seconds")
        return super().write(chunk)
