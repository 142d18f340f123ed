"""The user's own string, under the user's own way of splitting it."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from dam_ibp.verify.perturbations.reductions import Reductions

Split: TypeAlias = Callable[[str], list[str]]

# All the cuts of 16 words, which take a regular expression about a second.
_MAX_CUTS = 2**16


class _Located(NamedTuple):
    """Gap i comes before word i, and the last one ends the text."""

    words: tuple[str, ...]
    gaps: tuple[str, ...]

    def cut(self, kept: Sequence[int], filler: str) -> str:
        """`filler` goes at a cut that has no gap on either side."""
        words, gaps = self
        between = [
            gaps[right] or gaps[left + 1] or filler * (right > left + 1)
            for left, right in itertools.pairwise(kept)
        ]
        parts = (words[at] + gap for at, gap in zip(kept, [*between, gaps[-1]], strict=False))
        return gaps[0] + "".join(parts)


def _locate(text: str, words: Sequence[str]) -> _Located | None:
    """Finds the words as the text writes them, in any letter case."""
    edges = [0]
    for word in words:
        if not (found := re.compile(re.escape(word), re.IGNORECASE).search(text, edges[-1])):
            return None
        edges += found.span()
    pieces = tuple(text[start:end] for start, end in itertools.pairwise([*edges, len(text)]))
    return _Located(pieces[1::2], pieces[::2])


def cut(text: str, words: Sequence[str], kept: Sequence[int], split: Split) -> str | None:
    """A string that splits into exactly the `kept` of a text's words, if one is found.

    It is the text itself with the others cut out, wherever that will do.

    >>> cut("Good, but long.", ["good", ",", "but", "long", "."], [0, 3, 4], lambda text: (
    ...     re.findall(r"\\w+|\\S", text.lower())
    ... ))
    'Good long.'
    """
    wanted, located = [words[at] for at in kept], _locate(text, words)
    candidates = [located.cut(kept, filler) for filler in ("", " ") if located]
    return next((each for each in [*candidates, " ".join(wanted)] if split(each) == wanted), None)


def cuts_cleanly(text: str, split: Split, max_deletions: int | None = None) -> bool:
    """Whether every cut of the string is known to take away just the cut words' own tokens.

    A `split` that truncates, makes n-grams or joins phrases fails this. A phrase may be of any
    length, so nothing short of trying every cut will do, and a text with too many fails too.

    >>> cuts_cleanly("a b c", lambda text: text.split()[:2])
    False
    """
    pieces = [(piece, split(piece)) for piece in text.split()]
    if split(text) != [token for _, tokens in pieces for token in tokens]:
        return False
    # Cuts at the spaces, with those as they are or tidied, and cuts between a piece's tokens.
    finer = [part for piece, tokens in pieces for part in _parts(piece, tokens)]
    ways = {
        _locate(string, [word for word, _ in parts]): [tokens for _, tokens in parts]
        for string, parts in ((text, finer), (text, pieces), (" ".join(text.split()), pieces))
    }
    for located, tokens in ways.items():
        cuts = Reductions.allowed([False] * len(tokens), max_deletions)
        if located is None or cuts.more_than(_MAX_CUTS):
            return False
        for size in cuts.sizes:
            for kept in itertools.combinations(range(len(tokens)), len(tokens) - size):
                if split(located.cut(kept, " ")) != [x for at in kept for x in tokens[at]]:
                    return False
    return True


def _parts(piece: str, tokens: list[str]) -> list[tuple[str, list[str]]]:
    """Each token with its own characters. Where those are unknown, the piece stays whole."""
    located = _locate(piece, tokens)
    if not (tokens and located) or any(map(str.isalnum, "".join(located.gaps))):
        return [(piece, tokens)]
    return [(word, [token]) for word, token in zip(located.words, tokens, strict=True)]
