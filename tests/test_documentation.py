"""The examples in docstrings, under examples/ and in the manual all run."""

import doctest
import importlib
import re
import runpy
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import keras_lfm

ROOT = Path(__file__).parents[1]
DOCUMENTED = [getattr(keras_lfm.layers, name) for name in keras_lfm.layers.__all__]

pytestmark = pytest.mark.usefixtures("brief_offline_training")


@pytest.mark.parametrize(
    "item",
    [*DOCUMENTED, keras_lfm.build_model, keras_lfm.AspectClassifier, keras_lfm.AspectHyperModel],
)
def test_docstring_examples(item):
    result = doctest.testmod(importlib.import_module(item.__module__))
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize(
    ("script", "expected"),
    [("train.py", r"Test micro-F1: \d.*I love the pizza -> \{"), ("own_model.py", "Chunk weights")],
)
def test_example_scripts(script, expected, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert re.search(expected, capsys.readouterr().out, re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{name}.md" for name in ("training", "method", "evidence", "tuning", "pandas")),
    ],
)
def test_python_in_the_manual(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_the_api_reference_is_what_make_docs_writes():
    script = runpy.run_path(str(ROOT / "docs" / "write_api.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "Run `make docs`."


def test_the_manual_lists_every_setting_with_its_default():
    manual = "".join(
        (ROOT / "docs" / page).read_text("utf-8") for page in ("training.md", "method.md")
    )
    for setting in fields(keras_lfm.Settings):
        assert f"| `{setting.name}` | `{setting.default}`" in manual


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_within_the_manual_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs
