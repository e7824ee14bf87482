import csv
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import keras_lfm
from keras_lfm.cli.main import build_parser, main
from keras_lfm.cli.train import prepare_training
from keras_lfm.data import examples_from_dicts
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import read_data
from tests.tiny import tiny_texts_and_labels

TEXTS = ["=1+1, Good", "Good\nsoup 😀", *(f"We came on day {day}" for day in range(30))]


class InOrder:
    """Suggests the texts as they come, so that a sheet ends in many rows with no verdict."""

    aspects = ("food", "service")

    def suggest(self, texts, n):
        return [row for row, text in enumerate(texts) if text][:n]

    def predict(self, texts):
        return [{self.aspects[0]: "positive"} if "Good" in text else {} for text in texts]

    def predict_proba(self, texts):
        labels = examples_from_dicts(texts, self.predict(texts)).with_aspects(self.aspects).labels
        return np.eye(4)[labels]

    def decide(self, probabilities):
        return probabilities.argmax(-1)


@pytest.fixture
def suggest(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("keras_lfm.classifier.load", lambda path, **_: InOrder())
    with Path("in.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [[text, "negative"] for text in ["", *TEXTS]]
        csv.writer(file).writerows([["review", "mood"], *rows])
    return lambda *arguments: main(["suggest", "model", "in.csv", *arguments])


FORMATS = {
    ".csv": (pd.read_csv, partial(pd.DataFrame.to_csv, index=False)),
    ".tsv": (partial(pd.read_csv, sep="\t"), partial(pd.DataFrame.to_csv, index=False, sep="\t")),
    ".json": (pd.read_json, partial(pd.DataFrame.to_json, orient="records")),
    ".parquet": (pd.read_parquet, pd.DataFrame.to_parquet),
}


def check(path, marks):
    """Fill the last column in, as a person would."""
    if path.endswith(".xlsx"):
        workbook = openpyxl.load_workbook(path)
        for row, mark in zip([*workbook.active.rows][1:], marks, strict=False):
            row[-1].value = mark
        workbook.save(path)
    else:
        read, write = FORMATS[Path(path).suffix]
        write(read(path).assign(checked_by_person=marks), path)


def assert_reads_back(path, caplog):
    assert (keras_lfm.read_examples(path).labels == -1).all()
    check(path, ["yes"] * len(TEXTS))
    caplog.clear()
    examples = keras_lfm.read_examples(path)
    expected = examples_from_dicts(TEXTS, InOrder().predict(TEXTS)).with_aspects(InOrder.aspects)
    assert (examples.texts, examples.aspects) == (TEXTS, InOrder.aspects)
    assert examples.labels.tolist() == expected.labels.tolist()
    assert not caplog.records


@pytest.mark.parametrize("extension", ["xlsx", "csv", "tsv", "json", "parquet"])
def test_guesses_are_unknown_until_checked_and_then_need_no_flag(suggest, caplog, extension):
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
        ("row", "text", "food", "service", "checked_by_person"),
        (3, TEXTS[0], "positive", "nil", None),
        (4, TEXTS[1], "positive", "nil", None),
    ]
    assert sheet["B2"].data_type == "s"
    assert [str(menu.sqref) for menu in sheet.data_validations.dataValidation] == ["C2:D3", "E2:E3"]


def test_only_the_checked_rows_count(suggest):
    assert suggest("-n", "4") == 0
    with pytest.raises(keras_lfm.DataError, match="write yes under checked_by_person"):
        read_data("to-label.xlsx", "test", ReadOptions())
    check("to-label.xlsx", ["no", "X", None, True])
    labels = read_data("to-label.xlsx", "test", ReadOptions()).labels
    assert labels.tolist() == [[-1, -1], [1, 0], [-1, -1], [0, 0]]
    check("to-label.xlsx", ["not yet"])
    with pytest.raises(keras_lfm.DataError, match=r"row 2.*'not yet' is neither yes nor no"):
        keras_lfm.read_examples("to-label.xlsx")


def test_a_sheet_from_before_the_check_column_is_all_labels():
    examples = keras_lfm.read_examples(Path(__file__).parent / "sheet-without-checks.xlsx")
    assert examples.texts == ["Good soup", "=1+1, slow staff", "We came by bus"]
    assert examples.labels.tolist() == [[1, 0], [0, 2], [0, 0]]


def test_an_existing_sheet_is_refused_before_the_model_is_opened(suggest, monkeypatch, capsys):
    monkeypatch.setattr("keras_lfm.classifier.load", None)
    Path("to-label.xlsx").write_text("corrected")
    assert suggest() == 2
    assert "--overwrite" in capsys.readouterr().err
    assert Path("to-label.xlsx").read_text() == "corrected"


def test_guesses_heed_the_question_and_skip_non_answers(suggest):
    Path("in.csv").write_text("id,cons\n1,N/A\n2,Good soup please\n")
    assert suggest("--out", "out.csv") == 0
    assert Path("out.csv").read_text().splitlines()[1:] == ["3,Good soup please,negative,nil,"]


def test_overwrite(suggest):
    Path("to-label.xlsx").write_text("corrected")
    assert suggest("--overwrite") == 0
    assert keras_lfm.read_examples("to-label.xlsx").texts == TEXTS


def test_a_sheet_that_appears_meanwhile_is_kept(suggest, monkeypatch, tmp_path):
    def load(path, **_):
        Path("to-label.xlsx").write_text("corrected")
        return InOrder()

    monkeypatch.setattr("keras_lfm.classifier.load", load)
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


def test_a_sheet_with_no_verdict_at_all_is_read(suggest):
    Path("in.csv").write_text("id,text\n1,We came on foot\n")
    assert suggest() == 0
    check("to-label.xlsx", ["yes"])
    assert keras_lfm.read_examples("to-label.xlsx").labels.tolist() == [[0, 0]]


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

    assert main(["suggest", str(saved_classifier), "new.txt"]) == 0
    workbook = openpyxl.load_workbook("to-label.xlsx")
    workbook.active["C2"], workbook.active["D2"] = "neutral", None
    workbook.save("to-label.xlsx")
    check("to-label.xlsx", ["yes", "yes"])
    corrected = keras_lfm.read_examples("to-label.xlsx")
    assert sorted(corrected.texts) == sorted(new)
    assert corrected.labels[0].tolist() == [3, 0]

    args = build_parser().parse_args(["train", "earlier.csv", "to-label.xlsx"])
    training = prepare_training(args)[0]
    assert training.texts == [*texts, *corrected.texts]
    assert (training.labels[:-1] != -1).all()
    assert training.labels[[-3, -1]].tolist() == [[3, 0], [-1, -1]]
