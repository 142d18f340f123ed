"""Writes CSV in which a spreadsheet finds no formula, whichever separator it splits at."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

from dam_ibp.files.atomic import replacing

_NUMBER = re.compile(r"[+-](?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")
# All but the tab and the newline, and then the marks that reorder the text after them.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Spreadsheets skip leading spaces, and some take the full-width signs for these.
_FORMULA = r'(?=[ \xa0\u3000"]*+[-=+@\uff0d\uff1d\uff0b\uff20])'


def write_csv(path: str | Path, rows: Iterable[Iterable[object]], delimiter: str = ",") -> None:
    """Writes `rows`, the header first, whole or not at all. None is a blank cell."""
    with replacing(path) as scratch, scratch.open("w", -1, "utf-8", "replace", "") as file:
        usual = csv.writer(file, delimiter=delimiter)
        quoting = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
        for row in rows:
            cells = [safe_cell(c, delimiter) if isinstance(c, str) else c for c in row]
            has_semicolon = any(isinstance(cell, str) and ";" in cell for cell in cells)
            (quoting if has_semicolon else usual).writerow(cells)


def safe_cell(text: str, delimiter: str = ",") -> str:
    """Puts an apostrophe wherever a formula could start, and spells out control characters.

    Quotes are not enough: a spreadsheet that splits at another separator does not see them.

    >>> safe_cell("=1+1"), safe_cell("ok;=1+1"), safe_cell("-1.5")
    ("'=1+1", "ok;'=1+1", '-1.5')
    """
    if text.isalnum() or _NUMBER.fullmatch(text):
        return text
    text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
    others = ",;\t\n".replace(delimiter, "")
    return re.sub(rf"^(?=[\t\n])|(?:^|(?<=[{others}])){_FORMULA}", "'", text)
