"""The patterns that have weights: words, runs of letters within a word, and pairs of words."""

import collections
import functools
import itertools
import re
from collections.abc import Container, Iterable, Iterator, Sequence

import numpy as np

from dam_ibp.models.ngram.spelling import words_of

SHORTEST_RUN, LONGEST_RUN, LONGEST_WORD = 3, 5, 30

_WORD = rf"[^\s\ud800-\udfff]{{1,{LONGEST_WORD}}}"
_PATTERN = re.compile(rf" {_WORD} (?:{_WORD} )?|(?=.{{{SHORTEST_RUN},{LONGEST_RUN}}}\Z) ?{_WORD} ?")
_REMEMBERED_WORDS = 1 << 16


def within(word: str) -> Iterator[str]:
    """The patterns of one word. A space marks its start and its end.

    >>> list(within("good"))
    [' go', 'goo', 'ood', 'od ', ' goo', 'good', 'ood ', ' good', 'good ', ' good ']
    """
    spaced = f" {word} "
    for size in range(SHORTEST_RUN, LONGEST_RUN + 1):
        yield from (spaced[at : at + size] for at in range(len(spaced) - size + 1))
    if len(spaced) > LONGEST_RUN and len(word) <= LONGEST_WORD:
        yield spaced


def pairs(words: Sequence[str]) -> list[str]:
    return [f" {first} {second} " for first, second in itertools.pairwise(words)]


class Patterns:
    """Pattern i has row i + 1 of a table of weights. Row 0 stands for no pattern, and is zero.

    Raises:
        ValueError: for a string that `rows_of` would not find wherever it occurs in a spelling.
    """

    def __init__(self, strings: Sequence[str]) -> None:
        self.strings = strings
        self._rows = dict(zip(strings, itertools.count(1), strict=False))
        in_order = all(len(one) <= len(other) for one, other in itertools.pairwise(strings))
        if not (in_order and len(self._rows) == len(strings)):
            raise ValueError("its patterns are repeated, or out of order")
        if not all(map(_PATTERN.fullmatch, strings)):
            raise ValueError("it has a pattern that is no word, run of letters or pair of words")
        self._rows_within = functools.lru_cache(_REMEMBERED_WORDS)(self._within)

    @classmethod
    def commonest(
        cls,
        texts: Iterable[Sequence[str]],
        min_count: int,
        min_pair_count: int,
        limit: int,
        runs: bool = True,
        unpaired: Container[str] = (),
    ) -> "Patterns":
        """Takes the words of each text. A `min_pair_count` of 0 leaves the pairs out.

        Args:
            runs: whether runs of letters are patterns too.
            unpaired: words that are part of no pair.
        """
        words, paired = collections.Counter[str](), collections.Counter[tuple[str, str]]()
        for text in texts:
            words.update(text)
            paired.update(itertools.pairwise(text) if min_pair_count else ())
        counts = collections.defaultdict[str, float](float)
        for word, count in words.items():
            for pattern in within(word) if runs else [f" {word} "][: len(word) <= LONGEST_WORD]:
                counts[pattern] += count / min_count
        for pair, count in paired.items():
            if count >= min_pair_count and all(
                len(word) <= LONGEST_WORD and word not in unpaired for word in pair
            ):
                counts[pairs(pair)[0]] = count / min_pair_count
        common = (pattern for pattern, count in counts.items() if count > 1 - 1e-9)
        chosen = sorted(common, key=counts.__getitem__, reverse=True)[:limit]
        return cls(sorted(chosen, key=lambda pattern: (len(pattern), pattern)))

    def rows_of(self, text: str) -> np.ndarray:
        """A row for each occurrence of a pattern in the text, and some zeros."""
        words = words_of(text)
        paired = np.fromiter(map(self._rows.get, pairs(words), itertools.repeat(0)), np.int32)
        return np.frombuffer(b"".join([*map(self._rows_within, words), paired.tobytes()]), np.int32)

    def _within(self, word: str) -> bytes:
        return np.fromiter(filter(None, map(self._rows.get, within(word))), np.int32).tobytes()
