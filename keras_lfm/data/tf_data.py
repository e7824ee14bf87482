"""Read a `tf.data.Dataset` from one of the builders in `tfds.py` back into `Examples`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from keras_lfm.common.classes import NIL, UNKNOWN
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.data.examples import Examples
from keras_lfm.errors import DataError

MAX_RECORDS = 10_000_000
_READ_BATCH_SIZE = 1024
_FEATURE_NAMES = ("id", "text", "aspects", "labels", "unlisted")
_ENDLESS_CURE = "Pass it without .repeat(), and set the number of epochs instead."


def examples_from_dataset(dataset: tf.data.Dataset) -> Examples:
    """Read a finite dataset from one of these builders, batched or not, in the order of its ids."""
    _check_features(dataset)
    ids, labels = [], []
    texts: list[str] = []
    aspects: NDArray[np.object_] | None = None
    unlisted = NIL
    for batch in _read_batches(dataset):
        if aspects is None:
            aspects = batch["aspects"][0]
        if batch["aspects"].shape[1:] != aspects.shape or (batch["aspects"] != aspects).any():
            raise DataError(
                "The dataset's records name different aspects. Read each source on its own, and "
                "join them with Examples.concatenate."
            )
        if batch["labels"].shape != batch["aspects"].shape:
            raise DataError("Each of the dataset's records needs one label for each aspect.")
        ids.append(batch["id"])
        texts += map(_decode, batch["text"])
        labels.append(batch["labels"])
        if (batch["unlisted"] != NIL).any():
            unlisted = UNKNOWN
    if aspects is None:
        raise DataError("The dataset has no records. Check its split, and any filter on it.")
    examples = Examples(texts, tuple(map(_decode, aspects)), np.concatenate(labels), unlisted)
    return examples.select(np.argsort(np.concatenate(ids), kind="stable"))


def _check_features(dataset: tf.data.Dataset) -> None:
    if not isinstance(dataset, tf.data.Dataset):
        raise DataError(
            'Expected one split as a tf.data.Dataset, as from tfds.load(..., split="train"). '
            f"Received: {type(dataset).__name__}"
        )
    spec = dataset.element_spec
    if not (
        isinstance(spec, dict)
        and all(isinstance(spec.get(name), tf.TensorSpec) for name in _FEATURE_NAMES)
        and spec["text"].dtype == spec["aspects"].dtype == tf.string
        and spec["id"].shape == spec["unlisted"].shape == spec["text"].shape
    ):
        raise DataError(
            f"The dataset's records must keep the features {', '.join(_FEATURE_NAMES)}, as the "
            "builders of keras_lfm.data.tfds give them. Load it without as_supervised=True, which "
            f"drops the aspects' names. Received: {spec}"
        )


def _read_batches(dataset: tf.data.Dataset) -> Iterator[dict[str, NDArray[Any]]]:
    """Read a dataset as batches of NumPy arrays, and raise if it may never end."""
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise DataError(f"The dataset is infinite. {_ENDLESS_CURE}")
    # After a filter TensorFlow no longer knows whether a dataset ends, so watch for a second lap.
    may_be_endless = bool(dataset.cardinality() == tf.data.UNKNOWN_CARDINALITY)
    seen: set[tuple[int, bytes]] = set()
    count = 0

    dataset = dataset.map(lambda record: {name: record[name] for name in _FEATURE_NAMES})
    while dataset.element_spec["text"].shape.rank:
        dataset = dataset.unbatch()
    try:
        for batch in dataset.batch(_READ_BATCH_SIZE).as_numpy_iterator():
            count += len(batch["id"])
            if count > MAX_RECORDS:
                raise DataError(f"The dataset has over {MAX_RECORDS:,} records. Use .take(N).")
            if may_be_endless:
                seen.update(zip(batch["id"].tolist(), batch["text"], strict=True))
                if len(seen) < count:
                    raise DataError(f"The dataset repeats, and may be infinite. {_ENDLESS_CURE}")
            yield batch
    except tf.errors.OpError as error:
        raise DataError(
            f"The dataset cannot be read: {error.message} If it joins sources, read each on its "
            "own; if its prepared folder is damaged, delete that folder."
        ) from error


def _decode(value: bytes) -> str:
    try:
        text = value.decode()
    except UnicodeDecodeError:
        raise DataError(f"The dataset's strings must be UTF-8. Received: {value[:60]!r}") from None
    if len(text) > MAX_TEXT_CHARACTERS:
        raise DataError(
            f"The text {text[:40]!r}... has {len(text):,} characters, and the limit is "
            f"{MAX_TEXT_CHARACTERS:,}. Split it."
        )
    return text
