import csv
import datetime
import io
import json
import sys
from pathlib import Path

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import keras_lfm
from keras_lfm.cli.main import main
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.data import read_examples
from keras_lfm.files import table as tables
from keras_lfm.scoring.explanations import Evidence, Explanation, Phrase
from keras_lfm.workflows import predict_file
from tests.cli.keyword_classifier import KeywordClassifier
from tests.cli.output_readers import READERS, csv_rows

HEADER = ["id", "text", "note"]
ROWS = [
    ["007", "Good soup", "=1+1"],
    ["008", "", "no text"],
    ["", "", ""],
    ["1e3", ' Slow,\r\n"very" slow ', "#N/A"],
    ["007", "Good soup", "lone\rreturn\x07"],
    ["NA", "Très bien 😀", " "],
]
PREDICTED = [["positive", ""], ["", ""], ["", ""], ["", "negative"], ["positive", ""], ["", ""]]


@pytest.fixture
def predict(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(predict_file, "as_classifier", lambda path, **options: KeywordClassifier())
    with open("in.csv", "w", encoding="utf-8", newline="") as file:  # noqa: PTH123
        csv.writer(file).writerows([HEADER, *ROWS])
    return lambda *arguments: main(["predict", "model", *arguments])


@pytest.mark.parametrize("extension", READERS)
def test_every_row_and_cell_comes_out_as_it_went_in(predict, tmp_path, capsys, extension):
    expected = [[*HEADER, "pred_food", "pred_service"]]
    expected += [row + predicted for row, predicted in zip(ROWS, PREDICTED, strict=True)]
    assert predict("in.csv", "--exact-cells", "--out", f"out.{extension}") == 0
    assert READERS[extension](tmp_path / f"out.{extension}") == expected
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", f"out.{extension}"}

    assert predict(f"out.{extension}", "--exact-cells") == 0
    header, *rows = csv_rows(capsys.readouterr().out)
    assert header == [*expected[0], "pred_food_2", "pred_service_2"]
    assert rows == [row + row[-2:] for row in expected[1:]]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("in.txt", "Good, hot\n\ntext\nSlow, cold\n", ["Good, hot", "", "text", "Slow, cold"]),
        ("in.txt", '["Great" place]\n<3 it\n', ['["Great" place]', "<3 it"]),
        ("in.txt", "Good soup, review\nSlow, cold\n", ["Good soup, review", "Slow, cold"]),
        ("in.csv", 'Review\nGood, hot\n\n"Slow,\ncold"\n', ["Good, hot", "", "Slow,\ncold"]),
        (
            "in.csv",
            "Kommentar\nGood, hot\nSlow, cold\nSo, so\n",
            ["Good, hot", "Slow, cold", "So, so"],
        ),
        ("in.csv", "1,Good soup\n2,Slow staff\n", ["Good soup", "Slow staff"]),
        ("in.csv", "who,said\nAna,Good hot soup\nBen,review\n", ["Good hot soup", "review"]),
        ("in.csv", ",0\n0,Good soup\n", ["Good soup"]),
        ("in.txt", "id,Opinion\n1,Good soup\n", ["Good soup"]),
        ("in.csv", "id,text\n", []),
        ("in.json", '["Good soup", null]', ["Good soup", ""]),
        ("in.xml", "<sentences><sentence><text>Good</text></sentence></sentences>", ["Good"]),
    ],
)
def test_files_without_labels(predict, tmp_path, capsys, name, content, texts):
    (tmp_path / name).write_text(content, newline="")
    assert predict(name) == 0
    assert [row[-3] for row in csv_rows(capsys.readouterr().out)[1:]] == texts


@pytest.mark.parametrize(
    "content",
    ["Good soup\nSlow staff\n", "很好吃\n服务太差\n", "Ana,The soup was good\nBen,Slow staff\n"],
)
def test_a_first_row_that_may_be_a_text_is_not_lost_as_the_header(
    predict, tmp_path, capsys, content
):
    (tmp_path / "in.csv").write_text(content, encoding="utf-8")
    assert predict("in.csv") == 2
    assert "is a header or a text" in capsys.readouterr().err


def test_standard_input(predict, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"Good soup\n")))
    assert predict("-", "--out", "-") == 0
    assert capsys.readouterr().out == "text,pred_food,pred_service\nGood soup,positive,\n"


def test_a_dataset_name_means_its_test_split(predict, capsys):
    assert predict("sample") == 0
    texts = [row[0] for row in csv_rows(capsys.readouterr().out)[1:]]
    assert texts == read_examples("sample:test").texts


def test_types_survive(predict):
    day = datetime.datetime(2024, 3, 1)
    table = pa.table(
        {"text": ["Good"], "n": pa.array([7], pa.int8()), "id": [2**60 + 1], "day": [day]}
    )
    pq.write_table(table, "in.parquet")
    assert predict("in.parquet", "--out", "out.parquet") == 0
    assert pq.read_table("out.parquet").select(range(4)) == table
    assert pq.read_schema("out.parquet").field("pred_service").type == pa.string()
    assert predict("in.parquet", "--out", "out.xlsx") == 0
    row = list(openpyxl.load_workbook("out.xlsx").active.values)[1]
    assert row[:4] == ("Good", 7, str(2**60 + 1), day)


def test_blank_and_repeated_names_lose_no_column(predict, tmp_path):
    (tmp_path / "in.csv").write_text(",text,a,a\n0,Good,1,2\n")
    assert predict("in.csv", "--out", "out.json") == 0
    assert READERS["json"](tmp_path / "out.json")[0][:4] == ["column 1", "text", "a", "a_2"]


@pytest.mark.parametrize(
    ("out", "text", "message"),
    [
        ("./in.csv", "Good", "is the input file"),
        ("link.csv", "Good", "is the input file"),
        ("labels.xlsx", "Good", "add --overwrite"),
        ("out.doc", "Good", "must end in .csv"),
        ("missing/out.csv", "Good", "Cannot write"),
        ("folder.csv", "Good", "is a folder"),
        ("out.csv", "a" * (MAX_TEXT_CHARACTERS + 1), "row 2, column 'text'"),
        ("out.xlsx", "a" * 40_000, "only 32,767 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_come_before_the_model_is_opened(
    predict, tmp_path, monkeypatch, capsys, out, text, message
):
    monkeypatch.setattr(predict_file, "as_classifier", None)
    (tmp_path / "in.csv").write_text(f"id,text\n1,{text}\n")
    (tmp_path / "link.csv").hardlink_to(tmp_path / "in.csv")
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "labels.xlsx").write_text("someone's work")
    assert predict("in.csv", "--out", out) == 2
    assert message in capsys.readouterr().err


def test_with_a_trained_classifier(saved_classifier, tmp_path, capsys):
    texts = ["The soup was great", "Rude waiter"]
    (tmp_path / "in.txt").write_text("\n".join(texts))
    assert main(["predict", str(saved_classifier), str(tmp_path / "in.txt")]) == 0
    answers = keras_lfm.load(saved_classifier).predict(texts)
    assert csv_rows(capsys.readouterr().out)[1:] == [
        [text, answer.get("food", ""), answer.get("service", "")]
        for text, answer in zip(texts, answers, strict=True)
    ]


def test_explain_gives_offsets_into_the_cell_as_it_is(saved_classifier, tmp_path):
    cells = ["  😀 cafe\u0301\r\nour host was rude", " ", "we came on friday"]
    source, out = tmp_path / "in.json", tmp_path / "out.json"
    source.write_text(json.dumps([{"text": cell} for cell in cells]))
    assert main(["predict", str(saved_classifier), str(source), "--explain", f"--out={out}"]) == 0
    rude, blank, silent = json.loads(out.read_bytes())

    phrase = rude["pred_explanation"]["aspects"]["service"]["phrases"][0]
    assert cells[0][phrase["start"] : phrase["end"]] == phrase["text"]
    assert "rude" in phrase["text"]
    assert rude["pred_service"] == "negative"
    assert phrase["text"] in rude["pred_evidence"].partition("service: ")[2]
    assert set(blank.values()) == {" ", None}
    assert (silent["pred_evidence"], silent["pred_explanation"]["aspects"]) == (None, {})
    assert len(silent["pred_explanation"]["chunk_weights"][0]) == 2


def test_explanations_and_their_probabilities_are_resumed(saved_classifier, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 1)
    texts, explained = ["our host was rude", "the soup was tasty"], []
    explain = keras_lfm.AspectClassifier.explain

    def fail_once(classifier, batch):
        explained.extend(batch)
        if len(explained) == 2:
            raise KeyboardInterrupt
        return explain(classifier, batch)

    monkeypatch.setattr(keras_lfm.AspectClassifier, "explain", fail_once)
    (source := tmp_path / "in.json").write_text(json.dumps(texts))
    out = tmp_path / "out.json"
    command = ["predict", str(saved_classifier), str(source), f"--out={out}"]
    assert [main([*command, "--explain", "--probabilities"]) for _ in range(2)] == [130, 0]
    assert explained == [*texts, texts[1]]
    rude = json.loads(out.read_bytes())[0]
    assert "rude" in rude["pred_evidence"]
    stated = rude["pred_explanation"]["aspects"]["service"]["probability"]
    assert rude["prob_service_negative"] == pytest.approx(stated, abs=1e-4)


@pytest.mark.parametrize(
    ("note", "is_formula"),
    [
        *((note, True) for note in ["=1+1", "@SUM(A1)", "- slow", "+A1", "-1+1"]),
        *((note, False) for note in ["-1.5", "+2e-3", "-", "a=b"]),
    ],
)
def test_what_a_spreadsheet_would_run_stays_text(predict, tmp_path, capsys, note, is_formula):
    (tmp_path / "in.csv").write_text(f"text,{note}\nGood soup,{note}\n")
    for flags in (), ("--escape-formulas",):
        assert predict("in.csv", *flags) == 0
        assert [row[1] for row in csv_rows(capsys.readouterr().out)] == [
            "'" * is_formula + note
        ] * 2
    assert predict("in.csv", "--exact-cells") == 0
    assert [row[1] for row in csv_rows(capsys.readouterr().out)] == [note] * 2


@pytest.mark.parametrize("extension", READERS)
def test_probabilities(predict, tmp_path, extension):
    assert predict("in.csv", "--probabilities", "--out", f"out.{extension}") == 0
    header, *rows = READERS[extension](tmp_path / f"out.{extension}")
    assert header[5:] == [f"prob_{a}_{c}" for a in ("food", "service") for c in keras_lfm.CLASSES]
    assert [row[3:5] for row in rows] == PREDICTED
    assert [float(cell) for cell in rows[0][5:]] == [0.125, 0.765432, 0.109568, 0, 1, 0, 0, 0]
    assert [float(cell) for cell in rows[3][5:]] == [0.7, 0.3, 0, 0, 0.7, 0, 0.3, 0]
    assert rows[1][5:] == [""] * 8


def test_added_columns_are_read_back_neither_as_labels_nor_as_texts(tmp_path):
    (path := tmp_path / "in.csv").write_text(
        "said,food,pred_content,pred_evidence,prob_food_nil,prob_food_nil_2\n"
        "Good soup,1,positive,content: Good soup,1,0\n"
        "Cold soup,0,negative,content: Cold soup,0,1\n"
    )
    examples = read_examples(path, labels="1=positive,0=negative")
    assert (examples.texts, examples.aspects) == (["Good soup", "Cold soup"], ("food",))


def test_precision_and_threads_reach_the_classifier(predict, monkeypatch):
    def load(path, **options):
        assert options == {"precision": "exact", "threads": 3}
        return KeywordClassifier()

    monkeypatch.setattr(predict_file, "as_classifier", load)
    assert predict("in.csv", "--precision=exact", "--threads=3") == 0


def test_no_threads_make_no_sense(predict, capsys):
    assert predict("in.csv", "--out=out.json", "--threads=0") == 2
    assert "--threads" in capsys.readouterr().err


def test_rows_without_a_verdict_keep_their_place_and_are_counted(predict, tmp_path, capsys):
    cells = ["Good soup", "N/A", "Суп был холодный", "", "Good soup"]
    (tmp_path / "in.json").write_text(json.dumps(cells))
    assert predict("in.json", "--probabilities") == 0
    out, err = capsys.readouterr()
    rows = csv_rows(out)[1:]
    assert [row[0] for row in rows] == cells
    assert [any(row[1:]) for row in rows] == [True, False, False, False, True]
    assert "Left out 3 rows: 2 without an answer, 1 in a language that" in err


def test_repeated_and_leaning_columns(predict, tmp_path, capsys):
    (tmp_path / "in.csv").write_text("id,a,b\n1,Good soup,\n2,,Slow staff\n3,Good,Good\n")
    assert predict("in.csv", "--text-column=a", "--text-column=b") == 0
    verdicts = [["positive", ""], ["", "negative"], ["positive", ""]]
    assert [row[3:] for row in csv_rows(capsys.readouterr().out)[1:]] == verdicts
    assert predict("in.csv", "--cons=a", "--pros=b") == 0
    verdicts = [["negative", ""], ["", "negative"], ["negative", ""]]
    assert [row[3:] for row in csv_rows(capsys.readouterr().out)[1:]] == verdicts


def test_the_function_takes_a_classifier_and_the_flags(tmp_path):
    (source := tmp_path / "in.csv").write_text("id,a,b\n1,Slow staff,Good soup\n")
    out = tmp_path / "out.csv"
    assert keras_lfm.predict_file(KeywordClassifier(), source, out, text_column="b") == 1
    assert READERS["csv"](out)[1][3:] == ["positive", ""]
    with pytest.raises(keras_lfm.SettingsError, match="no argument 'column'"):
        keras_lfm.predict_file(KeywordClassifier(), source, out, column="b")


BAD_ROWS = {
    "more cells": ("in.csv", b"id,text\n1,Good\n2,Good, hot\n3,Slow\n", "row 3"),
    "quotation mark": ("in.csv", b'id,text\n1,Good\n2,"Good\n3,Slow\n', "row 3"),
    "opens a": ("in.csv", b'text\nGood\n"Good\nSlow\n', "row 3"),
    "not valid utf-8": ("in.txt", b"Good\nGood caf\xe9\nSlow\n", "line 2"),
    "limit is 200,000": (
        "in.txt",
        b"Good\n" + b"a" * (MAX_TEXT_CHARACTERS + 1) + b"\nSlow",
        "line 2",
    ),
    "not valid JSON": ("in.jsonl", b'{"text": "Good"}\n{"text": "Go\n{"text": "Slow"}', "line 2"),
    "not an object": ("in.jsonl", b'{"text": "Good"}\n7\n{"text": "Slow"}', "line 2"),
    "must be a string": (
        "in.json",
        b'[{"text": "Good"}, {"text": []}, {"text": "Slow"}]',
        "record 2",
    ),
}


@pytest.mark.parametrize("reason", BAD_ROWS)
def test_a_bad_row_is_an_error_that_names_the_flag_with_which_it_keeps_its_place(
    predict, tmp_path, monkeypatch, capsys, reason
):
    monkeypatch.setattr(tables, "BATCH_ROWS", 1)
    name, content, place = BAD_ROWS[reason]
    (tmp_path / name).write_bytes(content)
    assert predict(name, "--encoding=utf-8") == 2
    err = capsys.readouterr().err
    assert "--skip-bad-rows" in err
    assert place in err.lower()

    assert predict(name, "--encoding=utf-8", "--skip-bad-rows", "--out=out.parquet") == 0
    assert f"Skipped 1 bad {place.split()[0]}: {place}." in capsys.readouterr().err
    header, first, bad, last = READERS["parquet"](tmp_path / "out.parquet")
    assert header[-3:] == ["pred_food", "pred_service", "pred_error"]
    assert (first[-3:], bad[-3:-1], last[-3:]) == (
        ["positive", "", ""],
        ["", ""],
        ["", "negative", ""],
    )
    assert bad[-1].startswith(place)
    assert reason in bad[-1]


def test_a_skipped_row_loses_none_of_its_content(predict, tmp_path, capsys):
    (tmp_path / "in.csv").write_text("id,text\n1,Good, hot\n2,Slow\n")
    assert predict("in.csv", "--skip-bad-rows") == 0
    assert csv_rows(capsys.readouterr().out)[1][:2] == ["1", "Good, hot"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_byte_order_mark_goes_out_if_one_came_in(predict, tmp_path, encoding):
    (tmp_path / "in.csv").write_text("text\nGood café\n", encoding=encoding)
    assert predict("in.csv", "--out=out.csv") == predict("in.csv", "--out=out.jsonl") == 0
    mark = "" if encoding == "utf-8" else "\ufeff"
    assert (tmp_path / "out.csv").read_bytes().startswith(f"{mark}text,".encode())
    assert (tmp_path / "out.jsonl").read_bytes().startswith(b"{")


def test_each_json_record_keeps_its_own_keys(predict, tmp_path):
    source = Path(__file__).parents[1] / "files" / "cases" / "many-keys.jsonl"
    assert predict(str(source), "--out=out.jsonl") == 0
    before, after = (path.read_text().splitlines() for path in (source, tmp_path / "out.jsonl"))
    added = {"pred_food": None, "pred_service": None}
    assert list(map(json.loads, after)) == [json.loads(line) | added for line in before]


@pytest.mark.parametrize("extension", ["csv", "json", "parquet"])
def test_a_nested_text_adds_no_column_of_its_own(predict, tmp_path, extension):
    (tmp_path / "in.jsonl").write_text('{"data": {"said": "Good"}}\n')
    assert predict("in.jsonl", "--text-column=data.said", f"--out=out.{extension}") == 0
    header, row = READERS[extension](tmp_path / f"out.{extension}")
    assert (header, row[1]) == (["data", "pred_food", "pred_service"], "positive")


def test_a_polars_frame_gets_a_polars_frame_and_doubtful_complaints_are_withheld():
    classifier, texts = KeywordClassifier(), pl.Series(["Good", None, "Slow", "Good"])
    columns = keras_lfm.predict_frame(classifier, texts.to_frame("review"), probabilities=True)
    assert columns["pred_food"].to_list() == ["positive", None, None, "positive"]
    assert columns["prob_service_negative"].to_list() == [0, None, 0.3, 0]
    assert columns["pred_service"][2] == "negative"
    assert classifier.scored == ["Good", "Slow"]
    classifier.complaint_thresholds = (0.9, 0.9)
    withheld = keras_lfm.predict_frame(classifier, texts)["pred_service"]
    assert (withheld.to_list(), withheld.dtype) == ([None] * 4, pl.String)


def test_evidence_shows_what_speaks_against_a_verdict(predict, tmp_path, monkeypatch, capsys):
    text = "Good soup, cold tea"
    good, cold = Phrase("Good", 0, 4, 1.0), Phrase("cold", 11, 15, 1.0)
    explanation = Explanation(text, {"food": Evidence("positive", 0.8, (good,), (cold,))}, None)
    monkeypatch.setattr(KeywordClassifier, "explain", lambda *_: [explanation], raising=False)
    (tmp_path / "in.txt").write_text(text)
    assert predict("in.txt", "--explain") == 0
    assert csv_rows(capsys.readouterr().out)[1][3] == "food: Good (against: cold)"


def test_explanations_of_several_answers_give_their_text(classifier):
    frame = pl.DataFrame({"pros": ["the soup was tasty"], "cons": ["our host was rude"]})
    row = keras_lfm.predict_frame(classifier, frame, explain=True).row(0, named=True)
    assert (row["pred_food"], row["pred_service"]) == ("positive", "negative")
    explanation = json.loads(row["pred_explanation"])
    phrase = explanation["aspects"]["service"]["phrases"][0]
    assert "rude" in explanation["text"][phrase["start"] : phrase["end"]] == phrase["text"]
