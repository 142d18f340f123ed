"""What every table format is reduced to, and how the header is found in it."""

import collections
import datetime
import json
import logging
import math
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dam_ibp.files.errors import InputError, error_at

MAX_COLUMNS = 10_000
HEAD_ROWS = 100
_LONGEST_NAME = 1000  # Normalising a run of accents takes quadratic time.

_logger = logging.getLogger(__name__)

Record = tuple[int, list[str] | InputError]
"""A line number, and either the stripped cells that start there or why they cannot be read."""


class Grid(NamedTuple):
    """An opened file: its header, and a function that reads the records below it afresh."""

    header: list[str]
    records: Callable[[Collection[int]], Iterator[Record]]  # takes the columns that are used
    decimal: str | None = "point"  # the decimal mark, if the format implies one
    bulky: Collection[int] = ()  # columns that are costly even to glance at


def fold(name: str) -> str:
    """Returns a key that ignores letter case, spaces and underscores.

    >>> fold(" Gold Label") == fold("gold_label")
    True
    """
    if not name.isascii() and len(name) <= _LONGEST_NAME:
        visible = "".join(c for c in name if unicodedata.category(c) != "Cf")
        name = unicodedata.normalize("NFKC", visible)
    return "".join(name.casefold().replace("_", " ").split())


def as_cell(value: object) -> str:
    """Spells a typed value from JSON, Parquet or a workbook as a CSV file would."""
    match value:
        case str():
            return value.strip()
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() if math.isnan(value):
            return ""
        case float() if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
        case bytes():
            return value.decode("utf-8", "surrogateescape").strip()
        case datetime.datetime() if value.time() == datetime.time():
            return value.date().isoformat()
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def width(cells: Sequence[str]) -> int:
    """Counts the cells up to the last that is not blank."""
    count = len(cells)
    while count and not cells[count - 1]:
        count -= 1
    return count


def check_width(path: Path, line: int | None, count: int) -> None:
    if count > MAX_COLUMNS:
        raise error_at(path, line, f"has {count:,} columns, and the limit is {MAX_COLUMNS:,}.")


def count_expected(cells: Sequence[str], expected: Collection[str]) -> int:
    """Counts the folded names in `expected` that `cells` holds."""
    longest = 4 * max(map(len, expected), default=0)
    return len({fold(cell) for cell in set(cells) if 0 < len(cell) <= longest} & {*expected})


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """Returns the index of the header among a file's first rows, none of them blank.

    It is the first row that has an `expected` name, is no comment, and is as wide as the table,
    which a title is not. If no row is all three, they count in that order.
    """
    widths = collections.Counter(map(width, rows))
    usual = max(widths, key=lambda count: (count > 1, widths[count], count))
    ranks = []
    for row in rows:
        named = count_expected(row, expected)
        ranks.append((named > 0, not row[0].startswith("# "), width(row) >= usual or named > 1))
    return ranks.index(max(ranks))


def check_title(path: Path, line: int, title: Sequence[Sequence[str]], header: list[str]) -> None:
    """Makes sure that the rows above the header are not data, and says that they are left out."""
    full = sum(sum(map(bool, row)) >= width(header) and row[0][:1] != "#" for row in title)
    if full > (1 if width(header) > 2 else 3):
        cause = "this looks like the header, but has rows of data above it. Move it to the top."
        raise error_at(path, line, cause)
    if title:
        _logger.info("%s: the header is on line %d; the text above it is left out.", path, line)
