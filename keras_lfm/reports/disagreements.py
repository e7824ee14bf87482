"""The labels that a classifier most confidently contradicts. Many are labelling slips."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classes import CLASSES, NIL
from keras_lfm.classifier import AspectClassifier
from keras_lfm.data import Examples
from keras_lfm.evidence import Phrase
from keras_lfm.metrics.scores import Labels


@dataclass(frozen=True)
class Disagreement:
    """A label, and the verdict that contradicts it.

    Attributes:
        kind: "polarity" if both find the aspect, "extra" if only the classifier does, and
            "missed" if only the label does.
        place: Where the user finds the text, such as "row 12".
        probability: That of the verdict.
        phrases: The evidence for the verdict. That nothing is mentioned has none.
    """

    kind: str
    place: str
    text: str
    aspect: str
    label: str
    verdict: str
    probability: float
    phrases: tuple[Phrase, ...]


def find_disagreements(
    classifier: AspectClassifier,
    examples: Examples,
    probabilities: NDArray[np.float32],
    verdicts: Labels,
    most: int,
) -> list[Disagreement]:
    """The `most` surest of each kind. In one list, misses of rare aspects would bury the rest."""
    gold = examples.labels[:, : len(classifier.aspects)]
    confidence = np.take_along_axis(probabilities, verdicts[..., None], axis=-1)[..., 0]
    kinds = {
        "polarity": (gold > NIL) & (verdicts > NIL) & (gold != verdicts),
        "extra": (gold == NIL) & (verdicts > NIL),
        "missed": (gold > NIL) & (verdicts == NIL),
    }
    cells = [
        (kind, row, column)
        for kind, mask in kinds.items()
        for row, column in np.argwhere(mask)[np.argsort(-confidence[mask], kind="stable")[:most]]
    ]
    explanations = classifier.explain([examples.texts[row] for _, row, _ in cells])
    found = []
    for (kind, row, column), explanation in zip(cells, explanations, strict=True):
        aspect = classifier.aspects[column]
        evidence = explanation.aspects.get(aspect)
        found.append(
            Disagreement(
                kind=kind,
                place=examples.places[row] if examples.places else f"text {row + 1}",
                text=explanation.text,
                aspect=aspect,
                label=CLASSES[gold[row, column]],
                verdict=CLASSES[verdicts[row, column]],
                probability=float(confidence[row, column]),
                phrases=evidence.phrases if evidence else (),
            )
        )
    return found
