"""Datasets that can be given by name, as `NAME` or `NAME:SPLIT`."""

import functools
import hashlib
import io
import os
import posixpath
import tomllib
import zipfile
import zlib
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from keras_lfm.common.messages import logger
from keras_lfm.errors import DataError, DownloadError
from keras_lfm.files.download import download

FILE_HOST = "https://raw.githubusercontent.com"
MAX_UNPACKED_BYTES = 64 << 20


@dataclass(frozen=True)
class Split:
    """The file that holds a split, and the split's path inside it if that is a zip archive."""

    path: str
    sha256: str = ""
    size: int = 0
    member: str | None = None


@dataclass(frozen=True)
class Dataset:
    """An entry of `catalogue.toml`. One with no `repository` ships in the package."""

    name: str
    description: str
    credit: str
    terms: str
    splits: dict[str, Split]
    repository: str | None = None
    commit: str | None = None


@functools.cache
def datasets() -> dict[str, Dataset]:
    """Every dataset, by name."""
    entries = tomllib.loads(_read_shipped("catalogue.toml").decode())
    for entry in entries.values():
        entry["splits"] = {split: Split(**file) for split, file in entry["splits"].items()}
    return {name: Dataset(name=name, **entry) for name, entry in entries.items()}


def names() -> list[str]:
    """The datasets' names."""
    return list(datasets())


def is_dataset_name(source: str) -> bool:
    """Whether `source` is `NAME` or `NAME:SPLIT`. The split is checked by `fetch`."""
    return source.partition(":")[0] in datasets()


def fetch(source: str, default_split: str) -> tuple[str, bytes]:
    """The file name and content of `NAME:SPLIT`, or of the `default_split` of `NAME`."""
    name, colon, split_name = source.partition(":")
    if name not in datasets():
        raise DataError(f"There is no dataset {name!r}. Choose from: {', '.join(names())}.")
    dataset = datasets()[name]
    split_name = split_name if colon else default_split
    if split_name not in dataset.splits:
        choices = ", ".join(f"{name}:{split}" for split in dataset.splits)
        raise DataError(f"The dataset {name} has no split {split_name!r}. Choose from: {choices}.")
    split = dataset.splits[split_name]

    logger.info("%s:%s. Credit: %s Terms: %s", name, split_name, dataset.credit, dataset.terms)
    if dataset.repository is None:
        content = _read_shipped(split.path)
    elif folder := os.environ.get("KERAS_LFM_DATA"):
        content = _read_local(Path(folder).expanduser() / "benchmarks" / name, split)
    else:
        content = _download(dataset, split)
    if split.member is not None:
        content = _unzip(content, split.member, posixpath.basename(split.path))
    return posixpath.basename(split.member or split.path), content


def _read_shipped(path: str) -> bytes:
    return resources.files("keras_lfm.data").joinpath(path).read_bytes()


def _read_local(folder: Path, split: Split) -> bytes:
    path = folder / posixpath.basename(split.path)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise DataError(
            f"KERAS_LFM_DATA is set, but {path} cannot be read: {error.strerror}. Put the file "
            "there, or unset the variable to download it."
        ) from error
    if hashlib.sha256(content).hexdigest() != split.sha256:
        logger.warning("%s differs from the published file, so scores may not compare.", path)
    return content


def _download(dataset: Dataset, split: Split) -> bytes:
    url = f"{FILE_HOST}/{dataset.repository}/{dataset.commit}/{split.path}"
    try:
        return download(url, sha256=split.sha256, size=split.size)
    except DownloadError as error:
        raise DownloadError(
            f"{error} To work offline, put the file in FOLDER/benchmarks/{dataset.name}/ and set "
            "KERAS_LFM_DATA=FOLDER, or use the dataset sample."
        ) from error


def _unzip(content: bytes, member: str, name: str) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(member) as file:
            unpacked = file.read(MAX_UNPACKED_BYTES + 1)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError) as error:
        raise DataError(
            f"{member} cannot be read from {name}: {error}. Get the archive again."
        ) from error
    if len(unpacked) > MAX_UNPACKED_BYTES:
        raise DataError(
            f"{member} in {name} unpacks to more than {MAX_UNPACKED_BYTES:,} bytes. "
            "Get the archive again."
        )
    return unpacked
