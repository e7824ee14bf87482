"""What a classifier says about one batch of texts."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from keras_lfm.classes import CLASSES
from keras_lfm.evidence import Explanation
from keras_lfm.metrics import decide


class Classifier(Protocol):
    @property
    def aspects(self) -> tuple[str, ...]: ...

    @property
    def thresholds(self) -> tuple[float, ...]: ...

    def predict_proba(self, texts: Iterable[str]) -> NDArray[np.float32]: ...

    def explain(self, texts: Iterable[str]) -> list[Explanation]: ...


@dataclass(frozen=True)
class Extras:
    """What is wanted besides the verdicts."""

    probabilities: bool = False
    explain: bool = False


@dataclass(frozen=True, eq=False)
class Answers:
    """Each field has an entry for each text.

    Attributes:
        labels: Indices into `CLASSES`, of shape (texts, aspects).
        probabilities: Of shape (texts, aspects, 4), if they are wanted.
        explanations: Each as `Explanation.to_dict` without the text, if they are wanted.
    """

    labels: NDArray[np.int8]
    probabilities: NDArray[np.float32] | None = None
    explanations: Sequence[dict[str, Any]] | None = None

    def to_bytes(self) -> bytes:
        arrays: dict[str, NDArray[Any]] = {"labels": self.labels}
        if self.probabilities is not None:
            arrays["probabilities"] = self.probabilities
        if self.explanations is not None:
            arrays["explanations"] = np.frombuffer(json.dumps(self.explanations).encode(), np.uint8)
        return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = safetensors.numpy.load(content)
        explained = arrays.get("explanations")
        explanations = None if explained is None else json.loads(explained.tobytes())
        return cls(arrays["labels"], arrays.get("probabilities"), explanations)


def answer(classifier: Classifier, texts: list[str], extras: Extras) -> Answers:
    if not extras.explain:
        probabilities = classifier.predict_proba(texts)
        labels = decide(probabilities, classifier.thresholds)
        return Answers(labels, probabilities if extras.probabilities else None)

    explanations = classifier.explain(texts)
    labels = np.zeros((len(texts), len(classifier.aspects)), np.int8)
    for row, explanation in enumerate(explanations):
        for aspect, evidence in explanation.aspects.items():
            labels[row, classifier.aspects.index(aspect)] = CLASSES.index(evidence.polarity)
    return Answers(
        labels,
        classifier.predict_proba(texts) if extras.probabilities else None,
        [{k: v for k, v in each.to_dict().items() if k != "text"} for each in explanations],
    )
