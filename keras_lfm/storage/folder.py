"""Writing and opening a classifier's folder."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from keras_lfm.data.fingerprints import FINGERPRINT_DTYPE, Fingerprints
from keras_lfm.storage.metadata import Metadata, damaged, read_metadata, write_metadata
from keras_lfm.storage.replace import replacing
from keras_lfm.text import Tokenizer

if TYPE_CHECKING:
    import keras

MODEL_FILE = "model.keras"
TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_FILE = "weights.safetensors"
FINGERPRINTS_FILE = "fingerprints.bin"
_CHECKED_FILES = (MODEL_FILE, TOKENIZER_FILE, WEIGHTS_FILE, FINGERPRINTS_FILE)


@dataclass(frozen=True)
class Trained:
    """All that a trained classifier consists of."""

    model: "keras.Model"
    tokenizer: Tokenizer
    metadata: Metadata
    fingerprints: Fingerprints


def save_folder(trained: Trained, folder: Path) -> None:
    import keras

    from keras_lfm.storage.network import save_network, save_weights

    with replacing(folder) as staged:
        save_network(trained.model, staged / MODEL_FILE)
        save_weights(trained.model, staged / WEIGHTS_FILE)
        (staged / TOKENIZER_FILE).write_text(trained.tokenizer.to_json(), encoding="utf-8")
        (staged / FINGERPRINTS_FILE).write_bytes(trained.fingerprints.tobytes())
        checksums = {name: _checksum(staged / name) for name in _CHECKED_FILES}
        write_metadata(staged, trained.metadata, checksums, keras.config.backend())


def load_folder(folder: Path) -> Trained:
    metadata, checksums = read_metadata(folder)
    for name in _CHECKED_FILES:
        try:
            checksum = _checksum(folder / name)
        except OSError as error:
            raise damaged(folder, f"{name} cannot be read ({error.strerror})") from error
        if checksum != checksums.get(name):
            raise damaged(folder, f"{name} has changed since it was saved")
    tokenizer = Tokenizer.from_json((folder / TOKENIZER_FILE).read_text(encoding="utf-8"))
    fingerprints = np.fromfile(folder / FINGERPRINTS_FILE, FINGERPRINT_DTYPE)

    from keras_lfm.storage.network import load_network

    model = load_network(folder / MODEL_FILE)
    if (outputs := model.output_shape[1]) != len(metadata.aspects):
        raise damaged(folder, f"it names {len(metadata.aspects)} aspects and predicts {outputs}")
    return Trained(model, tokenizer, metadata, fingerprints)


def _checksum(path: Path) -> str:
    """CRC-32 finds accidents, which is all that is asked, several times faster than SHA-256."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return f"crc32:{crc:08x}"
