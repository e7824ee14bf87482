"""Counts that show whether a set of examples was read as meant, and is enough to train on."""

from typing import Any

import numpy as np

from keras_lfm.common.classes import NIL
from keras_lfm.data.examples import Examples
from keras_lfm.data.labels import LABEL_NAMES

FEW_LABELS = 20
"""An aspect that fewer texts give a polarity to is pointed out."""


def count_labels(examples: Examples) -> dict[str, dict[str, int]]:
    """How many texts have each label, by aspect."""
    return {
        aspect: {name: int((column == label).sum()) for label, name in LABEL_NAMES.items()}
        for aspect, column in zip(examples.aspects, examples.labels.T, strict=True)
    }


def aspects_with_few_labels(examples: Examples) -> list[str]:
    counts = (examples.labels > NIL).sum(axis=0)
    return [aspect for aspect, n in zip(examples.aspects, counts, strict=True) if n < FEW_LABELS]


def describe(examples: Examples) -> dict[str, Any]:
    """The counts that `keras-lfm inspect` shows."""
    merged, disputed = examples.merge_repeats()
    lengths = [len(text) for text in examples.texts] or [0]
    shortest, median, p95, longest = np.percentile(lengths, [0, 50, 95, 100], method="nearest")
    return {
        "texts": len(examples),
        "aspects": count_labels(examples),
        "texts_without_opinions": int((examples.labels == NIL).all(axis=1).sum()),
        "duplicates": len(examples) - len(merged),
        "disputed_labels": disputed,
        "characters": {
            "min": int(shortest),
            "median": int(median),
            "p95": int(p95),
            "max": int(longest),
        },
        "aspects_with_few_labels": aspects_with_few_labels(examples),
    } | ({"labelled_by": list(examples.labelled_by)} if examples.labelled_by else {})
