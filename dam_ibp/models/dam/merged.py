"""A pair with each distinct word once, as the kernel takes it.

The network cannot tell copies of a word apart, so the kernel only counts them. A text of 1,000
words has about 400 distinct ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.models.dam.first_pass import FirstPass
from dam_ibp.models.dam.rounding import Rounding
from dam_ibp.models.dam.tail import AlignedPair


class MergedPair(NamedTuple):
    pair: AlignedPair
    kinds: np.ndarray  # which word of `pair` stands at each place of the text
    order: np.ndarray  # the places, with each word's copies together
    starts: np.ndarray  # where each word's begin in that order
    score_errors: np.ndarray
    rounding: Rounding

    def counts(self, marks: np.ndarray, null: int = 1) -> np.ndarray:
        """How many copies of each word `marks` `[texts, places]` has, after so many of NULL."""
        counts = np.full((len(marks), 1 + len(self.starts)), null, np.int32)
        np.add.reduceat(marks[:, self.order], self.starts, 1, np.int32, counts[:, 1:])
        return counts


def merge(first: FirstPass, words: Sequence[str]) -> MergedPair:
    """Keeps NULL, and the first copy of each of the `words` that can be deleted."""
    numbers: dict[str, int] = {}
    kinds = np.array([numbers.setdefault(word, len(numbers) + 1) for word in words], np.intp)
    order = kinds.argsort(kind="stable")
    starts = kinds[order].searchsorted(range(1, len(numbers) + 1))
    firsts = np.concatenate([[0], 1 + order[starts]])
    scores, staying, *by_word = first.pair
    distinct = AlignedPair(scores.take(firsts, 1), staying, *(each[firsts] for each in by_word))
    errors = first.score_errors.take(firsts, 1)
    return MergedPair(distinct, kinds, order, starts, errors, first.rounding)
