import csv
import json
from pathlib import Path

import openpyxl
import pytest

import keras_lfm
from keras_lfm.cli.main import build_parser, main
from keras_lfm.cli.train import prepare_training
from keras_lfm.data import examples_from_dicts
from tests.tiny import TINY, tiny_texts_and_labels

TEXTS = ["=1+1, Good", "Good\nsoup 😀", *(f"We came on day {day}" for day in range(30))]


class InOrder:
    """Suggests the texts as they come, so that a sheet ends in many rows with no verdict."""

    aspects = ("food", "service")

    def suggest(self, texts, n):
        return [row for row, text in enumerate(texts) if text][:n]

    def predict(self, texts):
        return [{self.aspects[0]: "positive"} if "Good" in text else {} for text in texts]


@pytest.fixture
def suggest(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("keras_lfm.workflows.suggest.load", lambda path: InOrder())
    with Path("in.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [[text, "negative"] for text in ["", *TEXTS]]
        csv.writer(file).writerows([["review", "mood"], *rows])
    return lambda *arguments: main(["suggest", "model", "in.csv", *arguments])


def assert_reads_back(path, caplog):
    caplog.clear()
    examples = keras_lfm.read_examples(path)
    expected = examples_from_dicts(TEXTS, InOrder().predict(TEXTS)).with_aspects(InOrder.aspects)
    assert (examples.texts, examples.aspects) == (TEXTS, InOrder.aspects)
    assert examples.labels.tolist() == expected.labels.tolist()
    assert not caplog.records


@pytest.mark.parametrize("extension", ["xlsx", "csv", "tsv", "json", "jsonl", "parquet"])
def test_the_sheet_reads_back_without_flags_or_warnings(suggest, caplog, extension):
    assert suggest("--out", f"out.{extension}") == 0
    assert_reads_back(f"out.{extension}", caplog)


@pytest.mark.parametrize(
    "aspects",
    [("row", "price"), ("body", "LAPTOP#DESIGN_FEATURES"), ("feature", "label"), ("food",)],
)
def test_aspects_with_names_that_columns_often_have(suggest, monkeypatch, caplog, aspects):
    monkeypatch.setattr(InOrder, "aspects", aspects)
    assert suggest() == 0
    assert_reads_back("to-label.xlsx", caplog)


def test_the_workbook(suggest):
    assert suggest("-n", "2") == 0
    sheet = openpyxl.load_workbook("to-label.xlsx").active
    assert list(sheet.values) == [
        ("row", "text", "food", "service"),
        (3, TEXTS[0], "positive", "nil"),
        (4, TEXTS[1], "positive", "nil"),
    ]
    assert sheet["B2"].data_type == "s"
    assert [str(menu.sqref) for menu in sheet.data_validations.dataValidation] == ["C2:D3"]


def test_an_existing_sheet_is_refused_before_the_model_is_opened(suggest, monkeypatch, capsys):
    monkeypatch.setattr("keras_lfm.workflows.suggest.load", None)
    Path("to-label.xlsx").write_text("corrected")
    assert suggest() == 2
    assert "may hold someone's corrections" in capsys.readouterr().err
    assert Path("to-label.xlsx").read_text() == "corrected"


def test_a_sheet_that_appears_meanwhile_is_kept(suggest, monkeypatch, tmp_path):
    def load(path):
        Path("to-label.xlsx").write_text("corrected")
        return InOrder()

    monkeypatch.setattr("keras_lfm.workflows.suggest.load", load)
    assert suggest() == 2
    assert Path("to-label.xlsx").read_text() == "corrected"
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", "to-label.xlsx"}


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("Good soup", ["-n", "0"], "-n must"),
        ("", [], "Give a file of new texts"),
        ("Good " * 8000, [], "only 32,767 characters"),
    ],
    ids=["n", "no texts", "long text"],
)
def test_refusals(suggest, capsys, content, arguments, message):
    Path("in.csv").write_text(f"id,text\n1,{content}\n")
    assert suggest(*arguments) == 2
    assert message in capsys.readouterr().err
    assert not Path("to-label.xlsx").exists()


def test_a_sheet_with_no_verdict_at_all_is_pointed_out(suggest, caplog):
    Path("in.csv").write_text("id,text\n1,We came on foot\n")
    assert suggest() == 0
    assert "finds no aspect" in caplog.text


def test_a_file_that_it_was_trained_on(saved_classifier, tmp_path, capsys):
    (tmp_path / "in.txt").write_text("the pizza was tasty.")
    assert main(["suggest", str(saved_classifier), str(tmp_path / "in.txt"), "--out=-"]) == 2
    assert "no text that the model was not trained on" in capsys.readouterr().err


def test_a_round_of_labelling(saved_classifier, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts, labels = tiny_texts_and_labels()
    rows = [
        [text, *map(each.get, InOrder.aspects)] for text, each in zip(texts, labels, strict=True)
    ]
    with Path("earlier.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["text", *InOrder.aspects], *rows])
    new = ["the stew was tasty", "a rude chef", "we left at nine"]
    Path("new.txt").write_text("\n".join([*texts[:5], *new, *new]), encoding="utf-8")
    Path("tiny.json").write_text(json.dumps(TINY))

    assert main(["suggest", str(saved_classifier), "new.txt"]) == 0
    workbook = openpyxl.load_workbook("to-label.xlsx")
    workbook.active["C2"], workbook.active["D2"] = "neutral", None
    workbook.save("to-label.xlsx")
    corrected = keras_lfm.read_examples("to-label.xlsx")
    assert sorted(corrected.texts) == sorted(new)
    assert corrected.labels[0].tolist() == [3, 0]

    assert main(["train", "earlier.csv", "to-label.xlsx", "--settings", "tiny.json"]) == 0
    assert keras_lfm.load("model").has_seen([*new, *texts]).all()


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("body,food\ntasty,positive\n", "--text-column body"),
        ("text,a,b\ntasty,food,positive\n", "--aspect-column a --polarity-column b"),
    ],
)
def test_flags_for_an_earlier_file_pass_over_the_sheet(tmp_path, monkeypatch, content, flags):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "earlier.csv").write_text(content)
    (tmp_path / "sheet.csv").write_text("row,text,food\n7,bland,negative\n9,we came,nil\n")
    (tmp_path / "other.csv").write_text("text,food\nbland,negative\n")

    def read(name):
        args = build_parser().parse_args(["train", "earlier.csv", name, *flags.split()])
        return prepare_training(args)[0]

    assert read("sheet.csv").labels.tolist() == [[1], [2], [0]]
    with pytest.raises(keras_lfm.DataError, match="has no column"):
        read("other.csv")
