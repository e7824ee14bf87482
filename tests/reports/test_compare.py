import csv
from pathlib import Path

import pytest

import keras_lfm
from keras_lfm.cli.main import main
from keras_lfm.data import examples_from_dicts
from keras_lfm.workflows.compare import Outcome, compare
from tests.reports.support import KEYWORDS, KeywordClassifier, write_csv

OLD = KeywordClassifier()
NEW = KeywordClassifier(keywords={**KEYWORDS, "cold": (0, 2)}, seen="learned")
LABELS = {
    "tasty": {"food": "positive"},
    "cold": {"food": "negative"},
    "kind": {"service": "positive"},
    "cold beer": {},
}


def labelled(**counts):
    texts = [text.replace("_", " ") for text, count in counts.items() for _ in range(count)]
    return examples_from_dicts(texts, [LABELS[text] for text in texts])


@pytest.mark.parametrize(
    ("old", "new", "counts", "outcome", "verdict"),
    [
        (OLD, NEW, {"tasty": 60, "cold": 20}, Outcome.BETTER, "is better: deploy it."),
        (NEW, OLD, {"tasty": 60, "cold": 20}, Outcome.WORSE, "keep the old one."),
        (OLD, NEW, {"tasty": 30, "cold": 2, "cold_beer": 1}, Outcome.UNCLEAR, "label more."),
        (OLD, NEW, {"tasty": 300}, Outcome.SAME, "within 2 points of each other."),
        (OLD, NEW, {"cold": 19}, Outcome.TOO_FEW, "label more."),
    ],
)
def test_the_verdict_goes_by_the_paired_interval(old, new, counts, outcome, verdict):
    comparison = compare(old, new, labelled(**counts))
    assert comparison.overall.outcome == outcome
    assert comparison.verdict.endswith(verdict)


def test_a_gain_overall_does_not_hide_a_loss():
    old = KeywordClassifier(("food", "service", "view"))
    new = KeywordClassifier(("price", "Service", "Food"), {"tasty": (2, 1), "cold": (2, 2)})
    comparison = compare(old, new, labelled(tasty=50, cold=100, kind=25))
    assert comparison.overall.outcome == Outcome.BETTER
    assert (comparison.aspects["Food"].old, comparison.aspects["Food"].new) == (0.5, 1)
    assert (comparison.added, comparison.dropped) == (["price"], ["view"])
    assert comparison.verdict.endswith("it is worse on 'Service' and lacks 'view'.")


def test_there_is_no_verdict_on_a_model_that_was_trained_further_in_keras(monkeypatch):
    monkeypatch.setattr(NEW, "knows_what_it_saw", False)
    comparison = compare(OLD, NEW, labelled(tasty=60, cold=20))
    assert comparison.overall.outcome == Outcome.PERHAPS_SEEN
    assert "new model was trained further in Keras" in comparison.warnings[0]


def test_the_command_leaves_out_seen_texts_and_lists_the_changes(monkeypatch, capsys):
    monkeypatch.setattr("keras_lfm.workflows.compare.as_classifier", {"old": OLD, "new": NEW}.get)
    rows = [["=cold, seen", "negative"], ["cold, learned", "negative"], ["cold", "?"]]
    rows += [["cold soup", "negative"], ["cold beer", "nil"], ["cold salad", "positive"]]
    write_csv("data.csv", [["text", "food"], *rows])
    assert main(["compare", "old", "new", "data.csv", "--out=changes.csv"]) == 0
    out, err = capsys.readouterr()
    assert "food 2 0.0 40.0 +40.0" in " ".join(out.split())
    assert "row 6, 'food', nil -> negative: 'cold beer'" in out
    assert "Left out 2 texts" in err
    with Path("changes.csv").open(encoding="utf-8-sig") as file:
        changes = [(each["kind"], each["place"]) for each in csv.DictReader(file)]
    assert changes == [("fixed", "row 5"), ("broken", "row 6"), ("still wrong", "row 7")]

    assert main(["compare", "old", "new", "data.csv", "--out=changes.csv"]) == 2
    assert "--overwrite" in capsys.readouterr().err
    flags = ["--out=changes.csv", "--overwrite", "--include-seen"]
    assert main(["compare", "old", "new", "data.csv", *flags]) == 0
    assert "\"'=cold, seen" in Path("changes.csv").read_text("utf-8")
    assert main(["compare", "old", "new", "data.csv", *flags, "--exact-cells"]) == 0
    assert '"=cold, seen' in Path("changes.csv").read_text("utf-8")


def test_saved_models_score_as_in_evaluate(saved_classifier, answer):
    rows = [["the soup was bland today", "negative", ""], ["a kind host", "neutral", "positive"]]
    write_csv("data.csv", [["text", "food", "service"], *rows])
    overall = answer("compare", saved_classifier, saved_classifier, "data.csv")["overall"]
    assert overall["old"] == answer("evaluate", saved_classifier, "data.csv")["micro_f1"] > 0
    assert overall["gain"]["low"] < overall["gain"]["value"] == 0 < overall["gain"]["high"]


@pytest.mark.parametrize(
    ("text", "aspect", "message"), [("seen", "food", "fresh texts"), ("fine", "view", "No aspect")]
)
def test_data_that_cannot_decide_is_refused(text, aspect, message):
    with pytest.raises(keras_lfm.DataError, match=message):
        compare(OLD, NEW, examples_from_dicts([text], [{aspect: "positive"}]))
