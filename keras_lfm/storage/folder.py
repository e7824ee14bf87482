"""Writing and opening a classifier's folder."""

import io
import json
import tempfile
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from keras_lfm.data.fingerprints import FINGERPRINT_DTYPE, Fingerprints
from keras_lfm.errors import ModelError
from keras_lfm.files.atomic import check_writable, writing_folder
from keras_lfm.storage.metadata import (
    Metadata,
    damaged,
    read_document,
    read_metadata,
    write_metadata,
)
from keras_lfm.text import Tokenizer

if TYPE_CHECKING:
    import keras

MODEL_FILE = "model.keras"
TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_FILE = "weights.safetensors"
FINGERPRINTS_FILE = "fingerprints.bin"
_CHECKED_FILES = (MODEL_FILE, TOKENIZER_FILE, WEIGHTS_FILE, FINGERPRINTS_FILE)
# The word vectors are nearly all of a folder's size, so from format 2 only model.keras has them.
_VECTORS, _VECTORS_IN_KERAS = "embedding.embeddings", "layers/embedding/vars/0"


@dataclass(frozen=True)
class Trained:
    """All that a trained classifier consists of."""

    model: "keras.Model"
    tokenizer: Tokenizer
    metadata: Metadata
    fingerprints: Fingerprints


@dataclass(frozen=True, eq=False)
class Saved:
    """A folder's content, read without Keras. It is all in memory, so the folder may go away.

    Attributes:
        folder: Where it was read from.
        archive: The bytes of model.keras.
        weights: Every array of the network, by name.
    """

    folder: Path
    archive: bytes = field(repr=False)
    weights: dict[str, NDArray[Any]] = field(repr=False)
    tokenizer: Tokenizer
    metadata: Metadata
    fingerprints: Fingerprints

    def layers(self) -> list[dict[str, Any]]:
        """Keras's description of each layer. Unlike metadata.json, nobody can have edited it."""
        with zipfile.ZipFile(io.BytesIO(self.archive)) as archive:
            return list(json.loads(archive.read("config.json"))["config"]["layers"])

    def open_in_keras(self) -> Trained:
        return Trained(self._open_network(), self.tokenizer, self.metadata, self.fingerprints)

    def _open_network(self) -> "keras.Model":
        from keras_lfm.storage.network import load_network

        # Keras opens only a path. The original needs no writable disk, if it is still the same.
        original = self.folder / MODEL_FILE
        with suppress(OSError, ModelError):
            if original.read_bytes() == self.archive:
                model = load_network(original, self.tokenizer)
                if original.read_bytes() == self.archive:
                    return model
        try:
            with tempfile.TemporaryDirectory(prefix="keras-lfm-") as scratch:
                copy = Path(scratch, MODEL_FILE)
                copy.write_bytes(self.archive)
                return load_network(copy, self.tokenizer, shown_as=original)
        except OSError as error:
            raise ModelError(
                f"Cannot write a temporary copy of {original} for Keras: {error}. Free some "
                "space, or set TMPDIR to another folder."
            ) from error


def check_model_folder(folder: Path) -> dict[str, Any]:
    """Raise unless a classifier can be saved as `folder`. Return the metadata of the one there."""
    try:
        is_taken = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
        document = read_document(folder) if is_taken else {}
        check_writable(folder, folder=True)
    except ModelError:
        raise ModelError(
            f"{folder} exists and is not a saved classifier, so it is left alone. "
            "Choose a new folder, or remove that one yourself."
        ) from None
    except OSError as error:
        raise _cannot_save(folder, error) from error
    return document


def save_folder(trained: Trained, folder: Path) -> None:
    """Put a classifier in place, or else change nothing. The user's own files there are kept."""
    import keras

    from keras_lfm.storage.network import named_weights, save_network

    outdated = check_model_folder(folder).get("checksums") or ()
    weights = named_weights(trained.model)
    del weights[_VECTORS]
    try:
        with writing_folder(folder, outdated=outdated) as draft:
            save_network(trained.model, draft / MODEL_FILE)
            (draft / WEIGHTS_FILE).write_bytes(safetensors.numpy.save(weights))
            (draft / TOKENIZER_FILE).write_text(trained.tokenizer.to_json(), encoding="utf-8")
            (draft / FINGERPRINTS_FILE).write_bytes(trained.fingerprints.tobytes())
            checksums = {name: _checksum((draft / name).read_bytes()) for name in _CHECKED_FILES}
            write_metadata(draft, trained.metadata, checksums, keras.config.backend())
    except OSError as error:
        raise _cannot_save(folder, error) from error


def load_folder(folder: Path) -> Trained:
    return read_folder(folder).open_in_keras()


def read_folder(folder: Path) -> Saved:
    metadata, checksums = read_metadata(folder)

    def read(name: str) -> bytes:
        try:
            content = (folder / name).read_bytes()
        except OSError as error:
            raise damaged(folder, f"{name} cannot be read ({error.strerror})") from error
        if _checksum(content) != checksums.get(name):
            raise damaged(folder, f"{name} has changed since it was saved")
        return content

    weights = safetensors.numpy.load(read(WEIGHTS_FILE))
    if (outputs := len(weights["head.bias"])) != len(metadata.aspects):
        raise damaged(folder, f"it names {len(metadata.aspects)} aspects and predicts {outputs}")
    archive = read(MODEL_FILE)
    if _VECTORS not in weights:
        weights[_VECTORS] = _read_vectors(archive)
    return Saved(
        folder=folder.absolute(),
        archive=archive,
        weights=weights,
        tokenizer=Tokenizer.from_json(read(TOKENIZER_FILE).decode()),
        metadata=metadata,
        fingerprints=np.frombuffer(read(FINGERPRINTS_FILE), FINGERPRINT_DTYPE),
    )


def _cannot_save(folder: Path, error: OSError) -> ModelError:
    return ModelError(f"Cannot save {folder}: {error}. Free some space, or choose another folder.")


def _read_vectors(archive: bytes) -> NDArray[np.float32]:
    import h5py

    content = zipfile.ZipFile(io.BytesIO(archive)).read("model.weights.h5")
    with h5py.File(io.BytesIO(content)) as weights:
        return np.asarray(weights[_VECTORS_IN_KERAS], np.float32)


def _checksum(content: bytes) -> str:
    """CRC-32 finds accidents, which is all that is asked, several times faster than SHA-256."""
    return f"crc32:{zlib.crc32(content):08x}"
