"""What the server needs of a model, and how the path that the user gave becomes one."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classifier import AspectClassifier, ModelLike, as_classifier
from keras_lfm.common.classes import CLASSES, NIL
from keras_lfm.errors import ModelError
from keras_lfm.serving.prediction import Prediction, as_predictions, unknown_id_error
from keras_lfm.storage import metadata
from keras_lfm.text.padding import join_ids
from keras_lfm.text.tokenizer import Ids

_SAVEDMODEL_FILE = "saved_model.pb"

_Text = TypeVar("_Text", str, Ids)


class Servable(Protocol):
    """A model that can be pickled. It is called from one thread, and never with an empty batch."""

    aspects: tuple[str, ...]

    @property
    def knows_languages(self) -> bool:
        """Whether it leaves texts in other languages unread, and so has an output that says so."""

    def predict_texts(self, texts: Sequence[str]) -> list[Prediction]: ...

    def explain_texts(self, texts: Sequence[str]) -> list[Prediction]: ...

    def predict_ids(self, sequences: Sequence[Ids]) -> list[Prediction]: ...

    def tokenize(self, texts: Sequence[str]) -> list[Ids]: ...


class ClassifierServable:
    """A classifier, with the signatures of its export."""

    def __init__(self, classifier: AspectClassifier) -> None:
        self._classifier = classifier
        self.aspects = classifier.aspects

    @property
    def knows_languages(self) -> bool:
        return self._classifier._runner.engine().segmenter.knows_languages

    def predict_texts(self, texts: Sequence[str]) -> list[Prediction]:
        probabilities = self._classifier.predict_proba(texts)
        return self._decide(texts, probabilities, self._classifier.in_other_language)

    def explain_texts(self, texts: Sequence[str]) -> list[Prediction]:
        pairs = zip(self.predict_texts(texts), self._classifier.explain(texts), strict=True)
        return [replace(row, evidence=explanation.aspects) for row, explanation in pairs]

    def predict_ids(self, sequences: Sequence[Ids]) -> list[Prediction]:
        # JAX would answer an id past the vocabulary with NaN.
        if np.concatenate(sequences).max(initial=0) >= self._classifier.tokenizer.size:
            raise unknown_id_error()
        return self._decide(sequences, self._classifier._predict_ids(sequences), self._are_foreign)

    def tokenize(self, texts: Sequence[str]) -> list[Ids]:
        return self._classifier.tokenizer.encode(texts)

    def _decide(
        self,
        texts: Sequence[_Text],
        probabilities: NDArray[np.float32],
        in_other_language: Callable[[list[_Text]], NDArray[np.bool_]],
    ) -> list[Prediction]:
        # An unread text has no chance of any aspect, so few others need a second look.
        unread = np.asarray((probabilities[..., NIL] == 1).all(axis=1))
        if rows := np.flatnonzero(unread).tolist():
            unread[rows] = in_other_language([texts[row] for row in rows])
        classes = self._classifier.decide(probabilities)
        return as_predictions(np.array(CLASSES)[classes], probabilities, unread)

    def _are_foreign(self, sequences: list[Ids]) -> NDArray[np.bool_]:
        return self._classifier._runner.engine().segmenter.cut(*join_ids(sequences)).is_foreign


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


def load_servable(model: ModelLike, precision: str = "exact") -> Servable:
    """Take a classifier, its folder, or the folder of one version of an export."""
    if isinstance(model, str | os.PathLike) and Path(model, _SAVEDMODEL_FILE).is_file():
        from keras_lfm.serving.savedmodel_servable import SavedModelServable

        return SavedModelServable(Path(model))
    return ClassifierServable(as_classifier(model, precision=precision))


def warm_up(servable: Servable) -> None:
    """Run every method once, so that no client waits for an import or for the compiler."""
    texts = [f"The {name} was great. The {name} was très bad!" for name in servable.aspects]
    texts.append("")  # takes the path of a text that is left unread
    servable.predict_texts(texts)
    servable.explain_texts(texts)
    servable.predict_ids(servable.tokenize(texts))


def _is_model(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (_SAVEDMODEL_FILE, metadata.FILE_NAME))


def _is_version(folder: Path) -> bool:
    return folder.name.isascii() and folder.name.isdigit() and folder.is_dir()
