import io
import json
import sys

import pytest

from keras_lfm.cli.inspect import short_summary
from keras_lfm.cli.main import main
from keras_lfm.data import examples_from_dicts


@pytest.fixture
def comments(tmp_path):
    path = tmp_path / "comments.csv"
    path.write_text(
        "id;comment;food;[b]\x1b[2Jwait\n"
        "1;Good soup;1;0\n2;good  SOUP;2;?\n3;By bus;0;0\n4;Slow;0;2\n"
    )
    return [str(path), "--labels=0=nil,1=positive,2=negative"]


def test_json(comments, capsys):
    assert main(["inspect", *comments, "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    wait = "[b]\x1b[2Jwait"
    assert facts == {
        "texts": 4,
        "aspects": {
            "food": {"nil": 2, "positive": 1, "negative": 1, "neutral": 0, "unknown": 0},
            wait: {"nil": 2, "positive": 0, "negative": 1, "neutral": 0, "unknown": 1},
        },
        "texts_without_opinions": 1,
        "duplicates": 1,
        "disputed_labels": 1,
        "characters": {"min": 4, "median": 9, "p95": 10, "max": 10},
        "aspects_with_few_labels": ["food", wait],
        "detected": {
            "container": "CSV",
            "encoding": "utf-8",
            "delimiter": ";",
            "header_row": 1,
            "layout": "one column per aspect",
            "text_column": "comment",
            "label_columns": ["food", wait],
            "ignored_columns": ["id"],
        },
    }


def test_the_report_shows_a_name_as_text(comments, capsys):
    assert main(["inspect", *comments]) == 0
    out = capsys.readouterr().out
    assert "\x1b" not in out
    assert [r"[b]\x1b[2Jwait", "2", "0", "1", "0", "1"] in [x.split() for x in out.splitlines()]
    assert "Duplicates: 1." in out


def test_a_terminal_without_accents(monkeypatch, tmp_path):
    (path := tmp_path / "in.csv").write_text("text,café\nGood soup,positive\n", "utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    assert main(["inspect", str(path)]) == 0
    assert rb"caf\xe9 0 1 0 0 0" in b" ".join(written.getvalue().replace(b"|", b"").split())


def test_a_mistake_is_one_message(comments, capsys):
    assert main(["inspect", *comments, "--text-column", "body"]) == 2
    out, err = capsys.readouterr()
    assert not out
    assert "no column 'body'. It has: 'id', 'comment'" in err


def test_a_file_without_labels_shows_what_would_be_read(tmp_path, capsys):
    long = "The soup was cold and the bread was stale so we sent both back"
    (path := tmp_path / "in.csv").write_text(f"id,review,cons\n1,{long},\n2,{long},\n3,N/A,none\n")
    assert main(["inspect", str(path), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["texts"] == 1
    assert facts["left_out"] == {"no answer": 1, "other language": 0, "copy": 1}
    assert facts["detected"]["text_columns"] == ["review"]
    assert main(["inspect", str(path)]) == 0
    assert "1 text would be read" in capsys.readouterr().out


def test_columns_of_numbers_may_be_labels_or_grades(comments, capsys):
    assert main(["inspect", comments[0]]) == 2
    assert "add --no-labels" in capsys.readouterr().err
    assert main(["inspect", comments[0], "--no-labels"]) == 0
    assert "4 texts would be read" in capsys.readouterr().out


def test_short_summary():
    examples = examples_from_dicts(["a"] * 21, [{"food": "pos"}] * 20 + [{"price": "neg"}])
    assert short_summary(examples).splitlines() == [
        "21 texts, 2 aspects. Opinions: food 20, price 1.",
        "Too few opinions to learn well (under 20): price.",
    ]
