"""What the server needs of a model, whichever way it is stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from keras_lfm.errors import DataError
from keras_lfm.evidence import Phrase
from keras_lfm.text.tokenizer import Ids


@dataclass(frozen=True)
class Prediction:
    """The answer for one text. For each aspect: the name of its class, and four probabilities.

    An explained answer also has each aspect's phrases.
    """

    labels: list[str]
    probabilities: list[list[float]]
    phrases: list[tuple[Phrase, ...]] | None = None


class Servable(Protocol):
    """Called from one thread at a time, and never with an empty batch."""

    aspects: tuple[str, ...]

    def predict_texts(self, texts: Sequence[str]) -> list[Prediction]: ...

    def predict_ids(self, sequences: Sequence[Ids]) -> list[Prediction]: ...

    def tokenize(self, texts: Sequence[str]) -> list[Ids]: ...


@runtime_checkable
class Explaining(Protocol):
    """A servable that can give evidence. A SavedModel cannot: its graph has no such output."""

    def explain_texts(self, texts: Sequence[str]) -> list[Prediction]: ...


def as_predictions(
    labels: NDArray[np.str_], probabilities: NDArray[np.float32]
) -> list[Prediction]:
    return list(map(Prediction, labels.tolist(), probabilities.tolist()))


def unknown_id_error() -> DataError:
    return DataError("An id is not in the model's vocabulary. Use the model's own tokenizer.json.")
