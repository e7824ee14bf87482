"""Every layout survives every container, and no damage lets out anything but our own errors."""

import contextlib
import csv
import functools
import gzip
import io
import json
import unicodedata

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from keras_lfm.data import read_examples
from keras_lfm.errors import DataError, Error
from keras_lfm.files.table import match_key, unescape_formula

seeded = functools.partial(
    settings,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)

ASPECTS = ["food", "wait time", "FOOD#PRICES", "atención"]
texts = (
    st.lists(
        st.sampled_from([*"ab é好😀,;|\t\n\"'\\#[{<=-1", "NA", "null", "positive"]), max_size=12
    )
    .map(lambda parts: unicodedata.normalize("NFC", "".join(parts)).strip())
    .filter(lambda text: text and text == unescape_formula(text))
)
opinions = st.dictionaries(
    st.sampled_from(ASPECTS), st.sampled_from(["positive", "negative", "neutral"])
)
examples = st.lists(
    st.tuples(texts, opinions), max_size=4, unique_by=lambda e: match_key(e[0])
).map(lambda rest: {"Good soup": {"food": "positive"}} | dict(rest))

LAYOUTS = {
    "wide": lambda text, ops: [{"text": text} | {a: ops.get(a, "") for a in ASPECTS}],
    "long": lambda text, ops: [
        {"text": text, "aspect": aspect, "polarity": polarity}
        for aspect, polarity in ops.items() or [("", "")]
    ],
    "pairs": lambda text, ops: [{"text": text, "gold": "; ".join(map(": ".join, ops.items()))}],
    "object": lambda text, ops: [{"text": text, "gold": ops}],
    "objects": lambda text, ops: [
        {"text": text, "gold": [{"aspect": a, "polarity": p} for a, p in ops.items()]}
    ],
    "quadruples": lambda text, ops: [
        {"text": text, "gold": [[text, a, p, text] for a, p in ops.items()]}
    ],
}


def to_csv(records, delimiter=",", encoding="utf-8"):
    out = io.StringIO()
    writer = csv.DictWriter(out, records[0], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(records)
    return out.getvalue().encode(encoding)


def to_xlsx(records):
    out = io.BytesIO()
    with pd.ExcelWriter(out, engine="openpyxl") as writer:
        pd.DataFrame(records).to_excel(writer, index=False)
    return out.getvalue()


CONTAINERS = {
    "csv": to_csv,
    "semicolons.csv": lambda records: to_csv(records, ";", "utf-8-sig"),
    "tsv": lambda records: to_csv(records, "\t", "utf-16"),
    "json": lambda records: json.dumps(records).encode(),
    "jsonl.gz": lambda records: gzip.compress(
        "\n".join(map(json.dumps, records)).encode(), mtime=0
    ),
    "parquet": lambda records: pd.DataFrame(records).to_parquet(),
    "xlsx": to_xlsx,
}


def save(examples, layout, container):
    records = [record for each in examples.items() for record in LAYOUTS[layout](*each)]
    return CONTAINERS[container](records)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("layout", LAYOUTS)
@seeded(max_examples=12)
@given(examples=examples)
def test_round_trip(read, layout, container, examples):
    file = save(examples, layout, container), f"data.{container}"
    try:
        assert read(*file) == examples
        return
    except DataError as error:
        question = str(error)
    words = [word for each in examples.values() for word in each.values()]
    assert "--labels=neutral=neutral" in question
    assert words.count("neutral") >= 0.4 * len(words)
    assert read(*file, labels="neutral=neutral") == examples


@pytest.mark.parametrize("container", CONTAINERS)
@seeded(max_examples=60)
@given(
    layout=st.sampled_from(list(LAYOUTS)),
    edits=st.lists(
        st.tuples(
            st.floats(0, 1), st.integers(0, 20), st.binary(max_size=4) | texts.map(str.encode)
        ),
        min_size=1,
        max_size=3,
    ),
)
def test_a_damaged_file_is_read_or_refused(tmp_path, container, layout, edits):
    clean = {"Good soup": {"food": "positive", "atención": "neutral"}, 'A "bus", late': {}}
    content = save(clean, layout, container)
    for where, removed, inserted in edits:
        start = int(where * len(content))
        content = content[:start] + inserted + content[start + removed :]
    path = tmp_path / f"data.{container}"
    path.write_bytes(content)
    with contextlib.suppress(Error):
        assert all(read_examples(path).texts)


values = st.recursive(
    st.none() | st.floats() | st.integers(-2, 3) | texts | st.sampled_from(["pos", "food:neg"]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["text", "aspect", "polarity", "food", ""]), inner)
    ),
    max_leaves=10,
)


@seeded(max_examples=150)
@given(value=values, as_labels=st.booleans())
def test_json_of_any_shape_is_read_or_refused(tmp_path, value, as_labels):
    records = [{"text": "Good soup", "gold": {"food": "pos"}}, {"text": "Hm", "gold": value}]
    path = tmp_path / "data.json"
    path.write_text(json.dumps(records if as_labels else value))
    with contextlib.suppress(Error):
        assert all(read_examples(path).texts)
