"""Dates in their usual spellings, with or without a time, as days since 1 January 1970."""

import datetime
import functools
import re

from dateutil import parser

from dam_ibp.credal.tables.notation import Notation

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_DAY = datetime.timedelta(days=1)

# dateutil makes a date of almost anything, even of "May" or "1.2.3", so the shape is checked first.
_TIME = r"(?:(?:T|,? +(?:at )?)\d\d?:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"[12]\d{{3}}(?:-\d\d|([-/.])\d\d?\1\d\d?{_TIME})")
_YEAR_LAST = re.compile(
    rf"(?=\d\d?[-/]|\d\d\.\d\d|.*\.\d{{4}})(\d\d?)([-/.])(\d\d?)\2(?:\d\d|[12]\d{{3}}){_TIME}"
)
_SPACED_DOTS = re.compile(r"^(\d\d?)\. (\d\d?)\. ")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_NUMBER = r"\d\d?(?:st|nd|rd|th|\.)?"
_MONTH_NAMED = re.compile(
    rf"(?:[a-z]+,? )?(?:(?:{_DAY_NUMBER}[-/ ]?{_MONTH}|{_MONTH}[-/ ]{_DAY_NUMBER}(?!\d)),?[-/ ]?"
    rf"(?:\d\d|[12]\d{{3}})|{_MONTH}[- ][12]\d{{3}}|[12]\d{{3}}[- ]{_MONTH}[- ]\d\d?){_TIME}",
    re.IGNORECASE,
)


class _FixedCentury(parser.parserinfo):
    """Years 69 to 99 are of the 1900s, as in POSIX. dateutil's own rule moves with today's date."""

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if year > 99 or century_specified else year + (1900 if year > 68 else 2000)


_PARSER = parser.parser(_FixedCentury())


@functools.lru_cache(maxsize=1 << 16)
def _readings(text: str) -> dict[str, float]:
    """The value of `text` under each order of day and month that it fits.

    >>> _readings("02/01/1970"), _readings("13/01/70")
    ({'dmy': 1.0, 'mdy': 31.0}, {'dmy': 12.0})
    """
    text = _SPACED_DOTS.sub(r"\1.\2.", " ".join(text.split()))
    if numbers := _YEAR_LAST.fullmatch(text):
        months = {"dmy": int(numbers[3]), "mdy": int(numbers[1])}
        days = {order: _days(text, order == "dmy") for order in months if months[order] <= 12}
    elif _YEAR_FIRST.fullmatch(text) or _MONTH_NAMED.fullmatch(text):
        days = dict.fromkeys(("dmy", "mdy"), _days(text, day_first=False))
    else:
        return {}
    return {order: value for order, value in days.items() if value is not None}


def _days(text: str, day_first: bool) -> float | None:
    try:
        # A time with no offset is taken as UTC, so that the machine's own zone has no say.
        moment = _PARSER.parse(
            text, _EPOCH, dayfirst=day_first, tzinfos=lambda _, shift: shift or 0
        )
        return (moment - _EPOCH) / _DAY
    except (ValueError, OverflowError):
        return None


DATES = Notation(
    "date",
    "--date_order",
    {"dmy": "the day first", "mdy": "the month first"},
    _readings,
    lambda days: f"{_EPOCH + days * _DAY:%d %B %Y}".lstrip("0"),
)
