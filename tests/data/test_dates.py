import datetime
from datetime import date

import pytest

from keras_lfm import DataError
from keras_lfm.data.dates import read_dates
from keras_lfm.files.table import Table


def read(*cells, order=None, **options):
    table = Table("reviews.csv", ["when"], [cells], range(2, len(cells) + 2))
    return read_dates(table, 0, order, **options)


@pytest.mark.parametrize(
    "cell",
    [
        *["2024-03-04", "2024/3/4", "2024.03.04", "20240304", "2024年3月4日", " 2024-03-04 "],
        *["2024-03-04T23:30:00-08:00", "2024-03-04T00:00:00.123Z", "2024-03-04 09:15:00 UTC"],
        *["4 March 2024", "March 4th, 2024", "04-Mar-24", "MAR. 4, 2024", "4th of March 2024"],
        *["Monday, March 4, 2024 at 9:05 PM", "Mon, 04 Mar 2024 10:00:00 +0100", "2024-Mar-04"],
        *["Mon Mar 04 23:59:59 +0000 2024", "04Mar2024", "20240304T101500Z"],
        *[45355, 45355.99, "45355", "45355,5", 1709553600, "1709553600000", 20240304],
        "Mon Mar 04 2024 18:22:05 GMT+0100 (Central European Standard Time)",
        *["Reviewed in Canada on March 4, 2024", "Reviewed in India 🇮🇳 on 4 March 2024"],
        "Montag, 4. März 2024 um 13:39:50 Mitteleuropäische Normalzeit",
        *["2024/03/04 1:39:50 p. m. GMT-5", "2024/03/04 1:39:50 PM GMT+5:30", "Posted 2024-03-04"],
        *["10:30 AM · Mar 4, 2024", "Mon Mar 04 23:59:59 CET 2024", "2024-03-04 10:00 Asia/Tokyo"],
        *["mar, 4 de marzo de 2024", "le 4 mars 2024 à 10:15", "4 марта 2024 г.", "4 Mart 2024"],
        date(2024, 3, 4),
        datetime.datetime(2024, 3, 4, 23, 59),
        datetime.datetime(2024, 3, 4, 23, 59, tzinfo=datetime.UTC),
    ],
)
@pytest.mark.parametrize("order", [None, "dmy", "mdy"])
def test_a_date_that_has_one_reading(cell, order):
    assert read(cell, order=order) == [date(2024, 3, 4)]


@pytest.mark.parametrize("cell", ["3/4/2024", "03.04.2024", "3-4-2024 10:30", "3/4/24 1:05 pm"])
def test_the_order_is_asked_for(cell):
    with pytest.raises(DataError, match="dmy if it is 3 April 2024, or --date-order mdy if it is"):
        read("2024-01-31", "5/5/2024", cell)
    assert read(cell, order="dmy") == [date(2024, 4, 3)]
    assert read(cell, order="mdy") == [date(2024, 3, 4)]


def test_another_cell_can_settle_the_order(capsys):
    assert read("3/4/2024", "13/4/2024")[0] == date(2024, 4, 3)
    assert "read as day, month, year" in capsys.readouterr().err
    assert read("3/4/24", "4/13/24")[0] == date(2024, 3, 4)


def test_a_short_year_may_be_at_either_end():
    with pytest.raises(DataError, match="ymd if it is 13 March 2024"):
        read("24/03/13")
    assert read("24/03/13", "24-Mar-13", order="ymd") == [date(2024, 3, 13)] * 2


def test_mixed_orders_are_refused():
    with pytest.raises(DataError, match=r"row 4, column 'when': '4/15/2024' is not in the order"):
        read("13/4/2024", "14/4/2024", "4/15/2024")
    with pytest.raises(DataError, match="is not in the order month, day, year"):
        read("13/4/2024", order="mdy")


@pytest.mark.parametrize(
    "cell",
    [
        *["yesterday", "4 March", "Mar-24", "May", "3/4", "2024", "5", "31/2/2024", "2024-13-01"],
        *["10:30", "3/4/202", "1900-01-01", "0001-01-01", "########", "9" * 400, "maybe 2024"],
        *["2 months ago", "1-3 March 2024", True, -1],
    ],
)
def test_what_is_no_date_is_named_and_never_dropped(cell):
    with pytest.raises(DataError, match=r"row 3, column 'when': .* is not a date"):
        read("2024-01-31", cell)


@pytest.mark.parametrize("cell", ["May 2024", "2024-05", "5/2024", "2024年5月"])
def test_a_month_alone_does_only_for_months(cell):
    assert read(cell, need_days=False) == [date(2024, 5, 1)]
    with pytest.raises(DataError, match="use --every month"):
        read(cell)


def test_cells_without_a_date():
    assert read("", None, "N/A", float("nan"), "2024-03-04") == [None] * 4 + [date(2024, 3, 4)]
    with pytest.raises(DataError, match="There are no dates in column 'when'"):
        read("", "-")


def test_one_stray_cell_has_no_date():
    assert read("2024-03-04", "soon", "2024-03-04") == [date(2024, 3, 4), None, date(2024, 3, 4)]


def test_a_column_that_a_spreadsheet_half_converted():
    cells = datetime.datetime(2024, 4, 3), "15/03/2024"
    with pytest.raises(DataError, match="Add --date-order dmy to swap them back"):
        read(*cells)
    assert read(*cells, order="dmy") == [date(2024, 3, 4), date(2024, 3, 15)]
    assert read(date(2024, 4, 13), *cells)[1] == date(2024, 4, 3)
    assert read(*cells, "2/3/2024", order="dmy")[0] == date(2024, 4, 3)
