"""gzip."""

import gzip
import io
import zlib

from keras_lfm.data.limits import check_unpacked_size
from keras_lfm.errors import DataError

_CHUNK_BYTES = 2**20


def unpack(content: bytes, name: str) -> bytes:
    """The content itself, unless it is gzip."""
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            # Measure first, so that a file past the limit never takes up memory.
            while file.read(_CHUNK_BYTES):
                check_unpacked_size(file.tell(), name)
            size = file.tell()
            file.seek(0)
            return file.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{name} is a damaged gzip file ({error}). Get a fresh copy.") from None
