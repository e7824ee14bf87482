"""Hashes by which a saved classifier knows the texts that it was trained on."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from keras_lfm.files.table import match_key

Fingerprints = NDArray[np.uint64]
FINGERPRINT_DTYPE = np.dtype("<u8")


def fingerprint(texts: Iterable[str]) -> Fingerprints:
    """Hash each text's `match_key` to 64 bits. Saved models hold these, so it must not change."""
    keys = (match_key(text).encode("utf-8", "surrogatepass") for text in texts)
    digests = b"".join(hashlib.blake2b(key, digest_size=8).digest() for key in keys)
    return np.frombuffer(digests, FINGERPRINT_DTYPE)
