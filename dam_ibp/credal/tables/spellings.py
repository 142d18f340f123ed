"""Matches categories and classes, however they were typed."""

import re
import unicodedata
from collections.abc import Sequence

_WHOLE = re.compile(r"([+-]?\d+)[.,]00?")


def spelling_key(text: str, match_case: bool = False) -> str:
    """Returns a key that ignores letter case, runs of spaces and the `.0` of a whole number."""
    key = " ".join(unicodedata.normalize("NFKC", text).split())
    key = key if match_case else key.casefold()
    return whole[1] if (whole := _WHOLE.fullmatch(key)) else key


class Lookup:
    """Finds a text among `names`: as it is spelt, or else by its `spelling_key`."""

    def __init__(self, names: Sequence[str], match_case: bool = False) -> None:
        self._match_case = match_case
        self._exact = {name: code for code, name in enumerate(names)}
        self._loose = {
            spelling_key(name, match_case): code for name, code in reversed(self._exact.items())
        }

    def find(self, text: str) -> int | None:
        return self._exact.get(text, self._loose.get(spelling_key(text, self._match_case)))
