"""What the server needs of a model, and how the path that the user gave becomes one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classes import CLASSES
from keras_lfm.classifier import AspectClassifier, load
from keras_lfm.errors import DataError, ModelError
from keras_lfm.scoring.explanations import Evidence
from keras_lfm.storage import metadata
from keras_lfm.text.tokenizer import Ids

_SAVEDMODEL_FILE = "saved_model.pb"


@dataclass(frozen=True)
class Prediction:
    """The answer for one text. For each aspect: the name of its class, and four probabilities.

    An explained answer also has the evidence of each aspect that is mentioned.
    """

    labels: list[str]
    probabilities: list[list[float]]
    evidence: dict[str, Evidence] | None = None


class Servable(Protocol):
    """A model that can be pickled. It is called from one thread, and never with an empty batch."""

    aspects: tuple[str, ...]

    def predict_texts(self, texts: Sequence[str]) -> list[Prediction]: ...

    def explain_texts(self, texts: Sequence[str]) -> list[Prediction]: ...

    def predict_ids(self, sequences: Sequence[Ids]) -> list[Prediction]: ...

    def tokenize(self, texts: Sequence[str]) -> list[Ids]: ...


class ClassifierServable:
    """A saved classifier, with the signatures of its export."""

    def __init__(self, classifier: AspectClassifier) -> None:
        self._classifier = classifier
        self.aspects = classifier.aspects

    def predict_texts(self, texts: Sequence[str]) -> list[Prediction]:
        return self._decide(self._classifier.predict_proba(texts))

    def explain_texts(self, texts: Sequence[str]) -> list[Prediction]:
        pairs = zip(self.predict_texts(texts), self._classifier.explain(texts), strict=True)
        return [replace(row, evidence=explanation.aspects) for row, explanation in pairs]

    def predict_ids(self, sequences: Sequence[Ids]) -> list[Prediction]:
        # JAX would answer an id past the vocabulary with NaN.
        if np.concatenate(sequences).max(initial=0) >= self._classifier.tokenizer.size:
            raise unknown_id_error()
        return self._decide(self._classifier._predict_ids(sequences))

    def tokenize(self, texts: Sequence[str]) -> list[Ids]:
        return self._classifier.tokenizer.encode(texts)

    def _decide(self, probabilities: NDArray[np.float32]) -> list[Prediction]:
        classes = self._classifier.decide(probabilities)
        return as_predictions(np.array(CLASSES)[classes], probabilities)


def as_predictions(
    labels: NDArray[np.str_], probabilities: NDArray[np.float32]
) -> list[Prediction]:
    return list(map(Prediction, labels.tolist(), probabilities.tolist()))


def unknown_id_error() -> DataError:
    return DataError("An id is not in the model's vocabulary. Use the model's own tokenizer.json.")


def find_version(path: Path) -> tuple[Path, int]:
    """Return the folder to serve and its version: `path` if that is a model, or else its newest."""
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
    return ClassifierServable(load(folder, precision=precision))


def warm_up(servable: Servable) -> None:
    """Run every method once, so that no client waits for an import or for the compiler."""
    texts = [f"The {name} was great. The {name} was très bad!" for name in servable.aspects]
    servable.predict_texts(texts)
    servable.explain_texts(texts)
    servable.predict_ids(servable.tokenize(texts))


def _is_model(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (_SAVEDMODEL_FILE, metadata.FILE_NAME))


def _is_version(folder: Path) -> bool:
    return folder.name.isascii() and folder.name.isdigit() and folder.is_dir()
