"""In batches or whole, a file reads the same, down to its errors and warnings."""

import gzip
import io
import json
import os
import sys
import threading
import tracemalloc
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from keras_lfm.common import limits
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.data import read_examples
from keras_lfm.data.answers import open_answers, stream_texts
from keras_lfm.data.options import ReadOptions
from keras_lfm.errors import DataError, Error
from keras_lfm.files import parquet
from keras_lfm.files import source as sources
from keras_lfm.files.formats import read_tables
from tests.files.messy_files import messy_file

DETECT = ReadOptions(as_written=True)
CSV = "id,text\n" + "".join(f"{i},Good soup\n" for i in range(100))
JSONL = "".join(f'{{"id": {i}, "text": "Good soup"}}\n' for i in range(100))
TOO_LONG = "a" * (MAX_TEXT_CHARACTERS + 1)


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Save a file, which will be read in many blocks."""
    monkeypatch.setattr(sources, "BLOCK_BYTES", 256)

    def save(name, data):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name

    return save


def in_batches(source, split, options):
    with open_answers(source, split, options) as stream:
        batches = list(stream.rows)
        assert sum(map(len, batches)) == len(stream.rows)
        return stream.rows.whole(), [text for batch in batches for text in stream.read(batch).texts]


def test_batches_add_up_to_the_whole_file(tmp_path, monkeypatch, capsys):
    def outcome(path, options):
        try:
            table, texts = in_batches(path, "test", replace(DETECT, **options))
        except Error as error:
            return None, str(error), capsys.readouterr().err
        found = table.header, table.columns, list(table.row_numbers), table.detected, texts
        return table.detected.get("container"), found, capsys.readouterr().err

    containers = set()
    for seed in range(400):
        name, data, options = messy_file(seed)
        (path := tmp_path / name).write_bytes(data)
        whole = outcome(path, options)
        with monkeypatch.context() as patch:
            patch.setattr(sources, "BLOCK_BYTES", (5, 16, 64)[seed % 3])
            patch.setattr(parquet, "_ROWS_READ", 3)
            assert outcome(path, options) == whole, seed
        containers.add(whole[0])
    assert containers == {None, "CSV", "TSV", "JSON", "JSON Lines", "Parquet", "text"}


LATE_FAULTS = {
    "Line 1102 .* not valid utf-8": ("in.csv", (CSV + "7,éé\n" * 1000).encode() + b"8,caf\xe9\n"),
    "Row 102 .* more cells than the header's 2": ("in.csv", CSV + "7,Good, hot\n"),
    "Row 102 .* opens a quotation mark": ("in.csv", CSV + '7,"Good\n8,Hot\n'),
    "2 bad cells:\n  row 102,.*\n  row 204,": ("in.csv", (CSV + f"7,{TOO_LONG}\n") * 2),
    "line 101, column 'text': the text has": ("in.txt", "Good\n" * 100 + TOO_LONG),
    "line 101, column 'text': a text must be": ("in.jsonl", JSONL + '{"text": ["Good"]}'),
    "Line 101 .* not valid JSON at column 10": ("in.jsonl", JSONL + '{"text": }\n' + JSONL),
    "Line 101 .* the key 'id' twice": ("in.jsonl", JSONL + '{"id": 1, "id": 2}'),
    "Line 101 .* not an object": ("in.jsonl", JSONL + "7"),
    "damaged gzip": ("in.csv.gz", gzip.compress(CSV.encode())[:-6]),
}


@pytest.mark.parametrize("message", LATE_FAULTS)
def test_a_fault_at_the_end_is_found_before_the_first_batch(save, message):
    with pytest.raises(DataError, match=message):
        next(stream_texts(save(*LATE_FAULTS[message]), DETECT))


def test_the_last_row_can_decide_the_encoding_the_quoting_and_the_columns(save):
    def read(name, data):
        return in_batches(save(name, data), "test", DETECT)

    last = "Le café crème était très bon"
    assert read("in.csv", f"{CSV}7,{last}\n".encode("cp1252"))[1][-1] == last
    tsv = CSV.replace(",", "\t").replace("Good soup", '"Good"', 1) + '7\t"Hot" soup\n'
    assert read("in.tsv", tsv)[1][::100] == ['"Good"', '"Hot" soup']
    assert read("in.jsonl", JSONL + '{"new": 1}')[0].columns[2] == [None] * 100 + [1]


def test_texts_are_tidied_and_blank_ones_left_out(save):
    path = save("in.txt.gz", gzip.compress(" cafe\u0301 \n\n".encode() * 100))
    batches = list(stream_texts(path, DETECT))
    assert len(batches) > 1
    assert [text for batch in batches for text in batch] == ["café"] * 100


def test_a_dataset_gives_its_training_texts():
    assert list(stream_texts("sample", DETECT)) == [read_examples("sample").texts]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV.encode()))))
    assert in_batches("-", "test", DETECT)[1] == ["Good soup"] * 100


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[CSV], daemon=True).start()
    assert in_batches(pipe, "test", DETECT)[1] == ["Good soup"] * 100


def test_a_file_that_changes_while_it_is_read(save):
    batches = stream_texts(path := save("in.csv", CSV), DETECT)
    next(batches)
    path.write_text(CSV + CSV)
    with pytest.raises(DataError, match="changed while it was read"):
        list(batches)


def test_the_limits_on_a_whole_file_do_not_apply(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 500)
    monkeypatch.setattr(limits, "MAX_CELLS", 50)
    path = save("in.csv.gz", gzip.compress(CSV.encode()))
    assert sum(map(len, stream_texts(path, DETECT))) == 100


@pytest.mark.parametrize("data", ["a" * 600, "[\n" + '"a",\n' * 200 + '"a"]'], ids=["line", "JSON"])
def test_the_limit_on_gzip_applies_to_what_must_be_held_at_once(save, monkeypatch, data):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 500)
    assert next(stream_texts(save("in", data), DETECT))
    with pytest.raises(DataError, match="unpacks to more than"):
        next(stream_texts(save("in.gz", gzip.compress(data.encode())), DETECT))


def to_parquet(texts):
    out = io.BytesIO()
    pq.write_table(
        pa.table({"text": texts}),
        out,
        use_dictionary=False,
        write_batch_size=16,
        data_page_size=2**14,
    )
    return out.getvalue()


BIG_FILES = {
    "in.csv": lambda texts: "id,text\n" + "".join(f'7,"{text}\nmore"\n' for text in texts),
    "one.csv": lambda texts: "\n".join(["text", *texts]),
    "in.txt.gz": lambda texts: gzip.compress("\n".join(texts).encode(), 1),
    "in.jsonl": lambda texts: "\n".join(json.dumps({"said": text}) for text in texts),
    "in.parquet": to_parquet,
}


@pytest.mark.parametrize("name", BIG_FILES)
def test_a_file_is_never_held_in_memory(save, monkeypatch, name):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 2**14)
    monkeypatch.setattr(parquet, "_ROWS_READ", 16)
    texts = [f"{i} " + "good soup " * 100 for i in range(8000)]
    path = save(name, BIG_FILES[name](texts))
    tracemalloc.start()
    try:
        with sources.open_source(path) as source:
            assert sum(map(len, read_tables(source, DETECT)[0])) == len(texts)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < sum(map(len, texts)) / 2
