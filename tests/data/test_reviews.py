"""Exports as they come. The files in exports/ are model-written, and each stands for a kind."""

import csv
import itertools
import json
import os
import string
import zipfile
from collections import Counter
from datetime import date
from math import nan
from pathlib import Path

import pytest
from defusedxml import ElementTree

from keras_lfm import DataError, SettingsError
from keras_lfm.data.groups import MAX_GROUPS
from keras_lfm.data.own_words import own_words
from keras_lfm.data.reviews import period_start, read_reviews
from keras_lfm.data.texts import tidy_texts
from keras_lfm.workflows.sampling import draw_sample

EXPORTS = Path(__file__).parent / "exports"
WORDS = ["soup", "bread", "fish", "tea", "cake", "wine", "rice"]
OPINIONS = [
    f"The {a} and {b} were great, unlike the {c}." for a, b, c in itertools.product(WORDS, repeat=3)
]


@pytest.fixture
def read(tmp_path):
    """Reads columns as a CSV file. `text` is a different opinion on each row, unless given."""

    def read(columns, **options):
        rows = len(next(iter(columns.values())))
        columns = {"n": range(rows), "text": OPINIONS[:rows]} | columns
        columns = {name: cells for name, cells in columns.items() if cells is not None}
        with (tmp_path / "in.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        return read_reviews(tmp_path / "in.csv", **options)

    return read


@pytest.mark.parametrize(
    ("name", "texts", "left_out"),
    [
        ("answers-that-say-nothing", ["The soup was cold"], {"no answer": 9}),
        ("title-and-body", ["Rude waiter\n\nWe came", "Awful soup", "Lovely pasta\n\nWe came"], {}),
        ("review-and-reply", ["Bad soup", "Slow staff", "Great"], {}),
        ("copies", ["The soup was cold", "Our waiter", "The pasta"], {"copy": 117}),
    ],
)
def test_which_rows_are_reviews(name, texts, left_out):
    reviews = read_reviews(EXPORTS / f"{name}.csv")
    assert all(own.startswith(start) for own, start in zip(reviews.texts, texts, strict=True))
    assert reviews.left_out == {"no answer": 0, "other language": 0, "copy": 0} | left_out


def test_mail_and_chat_are_reduced_to_the_customers_words():
    mails = read_reviews(EXPORTS / "email-tickets.csv").texts
    assert mails == ["The new soup was delicious.", *["My soup arrived cold."] * 2]
    assert read_reviews(EXPORTS / "chat-transcript.csv").texts == ["The soup was cold."]


@pytest.mark.parametrize(
    "text",
    [
        "Cold soup\n\nFrom: Bistro <a@example.com>\nSent: Monday\nSubject: Hello\n\nKind staff!",
        "On Monday, Bistro <a@example.com> wrote:\n> Kind staff?\n\nCold soup",
        "Cold soup\nAm 4. März schrieb Bistro <a@example.com>:\n> Kind staff",
        "Cold soup\n\nSent from my iPhone",
        "Cold soup\nThanks,\nA. Person\nGreat Prices Ltd",
        "[10:02] Agent: Kind staff\n[10:03] Visitor 12: Cold soup",
        "Agent: Kind staff here. Customer: Cold soup",
        "Ana: Hello\nCustomer: Cold soup\nAna: Sorry!\nOur staff are kind.",
        "Bot: Hello\nAna: Cold soup\nBot: Sorry",
        "(Translated by Google) Cold soup\n\n(Original)\nSopa fría",
        "Sopa fría\n\n(Translated by Google)\nCold soup",
        "The media could not be loaded.\n   Cold soup",
    ],
)
def test_other_peoples_words_are_cut(text):
    assert own_words([text]) == ["Cold soup"]


@pytest.mark.parametrize(
    "text",
    [
        *["No parking", "Nothing special", "No complaints", "Not good", ":(", "👍", "2/10", "OK"],
        *["Good soup\n- slow service\n- dear", "Good soup\n--\nawful service though"],
        *[
            "Good soup\nThanks,\nbut the tea was cold",
            "Best,\nsoup ever",
            "> 30 min for soup\nSlow",
        ],
        *["Agent: helpful\nPrice: high", "Customer service: rude\nFood: cold\nFood: dear"],
        "On the bill the waiter wrote:\nsomething rude",
    ],
)
def test_the_writers_words_stay(text):
    assert own_words([text]) == [text]


def test_asked_for_faults_a_writer_may_name_none():
    none = [
        "No\xa0issues",
        "#NAME?",
        "No complaints",
        "Nothing I can think of at the moment.",
        "Can’t complain",
        "Not really",
    ]
    assert own_words(none, is_leading=True) == [""] * len(none)
    faults = ["No towels", "Nothing to do", "Not really clean", "Issues", "No change given"]
    assert own_words(faults, is_leading=True) == faults


def test_a_postscript_outlasts_the_signature():
    assert own_words(["Good soup\nRegards\nAna\nPS: cold tea"]) == ["Good soup\nPS: cold tea"]


@pytest.mark.parametrize("footer", ["\nRead more", " Sent by our lovely app.", " - Verified guest"])
def test_a_footer_on_every_row(read, capsys, footer):
    assert read({"text": [text + footer for text in OPINIONS[:6]]}).texts == OPINIONS[:6]
    assert "--as-written" in capsys.readouterr().err


def test_a_long_line_that_many_rows_share(read):
    added = [f"{text}\nThis review was collected for a prize." for text in OPINIONS[:6]]
    meant = [f"{text}\nWill return!" for text in OPINIONS[6:20]] + OPINIONS[20:100]
    assert read({"text": added + meant}).texts == OPINIONS[:6] + meant


@pytest.mark.parametrize(
    "texts",
    [[f"Cons:\n{text}" for text in OPINIONS[:9]], [f"Cold soup. Visit {i}" for i in range(9)]],
)
def test_what_repeats_and_is_meant_stays(read, texts):
    assert read({"text": texts}).texts == texts


@pytest.mark.parametrize(
    ("phrase", "others", "counts"),
    [
        *[("Patient left it blank", 5, False), ("-99", 5, False), ("Zonder opmerking", 343, False)],
        *[("Great", 343, True), ("Great", 5, True), ("Cold soup", 343, True)],
        ("Nobody answers the phone", 5, True),
    ],
)
def test_a_phrase_that_fills_a_column(read, phrase, others, counts):
    reviews = read({"text": [phrase] * 50 + OPINIONS[:others]})
    assert len(reviews.texts) == others + 50 * counts


def test_as_written_keeps_everything():
    assert len(read_reviews(EXPORTS / "copies.csv", as_written=True).texts) == 120
    assert len(read_reviews(EXPORTS / "answers-that-say-nothing.csv", as_written=True).texts) == 10


def test_the_shorter_a_text_the_more_must_agree_for_a_copy(read):
    medium = "The soup was cold and the bread was stale, so we sent both back."
    long = f"{medium} {medium}"
    texts = ["Great"] * 3 + [medium] * 3 + [long] * 2
    reviews = read({"text": texts, "site": "AAAAABAB"}, by="site")
    assert reviews.texts == ["Great"] * 3 + [medium] * 2 + [long]
    assert reviews.groups_of[-1] == ("A", "B")
    assert read({"text": ["Great"] * 3, "reviewId": "aba"}).row_numbers == [2, 3]
    assert len(read({"text": [medium] * 3, "scrapedAt": "112"}).texts) == 1


def test_authors_tell_short_copies_from_short_reviews(read):
    texts = [f"We came by bus on a Monday, and {text}" for text in OPINIONS[:26]] + ["Great"] * 4
    reviews = read({"text": texts, "who": string.ascii_lowercase + "ABBB"})
    assert reviews.texts == texts[:-2]


def test_the_texts_may_start_late_in_a_long_file(read, monkeypatch):
    monkeypatch.setattr("keras_lfm.data.answers.STUDIED_ROWS", 10)
    columns = {"said": [""] * 20 + OPINIONS[:20], "where": ["Main Street"] * 40, "text": None}
    assert read(columns).texts == OPINIONS[:20]


@pytest.mark.parametrize(
    ("leaning", "header"),
    [
        *(("pros", h) for h in ["Pros", "Positive_Review", "Q3. What did you like most?"]),
        *(("pros", h) for h in ["What went well?", "What do you enjoy about us?"]),
        *(("cons", h) for h in ["cons", "Negative_Review", "dislike", "How can we improve?"]),
        *(("cons", h) for h in ["What didn't you like?", "What did you like least?"]),
        *(("cons", h) for h in ["Areas for improvement", "What could have been better?"]),
        *(("plain", h) for h in ["What did you like or dislike?", "Pros and cons"]),
        *(("plain", h) for h in ["Anything else you would like to say?", "Did you enjoy it?"]),
        *(("plain", h) for h in ["Has the food improved?", "Home improvement review"]),
    ],
)
def test_a_header_shows_the_leaning(read, leaning, header):
    reviews = read({header: OPINIONS[:3], "text": None})
    assert reviews.answers.parts == {leaning: OPINIONS[:3]}


def test_qualtrics_words_its_questions_below_their_names(tmp_path):
    (path := tmp_path / "survey.csv").write_text(
        "Q1,Q2\nHow was your visit?,What could we improve?\n"
        '"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\nThe soup was lovely,Hotter tea\n'
    )
    parts = read_reviews(path).answers.parts
    assert parts == {"plain": ["The soup was lovely"], "cons": ["Hotter tea"]}


def test_counts_closed_questions_and_products_titles_are_not_read(read):
    others = {"likes": "1234", "Negative": ["Yes", "No"] * 2, "title": ["The Worst Witch"] * 4}
    assert read(others).answers.parts == {"plain": OPINIONS[:4]}


def test_several_columns_and_sheets(read):
    with pytest.raises(DataError, match="repeat the flag"):
        read_reviews(EXPORTS / "two-questions.csv")
    texts = read_reviews(EXPORTS / "two-questions.csv", text_column=["2", "3"]).texts
    assert texts[0] == "The soup was cold and bland.\n\nThe waiter was rude to us."
    assert len(texts) == 3
    reviews = read_reviews(EXPORTS / "sheet-per-site.xlsx", sheet=["North", "South"], by="sheet")
    assert reviews.groups_of == [("North",)] * 2 + [("South",)] * 2
    with pytest.raises(SettingsError, match="both --pros and --cons"):
        read({"a": "x"}, pros="a", cons="A")


def test_a_sample_has_the_same_words_and_says_what_it_left_out(capsys):
    sample = draw_sample(EXPORTS / "liked-and-disliked.csv", 9, 0, None)
    rows = dict(zip(sample.row_numbers, zip(*sample.columns, strict=True), strict=True))
    assert sample.header == ["text", "pros", "cons"]
    assert rows[5] == ("The atmosphere", "The atmosphere", "")
    assert draw_sample(["N/A", "Cold soup"], 9, 0, None).columns == [["Cold soup"]]
    assert "Left out 1 row: 1 without an answer." in capsys.readouterr().err


def test_groups_dates_and_what_is_left_out(tmp_path):
    (file := tmp_path / "reviews.csv").write_text(
        "text,site,day\nGood soup,Leeds,2024-12-29\nBad soup, ＬEEDS. ,2025-01-05\n"
        ",York,no date\n\ntext,site,day\nsite,,\n",
        "utf-8",
    )
    reviews = read_reviews(file, by="Site", date="day")
    assert reviews.texts == ["Good soup", "Bad soup", "site"]
    assert reviews.row_numbers == [2, 3, 7]
    assert reviews.groups_of == [("Leeds",), ("Leeds",), ("(blank)",)]
    assert reviews.dates == [date(2024, 12, 29), date(2025, 1, 5), None]
    assert reviews.left_out["no answer"] == 1
    assert reviews.warnings[0].startswith("Found no date for 1 review: row 7.")


def test_periods():
    starts = [
        period_start(date(2024, 12, 29), each) for each in ("week", "month", "quarter", "year")
    ]
    assert starts == [date(2024, 12, 23), date(2024, 12, 1), date(2024, 10, 1), date(2024, 1, 1)]


@pytest.mark.parametrize(
    ("name", "options", "months"),
    [
        ("dates-as-written.csv", {"date": "javascript"}, [3, 3, 4]),
        ("dates-as-written.csv", {"date": "phrase"}, [3, 3, 4]),
        ("long-form-dates.csv", {"date": "when"}, [3] * 5),
        ("half-converted-dates.xlsx", {"date": "date", "date_order": "dmy"}, [3] * 4),
    ],
)
def test_dates_as_they_are_written(name, options, months):
    assert [day.month for day in read_reviews(EXPORTS / name, **options).dates] == months


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("several-groups-in-a-cell.csv", {"Lunch": 3, "Dinner": 3}),
        ("several-groups-in-a-list.jsonl", {"lunch": 3, "dinner": 2, "(blank)": 1}),
    ],
)
def test_a_review_counts_under_each_of_its_tags(name, counts):
    assert Counter(itertools.chain(*read_reviews(EXPORTS / name, by="1").groups_of)) == counts


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["Paris, Texas", "Austin, Texas", "Paris, France"], ("Paris, Texas",)),
        (["Paris, Texas", "Texas"], ("Paris, Texas",)),
        (["Paris, Texas", "Paris"], ("Paris, Texas",)),
        (["Paris, Texas; Rome", "Rome"], ("Paris, Texas", "Rome")),
        (["Fish &amp; Chips", "Inn | Leeds"], ("Fish &amp; Chips",)),
        (["Lunch, Dinner", "Lunch", "Dinner"], ("Lunch", "Dinner")),
        (["Lunch|Dinner", "Dinner|Lunch"], ("Lunch", "Dinner")),
        (["['Lunch', 'Paris, Texas']", "[draft]"], ("Lunch", "Paris, Texas")),
    ],
)
def test_a_comma_parts_tags_but_not_a_name(read, cells, first):
    assert read({"tags": cells}, by="tags").groups_of[0] == first


def test_a_column_of_ids_makes_no_groups(read):
    with pytest.raises(DataError, match="Give --by a column of categories"):
        read({"text": ["Good soup"] * (MAX_GROUPS + 1)}, by="n")


def test_a_file_without_texts(read):
    with pytest.raises(DataError, match="has no texts"):
        read({"text": ["", "N/A", "Total", "```"]})
    with pytest.raises(DataError, match="Found no column of texts"):
        read({"site": ["Main Street", "Old Town"], "text": None}, by="Site")


@pytest.mark.parametrize(
    ("name", "ratings"),
    [
        ("likert-rating", [1, 2, 3, 4, 5]),
        ("labelled-number-rating", [0, 10, 7, 1, 5, 4.3]),
        ("one-stray-rating", [1, 5, nan, 4]),
        ("mixed-scales", [2] * 20 + [4] * 20),
    ],
)
def test_ratings_as_they_are_written(name, ratings):
    reviews = read_reviews(EXPORTS / f"{name}.csv", rating="2")
    assert reviews.ratings == pytest.approx(ratings, nan_ok=True)


@pytest.mark.parametrize(
    ("cells", "ratings"),
    [
        (["4", "4.0", "4,5", "4 Stars", "4/5", "4 out of 5", "FOUR"], [4, 4, 4.5, 4, 4, 4, 4]),
        (["★★★★☆", "⭐️⭐️", "", "N/A", "4,0 von 5 Sternen", "3-star"], [4, 2, nan, nan, 4, 3]),
        (["Poor", "Fair", "Good", "Very good", "Excellent"], [1, 2, 3, 4, 5]),
        (["Terrible", "Poor", "Average", "Very good", "Excellent"], [1, 2, 3, 4, 5]),
        (["Strongly agree", "Neither agree nor disagree", "Not at all likely"], [5, 3, 1]),
        (["4/5", "5/5", "6/10", "80%", "4"], [4, 5, 3, 4, nan]),
        (["-2", "-1", "0", "1", "2.0E+00"], [-2, -1, 0, 1, 2]),
    ],
)
def test_ratings(read, cells, ratings):
    assert read({"stars": cells}, rating="stars").ratings == pytest.approx(ratings, nan_ok=True)


@pytest.mark.parametrize("cell", ["good", "4-5", "2024", "4/5/2024", "99", "-1", "7/5", "#DIV/0!"])
def test_what_is_no_rating_is_named(read, cell):
    reviews = read({"stars": [*"4512", cell]}, rating="stars")
    assert reviews.ratings == pytest.approx([4, 5, 1, 2, nan], nan_ok=True)
    assert reviews.warnings[0].startswith(f"Found no rating in row 6 ({cell!r})")


def test_a_column_of_something_else_is_no_ratings(read):
    with pytest.raises(DataError, match="row 2, column 'site': 'Leeds' is not a rating"):
        read({"site": ["Leeds", "York"]}, rating="site")


@pytest.mark.skipif("KERAS_LFM_DATA" not in os.environ, reason="needs the public datasets")
def test_no_real_opinion_is_lost():
    folder, sets = Path(os.environ["KERAS_LFM_DATA"], "benchmarks"), []
    for path in folder.glob("*/*.xml*"):
        sets.append([text.text or "" for text in ElementTree.parse(path).iter("text")])
    with zipfile.ZipFile(folder / "cebab" / "CEBaB-v1.1.zip") as cebab:
        for split in ("train_inclusive", "dev", "test"):
            records = json.loads(cebab.read(f"CEBaB-v1.1/{split}.json"))
            sets.append([record["description"] for record in records])
    written = [set(tidy_texts(texts)[0]) - {""} for texts in sets]
    lost = [own - set(read_reviews(texts).texts) for own, texts in zip(written, sets, strict=True)]
    assert sum(map(len, lost)) < 0.002 * sum(map(len, written))
