"""The columns that are added to the input's: their names, types and cells, in one order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classes import CLASSES, NIL
from keras_lfm.data.names import EVIDENCE_COLUMNS, PREDICTION_PREFIX, PROBABILITY_PREFIX
from keras_lfm.data.writers.probabilities import Probabilities
from keras_lfm.scoring.bulk.answers import Answers, Extras

_VERDICTS = np.array([None if label == NIL else name for label, name in enumerate(CLASSES)])


def added_columns(aspects: Sequence[str], extras: Extras) -> list[tuple[str, str]]:
    """Each column's name, and the name of its Arrow type."""
    columns = [(PREDICTION_PREFIX + aspect, "string") for aspect in aspects]
    if extras.explain:
        columns += [(name, "string") for name in EVIDENCE_COLUMNS]
    if extras.probabilities:
        columns += [(f"{PROBABILITY_PREFIX}{a}_{c}", "double") for a in aspects for c in CLASSES]
    return columns


def added_cells(answers: Answers, places: NDArray[np.intp]) -> list[Sequence[Any]]:
    """Each column's cells. `places` gives each row's entry in `answers`, or -1 for no text."""
    labels = _with_last(answers.labels, NIL)[places]
    columns: list[Sequence[Any]] = _VERDICTS[labels.T].tolist()
    if answers.explanations is not None:
        for cells in (map(_in_words, answers.explanations), answers.explanations):
            with_blank = [*cells, None]
            columns.append([with_blank[place] for place in places.tolist()])
    if answers.probabilities is not None:
        by_aspect = _with_last(answers.probabilities, np.nan)[places].transpose(1, 2, 0)
        columns += [Probabilities(values) for aspect in by_aspect for values in aspect]
    return columns


def _with_last(entries: NDArray[Any], blank: float) -> NDArray[Any]:
    return np.concatenate([entries, np.full((1, *entries.shape[1:]), blank, entries.dtype)])


def _in_words(explanation: dict[str, Any]) -> str | None:
    """Such as "food: not | tasty; service: rude", the phrases in the order of the text."""
    parts = []
    for aspect, evidence in explanation["aspects"].items():
        if phrases := sorted(evidence["phrases"], key=lambda phrase: phrase["start"]):
            parts.append(f"{aspect}: {' | '.join(phrase['text'] for phrase in phrases)}")
    return "; ".join(parts) or None
