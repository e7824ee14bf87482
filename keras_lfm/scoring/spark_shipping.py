"""Getting a saved classifier from Spark's driver to its executors."""

import atexit
import hashlib
import shutil
import tempfile
import threading
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from keras_lfm.errors import ModelError
from keras_lfm.storage.metadata import FILE_NAME, Metadata, read_metadata

if TYPE_CHECKING:
    from pyspark import SparkContext

# Spark refuses two files of one name, which two threads would otherwise both add.
_shipping = threading.Lock()


def ship(context: "SparkContext", folder: Path) -> tuple[str, Metadata]:
    """Send the classifier as it is now, unless it was sent before. Returns its name there.

    Spark keeps a file's first content for the whole session. The name therefore comes from the
    metadata, which holds the checksum of every other file, and never from the folder's path.
    """
    with _shipping:
        described = (folder / FILE_NAME).read_bytes()
        metadata, checksums = read_metadata(folder)
        name = f"keras-lfm-{hashlib.sha256(described).hexdigest()[:16]}.zip"
        if not any(uri.endswith(name) for uri in context.listArchives):
            # Executors fetch it when they first need it, so it must outlive this call.
            scratch = Path(tempfile.mkdtemp(prefix="keras-lfm-"))
            atexit.register(shutil.rmtree, scratch, ignore_errors=True)
            with zipfile.ZipFile(scratch / name, "w", strict_timestamps=False) as archive:
                for file in sorted(folder.iterdir()):
                    if file.name in (FILE_NAME, *checksums):
                        archive.write(file, file.name)
            if (folder / FILE_NAME).read_bytes() != described:
                raise ModelError(f"{folder} was replaced while it was sent to Spark. Try again.")
            context.addArchive(str(scratch / name))
    return name, metadata


def shipped_folder(name: str) -> str:
    """On an executor: where Spark unpacked what `ship` sent."""
    from pyspark import SparkFiles

    return SparkFiles.get(name)
