"""The words of a user's own string, and the string that is left when some are cut out."""

import functools
import itertools
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import regex

_BOUNDARY = regex.compile(r"(?wV1)\b")
# To pair the letters of flags, the library counts back to the start of their run at each one.
_BETWEEN_FLAGS = regex.compile(r"(?:\p{RI}[\p{WB=Extend}\p{WB=Format}\p{WB=ZWJ}]*+){2}\K(?=\p{RI})")
_GAP = regex.compile(r"[\s\p{Cc}\p{Cf}]*")
_WORD_CHARACTER = regex.compile(r"\w")
# A letter of a script that puts no spaces between its words.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Line_Break=Complex_Context}]"
_SPACED_BY_HAND = regex.compile(rf"{_UNSPACED}[\s\u200b]+{_UNSPACED}")


def split(text: str) -> list[str]:
    """Returns the words and the punctuation marks of Unicode's UAX 29.

    >>> split("He doesn't owe $3.50.")
    ['He', "doesn't", 'owe', '$', '3.50', '.']
    """
    return list(_split(text))


@functools.lru_cache(4)
def _split(text: str) -> tuple[str, ...]:
    """A model and its solver each ask about the same text."""
    pieces = (piece for part in _BETWEEN_FLAGS.split(text) for piece in _BOUNDARY.split(part))
    return tuple(p for p in pieces if p != " " and (p.isalnum() or not _GAP.fullmatch(p)))


def located(text: str, units: Iterable[str]) -> list[tuple[int, int]]:
    """Returns the span of each unit. They must be in order, and spelt as the text spells them.

    >>> located("to be, to go", ["to", ",", "to"])
    [(0, 2), (5, 6), (7, 9)]
    """
    spans, end = [], 0
    for unit in units:
        end = text.index(unit, end) + len(unit)
        spans.append((end - len(unit), end))
    return spans


def has_unsplit_words(text: str, tokens: Sequence[str]) -> bool:
    """Whether one of a text's tokens may be several words of a script such as Chinese or Thai.

    If the text has spaces between such letters, only a token with four in a row is in doubt.

    >>> [has_unsplit_words(text, text.split()) for text in ("我很好", "我们 很 好")]
    [True, False]
    """
    if text.isascii():
        return False
    run = regex.compile(_UNSPACED + ("{4}" if _SPACED_BY_HAND.search(text) else ""))
    return any(run.search(token) and len(split(token)) > 1 for token in tokens)


class Words:
    """A text whose `tokens` know their `spans` in it."""

    def __init__(self, text: str) -> None:
        self.text, self.tokens = text, split(text)

    @functools.cached_property
    def spans(self) -> list[tuple[int, int]]:
        return located(self.text, self.tokens)

    @functools.cached_property
    def _gaps(self) -> list[str]:
        """Gap i comes before token i, and the last one ends the text."""
        edges = [0, *itertools.chain(*self.spans), len(self.text)]
        return [self.text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)]

    def cut(self, keep: Sequence[bool] | np.ndarray) -> str:
        """Cuts out the tokens that are not kept. Nothing else changes but the space at a cut.

        >>> Words("A well-known (old) dog.").cut([1, 1, 0, 1, 1, 1, 1, 0, 1])
        'A well known (old).'
        """
        kept = np.flatnonzero(keep).tolist()
        tokens = [self.tokens[index] for index in kept]
        neighbours = list(itertools.pairwise(kept))
        gaps = [self._gap(*pair) for pair in neighbours]
        text = self._join(tokens, gaps)
        # Three tokens can join where no two would, as in "3" "." "5", and so can a narrow space.
        odd = [gap != " " and b > a + 1 for gap, (a, b) in zip(gaps, neighbours, strict=True)]
        if any(odd) and split(text) != tokens:
            text = self._join(tokens, [" " if o else g for g, o in zip(gaps, odd, strict=True)])
        return text

    def _gap(self, first: int, second: int) -> str:
        """The space between two tokens, once all between them are gone."""
        left, right = self._gaps[first + 1], self._gaps[second]
        if second == first + 1 or "\n" in left:
            return left
        if not left and unicodedata.category(self.tokens[first][0]) in ("Ps", "Pi"):
            return left  # after an opening bracket or quotation mark
        # Punctuation that clung to a deleted word clings to the one before it.
        gap = right or (left if _WORD_CHARACTER.match(self.tokens[second]) else "")
        pair = [self.tokens[first], self.tokens[second]]
        return gap or ("" if split("".join(pair)) == pair else " ")

    def _join(self, tokens: list[str], gaps: list[str]) -> str:
        return self._gaps[0] + "".join(map(str.__add__, tokens, [*gaps, self._gaps[-1]]))
