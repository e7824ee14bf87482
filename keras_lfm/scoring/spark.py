"""What runs in Spark's Python workers: Arrow batches of texts in, batches of answers out."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from keras_lfm.classes import CLASSES, NIL
from keras_lfm.errors import DataError
from keras_lfm.limits import MAX_TEXT_CHARACTERS
from keras_lfm.metrics import decide
from keras_lfm.scoring.spark_shipping import shipped_folder

_CLASSIFIERS_PER_WORKER = 8


class Classifier(Protocol):
    @property
    def thresholds(self) -> tuple[float, ...]: ...

    def predict_proba(self, texts: Iterable[str]) -> NDArray[np.float32]: ...


@dataclass(frozen=True)
class PartitionScorer:
    """Travels to the workers with every task, so it holds the classifier's name and no weights.

    Attributes:
        load: `keras_lfm.load`, which this layer may not import.
        shipped: The name that `ship` gave the classifier.
        precision: As for `load`.
        probabilities: Whether each aspect's four probabilities follow the verdicts.
    """

    load: Callable[..., Classifier]
    shipped: str
    precision: str
    probabilities: bool

    def score(self, batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        """For each batch a struct, with its fields named by position: _0, _1 and so on."""
        from pyspark import TaskContext

        task = TaskContext.get()
        threads = task.cpus() if task else 1
        for batch in batches:
            classifier = _open(self.load, shipped_folder(self.shipped), self.precision, threads)
            fields = _answers(classifier, _texts(batch), self.probabilities)
            yield pa.StructArray.from_arrays(fields, [f"_{i}" for i in range(len(fields))])


@functools.lru_cache(_CLASSIFIERS_PER_WORKER)
def _open(load: Callable[..., Classifier], folder: str, precision: str, threads: int) -> Classifier:
    # Spark runs a task on every core, and limits only OpenMP's threads to match.
    for variable in ("RAYON_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
        os.environ.setdefault(variable, str(threads))
    return load(folder, precision=precision, threads=threads)


def _texts(batch: pa.Array) -> list[str]:
    """A null or blank text becomes "". Other tidying is left to the tokenizer."""
    try:
        cells = batch.to_pylist()
    except UnicodeDecodeError as error:
        raise DataError(
            f"A text is not UTF-8: {error.object[:60]!r}. Read the file with its own encoding, or "
            "drop the bad bytes with Spark's make_valid_utf8."
        ) from None
    texts = [cell.strip("\0").strip() if cell else "" for cell in cells]
    if len(longest := max(texts, key=len, default="")) > MAX_TEXT_CHARACTERS:
        raise DataError(
            f"The text that starts {longest[:60]!r} has {len(longest):,} characters, and the limit "
            f"is {MAX_TEXT_CHARACTERS:,}. Split such texts, or filter them out by their length."
        )
    return texts


def _answers(classifier: Classifier, texts: list[str], with_probabilities: bool) -> list[pa.Array]:
    probabilities = classifier.predict_proba(texts)
    blank = np.array([not text for text in texts], bool)
    names = pa.array(CLASSES)
    fields = [
        names.take(pa.array(labels, mask=blank | (labels == NIL)))
        for labels in decide(probabilities, classifier.thresholds).T
    ]
    if with_probabilities:
        by_aspect = probabilities.transpose(1, 2, 0)
        fields += [pa.array(values, mask=blank) for aspect in by_aspect for values in aspect]
    return fields
