import csv
import re
from collections import Counter
from pathlib import Path

import openpyxl
import pytest

from keras_lfm.cli.main import main
from tests.reports.support import write_csv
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


def test_a_real_model_s_counts_are_its_predictions(classifier, saved_classifier, answer):
    texts = tiny_texts_and_labels()[0]
    Path("texts.txt").write_text("\n".join(texts), "utf-8")
    summary = answer("summarize", saved_classifier, "texts.txt")
    counts = Counter(pair for verdicts in classifier.predict(texts) for pair in verdicts.items())
    for row in summary["figures"]:
        complaints = counts[row["aspect"], "negative"]
        assert row["complaints"]["value"] == pytest.approx(complaints / len(texts))
        assert row["negative"]["value"] == pytest.approx(complaints / row["found"])
    for quote in summary["quotes"]:
        assert classifier.predict([quote["text"]])[0][quote["aspect"]] == quote["polarity"]
        assert quote["place"] == f"line {texts.index(quote['text']) + 1}"
    assert "cover sampling only" in Path("summary.html").read_text("utf-8")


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


def test_chunks_change_nothing(keywords, answer, monkeypatch):
    at_once = answer(*GROUPED, "--out=a.csv")
    monkeypatch.setattr("keras_lfm.reports.mentions._CHUNK", 7)
    keywords.calls.clear()
    assert answer(*GROUPED, "--out=a.csv") == at_once
    assert max(keywords.calls) == 7
    kinds = Counter((quote["aspect"], quote["polarity"]) for quote in at_once["quotes"])
    assert (kinds["food", "positive"], kinds["service", "negative"]) == (1, 3)


def test_a_sample_corrects_the_aspects_that_it_has_labels_for(keywords, answer):
    write_sample(
        [*USUAL * 10, *(f"rude host, table {i}" for i in range(15)), "cold soup, seen before"]
    )
    summary = answer(*GROUPED, "--labelled=sample.csv")
    food, service = (by_slice(summary)[aspect, None, None] for aspect in ("food", "service"))
    assert summary["checked"] == 115
    assert (food["corrected"], service["corrected"]) == (True, False)
    assert food["complaints"]["value"] == pytest.approx(80 / 461, abs=0.001)
    assert "Left 1 text out of the labelled sample" in summary["warnings"][1]
    assert "no labels for 'service'" in summary["warnings"][2]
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
    assert {each["group"] for each in answer(*command, "--out=a.csv")["findings"]} == {
        "Bath",
        "York",
    }
    summary = answer(*command, "--labelled=sample.csv")
    assert {each["group"] for each in summary["findings"]} == {"Hull", "York"}
    for site, truth in {"Bath": 0.1, "Hull": 0.6, "York": 0.6, "A": 0.2}.items():
        figures = by_slice(summary)["food", site, None]
        assert figures["complaints"]["low"] < truth < figures["complaints"]["high"]
        assert figures["checked"] == 60
    assert "Could not find 1 labelled text" in summary["warnings"][0]


def test_a_finding_leads_to_its_reviews(keywords, answer):
    finding = answer(*GROUPED, "--complaints=complaints.csv")["findings"][0]
    assert [finding[key] for key in ("aspect", "group", "period")] == ["service", "York", "2024-05"]
    assert finding["figures"]["complaints"]["low"] > finding["usual"]["high"]
    with Path("complaints.csv").open(encoding="utf-8-sig") as file:
        every = list(csv.DictReader(file))
    there = {
        f"row {each['row']}": each
        for each in every
        if all(each[key] == finding[key] for key in ("aspect", "group", "period"))
    }
    assert (len(every), len(there)) == (140, 70)
    assert {each["stands_out"].lower() for each in there.values()} == {"true"}
    assert len({quote["text"] for quote in finding["quotes"]}) == 5
    for quote in finding["quotes"]:
        assert [there[quote["place"]][key] for key in ("text", "date")] == [
            quote["text"],
            quote["date"],
        ]
        assert [phrase["text"] for phrase in quote["phrases"]] == ["rude"]
    assert there["row 461"]["text"] == "rude host, table 59"


def test_complaints_are_ranked_by_the_drop_in_stars(keywords, answer):
    rows = [["tasty", 5], ["tasty", "4 stars"], ["bland", 3], ["rude", 1], ["rude", ""]] * 20
    write_csv("reviews.csv", [["text", "stars"], *rows])
    service, food = answer("summarize", "model", "reviews.csv", "--rating=stars")["rating_drops"]
    assert [service[key] for key in ("aspect", "complaints", "mean_with", "drop")] == [
        "service",
        20,
        1,
        3,
    ]
    assert service["high"] == pytest.approx(3 + 1.96 * (2 / 3 / 59) ** 0.5)
    assert food["drop"] == pytest.approx(1 / 3)
    assert "an association, not a cause" in Path("summary.html").read_text("utf-8")


def test_a_sample_that_is_not_random_is_doubted(keywords, answer):
    write_sample(["bland soup"] * 40 + USUAL)
    summary = answer("summarize", "model", "reviews.csv", "--labelled=sample.csv", "--out=a.csv")
    assert "do not look like a random sample" in summary["warnings"][-1]


def test_the_training_file_is_no_sample(keywords, refusal):
    write_sample(["tasty soup, seen before"])
    assert "Label a fresh, random sample" in refusal(*GROUPED, "--labelled=sample.csv")
    assert not keywords.calls


def test_too_many_figures_are_refused_before_predicting(keywords, refusal, monkeypatch):
    monkeypatch.setattr("keras_lfm.reports.slices.MAX_FIGURES", 17)
    assert "Use fewer groups or longer periods" in refusal(*GROUPED)
    assert not keywords.calls


def test_the_manual_s_python(saved_classifier):
    manual = (Path(__file__).parents[2] / "docs" / "reports.md").read_text("utf-8")
    (code,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    for name in ("model", "new-model"):
        Path(name).symlink_to(saved_classifier)
    Path("reviews.csv").write_text("text,site,date,stars\nwe came on monday,York,2024-05-01,4\n")
    exec(code, {})


def test_tables_for_the_terminal_and_for_a_spreadsheet(keywords, capsys):
    assert main([*GROUPED, "--out=rates.xlsx"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "service, York, 2024-04 100 10.0 (5.3-17.6)" in printed
    assert "cover sampling only" in printed
    header, *rows = openpyxl.load_workbook("rates.xlsx").active.rows
    cells = dict(zip((cell.value for cell in header), rows[4], strict=True))
    assert (cells["group"].value, cells["group"].data_type) == ("=Leeds", "s")
    assert (cells["period"].value, cells["mentioned"].value) == ("2024-04", 0.5)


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
