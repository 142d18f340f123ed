"""Keeps users' text from driving a terminal, or reordering a page."""

import unicodedata

_UNSAFE_CATEGORIES = ("Cc", "Cf", "Cs", "Zl", "Zp")
# Persian, Indic scripts and emoji need the two joiners, which move no text.
_JOINERS = "\u200c\u200d"


def plain(text: str) -> str:
    r"""Spells out the characters that would move the cursor, reorder text or hide it.

    >>> print(plain("caf\u00e9\x1b[2J"))
    café\x1b[2J
    """
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in _UNSAFE_CATEGORIES and c not in _JOINERS else c
        for c in text
    )
