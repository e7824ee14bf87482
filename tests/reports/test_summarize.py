import csv
import datetime
import html
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keras_lfm
from keras_lfm.cli.main import main
from keras_lfm.reports.slices import choose_period, name_period, spell_period
from tests.manual import check_examples
from tests.reports.support import KeywordClassifier, write_csv
from tests.tiny import tiny_texts_and_labels

GROUPED = ["summarize", "model", "reviews.csv", "--by=site", "--date=day"]
USUAL = ["tasty soup"] * 4 + ["bland soup", "cold soup", "rude host"] + ["we came by"] * 3


@pytest.fixture(autouse=True)
def reviews(in_scratch_folder):
    """A hundred reviews for each site and month, and sixty more complaints in York in May."""
    rows = [
        [text, site, day]
        for site in ("York", "=Leeds")
        for day in ("30/4/2024", "1/5/2024")
        for text in USUAL * 10
    ]
    rows += [[f"rude host, table {i}", "York", "31/5/2024"] for i in range(60)]
    write_csv("reviews.csv", [["text", "site", "day"], *rows, ["kind host", "York", ""]])


def write_sample(texts):
    """People see the complaint in "cold soup" that the model misses."""
    food = {"tasty": "positive", "bland": "negative", "cold": "negative"}
    rows = [[text, food.get(text.split()[0], "nil")] for text in texts]
    write_csv("sample.csv", [["text", "food"], *rows])


def by_slice(summary):
    return {(row["aspect"], row["group"], row["period"]): row for row in summary["figures"]}


def read_csv(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def said(summary, topic):
    return [str(each) for each in summary.headlines if each.topic == topic]


def summarize(rows, classifier=None, **columns):
    """Summarize rows of a text and then a value for each of `columns`, such as by="site"."""
    frame = pd.DataFrame(rows, columns=["text", *columns.values()])
    return keras_lfm.summarize(classifier or KeywordClassifier(), frame, **columns)


def test_a_real_model_s_counts_are_its_predictions(classifier, saved_classifier, answer):
    texts = tiny_texts_and_labels()[0]
    Path("texts.txt").write_text("\n".join(texts), "utf-8")
    summary = answer("summarize", saved_classifier, "texts.txt")
    counts = Counter(pair for verdicts in classifier.predict(texts) for pair in verdicts.items())
    for row in summary["figures"]:
        complaints = counts[row["aspect"], "negative"]
        assert row["found_complaints"] == complaints
        assert row["complaints"]["value"] == pytest.approx(complaints / len(texts))
        assert row["negative"]["value"] == pytest.approx(complaints / row["found"])
    for quote in summary["quotes"]:
        for text in (quote["text"], quote["phrases"][0]["text"]):
            assert classifier.predict([text])[0][quote["aspect"]] == quote["polarity"]
        assert quote["place"] == f"line {texts.index(quote['text']) + 1}"


def test_rates_by_group_and_period(keywords, answer):
    summary = answer(*GROUPED)
    rows = by_slice(summary)
    assert len(rows) == 2 * 3 * 3
    assert rows["service", "York", "2024-05"]["complaints"]["value"] == 70 / 160
    assert rows["service", "York", "2024-04"]["complaints"]["value"] == 0.1
    assert rows["food", "=Leeds", None]["positive"]["value"] == 0.8
    assert rows["service", "York", "2024-05"]["stands_out"]
    assert not any(row["stands_out"] for row in rows.values() if row["aspect"] == "food")
    # The review without a date is in the totals only, and the user is told.
    assert rows["food", "York", None]["reviews"] == 100 + 160 + 1
    assert "no date for 1 review: row 462" in summary["warnings"][0]


def test_a_rise_names_the_group_that_it_is_due_to(keywords, answer):
    assert (
        "Complaints about service rose from 10% of reviews to 31% since May 2024. It shows most in "
        "York (10% to 44%)"
    ) in " ".join(answer(*GROUPED)["headlines"])


def test_unchecked_verdicts_get_no_interval(keywords, answer, capsys):
    keywords.guessed_aspects = ("food",)
    summary = answer(*GROUPED, "--out=rates.csv", "--out=summary.html")
    rates = [row["complaints"] for row in summary["figures"] + summary["overall"]]
    assert {(each["low"], each["high"]) for each in rates} == {(None, None)}
    assert {row["complaints_low"] for row in read_csv("rates.csv")} == {""}
    page = Path("summary.html").read_text("utf-8")
    assert "verdicts, which nobody has checked" in page
    assert "1 aspect from descriptions, without labels, so its accuracy is unknown" in page
    assert "95%" not in page
    assert main(GROUPED) == 0
    assert "service 21.9 21.7 1.0 99.0 0.0" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(("complaints", "found"), [(1300, []), (1800, ["York"])])
def test_a_gap_that_the_model_s_errors_could_make_is_no_finding(complaints, found):
    rows = [["rude" if i < 1000 else "fine", "Hull"] for i in range(5000)]
    rows += [["rude" if i < complaints else "fine", "York"] for i in range(5000)]
    summary = summarize(rows, by="site")
    assert [each.group for each in summary.findings] == found
    assert ("None is clearly worst" in said(summary, "Worst group")[0]) == (not found)


def test_each_finding_is_said_once():
    """York is always worst, in both aspects. In July, rudeness doubles at every site."""
    rows = [
        [text, site, f"2024-{month:02}-15"]
        for month in range(1, 9)
        for site in ("York", "Hull", "Bath")
        for text in ["rude and bland"] * 40 * (site == "York")
        + ["rude"] * (50 if month > 6 else 10)
        + ["tasty"] * 50
    ]
    summary = summarize(rows, by="site", date="day")
    assert {(each.group, each.direction, each.since) for each in summary.trends} >= {
        (None, "rising", "2024-07"),
        ("Hull", "rising", "2024-07"),
    }
    assert said(summary, "Worst group") == [
        "In York, 55% of reviews complain, against 29% elsewhere. It stands out for food (36% "
        "against 0%) and service (55% against 29%)."
    ]
    assert said(summary, "Rising") == [
        "Complaints about service rose from 32% of reviews to 56% since July 2024. "
        "It shows most in “rude” (32% to 56%)."
    ]
    assert not said(summary, "Stands out")


def test_a_rise_in_one_group_and_a_past_peak():
    rows = [
        [text, site, f"2024-{month:02}-15"]
        for month in range(1, 7)
        for site, size in [("York", 40), ("Hull", 1000)]
        for text in ["rude"] * (100 if site == "Hull" else 15 if month == 6 else 1)
        + ["bland"] * (size // 4 if month == 3 else size // 40)
        + ["tasty"] * size
    ]
    summary = summarize(rows, by="site", date="day")
    assert [(x.aspect, x.group, x.direction) for x in summary.trends] == [
        ("service", "York", "rising")
    ]
    assert said(summary, "Rising") == [
        "Complaints about service in York rose from 2.3% of reviews to 27% since June 2024."
    ]
    (peak,) = said(summary, "Past peak")
    assert peak.startswith(
        "Complaints about food reached 19% of reviews in March 2024, against 2.2%"
    )


@pytest.mark.parametrize(
    ("days", "reviews", "every", "name", "spelled"),
    [
        (60, 1000, "week", "2024-05-13", "the week of 13 May 2024"),
        (60, 50, "month", "2024-05", "May 2024"),
        (700, 1000, "month", "2024-05", "May 2024"),
        (700, 100, "quarter", "2024-Q2", "Q2 2024"),
        (2000, 5000, "quarter", "2024-Q2", "Q2 2024"),
        (5000, 5000, "year", "2024", "2024"),
    ],
)
def test_the_period_is_chosen_from_the_dates(days, reviews, every, name, spelled):
    monday = datetime.date(2024, 5, 13)
    dates = [monday + datetime.timedelta(i * days // reviews) for i in range(reviews)]
    assert choose_period(dates) == every
    assert name_period(monday, every) == name
    assert spell_period(name) == spelled


def test_themes_are_named_counted_and_followed_in_time():
    kinds = {
        "cannot log in": ["I cannot log in", "Cannot log in at all", "still cannot log in today"],
        "crashes": ["It crashes", "The app crashes at the start", "crashes all the time"],
        "other": ["The app is terrible", "Terrible app", "just terrible"],
    }
    rows = [[text, "2024-04-15"] for own in kinds.values() for text in own * 4]
    rows += [[f"Nice colours, but {text}", "2024-05-15"] for text in kinds["crashes"] * 20]
    rows += [["It works for me", f"2024-0{month}-15"] for month in (4, 5) * 200]
    words = dict.fromkeys(["annot", "crashes", "errible"], (0, 2))
    summary = summarize(rows, KeywordClassifier(("app",), words), date="day")
    assert [(each.name, each.count) for each in summary.themes] == [
        ("crashes", 72),
        ("cannot log in", 12),
        ("other", 12),
    ]
    crashes, logging_in, _ = summary.to_dict()["themes"]
    assert logging_in["rows"] == list(range(12))
    assert {quote["text"] for quote in logging_in["quotes"]} == set(kinds["cannot log in"])
    assert (crashes["trend"]["direction"], logging_in["trend"]["after"]) == ("rising", 0)
    assert "“crashes” (72 reviews) and “cannot log in” (12" in said(summary, "Complaints")[0]
    last = list(summary.complaints())[-1]
    assert (last["theme"], last["evidence"]) == ("crashes", "crashes all the time")


def test_another_language_gets_quotes_and_no_themes():
    rows = [[f"Die Bedienung war unfreundlich, Tisch {i}"] for i in range(30)]
    summary = summarize(rows, KeywordClassifier(keywords={"unfreundlich": (1, 2)}))
    assert not summary.themes
    assert "Themes are found in English only" in summary.to_html()
    assert "<mark>Die Bedienung war unfreundlich</mark>" in summary.to_html()


def test_quotes_are_the_clearest_examples():
    texts = [
        "Was our host rude?",
        "rude",
        "Our host was rude",
        "our host was RUDE. Our host was rude",
    ]
    quotes = summarize([[text] for text in texts]).quotes
    assert [quote.text for quote in quotes] == [texts[2], texts[0], texts[1]]


def test_an_export_as_it_comes(keywords, answer, capsys):
    long = "We came on a wet day with the children, and all of us found that the host was very rude"
    rows = [[f"{long} to us", "", "Lunch; Dinner"]] * 3
    rows += [["Did not answer", "", "Lunch"], ["вкусно и быстро", "", "Lunch"]]
    rows += [["Fine. Nice view", "Parking. Be more kind", "Dinner"]]
    write_csv("export.csv", [["review", "cons", "meals"], *rows])
    command = ["summarize", "model", "export.csv", "--by=meals", "--complaints=all.csv"]
    summary = answer(*command, "--text-column=review", "--cons=cons")
    assert summary["left_out"] == {"no answer": 1, "other language": 1, "copy": 2}
    assert [(row["group"], row["reviews"]) for row in summary["overall"]] == [
        (None, 2),
        ("Dinner", 2),
        ("Lunch", 1),
    ]
    assert [(row["group"], row["evidence"]) for row in read_csv("all.csv")] == [
        ("Lunch, Dinner", "all of us found that the host was very rude to us"),
        ("Dinner", "Be more kind"),
    ]
    assert "Left out 4 rows" in Path("summary.html").read_text("utf-8")
    assert main([*command, "--text-column=review", "--cons=cons", "--overwrite"]) == 0
    assert "Left out 4 rows" in capsys.readouterr().err


def test_chunks_change_nothing(keywords, answer, monkeypatch):
    at_once = answer(*GROUPED)
    monkeypatch.setattr("keras_lfm.reports.mentions._REVIEWS_AT_ONCE", 7)
    assert answer(*GROUPED) == at_once


def test_a_sample_corrects_the_aspects_that_it_has_labels_for(keywords, answer):
    write_sample(
        [*USUAL * 10, *(f"rude host, table {i}" for i in range(15)), "cold soup, seen before"]
    )
    summary = answer(*GROUPED, "--labelled=sample.csv")
    food, service = (by_slice(summary)[aspect, None, None] for aspect in ("food", "service"))
    assert summary["checked"] == 115
    assert (food["corrected"], service["corrected"]) == (True, False)
    assert food["complaints"]["value"] == pytest.approx(80 / 461, abs=0.001)
    assert food["complaints"]["low"] < 80 / 461 < food["complaints"]["high"]
    assert service["complaints"]["low"] is None
    assert "Left 1 text out of the labelled sample" in summary["warnings"][1]
    assert "under 30 labels for 'service'" in summary["warnings"][2]
    assert len(summary["warnings"]) == 3
    assert "corrected by its own labelled texts" in Path("summary.html").read_text("utf-8")


def test_each_group_is_corrected_by_its_own_checked_texts(keywords, answer):
    """In Bath "bland" is a name, and in Hull people complain in words that the model lacks."""
    own = {"Bath": "we met Mr bland", "Hull": "cold soup", "York": "bland soup"}
    rows = [
        [f"{own[site] if site in own and i % 2 else USUAL[i // 2 % 10]} in {site}, {i}", site]
        for site in [*own, *"ABCDEFG"]
        for i in range(400)
    ]
    write_csv("reviews.csv", [["text", "site"], *rows])
    write_sample([text for i, (text, _) in enumerate(rows) if i % 400 < 60] + ["an edited text"])
    command = ["summarize", "model", "reviews.csv", "--by=site"]
    assert {each["group"] for each in answer(*command)["findings"]} == {
        "Bath",
        "York",
    }
    summary = answer(*command, "--labelled=sample.csv")
    assert {each["group"] for each in summary["findings"]} == {"Hull", "York"}
    for site, truth in {"Bath": 0.1, "Hull": 0.6, "York": 0.6, "A": 0.2}.items():
        figures = by_slice(summary)["food", site, None]
        assert figures["complaints"]["low"] < truth < figures["complaints"]["high"]
        assert figures["checked"] == 60
    assert "Could not find 1 labelled text" in summary["warnings"][1]


def test_a_finding_leads_to_its_reviews(keywords, answer):
    summary = answer(*GROUPED, "--complaints=complaints.csv")
    trend = next(each for each in summary["trends"] if each["group"] == "York")
    every = read_csv("complaints.csv")
    there = [
        x for x in every if (x["aspect"], x["group"], x["period"]) == ("service", "York", "2024-05")
    ]
    assert (len(every), len(there)) == (140, 70)
    assert (trend["before"], trend["after"], trend["reviews_after"]) == (0.1, 70 / 160, 160)
    assert {(each["stands_out"].lower(), each["evidence"]) for each in there} == {
        ("true", "rude host")
    }
    assert [there[-1][key] for key in ("row", "date", "text")] == [
        "461",
        "2024-05-31",
        "rude host, table 59",
    ]


def test_a_complaint_s_cost_holds_the_others_equal():
    """Bland food costs nothing itself, and mostly comes with rudeness, which costs two stars."""
    rows = [["tasty", 5], ["tasty", 4]] * 30 + [["bland", 5], ["bland", 4]] * 5
    rows += [["rude", 3], ["rude", 2], ["rude", None]] * 5 + [
        ["rude, bland", 3],
        ["rude, bland", 2],
    ] * 10
    summary = summarize(rows, rating="stars")
    service, food = summary.rating_drops
    assert (service.aspect, service.complaints, service.nps) == ("service", 30, None)
    assert [service.drop, service.drop_of_mean, food.drop] == pytest.approx([2, 0.6, 0])
    assert food.mean_without - food.mean_with > 1
    assert (service.is_clear, food.is_clear) == (True, False)
    assert "about service costs the most: 2.0 stars" in said(summary, "Ratings")[0]


def test_a_scale_of_ten_has_a_cost_in_nps():
    summary = summarize(
        [["tasty", 10]] * 55 + [["bland", 8]] * 25 + [["rude", 0]] * 20, rating="nps"
    )
    assert [(x.aspect, round(x.nps)) for x in summary.rating_drops] == [
        ("service", 40),
        ("food", 25),
    ]
    assert "40 points off the NPS" in said(summary, "Ratings")[0]


def test_a_reversed_scale_ranks_the_worst_aspect_first():
    summary = summarize([["rude", 5], ["bland", 3], ["tasty", 1]] * 20, rating="grade")
    assert [(x.aspect, round(x.drop)) for x in summary.rating_drops] == [
        ("service", 4),
        ("food", 2),
    ]
    assert "a lower rating is better" in said(summary, "Ratings")[0]


def test_a_few_checked_texts_correct_nothing(keywords, answer):
    write_sample(["cold soup"] * 3)
    summary = answer(*GROUPED, "--labelled=sample.csv")
    assert summary["checked"] is None
    assert summary["figures"] == answer(*GROUPED)["figures"]
    assert "too few to correct by" in summary["warnings"][-1]


def test_a_sample_that_is_not_random_is_refused(keywords, refusal):
    write_sample(["bland soup"] * 40 + USUAL)
    assert "not a random sample" in refusal(*GROUPED, "--labelled=sample.csv")


def test_the_training_file_is_no_sample(keywords, refusal):
    write_sample(["tasty soup, seen before"])
    assert "Label a fresh, random sample" in refusal(*GROUPED, "--labelled=sample.csv")
    assert not keywords.calls


def test_too_many_figures_are_refused_before_predicting(keywords, refusal, monkeypatch):
    monkeypatch.setattr("keras_lfm.reports.slices.MAX_FIGURES", 17)
    assert "Use fewer groups or longer periods" in refusal(*GROUPED)
    assert not keywords.calls


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_go_in_and_come_out(library):
    frames = pytest.importorskip(library)
    frame = frames.DataFrame({"text": ["rude", "tasty", "<b>kind"], "site": ["A", "A", "B"]})
    summary = keras_lfm.summarize(KeywordClassifier(), frame, by="site")
    figures = summary.to_frame(library)
    assert isinstance(figures, frames.DataFrame)
    np.testing.assert_allclose(figures["complaints"], [0.33333, 0.5, 0, 0, 0, 0])
    assert np.isnan(figures["complaints_low"].to_numpy()).all()
    assert len(repr(summary)) < 80
    assert "<b>" not in summary._repr_html_()
    assert summary.to_html() in html.unescape(summary._repr_html_())


def test_the_manual_s_python(saved_classifier):
    for name in ("model", "new-model"):
        Path(name).symlink_to(saved_classifier)
    Path("reviews.csv").write_text("text,site,date,stars\nwe came on monday,York,2024-05-01,4\n")
    check_examples((Path(__file__).parents[2] / "docs" / "reports.md").read_text("utf-8"))


def test_tables_keep_names_as_text_and_are_not_replaced_unasked(keywords, refusal):
    command = [*GROUPED, "--out=summary.html", "--out=rates.csv"]
    assert main(command) == 0
    assert [read_csv("rates.csv")[4][key] for key in ("group", "period")] == ["'=Leeds", "2024-04"]
    keywords.calls.clear()
    assert "--overwrite" in refusal(*command)
    assert "--overwrite" in refusal(*GROUPED, "--complaints=rates.csv")
    assert not keywords.calls
    assert main([*command, "--out=rates.xlsx", "--overwrite", "--exact-cells"]) == 0
    assert read_csv("rates.csv")[4]["group"] == "=Leeds"
    cells = pd.read_excel("rates.xlsx", engine="calamine").iloc[4]
    assert (cells["group"], cells["mentioned"]) == ("=Leeds", 0.5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--out=reviews.csv", "is the input file"),
        ("--labelled=sample.csv --out=sample.csv", "is the input file"),
        ("--out=summary.pdf", "must end in .html, .csv, .xlsx"),
        ("--complaints=reviews.csv", "is the input file"),
        ("--complaints=a.csv --out=a.csv", "name the same file"),
        ("--complaints=a.html", "--complaints must be one of .csv, .xlsx"),
        ("--every=week", "--every does nothing without --date"),
        ("--labels=1=positive", "--labels does nothing without --labelled"),
        ("--by=shop", "has no column 'shop'"),
        ("--date=site", "'York' is not a date"),
        ("--date=day --date-order=mdy", "row 2, column 'day'"),
        ("--labelled=reviews.csv", "--labelled: Found no labels"),
    ],
)
def test_mistakes_are_refused_before_the_model_is_opened(refusal, flags, message):
    write_sample(USUAL)
    assert message in refusal("summarize", "no-model", "reviews.csv", *flags.split())
    assert sorted(path.name for path in Path().iterdir()) == ["reviews.csv", "sample.csv"]
