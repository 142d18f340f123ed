"""Keeps users' text from running as a formula when a spreadsheet opens our CSV."""

import re
import unicodedata

_NUMBER = re.compile(r"[+-](?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")
# All but the tab and the newline, and then the marks that reorder the text after them.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def safe_cell(text: str) -> str:
    """Puts an apostrophe before text that could start a formula. Signed numbers stay numbers.

    Characters that a terminal would obey are spelt out.

    >>> safe_cell("=1+1"), safe_cell("-1.5")
    ("'=1+1", '-1.5')
    """
    text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
    # Spreadsheets skip leading spaces, and some take the full-width signs for these.
    first = unicodedata.normalize("NFKC", text.lstrip()[:1])
    risky = first.startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\n"))
    return f"'{text}" if risky and not _NUMBER.fullmatch(text) else text
