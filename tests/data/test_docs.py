import re
from pathlib import Path

import pytest

from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.data.examples import MAX_ASPECTS

PAGE = (Path(__file__).parents[2] / "docs" / "data.md").read_text(encoding="utf-8")
LAYOUTS = re.findall(r"^### (.*?)\n.*?```(\w+)\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(("title", "extension", "content"), LAYOUTS, ids=[x[0] for x in LAYOUTS])
def test_each_layout_reads_as_the_page_says(read, capsys, title, extension, content):
    assert read(content, f"example.{extension}") == {
        "Good soup, slow staff": {"food": "positive", "service": "negative"},
        "We came by bus": {},
    }
    assert not capsys.readouterr().err


def test_the_page_states_each_limit():
    assert f"{MAX_TEXT_CHARACTERS:,} characters" in PAGE
    assert f"at most {MAX_ASPECTS:,}." in PAGE
