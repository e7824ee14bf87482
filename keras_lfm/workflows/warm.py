"""Filling the scorer's cache ahead of time, so that a deployment's first answer is quick."""

import os
from pathlib import Path

from keras_lfm.classifier import load
from keras_lfm.errors import SettingsError
from keras_lfm.files.atomic import check_writable
from keras_lfm.files.download import cache_folder


def warm_cache(model: str | os.PathLike[str]) -> Path:
    """Build all that a saved classifier needs at either precision, and return the cache folder."""
    folder = cache_folder()
    try:
        check_writable(folder / "scorer" / "entry", folder=True)
    except OSError as error:  # The scorer itself would only warn, and go on without a cache.
        raise SettingsError(
            f"Cannot write in {folder}: {error}. Set KERAS_LFM_CACHE to a writable folder."
        ) from error
    for precision in ("auto", "exact"):
        classifier = load(model, precision=precision)
        texts = [f"The {name} was great, but très bad!" for name in classifier.aspects]
        classifier.predict(texts)
        classifier.explain(texts)
    return folder
