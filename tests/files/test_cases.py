"""Files that lose or swap rows if a reader guesses too much, and files past a limit."""

import csv
import gzip
import io
import json
import os
import subprocess
import sys

import pytest

from keras_lfm.common import limits
from keras_lfm.data.answers import open_answers
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reviews import read_reviews
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.files.table import Table, field_names
from tests.files.test_formats import CASES, table_of, workbook

SURVEYMONKEY = [
    ["Respondent ID", "Collector ID", "Start Date", "Rate us", "", "What did you think?", "Again?"],
    ["", "", "", "Food", "Service", "Open-Ended Response", "Response"],
    ["114", "42", "03/14/2025", "Good", "Poor", "Good soup, slow staff", "Yes"],
    ["115", "42", "03/15/2025", "", "", "", "No"],
]


@pytest.fixture
def load(tmp_path):
    """Read a case, or a file with the given content, as its table and its texts."""

    def load(name, content=None, **options):
        path = CASES / name
        if content is not None:
            (path := tmp_path / name).write_bytes(getattr(content, "encode", lambda: content)())
        with open_answers(path, "test", ReadOptions(as_written=True, **options)) as stream:
            return (table := stream.rows.whole()), stream.read(table).texts

    return load


def to_csv(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("one-record.jsonl", ["Good soup, slow staff"]),
        ("answer-like-a-header.csv", ["Great pizza", "Rude waiter", "feedback", "Cold soup"]),
        ("commas.txt", ["Great pizza, positive", "Rude waiter, negative", "Cold soup"]),
        ("starts-with-bracket.txt", ["[{spoiler}] the ending is dull", "Good soup"]),
    ],
)
def test_every_row_is_kept(load, capsys, name, texts):
    assert load(name)[1] == texts
    assert "Warning" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("in.json", '{"text": "Good", "replies": [{"text": "Thanks"}]}', ["Good"]),
        ("in.jsonl", '{"review": "Good", "replies": [{"text": "Thanks"}]}', ["Good"]),
        ("in.jsonl", '[{"text": "Good"}, {"text": "Slow"}]', ["Good", "Slow"]),
        ("in.jsonl", '{\n"text": "Good"\n}\n{\n"text": "Slow"\n}', ["Good", "Slow"]),
        ("in.txt", '{"a": 1} is all it shows\nSlow', ['{"a": 1} is all it shows', "Slow"]),
        ("in.txt", '["Great", "place"]\nSlow', ['["Great", "place"]', "Slow"]),
        ("in.txt", "\x1b[1mGood\x07\nTrès\x0bbon", ["\x1b[1mGood\x07", "Très\x0bbon"]),
        ("in.csv", "id,text\n1,It\x19s a café\n2,Caf\x1a été", ["It\x19s a café", "Caf\x1a été"]),
        ("in.txt", "<!!> wow\nSlow", ["<!!> wow", "Slow"]),
        ("in.txt", "Pizza,positive\nWaiter,negative", ["Pizza,positive", "Waiter,negative"]),
        ("in.csv", "id,remarks\n7,feedback\n8,Cold soup", ["feedback", "Cold soup"]),
        ("in.csv", "source,comment\nemail,feedback\nweb,So so", ["feedback", "So so"]),
        ("in.csv", "id,said,food\n1,review,\n2,Hot soup,pos", ["review", "Hot soup"]),
        ("in.csv", "# Exported: today\nReview\nGood soup", ["Good soup"]),
        ("in.csv", "Our spring survey\n\nReview\nGood soup", ["Good soup"]),
    ],
)
def test_others_of_their_kind(load, name, content, texts):
    assert load(name, content)[1] == texts


@pytest.mark.parametrize("content", ["Excellent\nCold soup\n", "Ana,Great pizza\nBen,Slow staff\n"])
def test_a_first_row_that_may_be_data_is_asked_about(load, content):
    with pytest.raises(DataError, match=r"--header-rows 1 if .* --header-rows 0"):
        load("in.csv", content)
    assert [len(load("in.csv", content, header_rows=n)[1]) for n in (0, 1)] == [2, 1]


ANSWERS = "".join(f"Cold soup {i},North\nKind staff {i},South\n" for i in range(5))
TOPS = {
    "above numbers": ("Gast,Tag\nAna,4.3.2024\n", ["Gast", "Tag"], 1),
    "above recurring values": ("Tell us about it,Our house\n" + ANSWERS, ["Tell us about it"], 10),
    "a question": ("How was it?\nGood\n\nFine\nCold soup\n", ["How was it?"], 4),
    "years": ("Satz,2023,2024\nGood soup,4,5\n", ["Satz", "2023", "2024"], 1),
    "no header, by numbers": ("Good soup,5\nCold tea,1\n", ["", ""], 2),
    "no header, by values": ("Good soup,North\n" + ANSWERS, ["", ""], 11),
    "a title as wide": ("Made by,Ana\n\nThe text,Our house\n" + ANSWERS, ["The text"], 10),
    "a gap below the header": ("The text,Our house\n\n" + ANSWERS, ["The text"], 10),
    "a dated title": ("Made,1.3.2024\n\nGuest name,The text\nAna,Hm\n", ["Guest name"], 1),
    "gaps like spans": ("Good soup,Ana,\n,Ben,Cold tea\nHot soup,Cy,\n", ["Good soup"], 1),
    "equal rows": ("a,b,[c]\n" + "hot,pos,nil\n" * 20 + "cold,neg,neg\n" * 20, ["a", "b"], 40),
    "a stray first rating": ("id,text,stars\n,Good,not rated\n2,Hm,3\n", ["id"], 2),
    "two rows": (
        "RespondentID,How was it?,Houses,,Age\n,Open-Ended Response,North,South,Response\n"
        "3101,Cold soup,North,,30-44\n3102,Kind staff,,South,18-29\n",
        ["RespondentID", "How was it?", "North", "South", "Age"],
        2,
    ),
    "names and descriptions": ("A,B,C,D\nDay,Age,Stars,Said\n1,30,5,Good\n", list("ABCD"), 1),
}


@pytest.mark.parametrize("kind", TOPS)
def test_the_header_is_known_by_its_shape(kind):
    content, names, length = TOPS[kind]
    table = table_of(content)
    assert (table.header[: len(names)], len(table)) == (names, length)
    is_doubtful = kind in ("years", "a title as wide", "a dated title", "gaps like spans")
    assert bool(table.doubt) == is_doubtful


@pytest.mark.parametrize(
    "content",
    [(CASES / "stray-quote.csv").read_text(), 'text,food\n"Hot,pos\nA 12",neg\nGood,pos\n'],
)
def test_a_stray_quote_that_joins_records_is_refused(content):
    with pytest.raises(DataError, match=r"Row 2 .* stray quotation mark"):
        table_of(content)


@pytest.mark.parametrize("text", ["Great pizza\nhot, and cheap", "Good,\nsoup", "hot,cheap\ngood"])
def test_a_line_break_in_a_text_is_no_stray_quote(text):
    for row in (["Ana", text], [text, "pos"]):
        assert len(table_of(to_csv([["a", "b"], row]), header_rows=1)) == 1


def test_a_cut_row_differs_from_a_row_of_empty_cells():
    table = table_of("text,food,service,\nBy bus,,\nGood soup,pos\nRude host and a dry")
    assert table.notices == ["in.csv has fewer cells than names in row 3, 4."]
    assert table.cut == {1: 2, 2: 1}
    assert table.select([2, 0]).cut == table.slice(slice(2, 3)).cut == {0: 1}


def test_a_cut_line_is_the_one_that_is_blamed(load):
    with pytest.raises(DataError, match="Line 2 "):
        load("cut-line.jsonl")


QUALTRICS = list(csv.reader((CASES / "qualtrics.csv").read_text().splitlines()))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.csv", (CASES / "qualtrics.csv").read_bytes()),
        ("in.tsv", to_csv(QUALTRICS, delimiter="\t").encode("utf-16")),
        ("in.xlsx", workbook(data=QUALTRICS[:2] + QUALTRICS[3:])),
    ],
    ids=["CSV", "TSV", "XLSX"],
)
def test_qualtrics(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    reviews = read_reviews(tmp_path / name, date="StartDate")
    assert table_of(content, name).captions == QUALTRICS[1]
    assert reviews.texts == [row[-1] for row in QUALTRICS[3:]]
    assert [day.month for day in reviews.dates] == [3, 3, 4]


@pytest.mark.parametrize(
    ("name", "content"),
    [("in.csv", to_csv(SURVEYMONKEY)), ("in.xlsx", workbook(data=SURVEYMONKEY))],
    ids=["CSV", "XLSX"],
)
def test_surveymonkey(load, name, content):
    table, texts = load(name, content)
    assert table.header[3:] == ["Food", "Service", "What did you think?", "Again?"]
    assert (texts, table.row_numbers) == (["Good soup, slow staff", ""], [3, 4])


def test_the_flag_for_header_rows(load, capsys):
    content = "Spring survey\n\nQ1,Q2,\n,What did you say,Stars\nAna,Good hot soup,4\n"
    table, texts = load("in.csv", content, header_rows=4)
    assert (table.header, texts, table.row_numbers) == (
        ["Q1", "What did you say", "Stars"],
        ["Good hot soup"],
        [5],
    )
    assert load("in.txt", "Said\nGood, hot\n", header_rows=1, text_column="Said")[1] == [
        "Good, hot"
    ]
    assert "Warning" not in capsys.readouterr().err
    with pytest.raises(SettingsError, match="--header-rows"):
        load("in.csv", content, header_rows=-1)


@pytest.mark.parametrize("path", ["data.body.text", "Data.turns.1.said", "data.a.b"])
def test_a_dotted_path_leads_into_objects_lists_and_json_in_a_cell(load, path):
    data = {"body": {"text": "Good"}, "turns": [{"said": "Hi"}, {"said": "Good"}], "a.b": "Good"}
    as_json = json.dumps([{"id": 1, "data": None}, {"id": 2, "data": data}])
    as_csv = to_csv([["id", "data"], [1, ""], [2, json.dumps(data)]])
    assert load("in.json", as_json, text_column=path)[1] == ["", "Good"]
    assert load("in.csv", as_csv, text_column=path)[1] == ["", "Good"]
    with pytest.raises(DataError, match="has no column"):
        load("in.json", as_json, text_column=path + "s")


@pytest.mark.parametrize(
    ("name", "rows"), [("formatted-last-row.xlsx", 20), ("formatted-far-column.xlsx", 7000)]
)
def test_blank_cells_with_a_format_do_not_count(load, name, rows):
    table, texts = load(name)
    assert len(table) == len(list(filter(None, texts))) == rows
    assert all(table.header)


@pytest.mark.skipif(sys.platform != "linux", reason="measures memory as Linux reports it")
def test_limits_come_before_the_cost():
    script = f"""
from keras_lfm.data import read_examples
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.answers import stream_texts
for name in ("commas.csv.gz", "repeated-value.parquet", "far-cell.xlsx"):
    for read in (read_examples, lambda path: next(stream_texts(path, ReadOptions()))):
        try:
            read({str(CASES)!r} + "/" + name)
        except ValueError as error:
            print("the limit" in str(error))
print(*(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    environment = {**os.environ, "PYTHONPATH": str(CASES.parents[2])}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    *refusals, peak_kilobytes = output.split()
    assert refusals == ["True"] * 6
    assert int(peak_kilobytes) < 1_000_000


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ("MAX_COLUMNS", "text" + ",a" * 20, "limit is 20 columns"),
        ("MAX_ROW_CHARACTERS", "text\n" + "a" * 30, "Line 2 .* limit of 20 characters"),
        ("MAX_ROW_CHARACTERS", "id,text\n1," + '"a\n",' * 9 + '"a', "Row 2 .* limit of 20"),
    ],
)
def test_the_limits_on_a_row(load, monkeypatch, limit, content, message):
    monkeypatch.setattr(limits, limit, 20)
    with pytest.raises(DataError, match=message):
        load("in.csv.gz", gzip.compress(content.encode()))


def test_many_columns_of_one_name_are_numbered():
    names = field_names(Table("in", ["a"] * 20_000 + ["a_3"], [], []))
    assert (names[:3], names[-2:]) == (["a", "a_2", "a_4"], ["a_20001", "a_3"])


def test_the_manual_states_each_limit():
    page = (CASES.parents[2] / "docs" / "files.md").read_text(encoding="utf-8")
    for name, value in vars(limits).items():
        assert not name.startswith("MAX_") or f"| {value:,} " in page
