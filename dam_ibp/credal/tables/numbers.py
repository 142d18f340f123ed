"""Numbers as locales and ledgers spell them."""

import functools
import math
import re

from dam_ibp.credal.tables.notation import Notation

_GROUP_SPACES = " '\u2019\u00a0\u2009\u202f"
_CURRENCIES = "$\u20ac\u00a3\u00a5\u20b9"


def _spelling(decimal: str, group: str) -> re.Pattern[str]:
    mark = f"[{group}{_GROUP_SPACES}]"
    # Groups of two before the last are the Indian way: 12,34,567.
    whole = rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+{mark}\d{{3}}|\d+"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+-]?(?:{digits})(?:[eE][+-]?\d+)?", re.ASCII)


_SPELLINGS = {"point": _spelling(".", ","), "comma": _spelling(",", ".")}
_TO_PYTHON = {
    "point": str.maketrans("", "", "," + _GROUP_SPACES),
    "comma": str.maketrans(",", ".", "." + _GROUP_SPACES),
}
_AMOUNT = re.compile(rf"([+-]?)[{_CURRENCIES}]\s?(.+)|()(.+?)\s?[{_CURRENCIES}]")
_PERCENT = re.compile(r"(.+?)\s?%|%(.+)")
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}
# Ledgers write -5 as (5) or 5-.
_DEBIT = re.compile(r"\((.+)\)|(.+)-")


def is_percentage(text: str) -> bool:
    return "%" in text or "\N{FULLWIDTH PERCENT SIGN}" in text


@functools.lru_cache(maxsize=1 << 16)
def _readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that it fits.

    >>> _readings("1,234"), _readings("12,5 %")
    ({'point': 1234.0, 'comma': 1.234}, {'comma': 0.125})
    """
    text = text.strip().translate(_TO_ASCII)
    if debit := _DEBIT.fullmatch(text):
        text = f"-{debit[1] or debit[2]}"
    if percent := _PERCENT.fullmatch(text):
        text = f"{percent[1] or percent[2]}e-2"
    elif amount := _AMOUNT.fullmatch(text):
        text = "".join(part for part in amount.groups() if part)
    values = {
        mark: float(text.translate(_TO_PYTHON[mark]))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(text)
    }
    return {mark: value for mark, value in values.items() if math.isfinite(value)}


NUMBERS = Notation(
    "number",
    "--decimal",
    {"point": "a decimal point", "comma": "a decimal comma"},
    _readings,
    "{:g}".format,
)
