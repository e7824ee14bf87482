import datetime
import gc
import gzip
import io
import json
import re
import sys
import unicodedata
import zipfile
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pytest

from keras_lfm.common import limits
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.data import read_examples
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.files.formats import read_tables
from keras_lfm.files.options import FileOptions, WriteOptions
from keras_lfm.files.source import Source
from keras_lfm.files.table import Table, match_key
from keras_lfm.files.writing import refuse_existing, write_table

CASES = Path(__file__).parent / "cases"
CSV = 'text,café,service\n"Très bon, mais lent",positive,negative\nNA,,neutral\n007,negative,\n'
EXPECTED = {
    "Très bon, mais lent": {"café": "positive", "service": "negative"},
    "NA": {"service": "neutral"},
    "007": {"café": "negative"},
}
FRAME = pd.read_csv(io.StringIO(CSV), dtype=str, keep_default_na=False)
ROWS = [list(FRAME), *FRAME.to_numpy().tolist()]
XML = (
    "<sentences><sentence id='1'><text>Good soup</text><aspectCategories><aspectCategory "
    "category='food' polarity='positive'/></aspectCategories></sentence></sentences>"
)


def table_of(content, name="in.csv", **options):
    source = Source.of_bytes(name, content.encode() if isinstance(content, str) else content)
    (stream,) = read_tables(source, FileOptions(**options))
    return stream.whole()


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


def zipped(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def edit_parts(content, old, new):
    archive = zipfile.ZipFile(io.BytesIO(content))
    edited = {name: re.subn(old, new, archive.read(name)) for name in archive.namelist()}
    assert any(count for _, count in edited.values())
    return zipped({name: part for name, (part, _) in edited.items()})


def strict_ooxml(content):
    old = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006"
    return edit_parts(content, old, rb"purl.oclc.org/ooxml/\1")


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
    "zip": zipped({"a/": "", "a/b.csv": CSV, "__MACOSX/a/._b.csv": "?", "README.txt": "Hello"}),
    "zipped workbook": zipped({"a.xlsx": workbook(data=ROWS)}),
    "XLS": (CASES / "old.xls").read_bytes(),
    "ODS": (CASES / "open-document.ods").read_bytes(),
    "Strict OOXML": strict_ooxml(workbook(data=ROWS)),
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
    "XLSX of wrong size": edit_parts(workbook(data=ROWS), b'ref="A1:C4"', b'ref="A1:A2"'),
}


@pytest.mark.parametrize("kind", AS_SAVED)
def test_however_it_was_saved_and_named(read, kind):
    for name in ("data.csv", "DATA.TXT", "data"):
        assert read(AS_SAVED[kind], name) == EXPECTED, name


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "El niño pidió paella y ¡qué rica! Mañana más."),
        ("cp1252", "It’s a café – “lovely”, £5"),
        ("cp1252", "café crème"),
        ("cp1252", "£5 each"),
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


def test_the_notice_of_a_code_page_quotes_a_word_with_an_accent(read, capsys):
    read("text,food\nExtraordinarily/unbelievably/crème soup,pos\n".encode("cp1252"))
    assert "crème" in capsys.readouterr().err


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


def test_half_an_emoji_is_replaced(read):
    assert list(read(r'{"text": "Good \ud83d", "food": "pos"}')) == ["Good \ufffd"]


REFUSED = {
    "is empty": b" \n",
    "Row 3 .* opens a quotation mark": 'text,food\nFine,pos\n"Good,pos\nBad,neg\n',
    "Row 3 .* more cells than the header's 2": "text,food\nFine,pos\nGood, hot,pos\nBad,neg\n",
    "Line 401 .* not valid utf-8": CSV.encode() * 100 + b"caf\xe9,,\n",
    r"Line 5 .* not valid utf-8\.": CSV.encode("utf-8-sig") + b"caf\xe9,,\n",
    "Line 5 .* not valid utf-8": CSV.encode() + b"cr\xc3pes,,\n",
    "not a CSV, TSV": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
    "is damaged or has a password": b"\xd0\xcf\x11\xe0" + bytes(100),
    "damaged gzip": gzip.compress(CSV.encode())[:-9],
    "damaged Parquet": FRAME.to_parquet()[:-9],
    "damaged workbook or zip": workbook(data=ROWS)[:-30],
    "must hold one table.*'a.csv', 'b.csv'": zipped({"a.csv": CSV, "b.csv": CSV}),
    "no cells to read": workbook(empty=[]),
    "--sheet.*'May', 'June'": workbook(May=ROWS, June=ROWS),
    "Line 2 .* not valid JSON": '{"text": "a"}\n{"text": }\n',
    "Line 3 .* not an object": '{"text": "a"}\n\n7\n',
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


@pytest.mark.parametrize("kind", ["gzip", "zip", "XLSX", "ODS", "Parquet"])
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

    def test_numbers_and_escaped_characters_as_texts(self, read):
        texts = [10, "Hot_x000D_\nsoup", "Good _xD83D__xDC4D_"]
        content = workbook(data=[["text", "food"], *([text, "pos"] for text in texts)])
        assert list(read(content)) == ["10", "Hot\nsoup", "Good 👍"]

    @pytest.mark.parametrize("cell", ["=B2", "#N/A"])
    def test_an_error_or_a_formula_without_its_result_is_never_just_blank(self, cell):
        assert table_of(workbook(data=[["text"], [cell]])).columns == [[cell]]

    def test_a_formula_gives_its_saved_result(self):
        content = workbook(data=[["text", "food"], ["Good", "=A1"]])
        for result in (b"pos", b""):
            saved = edit_parts(content, b"><f>.*?</c>", b' t="str"><f>A1</f><v>%s</v></c>' % result)
            assert table_of(saved).strings(1) == [result.decode()]

    def test_entities_are_not_expanded(self, read):
        doctype = b'<!DOCTYPE sst [<!ENTITY a "aaaa">]><\\1'
        content = edit_parts(workbook(data=ROWS), b"<(sst|worksheet)", doctype)
        with pytest.raises(DataError, match="damaged"):
            read(edit_parts(content, b">NA<", b">&a;<"))


class TestWriting:
    CELLS = ("=1+1", "@staff", "- slow", "-1", "+2.5", "-", "'quoted'", "<r>x</r>", "_x000D_\r\x07")

    def written(self, path, cells, **options):
        table = Table("in", ["id", "text"], [range(len(cells)), cells], range(len(cells)))
        write_table(table, str(path), options=WriteOptions(**options))
        return table_of(path.read_bytes(), path.name).columns[1]

    @pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
    def test_cells_stay_text_and_numbers_stay_numbers(self, tmp_path, name):
        cells = self.written(tmp_path / name, [*self.CELLS, -1])
        assert cells == ["'=1+1", "'@staff", "'- slow", *self.CELLS[3:], "-1"]
        assert list(map(match_key, cells[:-1])) == list(map(match_key, self.CELLS))
        assert self.written(tmp_path / name, cells) == cells
        assert self.written(tmp_path / name, self.CELLS, escape_formulas=False) == [*self.CELLS]

    def test_a_workbook_holds_each_value_exactly(self, tmp_path):
        cells = [*self.CELLS, "007", -1, 0.5, True, None, datetime.datetime(2024, 3, 1, 9, 30)]
        assert self.written(tmp_path / "out.xlsx", cells) == cells

    @pytest.mark.parametrize("name", ["labels.csv", "model/weights"])
    def test_only_what_holds_something_needs_overwrite(self, tmp_path, name):
        refuse_existing(target := tmp_path / name.split("/")[0], overwrite=False)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        refuse_existing(target, overwrite=False)
        (tmp_path / name).write_text("work")
        refuse_existing(target, overwrite=True)
        with pytest.raises(SettingsError, match="--overwrite"):
            refuse_existing(target, overwrite=False)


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
