"""TensorFlow Datasets. Importing this registers a builder for every dataset of the catalogue.

```python
import tensorflow_datasets as tfds
import keras_lfm.data.tfds

train = tfds.load("semeval14_restaurants", split="train")
mine = tfds.load("keras_lfm_file", split="train", builder_kwargs={"train": "comments.csv"})
```
"""

import functools
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from numpy.typing import NDArray

from keras_lfm.common.classes import CLASSES
from keras_lfm.data import catalogue
from keras_lfm.data.examples import Examples, all_aspects
from keras_lfm.data.reading import read_examples
from keras_lfm.data.sources import Location
from keras_lfm.data.tf_data import examples_from_dataset
from keras_lfm.errors import SettingsError

__all__ = ["FileBuilder", "encode_batches", "examples_from_dataset"]

_NARROWEST_BATCH = 32


class _LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """TFDS would ask Google Cloud Storage about the dataset, by its name and content hash."""


class _Builder(tfds.core.GeneratorBasedBuilder):
    """Prepares splits of `Examples` under a config that is named after their content.

    TFDS reuses any prepared folder of the same name, config and version. So the sources are read
    each time that a builder is made, and whatever changes the result (an edit, a reading option,
    a mended reader) changes the config.
    """

    VERSION = tfds.core.Version("1.0.0")
    _about: ClassVar[dict[str, str]]  # The arguments of `DatasetInfo` that describe the source.
    _arguments: Mapping[str, Any] = {}

    def __init__(
        self,
        sources: dict[str, Location],
        options: dict[str, Any],
        *,
        data_dir: Location | None = None,
        file_format: str | tfds.core.FileFormat | None = None,
        version: str | None = None,
    ) -> None:
        splits = {split: read_examples(source, **options) for split, source in sources.items()}
        self._aspects = all_aspects(examples.aspects for examples in splits.values())
        self._splits = {split: each.with_aspects(self._aspects) for split, each in splits.items()}
        # A prepared folder holds one file format, and `tfds.data_source` needs another.
        storage = tfds.core.FileFormat.from_value(file_format or "tfrecord").value
        self._config = tfds.core.BuilderConfig(name=f"{storage}-{_digest(self._splits)}")
        super().__init__(data_dir=data_dir, file_format=file_format, version=version)

    def get_default_builder_config(self) -> tfds.core.BuilderConfig:
        return self._config

    def download_and_prepare(
        self, *, download_config: tfds.download.DownloadConfig | None = None, **options: Any
    ) -> None:
        """Prepare the dataset here, without looking for a copy on Google Cloud Storage."""
        config = (download_config or tfds.download.DownloadConfig()).replace(try_download_gcs=False)
        super().download_and_prepare(download_config=config, **options)

    def _info(self) -> tfds.core.DatasetInfo:
        return _LocalInfo(
            builder=self,
            features=_features(len(self._aspects)),
            supervised_keys=("text", "labels"),
            metadata=tfds.core.MetadataDict(aspects=list(self._aspects)),
            **self._about,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        generators, first_id = {}, 0
        for split, examples in self._splits.items():
            generators[split] = self._generate_examples(examples, first_id)
            first_id += len(examples)
        return generators

    def _generate_examples(
        self, examples: Examples, first_id: int
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        shared = {"aspects": list(examples.aspects), "unlisted": examples.unlisted}
        rows = zip(examples.texts, examples.labels.tolist(), strict=True)
        for key, (text, labels) in enumerate(rows, first_id):
            yield key, {"id": key, "text": text, "labels": labels, **shared}

    def __reduce__(self) -> tuple[Callable[[], "_Builder"], tuple[()]]:
        """Data loaders pickle a builder for their workers, and TFDS forgets its arguments."""
        storage = {"data_dir": self.data_dir_root, "file_format": self.info.file_format}
        return functools.partial(tfds.builder, self.name, **storage, **self._arguments), ()


class FileBuilder(_Builder):
    """A user's labelled files as a TFDS dataset, registered as `keras_lfm_file`.

    Args:
        train: A file that `keras_lfm.read_examples` can read.
        validation: Another, for the split of that name.
        test: Another, for the split of that name.
        data_dir: Where TFDS keeps prepared datasets.
        file_format: How TFDS stores the records.
        **options: Passed to `read_examples`, such as `text_column`.
    """

    name = "keras_lfm_file"
    _about: ClassVar = {"description": "Texts with a sentiment for each aspect, from local files."}

    def __init__(
        self,
        train: Location,
        *,
        validation: Location | None = None,
        test: Location | None = None,
        data_dir: Location | None = None,
        file_format: str | tfds.core.FileFormat | None = None,
        **options: Any,
    ) -> None:
        given = {"train": train, "validation": validation, "test": test}
        sources = {split: source for split, source in given.items() if source is not None}
        self._arguments = sources | options
        super().__init__(sources, options, data_dir=data_dir, file_format=file_format)


def _register(dataset: catalogue.Dataset) -> None:
    """Define a builder class for a dataset, which registers it with TFDS."""

    class CatalogueBuilder(_Builder):
        name = dataset.name.replace("-", "_")
        _about: ClassVar = {
            "description": dataset.description,
            "citation": dataset.credit,
            "license": dataset.terms,
            "homepage": f"https://github.com/{dataset.repository}" if dataset.repository else "",
        }

        def __init__(self, **kwargs: Any) -> None:
            super().__init__({s: f"{dataset.name}:{s}" for s in dataset.splits}, {}, **kwargs)


def _digest(splits: dict[str, Examples]) -> str:
    digest = hashlib.sha256()
    for split, examples in splits.items():
        described = [split, examples.aspects, int(examples.unlisted), examples.texts]
        digest.update(json.dumps(described).encode())
        digest.update(examples.labels.tobytes())
    return digest.hexdigest()[:16]


def _features(num_aspects: int) -> tfds.features.FeaturesDict:
    """Describe a record's features.

    The aspects' names are values in every record. As keys they would lose their order and become
    file names, and `DatasetInfo` does not travel with a `tf.data.Dataset`.
    """
    return tfds.features.FeaturesDict(
        {
            "id": tfds.features.Scalar(np.int64, doc="Counts the records in their files' order."),
            "text": tfds.features.Text(),
            "aspects": tfds.features.Sequence(tfds.features.Text(), length=num_aspects),
            "labels": tfds.features.Sequence(
                tfds.features.ClassLabel(names=CLASSES),
                length=num_aspects,
                doc="One for each of `aspects`; -1 is unknown.",
            ),
            "unlisted": tfds.features.ClassLabel(
                names=CLASSES, doc="The label of any other aspect: nil, or -1 for unknown."
            ),
        }
    )


def encode_batches(
    dataset: tf.data.Dataset,
    encode: Callable[[list[str]], Sequence[NDArray[np.int32]]],
    *,
    batch_size: int = 32,
    shuffle: bool = False,
    seed: int = 0,
) -> tf.data.Dataset:
    """Turn records into `(ids, labels)` batches, which Keras takes on every backend.

    Args:
        dataset: Records from one of these builders.
        encode: Gives each text's token ids, as `vocabulary.tokenizer.encode` does.
        batch_size: Texts in a batch. The last batch may have fewer.
        shuffle: Whether to draw a new order for each epoch. Otherwise it is the files' order.
        seed: The seed of those orders.

    Returns:
        int32 ids (batch, length), padded with 0, and int32 labels (batch, aspects), -1 for unknown.
    """
    if batch_size < 1:
        raise SettingsError(f"batch_size must be at least 1. Received: {batch_size}")
    examples = examples_from_dataset(dataset)
    encoded = encode(examples.texts)
    lengths = [len(each) for each in encoded]
    ids = tf.RaggedTensor.from_row_lengths(np.concatenate(encoded).astype(np.int32), lengths)
    labels = tf.constant(examples.labels, tf.int32)
    # JAX compiles once for each shape, so a batch's width is a power of two.
    widths = tf.constant([max(_NARROWEST_BATCH, 1 << (n - 1).bit_length()) for n in lengths])

    def gather(rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        shape = tf.stack([tf.size(rows), tf.reduce_max(tf.gather(widths, rows))])
        return tf.gather(ids, rows).to_tensor(shape=shape), tf.gather(labels, rows)

    order = tf.data.Dataset.range(len(examples))
    if shuffle:
        order = order.shuffle(len(examples), seed=seed)
    return order.batch(batch_size).map(gather)


for _dataset in catalogue.datasets().values():
    _register(_dataset)
