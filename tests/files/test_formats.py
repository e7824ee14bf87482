import gc
import gzip
import io
import json
import sys
import unicodedata
import zipfile
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pytest

from keras_lfm import limits
from keras_lfm.data import read_examples
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.limits import MAX_TEXT_CHARACTERS

CSV = 'text,café,service\n"Très bon, mais lent",positive,negative\nNA,,neutral\n007,negative,\n'
EXPECTED = {
    "Très bon, mais lent": {"café": "positive", "service": "negative"},
    "NA": {"service": "neutral"},
    "007": {"café": "negative"},
}
FRAME = pd.read_csv(io.StringIO(CSV), dtype=str, keep_default_na=False)
ROWS = [list(FRAME), *FRAME.to_numpy().tolist()]
TOO_SHORT_TO_TELL = pytest.mark.xfail(reason="chardet errs on two words, and warns", strict=True)
XML = (
    "<sentences><sentence id='1'><text>Good soup</text><aspectCategories><aspectCategory "
    "category='food' polarity='positive'/></aspectCategories></sentence></sentences>"
)


def workbook(merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def edit_sheet(content, old, new):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(out, "w") as target:
        assert old in source.read("xl/worksheets/sheet1.xml")
        for name in source.namelist():
            data = source.read(name)
            target.writestr(name, data.replace(old, new) if name.endswith("sheet1.xml") else data)
    return out.getvalue()


AS_SAVED = {
    **{
        encoding: CSV.encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    },
    "semicolons": FRAME.to_csv(sep=";", index=False),
    "tabs": FRAME.to_csv(sep="\t", index=False),
    "bars": FRAME.to_csv(sep="|", index=False),
    "sep line": "sep=;\r\n" + FRAME.to_csv(sep=";", index=False),
    "index column": FRAME.to_csv(),
    "spaces after commas": CSV.replace(",", ", ").replace(",  ", ", "),
    "spaces after quotes": CSV.replace('lent",', 'lent" ,'),
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "title rows": "Reviews\nExported by,Ana\n\n" + CSV,
    "padded title rows": "Reviews,,\nComments,2024,\n,,\n" + CSV,
    "empty rows": "\n" + CSV.replace("\n", "\n,,\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in CSV.splitlines()),
    "header again": CSV.replace("NA,", "text,café,service\nNA,"),
    "spaces in header": CSV.replace("text,café,service", " Text ,café\xa0, service"),
    "decomposed accents": unicodedata.normalize("NFD", CSV),
    "gzip": gzip.compress(CSV.encode()),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "JSON": FRAME.to_json(orient="records", indent=2),
    "JSON in a wrapper": json.dumps({"count": 3, "reviews": FRAME.to_dict("records")}),
    "JSON columns": json.dumps(FRAME.to_dict("list")),
    "JSON columns by index": FRAME.to_json(),
    "JSON records by id": FRAME.to_json(orient="index"),
    "JSON split": FRAME.to_json(orient="split"),
    "JSON rows": json.dumps(ROWS),
    "Parquet": FRAME.to_parquet(),
    "XLSX": workbook(data=ROWS),
    "XLSX with a title": workbook(data=[["Reviews"], [], *([None, *row] for row in ROWS)]),
    "XLSX among sheets": workbook(empty=[], notes=[["Read me first."]], data=ROWS, hidden=ROWS),
    "XLSX of wrong size": edit_sheet(workbook(data=ROWS), b'ref="A1:C4"', b'ref="A1:A2"'),
}


@pytest.mark.parametrize("name", ["data.csv", "DATA.TXT", "data"])
@pytest.mark.parametrize("kind", AS_SAVED)
def test_however_it_was_saved_and_named(read, kind, name):
    assert read(AS_SAVED[kind], name) == EXPECTED


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "El niño pidió paella y ¡qué rica! Mañana más."),
        ("cp1252", "It’s a café – “lovely”, £5"),
        pytest.param("cp1252", "café crème", marks=TOO_SHORT_TO_TELL),
        ("cp1250", "Mâncarea a fost bună şi chelnerul foarte drăguţ, dar am aşteptat mult."),
        ("cp1253", "Το φαγητό ήταν πολύ καλό αλλά αργό"),
        ("cp1252", "Das Frühstück war mäßig, die Brötchen süß."),
        ("cp1250", "Jedzenie było świetne, obsługa miła, ale długo czekaliśmy na zupę."),
        ("cp1250", "Jídlo bylo výborné, obsluha příjemná, ale na polévku jsme čekali věčnost."),
        ("cp1250", "Jídlo bylo výborné, obsluha přátelská a čistá"),
        ("cp1250", "Az étel kitűnő volt és gyönyörű, a pincér lassú"),
        ("cp1252", "We had a café au lait, a crème caramel and a piña colada at the bar."),
        ("cp1251", "Еда была очень вкусная, но официанта пришлось долго ждать."),
        ("cp1254", "Yemekler çok güzeldi, çalışanlar kibardı ama çorba soğuk geldi."),
        ("gb18030", "这家餐厅的菜很好吃，但是服务员的态度不太好，我们等了很长时间。"),
        ("cp932", "料理はとても美味しかったですが、店員の対応が遅かったです。"),
    ],
)
def test_code_pages_are_guessed_aloud(read, capsys, encoding, text):
    assert list(read(f"text\tfood\n{text}\tpos\n".encode(encoding))) == [text]
    assert "--encoding" in capsys.readouterr().err


def test_a_short_damaged_file_that_passes_for_a_code_page_is_announced(read, capsys):
    read(CSV.encode() + b"caf\xe9,,\n")
    assert "TrÃ¨s" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "utf-32"])
def test_a_file_that_is_longer_than_its_sample(read, capsys, encoding):
    texts = [f"Très bon 😀 {i}" for i in range(5000)]
    assert (
        list(read("".join(["text,food\n", *(f"{t},pos\n" for t in texts)]).encode(encoding)))
        == texts
    )
    assert not capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text", ["Еда была очень вкусная", "Το φαγητό ήταν καλό", "الطعام لذيذ جدا", "อาหารอร่อยมาก"]
)
def test_utf_16_without_a_mark_whose_bytes_look_like_control_characters(read, encoding, text):
    assert list(read(f"text\tfood\n{text}\tpos\n".encode(encoding))) == [text]


def test_a_named_encoding_is_obeyed(read, capsys):
    assert read(CSV.encode("mac-roman"), encoding="mac-roman") == EXPECTED
    assert not capsys.readouterr().err
    with pytest.raises(SettingsError, match="--encoding"):
        read(CSV, encoding="klingon")


def test_quoted_line_breaks(read):
    content = 'text,food\r\n"Good\r\n\r\n""soup""",pos\r\n'
    assert read(content) == {'Good\n\n"soup"': {"food": "positive"}}


def test_quotation_marks_in_a_tsv_file_that_does_not_quote(read):
    content = 'text\tfood\n"Fresh\tneg\nA pizza of 12"\tpos\n"Hot" soup\tneu\n'
    assert list(read(content, "data.tsv")) == ['"Fresh', 'A pizza of 12"', '"Hot" soup']


def test_short_rows_are_padded_aloud(read, capsys):
    assert read("text,food,service\nGood soup,pos\nSlow,,neg\n")["Good soup"] == {
        "food": "positive"
    }
    assert "fewer cells than the header: row 2" in capsys.readouterr().err


def test_half_an_emoji_is_replaced(read):
    assert list(read(r'{"text": "Good \ud83d", "food": "pos"}')) == ["Good \ufffd"]


REFUSED = {
    "is empty": b" \n",
    "Row 3 .* opens a quotation mark": 'text,food\nFine,pos\n"Good,pos\nBad,neg\n',
    "more cells than the header's 2: row 3": "text,food\nFine,pos\nGood, hot,pos\nBad,neg\n",
    "Line 401 .* not valid utf-8": CSV.encode() * 100 + b"caf\xe9,,\n",
    r"Line 5 .* not valid utf-8\.": CSV.encode("utf-8-sig") + b"caf\xe9,,\n",
    "not a CSV, TSV": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
    "old .xls": b"\xd0\xcf\x11\xe0" + bytes(100),
    "damaged gzip": gzip.compress(CSV.encode())[:-9],
    "damaged Parquet": FRAME.to_parquet()[:-9],
    "not an XLSX workbook": workbook(data=ROWS)[:-30],
    "no cells to read": workbook(empty=[]),
    "--sheet, one of: 'May', 'June'": workbook(May=ROWS, June=ROWS),
    "not valid JSON at line 2": '{"text": "a"}\n{"text": }\n',
    "Mend line 3": '{"text": "a"}\n\n7\n',
    "the key 'food' twice": '{"text": "a", "food": "pos", "food": "neg"}',
    "several lists of records": json.dumps({"train": [{"text": "a"}], "test": [{"text": "b"}]}),
    "must be a string": '{"text": ["Good", "soup"], "food": "pos"}',
    "more than 32 levels": '{"text": ' + "[" * 40 + "]" * 40 + "}",
    "nested more than": "[" * 100_000,
    "Row 2 .* limit of 1,000,000": "text,food\n" + "a" * (limits.MAX_CELL_CHARACTERS + 1) + ",pos",
    "row 2.* limit is 200,000": "text,food\n" + "a" * (MAX_TEXT_CHARACTERS + 1) + ",pos",
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(read, message):
    with pytest.raises(DataError, match=message):
        read(REFUSED[message])


@pytest.mark.parametrize("kind", ["gzip", "XLSX", "Parquet"])
def test_the_limit_on_unpacked_size(read, monkeypatch, kind):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 50)
    with pytest.raises(DataError, match="unpacks to more than"):
        read(AS_SAVED[kind])


@pytest.mark.parametrize("kind", ["CRLF", "JSON", "XLSX", "Parquet"])
def test_the_limit_on_cells(read, monkeypatch, kind):
    monkeypatch.setattr(limits, "MAX_CELLS", 5)
    with pytest.raises(DataError, match="limit is 5 cells"):
        read(AS_SAVED[kind])


class TestWorkbooks:
    @pytest.mark.parametrize("sheet", ["june", 2, "2"])
    def test_a_sheet_can_be_chosen(self, read, sheet):
        assert read(workbook(May=ROWS[:2], June=ROWS), sheet=sheet) == EXPECTED

    def test_a_merged_cell_counts_on_each_of_its_rows(self, read):
        rows = [["text", "aspect", "label"], ["Good", "food", "pos"], [None, "price"]]
        assert read(workbook(["A2:A3", "C2:C3"], data=rows)) == {
            "Good": {"food": "positive", "price": "positive"}
        }

    def test_a_merged_header_and_a_row_that_only_adds_height(self, read):
        rows = [["text", "Aspects"], [None, "food", "price"], ["Good", "pos"], [], ["Hm", "neg"]]
        assert read(workbook(["A1:A2", "B1:C1", "A3:A4", "B3:C3"], data=rows)) == {
            "Good": {"food": "positive", "price": "positive"},
            "Hm": {"food": "negative"},
        }

    def test_a_missing_sheet(self, read):
        with pytest.raises(DataError, match=r"no sheet 'July'\. It has: 'May'"):
            read(workbook(May=ROWS), sheet="July")

    def test_numbers_and_escaped_line_ends_as_texts(self, read):
        content = workbook(data=[["text", "food"], [10, "pos"], ["Hot_x000D_\nsoup", "pos"]])
        assert list(read(content)) == ["10", "Hot\nsoup"]

    def test_a_formula_gives_its_saved_result_and_is_never_just_blank(self, read):
        content = workbook(data=[["text", "food"], ["Good", "pos"], ["Hot", "=B2"]])
        with pytest.raises(DataError, match="row 3, column 'food': '=B2'"):
            read(content)
        saved = edit_sheet(content, b'"B3"><f>B2</f>', b'"B3" t="str"><f>B2</f><v>pos</v>')
        assert read(saved)["Hot"] == {"food": "positive"}

    def test_entities_are_not_expanded(self, read):
        doctype = b'<!DOCTYPE worksheet [<!ENTITY a "aaaa">]><worksheet'
        with pytest.raises(DataError, match="damaged"):
            read(edit_sheet(workbook(data=ROWS), b"<worksheet", doctype))


class TestSources:
    @pytest.mark.parametrize(
        "content", [XML.encode(), XML.encode("utf-16"), gzip.compress(XML.encode())]
    )
    def test_xml_is_known_by_its_content(self, read, content):
        assert read(content, "test.gold") == {"Good soup": {"food": "positive"}}

    def test_standard_input(self, monkeypatch):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(AS_SAVED["gzip"])))
        assert read_examples("-").texts == list(EXPECTED)

    def test_a_file_wins_over_a_dataset_but_a_folder_does_not(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        train = read_examples("sample").texts
        assert read_examples("sample", split="test").texts != train
        (tmp_path / "sample").mkdir()
        assert read_examples("sample").texts == train
        (tmp_path / "sample").rmdir()
        (tmp_path / "sample").write_bytes(CSV.encode())
        assert read_examples("sample").texts == list(EXPECTED)

    @pytest.mark.parametrize(
        ("source", "message"),
        [
            ("missing.csv", "no file or dataset named 'missing.csv'.*sample"),
            (".", "is a folder"),
            ("a" * 5000, "Cannot read"),
            (7, "Received: int"),
        ],
        ids=["missing", "folder", "overlong", "number"],
    )
    def test_refusals(self, source, message):
        with pytest.raises(DataError, match=message):
            read_examples(source)

    def test_a_dataframe_with_missing_values_and_arrays(self):
        opinions = [[{"aspect": "food", "polarity": "neg"}], None]
        saved = pd.DataFrame({"text": ["Cold tea", "By bus"], "gold": opinions}).to_parquet()
        assert read_examples(pd.read_parquet(io.BytesIO(saved))).labels.tolist() == [[2], [0]]
        frame = pd.DataFrame({"text": ["a", "b"], "food": pd.array([1, None], "Int64")})
        assert read_examples(frame, labels={1: "pos"}).labels.tolist() == [[1], [0]]

    def test_texts_in_the_index_of_a_dataframe(self):
        frame = FRAME.assign(city="New York").set_index("text")
        assert read_examples(frame).texts == list(EXPECTED)

    def test_the_garbage_collector_is_back_on_after_a_refusal(self):
        with pytest.raises(DataError):
            read_examples(7)
        assert gc.isenabled()

    def test_a_hugging_face_dataset_with_class_labels(self):
        dataset = SimpleNamespace(
            column_names=["text", "food"],
            features={"food": SimpleNamespace(names=["negative", "positive"])},
            to_dict=lambda: {"text": ["a", "b", "c"], "food": [0, 1, -1]},
        )
        splits = type("DatasetDict", (dict,), {"column_names": {}})(train=dataset)
        assert read_examples(dataset).labels.tolist() == [[2], [1], [-1]]
        assert read_examples(splits).texts == ["a", "b", "c"]
        with pytest.raises(DataError, match="no split 'test'"):
            read_examples(splits, split="test")
