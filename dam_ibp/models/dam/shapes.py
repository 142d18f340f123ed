"""Groups tokenised pairs by their two lengths, so that a forward pass needs no padding."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

# The distinct words in one block, whose activations take about 50 MB.
_BLOCK_WORDS = 4096
# The words in one group: few enough for their activations to stay in a cache.
_GROUP_WORDS = 640


class SameShape(NamedTuple):
    """Pairs of one shape. Their words are indices into the `words` of their block."""

    places: list[int]  # in the input
    reduced: np.ndarray  # the text that loses words, [pairs, words]
    staying: np.ndarray


class Block(NamedTuple):
    """Groups that share the work that is done once for each distinct word."""

    words: list[str]
    groups: list[SameShape]


def blocks(pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> Iterator[Block]:
    """Takes the words of each reduced text and staying text. The longest pairs come first.

    >>> [block] = blocks([(["a"], ["b"]), (["b", "c"], []), (["c"], ["a"])])
    >>> block.words, [(group.places, group.reduced.tolist()) for group in block.groups]
    (['b', 'c', 'a'], [([1], [[0, 1]]), ([0, 2], [[2], [1]])])
    """
    numbers: dict[str, int] = {}
    groups = []

    def numbered(places: list[int], text: int) -> np.ndarray:
        rows = [[numbers.setdefault(w, len(numbers)) for w in pairs[at][text]] for at in places]
        return np.array(rows, np.intp)

    shapes = [(len(reduced), len(staying)) for reduced, staying in pairs]
    order = sorted(range(len(pairs)), key=shapes.__getitem__, reverse=True)
    for shape, alike in itertools.groupby(order, shapes.__getitem__):
        while places := list(itertools.islice(alike, _GROUP_WORDS // (sum(shape) + 2) or 1)):
            groups.append(SameShape(places, numbered(places, 0), numbered(places, 1)))
            if len(numbers) > _BLOCK_WORDS:
                yield Block(list(numbers), groups)
                numbers, groups = {}, []
    if groups:
        yield Block(list(numbers), groups)
