"""Counts that show whether a set of examples was read as meant, and is enough to train on."""

from typing import Any

import numpy as np

from keras_lfm.classes import CLASSES, NIL, UNKNOWN
from keras_lfm.data.examples import Examples

FEW_LABELS = 20
"""An aspect that fewer texts give a polarity to is pointed out."""


def count_labels(examples: Examples) -> dict[str, dict[str, int]]:
    names = dict(enumerate(CLASSES)) | {UNKNOWN: "unknown"}
    return {
        aspect: {name: int((column == label).sum()) for label, name in names.items()}
        for aspect, column in zip(examples.aspects, examples.labels.T, strict=True)
    }


def aspects_with_few_labels(examples: Examples) -> list[str]:
    counts = (examples.labels > NIL).sum(axis=0)
    return [aspect for aspect, n in zip(examples.aspects, counts, strict=True) if n < FEW_LABELS]


def summarize(examples: Examples) -> dict[str, Any]:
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
    }
