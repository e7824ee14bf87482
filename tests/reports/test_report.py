from pathlib import Path

import pytest

from keras_lfm import Phrase
from keras_lfm.cli.main import main
from keras_lfm.metrics import Estimate
from keras_lfm.reports.assessment import Grade, grade
from keras_lfm.reports.pages import excerpt
from tests.reports.support import write_csv
from tests.tiny import tiny_texts_and_labels

HEADER = ["text", "food", "service"]


def test_a_real_model_scores_as_in_evaluate_and_finds_a_slip(saved_classifier, answer):
    texts, labels = tiny_texts_and_labels()
    rows = [
        [text, own.get("food", "nil"), own.get("service", "nil")]
        for text, own in zip(texts, labels, strict=True)
    ]
    write_csv("data.csv", [HEADER, *rows, ["the soup was delicious today", "negative", ""]])
    report = answer("report", saved_classifier, "data.csv", "--include-seen")
    scores = answer("evaluate", saved_classifier, "data.csv", "--include-seen")

    assert report["overall"]["f1"]["value"] == pytest.approx(scores["micro_f1"])
    for aspect, own in scores["aspects"].items():
        assert report["aspects"][aspect]["support"] == own["support"]
        for name in ("precision", "recall", "f1"):
            assert report["aspects"][aspect][name]["value"] == pytest.approx(own[name])
    for name in ("precision", "recall", "f1"):
        complaints = report["polarities"]["negative"][name]["value"]
        assert complaints == pytest.approx(scores["polarities"]["negative"][name])
    assert report["seen_texts"] == len(texts)
    assert report["overall"]["verdict"] == Grade.SEEN
    assert "which flatters its scores" in Path("report.html").read_text("utf-8")
    (slip,) = (each for each in report["disagreements"] if "today" in each["text"])
    assert slip["place"] == f"row {len(texts) + 2}"
    assert slip["phrases"]


def test_texts_that_the_model_has_seen_are_left_out(keywords, answer, refusal):
    seen = [["tasty, seen before", "positive", ""]] * 30
    write_csv("data.csv", [HEADER, *seen, ["tasty", "positive", ""], ["cold", "negative", ""]])
    report = answer("report", "model", "data.csv")
    assert (report["texts"], report["seen_texts"]) == (2, 30)
    assert report["overall"]["recall"]["value"] == 0.5
    assert report["disagreements"][0]["place"] == "row 33"
    assert "leaves out 30 texts on which" in Path("report.html").read_text("utf-8")
    write_csv("data.csv", [HEADER, *seen])
    assert "--include-seen" in refusal("report", "model", "data.csv")


@pytest.mark.parametrize(("found", "verdict"), [(5, Grade.ROUGH), (6, Grade.RELIABLE)])
def test_an_aspect_is_not_reliable_if_half_its_complaints_are_missed(
    keywords, answer, found, verdict
):
    complaints = [["bland" if i < found else "cold", "negative", ""] for i in range(10)]
    write_csv("data.csv", [HEADER, *[["tasty", "positive", ""]] * 200, *complaints])
    food = answer("report", "model", "data.csv")["aspects"]["food"]
    assert food["f1"]["low"] > 0.95
    assert food["verdict"] == verdict


def test_disagreements_are_the_surest_of_each_kind(keywords, answer):
    rows = [
        ["tasty?", "negative", ""],
        [],
        ["so tasty", "negative", ""],
        ["rude", "", ""],
        ["rude and tasty", "?", "?"],
        ["cold soup", "negative", ""],
    ]
    write_csv("data.csv", [["Survey of May"], HEADER, *rows])
    found = answer("report", "model", "data.csv", "--disagreements=1")["disagreements"]
    assert [
        [each[key] for key in ("kind", "place", "aspect", "label", "verdict")] for each in found
    ] == [
        ["polarity", "row 5", "food", "negative", "positive"],
        ["extra", "row 6", "service", "nil", "negative"],
        ["missed", "row 8", "food", "negative", "nil"],
    ]
    assert [len(each["phrases"]) for each in found] == [1, 1, 0]


def test_the_table_says_what_a_good_score_hides(keywords, capsys):
    rows = [[f"tasty {i}", "positive", "nil", "nil"] for i in range(200)]
    rows += [["cold", "negative", "nil", "negative"]] * 25
    write_csv("data.csv", [[*HEADER, "[red]price"], *rows, ["kind", "", "positive", ""]])
    assert main(["report", "model", "data.csv", "--disagreements=0"]) == 0
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line.strip()}
    assert "a rough guide (misses 25 of 25 negative opinions)" in lines["food"]
    assert "too few labels to judge" in lines["service"]
    assert "not in the model" in lines["[red]price"]


def test_evaluate_shows_each_polarity_and_no_score_without_support(saved_classifier, capsys):
    write_csv("data.csv", [HEADER, ["the soup was bland!", "negative", "nil"]])
    assert main(["evaluate", str(saved_classifier), "data.csv", "--include-seen"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "service 0 - - -" in printed
    assert "positive 0 - - - negative 1 100.0 100.0 100.0" in printed


def test_a_model_that_was_trained_further_in_keras_gets_no_praise(keywords, answer):
    write_csv("data.csv", [HEADER, *[["tasty", "positive", ""]] * 50])
    assert answer("report", "model", "data.csv")["overall"]["verdict"] == Grade.RELIABLE
    keywords.knows_what_it_saw = False
    report = answer("report", "model", "data.csv")
    assert report["overall"]["verdict"] == Grade.PERHAPS_SEEN
    assert "cannot know what it has seen" in report["warnings"][0]


def test_a_withheld_complaint_counts_as_missed(keywords, answer):
    keywords.complaint_thresholds = (0.7, 0.7)
    write_csv("data.csv", [HEADER, ["bland", "negative", ""], ["bland?", "negative", ""]])
    assert answer("report", "model", "data.csv")["overall"]["recall"]["value"] == 0.5
    assert answer("summarize", "model", "data.csv", "--out=a.csv")["figures"][0]["found"] == 1


def test_scores_against_a_model_s_labels_are_called_agreement(saved_classifier, capsys):
    rows = [[f"the soup was bland on day {i}", "negative", "nil", "gemma3:27b"] for i in range(30)]
    write_csv("data.csv", [[*HEADER, "labelled_by_model"], *rows])
    model = str(saved_classifier)
    for command in (["evaluate", model], ["report", model], ["compare", model, model]):
        assert main([*command, "data.csv"]) == 0
        out, err = capsys.readouterr()
        assert "(agreement with 'gemma3:27b')" in out.splitlines()[0]
        assert "not accuracy" in err
    assert "<h1>Agreement with gemma3:27b</h1>" in Path("report.html").read_text("utf-8")
    assert main(["summarize", model, "data.csv", "--labelled=data.csv", "--out=a.csv"]) == 0
    assert "corrected towards agreement with that model" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.7, 0.9, Grade.RELIABLE),
        (0.69, 0.99, Grade.ROUGH),
        (0.49, 0.9, Grade.UNCLEAR),
        (0.1, 0.49, Grade.UNRELIABLE),
    ],
)
def test_verdicts_go_by_the_interval(low, high, verdict):
    assert grade(20, Estimate(high, low, high), 0.01, misses_complaints=False) == verdict
    assert grade(19, Estimate(high, low, high), 0, misses_complaints=False) == Grade.TOO_FEW


def test_a_long_text_is_cut_around_its_evidence():
    text = "😀" * 2000 + " rude " + "b" * 2000 + " slow"
    pieces = list(excerpt(text, [Phrase("rude", 2001, 2005, 0.9), Phrase("slow", 4007, 4011, 0.1)]))
    shown = "".join(piece for piece, _ in pieces)
    assert [piece for piece, is_evidence in pieces if is_evidence] == ["rude"]
    assert shown == "…rude…"
    text = "We came by train from far away. The host was rude to us. It rained all day after that."
    pieces = excerpt(text, [Phrase("rude", 45, 49, 1.0)], 50)
    assert "".join(piece for piece, _ in pieces) == "The host was rude to us."


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--out=data.csv", "must end in .html"),
        ("--out=link.html", "is the input file"),
        ("--out=nowhere/report.html", "a folder that exists"),
        ("--disagreements=-1", "at least 0"),
    ],
)
def test_mistakes_are_refused_before_the_model_is_opened(refusal, flag, message):
    write_csv("data.csv", [HEADER, ["tasty", "positive", ""]])
    Path("link.html").symlink_to("data.csv")
    assert message in refusal("report", "no-model", "data.csv", flag)
