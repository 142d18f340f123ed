"""The user's own string, under the user's own way of splitting it."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

Split: TypeAlias = Callable[[str], list[str]]


def cut(text: str, words: Sequence[str], kept: Sequence[int], split: Split) -> str | None:
    """A string that splits into exactly the `kept` of a text's words, if one is found.

    It is the text itself with the others cut out, wherever that will do.

    >>> cut("Good, but long.", ["good", ",", "but", "long", "."], [0, 3, 4], lambda text: (
    ...     re.findall(r"\\w+|\\S", text.lower())
    ... ))
    'Good long.'
    """
    wanted = [words[at] for at in kept]
    candidates = (*(_cut_out(text, words, kept, gap) for gap in ("", " ")), " ".join(wanted))
    return next((each for each in candidates if each is not None and split(each) == wanted), None)


def _cut_out(text: str, words: Sequence[str], kept: Sequence[int], filler: str) -> str | None:
    """`filler` goes at a cut that has no gap on either side."""
    edges = [0]
    for word in words:
        if not (found := re.compile(re.escape(word), re.IGNORECASE).search(text, edges[-1])):
            return None
        edges += found.span()
    # Gap i comes before word i, and the last one ends the text.
    pieces = [text[start:end] for start, end in itertools.pairwise([*edges, len(text)])]
    gaps, written = pieces[::2], pieces[1::2]
    between = [
        gaps[right] or gaps[left + 1] or filler * (right > left + 1)
        for left, right in itertools.pairwise(kept)
    ]
    parts = (written[at] + gap for at, gap in zip(kept, [*between, gaps[-1]], strict=False))
    return gaps[0] + "".join(parts)


def splits_word_by_word(text: str, split: Split) -> bool:
    """Whether cutting a word from the string only takes that word's own tokens away.

    A `split` that truncates, makes n-grams or joins phrases fails this. A deletion makes new
    neighbours, so every pair of words is tried as well as the whole text.

    >>> splits_word_by_word("a b c", lambda text: text.split()[:2])
    False
    """
    if split is str.split:
        return True
    pieces = text.split()
    alone = {piece: split(piece) for piece in pieces}
    if split(text) != [token for piece in pieces for token in alone[piece]]:
        return False
    pairs = dict.fromkeys(itertools.combinations(pieces, 2))
    return all(
        split(f"{first} {second}") == alone[first] + alone[second] for first, second in pairs
    )
