"""Examples know where the user finds each text."""

import openpyxl
import pytest

from keras_lfm.data import read_examples

XML = """<sentences>
<sentence id="a" OutOfScope="TRUE"><text>Hello</text></sentence>
<sentence id="b"><text>Good soup</text><Opinion category="food" polarity="positive"/></sentence>
</sentences>"""


@pytest.mark.parametrize(
    ("name", "content", "places"),
    [
        (
            "wide.csv",
            'Survey\n\ntext,food\n"Good\nsoup",positive\n\n,\n,negative\ntext,food\nBad,negative\n',
            ["row 4", "row 9"],
        ),
        (
            "long.csv",
            "text,aspect,polarity\nA b,food,positive\n\nC d,food,negative\nA b,price,negative\n",
            ["rows 2, 5", "row 4"],
        ),
        (
            "listed.jsonl",
            '\n{"text": "Good soup", "labels": ["food#positive"]}\n' * 2,
            ["line 2", "line 4"],
        ),
        ("semeval.xml", XML, ["sentence 2 (id 'b')"]),
    ],
)
def test_places_are_those_in_the_file(tmp_path, name, content, places):
    (tmp_path / name).write_text(content)
    assert read_examples(tmp_path / name).places == places


def test_places_follow_their_texts(tmp_path):
    workbook = openpyxl.Workbook()
    rows = [
        ["Survey"],
        [],
        ["text", "food"],
        ["Good", "positive"],
        [],
        ["good"],
        ["Bad", "negative"],
    ]
    for row in rows:
        workbook.active.append(row)
    workbook.save(tmp_path / "labels.xlsx")
    examples = read_examples(tmp_path / "labels.xlsx")
    assert examples.with_aspects(["price"]).select([2, 1]).places == ["row 7", "row 6"]
    assert examples.merge_repeats()[0].places == ["row 4", "row 7"]
