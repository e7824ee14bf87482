from datetime import date
from math import nan

import pytest

from keras_lfm import DataError
from keras_lfm.data.reviews import MAX_GROUPS, read_reviews

ROWS = """text,site,day
Good soup,Leeds,2024-12-29
Bad soup, ＬEEDS. ,2025-01-05
,York,no date

text,site,day
site,,
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "reviews.csv").write_text(ROWS)
    return tmp_path / "reviews.csv"


def test_groups_periods_and_what_is_left_out(file):
    reviews = read_reviews(file, by="Site", date="day", every="week")
    assert reviews.texts == ["Good soup", "Bad soup", "site"]
    assert reviews.row_numbers == [2, 3, 7]
    assert reviews.groups == ["Leeds", "Leeds", "(blank)"]
    assert reviews.periods == [date(2024, 12, 23), date(2024, 12, 30), None]
    assert reviews.warnings[0] == "Left out 1 row without a text: row 4."
    assert reviews.warnings[1].startswith("Found no date for 1 review: row 7.")
    assert read_reviews(file, date="day").periods[:2] == [date(2024, 12, 1), date(2025, 1, 1)]


def test_a_column_of_ids_makes_no_groups(file):
    file.write_text("id,text\n" + "".join(f"{i},Good soup\n" for i in range(MAX_GROUPS + 1)))
    with pytest.raises(DataError, match="Give --by a column of categories"):
        read_reviews(file, by="id")


def test_a_file_without_texts(file):
    file.write_text("text,site\n,Leeds\n")
    with pytest.raises(DataError, match="has no texts"):
        read_reviews(file)


def test_dates_and_ratings(file):
    cells = ["4", "4.0", '"4,5"', "4 Stars", "4/5", "4 out of 5", "★★★★☆", "⭐️⭐️", "", "N/A"]
    file.write_text("text,day,stars\n" + "".join(f"Good soup,2024-03-04,{c}\n" for c in cells))
    reviews = read_reviews(file, date="day", rating="Stars")
    assert reviews.ratings == pytest.approx([4, 4, 4.5, 4, 4, 4, 4, 2, nan, nan], nan_ok=True)
    assert (reviews.rating, reviews.dates) == ("stars", [date(2024, 3, 4)] * 10)


@pytest.mark.parametrize("cell", ["good", "4-5", "2024", "4/5/2024"])
def test_what_is_no_rating_is_named(file, cell):
    file.write_text(f"text,stars\nGood soup,4\nCold tea,{cell}\n")
    with pytest.raises(DataError, match=r"row 3, column 'stars': .* is not a rating"):
        read_reviews(file, rating="stars")
