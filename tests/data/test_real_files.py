"""Published files, counted by the readers and again by a few lines that know each file."""

import ast
import csv
import json
import os
import re
import unicodedata
import zipfile
from collections import Counter
from pathlib import Path

import openpyxl
import pytest

from keras_lfm.data import read_examples
from keras_lfm.data.counts import count_labels
from keras_lfm.errors import DataError

DATA = Path(os.environ.get("KERAS_LFM_DATA", ""))
pytestmark = pytest.mark.skipif("KERAS_LFM_DATA" not in os.environ, reason="needs KERAS_LFM_DATA")


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def columns_from(first, labels):
    codes = dict(pair.split("=") for pair in labels.split(","))
    return labels, lambda path: [
        [(aspect, codes.get(word, word)) for aspect, word in list(row.items())[first:]]
        for row in rows(path)
    ]


def grouped(triples):
    groups = {}
    for text, *pair in triples:
        key = " ".join(unicodedata.normalize("NFC", text).lower().split())
        groups.setdefault(key, []).append(pair)
    return list(groups.values())


def long_csv(path):
    return grouped((row["text"], row["aspectCategory"], row["polarity"]) for row in rows(path))


def long_xlsx(path):
    sheet = openpyxl.load_workbook(path).active
    return grouped(row[2:] for row in sheet.values if row[3] != "Category")


def visfd(path):
    return [re.findall(r"{([A-Z&]+)#?(\w*)}", row["label"]) for row in rows(path)]


def gerestaurant(path):
    return [re.findall(r"\(([A-Z-]+), (\w+)\)", row["labels"]) for row in rows(path)]


def objects(path):
    return [record["gold"].items() for record in json.loads(path.read_bytes())]


def acos(path):
    words = ["negative", "neutral", "positive"]
    quadruples = [[cell.split() for cell in line.split("\t")[1:]] for line in lines(path)]
    return [[(q[1], words[int(q[2])]) for q in each] for each in quadruples]


def asqp(path):
    return [[q[1:3] for q in ast.literal_eval(line.split("####")[1])] for line in lines(path)]


FILES = {
    "acos-dev.tsv": (None, acos),
    "asap-sample.csv": columns_from(3, "-2=nil,-1=negative,0=neutral,1=positive"),
    "asqp-dev.txt": (None, asqp),
    "casa-test.csv": columns_from(1, "neutral=nil"),
    "casa-train.csv": columns_from(1, "neutral=nil"),
    "dict.json": (None, objects),
    "gerestaurant.tsv": (None, gerestaurant),
    "long-bangla.xlsx": (None, long_xlsx),
    "long.csv": (None, long_csv),
    "visfd-dev.csv": (None, visfd),
    "vlsp18-restaurants.csv": columns_from(1, "0=nil,1=positive,2=negative,3=neutral"),
}


def assert_same_counts(examples, records):
    expected = Counter()
    for pairs in records:
        for aspect in {aspect for aspect, _ in pairs}:
            word, *others = {word.lower() for name, word in pairs if name == aspect}
            expected[aspect, "unknown" if others or word in ("", "conflict") else word] += 1
    found = {
        (aspect, name): count
        for aspect, counts in count_labels(examples).items()
        for name, count in counts.items()
        if count and name != "nil"
    }
    assert len(examples) == len(records)
    assert set(examples.aspects) == {aspect for aspect, _ in expected}
    assert found == {key: count for key, count in expected.items() if key[1] != "nil"}


@pytest.mark.parametrize("name", FILES)
def test_formats(name, capsys):
    labels, count = FILES[name]
    path = DATA / "formats" / name
    assert_same_counts(read_examples(path, labels=labels), count(path))
    assert not capsys.readouterr().err


def test_casa_asks_what_neutral_means():
    with pytest.raises(DataError, match="--labels=neutral=nil"):
        read_examples(DATA / "formats" / "casa-train.csv")


@pytest.mark.parametrize("split", ["train_exclusive", "dev", "test"])
def test_cebab(split, tmp_path):
    with zipfile.ZipFile(DATA / "benchmarks" / "cebab" / "CEBaB-v1.1.zip") as archive:
        path = Path(archive.extract(f"CEBaB-v1.1/{split}.json", tmp_path))
    words = {"unknown": "nil", "no majority": ""}
    aspects = ["food", "ambiance", "service", "noise"]
    majorities = [
        [record[f"{aspect}_aspect_majority"] for aspect in aspects]
        for record in json.loads(path.read_bytes())
    ]
    records = [
        [(aspect, words.get(word, word)) for aspect, word in zip(aspects, each, strict=True)]
        for each in majorities
    ]
    assert_same_counts(read_examples(path), records)
