"""From whatever a user has to `Examples`."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_lfm.classes import CLASSES, UNKNOWN
from keras_lfm.data.examples import Examples
from keras_lfm.errors import DataError

_LABELS = {name: label for label, name in enumerate(CLASSES)} | {"": 0, "?": -1, "conflict": -1}


def read_examples(source: Any, *, split: str = "train", text_column: str | None = None) -> Examples:
    """Read SemEval XML, or a CSV file with a column per aspect, by path or dataset name."""
    from keras_lfm.data import catalogue, semeval

    if Path(source).is_file():
        name, content = str(source), Path(source).read_bytes()
    elif catalogue.is_dataset_name(str(source)):
        name, content = catalogue.fetch(str(source), split)
    else:
        raise DataError(f"There is no file or dataset named {str(source)!r}.")
    if content.lstrip().startswith(b"<"):
        return semeval.read_semeval(content, name)
    header, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    text = header.index(text_column or "text")
    aspects = [i for i in range(len(header)) if i != text]
    labels = np.array([[_label(row[i]) for i in aspects] for row in rows])
    return Examples([row[text] for row in rows], tuple(header[i] for i in aspects), labels, UNKNOWN)


def examples_from_dicts(texts: Sequence[str], dicts: Sequence[Mapping[str, str]]) -> Examples:
    """Pair each text with its `{aspect: polarity}`."""
    opinions = [[(aspect, _label(word)) for aspect, word in each.items()] for each in dicts]
    return Examples.from_opinions(texts, opinions)


def _label(word: str) -> int:
    if word.strip().lower() not in _LABELS:
        raise DataError(f"{word!r} is no known label.")
    return _LABELS[word.strip().lower()]
