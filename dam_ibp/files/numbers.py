"""Numbers as locales spell them, read a column at a time: `1,234` means nothing alone."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from dam_ibp.files.errors import error_at

_GROUP_SPACES = " '\u2019\u00a0\u2009\u202f"
_CURRENCIES = "$\u20ac\u00a3\u00a5\u20b9"


def _spelling(decimal: str, group: str) -> re.Pattern[str]:
    mark = f"[{group}{_GROUP_SPACES}]"
    # Groups of two before the last are the Indian way: 12,34,567.
    whole = rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+{mark}\d{{3}}|\d+"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+-]?(?:{digits})(?:[eE][+-]?\d+)?", re.ASCII)


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("", "", "," + _GROUP_SPACES),
    ",": str.maketrans(",", ".", "." + _GROUP_SPACES),
}
_AMOUNT = re.compile(rf"([+-]?)[{_CURRENCIES}]\s?(.+)|()(.+?)\s?[{_CURRENCIES}]")
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}
# Ledgers write -5 as (5) or 5-.
_DEBIT = re.compile(r"\((.+)\)|(.+)-")
_NAMES = {".": "a decimal point", ",": "a decimal comma"}


def is_number(text: str) -> bool:
    """Whether `text` is a finite number with one decimal mark or the other."""
    return bool(_readings(text))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Returns the decimal mark that the cells show, or None if they show neither or both.

    Give it all the numeric columns of a table to settle one that is ambiguous alone.
    """
    marks = {mark for cell in set(cells) if len(found := _readings(cell)) == 1 for mark in found}
    return marks.pop() if len(marks) == 1 else None


def parse_numbers(
    cells: Sequence[str],
    lines: Sequence[int],
    *,
    source: str | Path,
    column: str,
    decimal: str | None = None,
) -> list[float]:
    """Reads a column of numbers. A blank cell gives NaN.

    Args:
        cells: The column's text.
        lines: The line of each cell, for messages, as are `source` and `column`.
        decimal: The mark to assume when the column itself does not show one: what other columns
            show (`decimal_mark`), or else `Table.decimal`.

    Raises:
        InputError: A cell is not a number, the column mixes the marks, or it is ambiguous.
    """
    first_lines: dict[str, int] = {}
    for cell, line in zip(cells, lines, strict=True):
        first_lines.setdefault(cell, line)
    readings = {cell: _readings(cell) for cell in first_lines if cell}

    def fail(cell: str, cause: str) -> Exception:
        return error_at(source, first_lines[cell], f'"{cell[:40]}" in column "{column}" {cause}')

    shown: dict[str, str] = {}
    for cell, found in readings.items():
        if not found:
            raise fail(cell, "is not a number.")
        if len(found) == 1:
            shown.setdefault(next(iter(found)), cell)
    if len(shown) > 1:
        (mark, first), (_, second) = shown.items()
        other = f'"{first}" on line {first_lines[first]}'
        raise fail(second, f"does not go with {other}, which implies {_NAMES[mark]}.")
    settled = next(iter(shown), decimal)
    if settled is None:
        for cell, found in readings.items():
            if found["."] != found[","]:
                either = " or ".join(f"{value:g}" for value in sorted(found.values()))
                fix = "Save the column without thousands separators, or with four decimals."
                raise fail(cell, f"may mean {either}. {fix}")
    return [readings[cell][settled or "."] if cell else math.nan for cell in cells]


def _readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that it fits."""
    text = text.strip().translate(_TO_ASCII)
    if debit := _DEBIT.fullmatch(text):
        text = f"-{debit[1] or debit[2]}"
    if amount := _AMOUNT.fullmatch(text):
        text = "".join(part for part in amount.groups() if part)
    values = {
        mark: float(text.translate(_TO_PYTHON[mark]))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(text)
    }
    return {mark: value for mark, value in values.items() if math.isfinite(value)}
