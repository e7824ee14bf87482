"""Files of known content, downloaded once into the package's cache folder."""

import logging
import os
from pathlib import Path

import platformdirs

from keras_lfm.common.messages import logger
from keras_lfm.errors import DownloadError

SILENCE_LIMIT_SECONDS = 20.0


def cache_folder() -> Path:
    """`$KERAS_LFM_CACHE`, or the user's cache folder. All that it holds can be deleted."""
    if folder := os.environ.get("KERAS_LFM_CACHE"):
        return Path(folder).expanduser()
    return platformdirs.user_cache_path("keras-lfm", appauthor=False)


def download(url: str, *, sha256: str, size: int) -> bytes:
    """The file at `url`, which must have this checksum. Its `size` in bytes is announced."""
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)  # Our own notices can be silenced with the rest.
    folder = cache_folder() / "downloads"
    downloader = pooch.HTTPDownloader(timeout=SILENCE_LIMIT_SECONDS)
    try:
        if not (folder / sha256).exists():
            logger.info("Downloading %s (%s bytes).", url, f"{size:,}")
        return Path(pooch.retrieve(url, sha256, sha256, folder, downloader=downloader)).read_bytes()
    except OSError as error:
        raise DownloadError(
            f"Could not download {url}: {error}. Check the connection, and that {folder} can be "
            "written (KERAS_LFM_CACHE moves it)."
        ) from error
    except ValueError as error:
        raise DownloadError(
            f"The download of {url} does not have the expected checksum: it was cut short, or "
            "something else answered, such as a proxy's login page. Try again."
        ) from error
