import csv
import hashlib
import os
import re
import zipfile
from pathlib import Path

import pytest

from keras_lfm.data import catalogue
from keras_lfm.errors import DataError

PUBLIC = [dataset for dataset in catalogue.datasets().values() if dataset.repository]
needs_data = pytest.mark.skipif(
    not os.environ.get("KERAS_LFM_DATA"), reason="needs $KERAS_LFM_DATA"
)


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    monkeypatch.setattr(catalogue, "download", lambda url, **pin: pytest.fail(f"fetched {url}"))


@pytest.fixture
def local_file(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_LFM_DATA", str(tmp_path))

    def place(dataset, name):
        (tmp_path / "benchmarks" / dataset).mkdir(parents=True)
        return tmp_path / "benchmarks" / dataset / name

    return place


@pytest.mark.parametrize("source", ["sample", "mams:validation", "mams:misspelt", "cebab:"])
def test_dataset_names(source):
    assert catalogue.is_dataset_name(source)


@pytest.mark.parametrize("source", ["", "sample.csv", "./sample", "mams/train.xml", "C:\\mams"])
def test_paths_are_not_dataset_names(source):
    assert not catalogue.is_dataset_name(source)


@pytest.mark.parametrize(
    ("source", "expected"), [("sample", "test.csv"), ("sample:train", "train.csv")]
)
def test_the_sample_ships_in_the_package(source, expected, local_file, capsys):
    name, content = catalogue.fetch(source, "test")
    assert name == expected
    assert content.startswith(b"text,food,service,price,ambience")
    assert "model-labelled" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("imdb", "no dataset 'imdb'.*semeval14-restaurants"),
        ("sample:validation", "no split 'validation'.*sample:train, sample:test"),
        ("sample:", "no split ''"),
    ],
)
def test_a_wrong_name_lists_the_choices(source, message):
    with pytest.raises(DataError, match=message):
        catalogue.fetch(source, "train")


def test_a_local_file_is_used_with_its_credit_and_a_warning_if_it_differs(local_file, capsys):
    local_file("mams", "val.xml").write_bytes(b"<sentences/>")
    assert catalogue.fetch("mams", "validation") == ("val.xml", b"<sentences/>")
    assert re.search("(?s)Jiang.*Apache-2.0.*differs from the published", capsys.readouterr().err)


def test_a_missing_local_file_is_named(local_file):
    with pytest.raises(DataError, match=r"KERAS_LFM_DATA is set.*train\.xml"):
        catalogue.fetch("mams", "train")


def test_a_split_is_taken_from_its_archive(local_file, monkeypatch):
    with zipfile.ZipFile(local_file("cebab", "CEBaB-v1.1.zip"), "w") as archive:
        archive.writestr("CEBaB-v1.1/dev.json", "[1, 2]")
    assert catalogue.fetch("cebab:validation", "train") == ("dev.json", b"[1, 2]")
    with pytest.raises(DataError, match=r"test\.json cannot be read"):
        catalogue.fetch("cebab:test", "train")
    monkeypatch.setattr(catalogue, "MAX_UNPACKED_BYTES", 5)
    with pytest.raises(DataError, match="more than 5 bytes"):
        catalogue.fetch("cebab:validation", "train")


def test_a_damaged_archive_is_refused(local_file):
    local_file("cebab", "CEBaB-v1.1.zip").write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(DataError, match="Get the archive again"):
        catalogue.fetch("cebab", "train")


@pytest.mark.parametrize("dataset", PUBLIC, ids=lambda dataset: dataset.name)
def test_every_download_is_pinned(dataset):
    assert re.fullmatch("[0-9a-f]{40}", dataset.commit)
    assert {"train", "test"} <= set(dataset.splits) <= {"train", "validation", "test"}
    for split in dataset.splits.values():
        assert re.fullmatch("[0-9a-f]{64}", split.sha256)
        assert split.size > 0


def test_the_manual_lists_every_dataset():
    manual = (Path(__file__).parents[2] / "docs" / "datasets.md").read_text(encoding="utf-8")
    assert [name for name in catalogue.names() if f"| `{name}` |" not in manual] == []


@needs_data
def test_the_catalogue_matches_the_published_files():
    root = Path(os.environ["KERAS_LFM_DATA"])
    with (root / "SOURCES.tsv").open(encoding="utf-8") as file:
        sources = {row["file"]: row for row in csv.DictReader(file, delimiter="\t")}
    folders = {folder.name for folder in (root / "benchmarks").iterdir()}
    assert set(catalogue.names()) == folders | {"sample"}
    for dataset in PUBLIC:
        for split_name, split in dataset.splits.items():
            path = f"benchmarks/{dataset.name}/{Path(split.path).name}"
            row, content = sources[path], (root / path).read_bytes()
            assert (dataset.repository, dataset.commit) == (row["github_repo"], row["commit"])
            assert (split.path, split.size) == (row["path_in_repo"], len(content))
            assert split.sha256 == row["sha256"] == hashlib.sha256(content).hexdigest()
            name, _ = catalogue.fetch(dataset.name, split_name)
            assert re.search({"validation": "val|dev"}.get(split_name, split_name), name.lower())
