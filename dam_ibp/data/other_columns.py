"""Columns that would go unread, and that the user probably meant to be read."""

import re
from collections.abc import Callable, Mapping, Sequence

from dam_ibp.data.label_names import NLI_LABELS, classes_of
from dam_ibp.files.grid import fold

_LABEL = re.compile(r"label|gold|class|judge?ment|sentiment|polarity|target|relation$|^y$")
_HALF_OF_A_PAIR = re.compile(
    r"(?:question|query|claim|evidence|context|passage|paragraph|document|answer|prompt|response)"
    r"(?:text|\d)?|(?:text|sentence)(?:pair|\d)|(?:second|other)(?:text|sentence)"
)
_ASIDE = re.compile(r"note|comment|remark|title|name|author|source|url|location|address|date|time")
_WORD = re.compile(r"[^\W\d_]{2,12}")

Columns = Mapping[str, Sequence[str]]
"""The first cells of each unused column, by its name."""


def labels(columns: Columns, is_label: Callable[[str], bool]) -> str | None:
    """The column that seems to hold labels, by its cells or else by its name."""
    by_cells = (name for name, cells in columns.items() if _mostly(is_label, cells))
    by_name = (name for name in columns if _LABEL.search(fold(name)))
    return next(by_cells, None) or next(by_name, None)


def second_text(columns: Columns, classes: Sequence[str]) -> str | None:
    """The column that may be the other half of a pair, for a model with these `classes`."""
    judges_pairs = bool(classes_of(NLI_LABELS[0], classes))
    for name, cells in columns.items():
        if _HALF_OF_A_PAIR.fullmatch(key := fold(name)):
            return name
        if _mostly(_is_sentence, cells) and (judges_pairs or not _ASIDE.search(key)):
            return name
    return None


def _is_sentence(cell: str) -> bool:
    is_words = len(_WORD.findall(cell)) >= 3 and (" " in cell or not cell.isascii())
    return is_words and not cell.startswith(("[", "{"))


def _mostly(holds: Callable[[str], bool], cells: Sequence[str]) -> bool:
    return sum(holds(cell[:200]) for cell in cells) > len(cells) / 2
