"""Keeps users' text from running as a formula when a spreadsheet opens our CSV."""

import re
import unicodedata

_NUMBER = re.compile(r"[+-](?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")


def safe_cell(text: str) -> str:
    """Puts an apostrophe before text that could start a formula. Signed numbers stay numbers.

    >>> safe_cell("=1+1"), safe_cell("-1.5")
    ("'=1+1", '-1.5')
    """
    # Spreadsheets skip leading spaces, and some take the full-width signs for these.
    first = unicodedata.normalize("NFKC", text.lstrip()[:1])
    risky = first.startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r", "\n"))
    return f"'{text}" if risky and not _NUMBER.fullmatch(text) else text
