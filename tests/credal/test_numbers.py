import datetime

import pytest

from dam_ibp.credal.tables.dates import DATES
from dam_ibp.credal.tables.numbers import NUMBERS
from dam_ibp.files.errors import InputError


def settle(*cells, notation=NUMBERS, assumed=None):
    lines = {cell: line for line, cell in enumerate(cells, 2)}
    return notation.settle(lines, assumed, source="t.csv", column="price")


@pytest.mark.parametrize(
    "text",
    [
        *("-1234567.5", "-1234567,5", "-1,234,567.5", "-1.234.567,5", "-12,34,567.5"),
        *("-1 234 567,5", "-1\u202f234\u202f567,5", "-1'234'567.5", "\u22121234567.5"),
        *("-1.2345675e6", "-1,2345675E+06", "(1,234,567.50)", "1234567,5-"),
        *("-$1,234,567.50", "-1.234.567,50 €", "-\uff11234567\uff0e5"),
    ],
)
def test_spellings_of_one_number(text):
    assert list(NUMBERS.readings(text).values()) == [-1234567.5]


@pytest.mark.parametrize("text", ["45.3%", "45,3 %", "45,3\u00a0%", "%45,3", "+45.30\uff05"])
def test_a_percentage_is_the_very_share_that_a_workbook_stores(text):
    assert list(NUMBERS.readings(text).values()) == [0.453]


@pytest.mark.parametrize(
    "text",
    ["", "-", "nan", "inf", "1e999", "1_0", "10²", "1,2,3", "12,34.567,8", "2024-05-01", "5%%"],
)
def test_what_is_not_a_number(text):
    assert not NUMBERS.readings(text)


@pytest.mark.parametrize(
    "text",
    [
        *("2024-05-31", "2024/5/31", "2024.05.31", "2024-05-31T00:00:00Z", "2024-05-31 00:00"),
        *("2024-05-31T02:00:00.000+02:00", "31/05/2024", "5/31/24", "31.5.2024", "31. 5. 2024"),
        *("31.05.24", "31-05-2024", "5/31/2024 12:00 AM", "31-May-24", "31MAY2024", "31 May 2024"),
        *("May 31, 2024", "Friday, May 31st, 2024", "Fri, 31 May 2024 00:00:00 GMT"),
    ],
)
def test_spellings_of_one_date(text):
    days = (datetime.date(2024, 5, 31) - datetime.date(1970, 1, 1)).days
    assert set(DATES.readings(text).values()) == {days}


def test_times_months_and_short_years():
    assert DATES.readings("1970-01-02 06:00")["dmy"] == 1.25
    assert DATES.readings("Feb 1970") == DATES.readings("1970-02") == {"dmy": 31, "mdy": 31}
    assert DATES.readings("1/1/69")["dmy"] == -365
    assert DATES.readings("1/1/68") == DATES.readings("2068-01-01")


@pytest.mark.parametrize(
    "text", ["May", "May 31", "Monday", "2024", "1.2.10", "10-20", "13/13/2024", "2024-02-30"]
)
def test_what_is_not_a_date(text):
    assert not DATES.readings(text)


def test_one_cell_settles_its_column():
    assert settle("1,234", "0,500") == settle("1.234", "1.000.000", assumed="point") == "comma"
    assert settle("1,234", "2.5") == "point"
    assert settle("01/02/2024", "01/13/2024", notation=DATES) == "mdy"


def test_an_ambiguous_column_needs_evidence_from_outside():
    with pytest.raises(InputError, match=r'line 3: "1.234" .* may mean 1.234 or 1234. .*--decimal'):
        settle("12", "1.234")
    with pytest.raises(InputError, match=r"2 January 2024 or 1 February 2024. Give --date_order"):
        settle("01/01/2024", "01/02/2024", notation=DATES)
    assert settle("12", "1.234", assumed="comma") == "comma"
    assert NUMBERS.evidence(["0,5", "0,5", "0,6", "1.234", "text"]) == {"comma": 2}


def test_a_column_may_not_mix_the_conventions():
    with pytest.raises(InputError, match=r't.csv, line 3: "2,5" .* "1.5" on line 2'):
        settle("1.5", "2,5")
