"""The examples in docstrings, under examples/ and in the manual give what they show."""

import ast
import copy
import doctest
import importlib
import re
import runpy
import sys
from dataclasses import fields

import pytest

import keras_lfm
from keras_lfm.classifier import as_examples
from tests.manual import ROOT, check_examples

DOCUMENTED = [getattr(keras_lfm.layers, name) for name in keras_lfm.layers.__all__]

pytestmark = pytest.mark.usefixtures("brief_offline_training")


@pytest.fixture
def one_real_training(trained_on_the_sample, monkeypatch):
    """Most examples train on the sample with the defaults. They share one whole training."""
    fit, sample = keras_lfm.AspectClassifier.fit, keras_lfm.read_examples("sample")

    def fit_once(self, data, *labels, **options):
        is_usual = self.settings == keras_lfm.Settings() and not labels and not options
        if not is_usual or as_examples(data, "train").texts != sample.texts:
            return fit(self, data, *labels, **options)
        self._state = copy.copy(trained_on_the_sample._runner)
        return self

    monkeypatch.setattr(keras_lfm.AspectClassifier, "fit", fit_once)


@pytest.mark.parametrize(
    "item",
    [*DOCUMENTED, keras_lfm.build_model, keras_lfm.AspectClassifier, keras_lfm.AspectHyperModel],
)
def test_docstring_examples(item):
    result = doctest.testmod(importlib.import_module(item.__module__))
    assert result.attempted
    assert not result.failed


def run_script(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    return capsys.readouterr().out


@pytest.mark.usefixtures("one_real_training")
def test_the_demo_reads_its_reviews_rightly_and_runs_twice(monkeypatch, capsys):
    for _ in range(2):
        printed = run_script("train.py", monkeypatch, capsys)
        assert float(re.search(r"Test micro-F1: (.*)%", printed)[1]) > 75
        assert [ast.literal_eval(each) for each in re.findall(r" -> (.*)", printed)][:2] == [
            {"food": "positive"},
            {"service": "negative", "price": "negative"},
        ]


@pytest.mark.xfail(strict=True, reason='"could not be friendlier" is taken for a complaint')
def test_the_demo_reads_its_last_review_rightly(trained_on_the_sample):
    review = runpy.run_path(str(ROOT / "examples" / "train.py"))["REVIEWS"][-1]
    verdicts = {"service": "positive", "ambience": "positive"}
    assert trained_on_the_sample.predict([review]) == [verdicts]


def test_a_model_of_ones_own_learns(monkeypatch, capsys):
    printed = run_script("own_model.py", monkeypatch, capsys)
    losses = [float(each) for each in re.findall(r" loss: ([\d.]+)", printed)]
    assert losses[-1] < losses[0] / 2
    weights = re.search(r"Chunk weights .*\[(.*)\]", printed)[1].split()
    assert [0 <= float(each) <= 1 for each in weights] == [True] * 4


@pytest.mark.usefixtures("one_real_training")
@pytest.mark.parametrize(
    "page", ["README.md", "docs/training.md", "docs/evidence.md", "docs/reading.md"]
)
def test_the_manual_shows_what_the_default_model_says(page):
    assert check_examples((ROOT / page).read_text("utf-8"))


@pytest.mark.parametrize(
    "page", ["docs/method.md", "docs/tuning.md", "docs/pandas.md", "docs/exports.md"]
)
def test_the_manual_shows_what_its_other_examples_give(page):
    check_examples((ROOT / page).read_text("utf-8"))


@pytest.mark.parametrize(
    "page",
    [
        '```python\n{}  # {"food": "positive"}\n```\n',
        "```python\nprint([])  # [1]\n```\n",
        "```python\n0.6  # about 0.8\n```\n",
        "```python\nprint('nil')\n```\n\n```text\npositive\n```\n",
    ],
)
def test_a_wrong_result_in_the_manual_is_noticed(page):
    with pytest.raises(AssertionError):
        check_examples(page)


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
