"""The arguments that the workflows which train have in common."""

import os
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

from keras_lfm.classifier import as_examples
from keras_lfm.errors import SettingsError
from keras_lfm.files.writing import refuse_existing
from keras_lfm.settings import Settings
from keras_lfm.storage.folder import check_model_folder
from keras_lfm.training.corpus import Corpus, prepare_corpus

Options = TypeVar("Options")


def check_out(out: str | os.PathLike[str], *, overwrite: bool) -> Path:
    """Return the folder to save a classifier as, unless it cannot be written or one would be lost.

    Call it before the work, and again before saving, since another run may have saved meanwhile.
    """
    folder = Path(out).expanduser()
    check_model_folder(folder)
    refuse_existing(folder, overwrite=overwrite)
    return folder


def read_corpus(data: Any, validation: Any, settings: Settings) -> Corpus:
    """Read and prepare `data`. Unless `validation` is given, a part of it is held out."""
    examples = as_examples(data, "train")
    given = None if validation is None else as_examples(validation, "validation")
    return prepare_corpus(examples, given, settings)


def take_options(kind: type[Options], given: Options | None, changes: dict[str, Any]) -> Options:
    """Return the dataclass `given`, or a new one, with its fields taken out of `changes`."""
    if not isinstance(given, kind | None):
        raise SettingsError(f"Expected a keras_lfm.{kind.__name__}. Received: {given!r}")
    options: Any = given or kind()
    names = changes.keys() & {field.name for field in fields(options)}
    return replace(options, **{name: changes.pop(name) for name in names})
