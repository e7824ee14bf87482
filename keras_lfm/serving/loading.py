"""From the path that the user gave to a model that is ready to answer."""

from pathlib import Path

from keras_lfm.classifier import load
from keras_lfm.errors import ModelError
from keras_lfm.serving.classifier_servable import ClassifierServable
from keras_lfm.serving.servable import Servable
from keras_lfm.storage import metadata

_SAVEDMODEL_FILE = "saved_model.pb"


def find_version(path: Path) -> tuple[Path, int]:
    """The folder to serve and its version: `path` if that is a model, or else its newest."""
    try:
        folder = path
        if path.is_dir() and not _is_model(path):
            versions = [child for child in path.iterdir() if _is_version(child)]
            folder = max(versions, key=lambda child: int(child.name), default=path)
        if _is_model(folder):
            return folder, int(folder.name) if _is_version(folder) else 1
        problem = (
            f"it has neither {metadata.FILE_NAME} nor {_SAVEDMODEL_FILE}"
            if folder.is_dir()
            else "there is no such folder"
        )
    except OSError as error:
        problem = f"it cannot be read ({error.strerror})"
    raise ModelError(
        f"{folder} cannot be served: {problem}. Give the folder that `keras-lfm train --out` or "
        "`keras-lfm export --format savedmodel --out` wrote."
    )


def load_servable(folder: Path, precision: str = "exact") -> Servable:
    if (folder / _SAVEDMODEL_FILE).is_file():
        from keras_lfm.serving.savedmodel_servable import SavedModelServable

        return SavedModelServable(folder)
    servable = ClassifierServable(load(folder, precision=precision))
    servable.predict_texts([""])  # so that the first client does not wait for the compiler
    return servable


def _is_model(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (_SAVEDMODEL_FILE, metadata.FILE_NAME))


def _is_version(folder: Path) -> bool:
    return folder.name.isascii() and folder.name.isdigit() and folder.is_dir()
