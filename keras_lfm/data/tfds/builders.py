"""TFDS builders for the catalogue and for a user's own files."""

import abc
import functools
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow_datasets as tfds

from keras_lfm.data import catalogue
from keras_lfm.data.examples import Examples, all_aspects
from keras_lfm.data.reading import read_examples
from keras_lfm.data.tfds import records

Location = str | os.PathLike[str]


class _Builder(tfds.core.GeneratorBasedBuilder):
    """Prepares splits of `Examples` under a config that is named after their content.

    TFDS reuses any prepared folder of the same name, config and version. So the sources are read
    each time that a builder is made, and whatever changes the result (an edit, a reading option,
    a mended reader) changes the config.
    """

    VERSION = tfds.core.Version("1.0.0")
    _arguments: dict[str, Any]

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

    @abc.abstractmethod
    def _about(self) -> dict[str, str]:
        """The arguments of `DatasetInfo` that describe the source."""

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            features=records.features(len(self._aspects)),
            supervised_keys=("text", "labels"),
            metadata=tfds.core.MetadataDict(aspects=list(self._aspects)),
            **self._about(),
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
        return records.to_records(examples, first_id)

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

    def _about(self) -> dict[str, str]:
        return {"description": "Texts with a sentiment for each aspect, from local files."}


def _register(dataset: catalogue.Dataset) -> None:
    """TFDS registers a builder class when it is defined."""

    class CatalogueBuilder(_Builder):
        name = dataset.name.replace("-", "_")

        def __init__(self, **kwargs: Any) -> None:
            self._arguments = {}
            super().__init__({s: f"{dataset.name}:{s}" for s in dataset.splits}, {}, **kwargs)

        def _about(self) -> dict[str, str]:
            return {
                "description": dataset.description,
                "citation": dataset.credit,
                "license": dataset.terms,
                "homepage": f"https://github.com/{dataset.repository}"
                if dataset.repository
                else "",
            }


def _digest(splits: dict[str, Examples]) -> str:
    digest = hashlib.sha256()
    for split, examples in splits.items():
        described = [split, examples.aspects, int(examples.unlisted), examples.texts]
        digest.update(json.dumps(described).encode())
        digest.update(examples.labels.tobytes())
    return digest.hexdigest()[:16]


for _dataset in catalogue.datasets().values():
    _register(_dataset)
