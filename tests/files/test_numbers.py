import math

import pytest

from dam_ibp.files.errors import InputError
from dam_ibp.files.numbers import decimal_mark, is_number, parse_numbers


def parse(*cells, decimal=None):
    lines = range(2, len(cells) + 2)
    return parse_numbers(cells, lines, source="t.csv", column="price", decimal=decimal)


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
    assert parse(text) == [-1234567.5]


@pytest.mark.parametrize(
    "text", ["", "-", "nan", "inf", "1e999", "1_0", "10²", "1,2,3", "12,34.567,8", "2024-05-01"]
)
def test_what_is_not_a_number(text):
    assert not is_number(text)


def test_one_cell_settles_its_column():
    assert parse("1,234", "0,500") == [1.234, 0.5]
    assert parse("1,234", "2.5") == [1234, 2.5]
    assert parse("1.234", "1.000.000", decimal=".") == [1234, 1e6]


def test_an_ambiguous_column_needs_evidence_from_outside():
    with pytest.raises(InputError, match=r'line 3: "1.234" in column "price" may mean 1.234 or'):
        parse("12", "1.234")
    assert parse("12", "1.234", decimal=decimal_mark(["0,5", "text"])) == [12, 1234]
    assert decimal_mark(["1.234", "7"]) is decimal_mark(["0,5", "0.5"]) is None


def test_errors_name_the_line_and_the_cell():
    with pytest.raises(InputError, match=r'line 3: "2,5" .* "1.5" on line 2'):
        parse("1.5", "2,5")
    with pytest.raises(InputError, match=r't.csv, line 4: "many" .* is not a number'):
        parse("1", "", "many")


def test_blank_is_missing():
    assert math.isnan(parse("1", "")[1])
