"""A pair with each distinct word once, as the kernel takes it.

The network cannot tell copies of a word apart, so the kernel only counts them. A text of 1,000
words has about 400 distinct ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.models.dam.rounding import Rounding
from dam_ibp.models.dam.tail import AlignedPair


class MergedPair(NamedTuple):
    pair: AlignedPair
    kinds: np.ndarray  # which word of `pair` stands at each place of the text, NULL first
    rounding: Rounding


def merge(pair: AlignedPair, rounding: Rounding, words: Sequence[str]) -> MergedPair:
    """Keeps the first copy of each of the `words` that can be deleted."""
    numbers: dict[str, int] = {}
    kinds = np.array([0, *(numbers.setdefault(word, len(numbers) + 1) for word in words)])
    firsts = np.unique(kinds, return_index=True)[1]
    scores, staying, *by_word = pair
    distinct = AlignedPair(scores.take(firsts, 1), staying, *(each[firsts] for each in by_word))
    errors = rounding.score_errors.take(firsts, 1)
    return MergedPair(distinct, kinds, rounding._replace(score_errors=errors))
