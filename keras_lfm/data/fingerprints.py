"""Recognising a text again without keeping it."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from keras_lfm.data.examples import match_key

Fingerprints = NDArray[np.uint64]
FINGERPRINT_DTYPE = np.dtype("<u8")


def fingerprint(texts: Iterable[str]) -> Fingerprints:
    """64 bits for each text, whatever its case, spacing or Unicode form. They are stored."""
    keys = (match_key(text).encode("utf-8", "surrogatepass") for text in texts)
    digests = b"".join(hashlib.blake2b(key, digest_size=8).digest() for key in keys)
    return np.frombuffer(digests, FINGERPRINT_DTYPE)
