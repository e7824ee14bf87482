"""What every kind of served model answers, and the one error that all of them raise."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keras_lfm.errors import DataError
from keras_lfm.scoring.explanations import Evidence


@dataclass(frozen=True)
class Prediction:
    """The answer for one text.

    Attributes:
        labels: The name of each aspect's class.
        probabilities: Four for each aspect.
        other_language: Whether the text was left unread, so that its nils say nothing.
        evidence: In an explained answer, the evidence of each aspect that is mentioned.
    """

    labels: list[str]
    probabilities: list[list[float]]
    other_language: bool = False
    evidence: dict[str, Evidence] | None = None


def as_predictions(
    labels: NDArray[np.str_], probabilities: NDArray[np.float32], other_language: NDArray[np.bool_]
) -> list[Prediction]:
    return list(map(Prediction, labels.tolist(), probabilities.tolist(), other_language.tolist()))


def unknown_id_error() -> DataError:
    return DataError("An id is not in the model's vocabulary. Use the model's own tokenizer.json.")
