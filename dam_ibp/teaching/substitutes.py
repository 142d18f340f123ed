"""Which words can stand in a word's place, by the training texts and the word vectors.

The nearest vectors alone are mostly other forms of the same word, which teach nothing. Words that
also have the same neighbours are of the same kind: red and blue, sits and stands, two and three.
And where a hypothesis puts one word for another, that is often a wider term or an opposite.
"""

import collections
import re
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from dam_ibp.data.vectors import WordVectors

_MAX_WORDS = 12_000
_CHOICES = 12
_NEIGHBOUR_WEIGHT = 1.0
_EXCHANGE_WEIGHT = 2.0
# A rare word is often a typo, or near only by a piece that it shares. Common ones come first.
_COUNT_WEIGHT, _COMMON = 0.05, 30
# Added to each word's count, so that one meeting of two rare words says little.
_SMOOTHING = 20
_MIN_STEM = 3
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ies|es|ed|e|s|y)$")

Tokens = Sequence[str]


class SimilarWords:
    """Takes sentences, and pairs of them, as lower-case tokens.

    Attributes:
        words: those that have substitutes, the commonest first.
    """

    def __init__(
        self,
        sentences: Sequence[Tokens],
        pairs: Sequence[tuple[Tokens, Tokens]],
        vectors: WordVectors,
    ) -> None:
        counts = collections.Counter(t for tokens in sentences for t in tokens if t.isalnum())
        self.words = [word for word, _ in counts.most_common(_MAX_WORDS)]
        self._numbers = {word: number for number, word in enumerate(self.words)}
        self._bonus = _COUNT_WEIGHT * np.log([min(counts[word], _COMMON) for word in self.words])
        self._vectors = vectors.lookup(self.words).astype(np.float64)
        self._neighbours = self._count_neighbours(sentences)
        self._exchanges = self._count_exchanges(pairs)
        self._found: dict[str, list[str]] = {}

    def of(self, word: str) -> list[str]:
        """The best first. There are none for punctuation, or for the rarest words."""
        if word not in self._found:
            self._found[word] = self._find(word) if word in self._numbers else []
        return self._found[word]

    def _find(self, word: str) -> list[str]:
        number = self._numbers[word]
        scores = self._bonus + self._vectors @ self._vectors[number]
        scores += _NEIGHBOUR_WEIGHT * (self._neighbours @ self._neighbours[number].toarray()[0])
        scores += _EXCHANGE_WEIGHT * self._exchanges[number].toarray()[0]
        # Rounded, so that another processor makes the same edits.
        best = np.argsort(-scores.round(6), kind="stable")[: 2 * _CHOICES]
        return [self.words[at] for at in best if not _same_stem(word, self.words[at])][:_CHOICES]

    def _count_neighbours(self, sentences: Sequence[Tokens]) -> sparse.csr_matrix:
        """For each word, how much likelier than chance each word is before it, and after it."""
        other = len(self.words)  # the edges of a sentence, punctuation and rare words
        stream = np.array(
            [self._numbers.get(token, other) for tokens in sentences for token in ("", *tokens, "")]
        )
        follows = sparse.csr_matrix(
            (np.ones(len(stream) - 1), (stream[:-1], stream[1:])), (other + 1, other + 1)
        )
        counts = sparse.hstack([follows.T, follows]).tocoo()
        by_word, by_place = (np.asarray(counts.sum(axis)).ravel() for axis in (1, 0))
        chance = by_word[counts.row] * by_place[counts.col] / by_word.sum()
        counts.data = np.log1p(counts.data) * (counts.data > chance)
        return normalize(counts.tocsr())[:other]

    def _count_exchanges(self, pairs: Sequence[tuple[Tokens, Tokens]]) -> sparse.csr_matrix:
        """As a cosine, how often a pair's second text drops one word and brings in another."""
        gone = self._marks(set(first).difference(second) for first, second in pairs)
        new = self._marks(set(second).difference(first) for first, second in pairs)
        return sparse.csr_matrix(gone.T @ new)

    def _marks(self, bags: Iterable[set[str]]) -> sparse.csr_matrix:
        rows = [sorted(self._numbers[w] for w in bag if w in self._numbers) for bag in bags]
        columns = np.array([number for row in rows for number in row], int)
        counts = np.bincount(columns, minlength=len(self.words)) + _SMOOTHING
        starts = np.cumsum([0, *map(len, rows)])
        shape = (len(rows), len(self.words))
        return sparse.csr_matrix((counts[columns] ** -0.5, columns, starts), shape)


def _same_stem(word: str, other: str) -> bool:
    """Whether one word starts with the other, once an English ending is set aside.

    >>> _same_stem("wine", "wineglass"), _same_stem("riding", "rides"), _same_stem("in", "inside")
    (True, True, False)
    """
    stem, longer = sorted((_ENDING.sub("", word), _ENDING.sub("", other)), key=len)
    return stem == longer or (len(stem) >= _MIN_STEM and longer.startswith(stem))
