"""Small files in every container, with the quirks and faults that a big file has somewhere."""

import csv
import gzip
import io
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq

_WORDS = ["good soup", "slow", "très bon", "好吃", "😀", "007", "", " ", "positive", "text"]
_MARKS = [",", ";", "\t", "|", '"', '" ', "\n", "\r\n", "\r", "\ufeff", "####[]", "{", "["]
_HEADERS = [["id", "text"], ["Review", "stars", "note"], ["who", "said"], ["text"], ["", "0"], []]
_ENCODINGS = ["utf-8"] * 6 + ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252", "cp1250"]


def messy_file(seed):
    """A file's name, its content, and the options to read it with."""
    draw = random.Random(seed)
    name, content = draw.choice([_delimited, _delimited, _lines, _json, _json, _parquet])(draw)
    options = {"text_column": draw.choice([None] * 6 + ["1", "said"])}
    if isinstance(content, str):
        for _ in range(draw.choice([0, 0, 0, 1, 2])):
            at = draw.randint(0, len(content))
            content = content[:at] + draw.choice(_MARKS) + content[at + draw.randint(0, 3) :]
        encoding = draw.choice(_ENCODINGS)
        content = content.encode(encoding, "ignore") + draw.choice([b""] * 12 + [b"caf\xe9\n"])
        options["encoding"] = draw.choice([None] * 9 + [encoding, "utf-8", "utf-16"])
    if draw.random() < 0.15:
        return name + ".gz", gzip.compress(content, mtime=0), options
    return name, content, options


def _text(draw, marks=_MARKS):
    pieces = _WORDS + marks if draw.random() < 0.2 else _WORDS[:3]
    return " ".join(draw.choices(pieces, k=draw.randint(0, 4)))


def _delimited(draw):
    header, delimiter = draw.choice(_HEADERS), draw.choice(",,\t\t;|")
    width = len(header) or 2
    rows = [["Reviews"], []] * (draw.random() < 0.15) + [header]
    extra = draw.choice([[]] * 5 + [[""]])
    for i in range(draw.randint(0, 30)):
        row = [str(i), _text(draw), draw.choice(["", "pos", "x"]), ""][width == 1 :]
        ragged = draw.choice([0] * 40 + [-1, 1, -width])
        rows.append(row[: width + ragged] + extra)
    end = draw.choice(["\n", "\r\n", "\r"])
    out = io.StringIO()
    out.write(draw.choice([""] * 9 + [f"sep={delimiter}{end}"]))
    if draw.random() < 0.25:
        out.writelines(delimiter.join(row) + end for row in rows)
    else:
        csv.writer(out, delimiter=delimiter, lineterminator=end).writerows(rows)
    return draw.choice(["in.csv", "in.csv", "in.tsv", "in.txt", "in"]), out.getvalue()


def _lines(draw):
    end = draw.choice(["\n", "\r\n", "\r", "####[]\n"])
    return draw.choice(["in.txt", "in"]), end.join(_text(draw) for _ in range(draw.randint(0, 30)))


def _json(draw):
    def record(i):
        fields = {"id": draw.choice([i] * 9 + [0.5, "a", None]), key: _text(draw)}
        late = [{"new": True}, {"deep": {"a": [1]}}, {key: 7}, {key: ["a list"]}]
        return fields | draw.choice([{}] * 60 + late)

    key = draw.choice(["text", "said"])
    make = draw.choice([record] * 4 + [lambda i: _text(draw), lambda i: [i, _text(draw)]])
    records = [make(i) for i in range(draw.randint(1, 30))]
    style = {"indent": draw.choice([None, None, 1]), "ensure_ascii": draw.random() < 0.5}
    if draw.random() < 0.2:
        return "in.json", json.dumps(records, **style)
    end = draw.choice(["\n", "\n", "\r\n", "\r", "\n\n", " "])
    return draw.choice(["in.jsonl", "in"]), end.join(json.dumps(x, **style) for x in records)


def _parquet(draw):
    rows = draw.randint(0, 30)
    days = [draw.choice([0] * 40 + [10**8]) for _ in range(rows)]  # Some are past Python's years.
    texts = [draw.choice([None, _text(draw)]) for _ in range(rows)]
    columns = [pa.array(days, pa.date32()), pa.array(texts, pa.string())]
    out = io.BytesIO()
    pq.write_table(pa.table(columns, ["day", draw.choice(["text", "said"])]), out, row_group_size=7)
    return "in.parquet", out.getvalue()
