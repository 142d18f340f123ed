"""What a linear bound says about the deletions below a node.

The bound on deleting the words D is `constant + sum_D gain`. Only where that is above a threshold
is D still open, and often so few are that they can simply be scored.
"""

import bisect
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple


class Open(NamedTuple):
    """What is left open: deleting some `sizes` of `words`, which are ordered by falling gain."""

    words: list[int]
    sizes: range
    closed: float  # a bound on the deletions that this leaves out


def narrow(constant: float, gains: dict[int, float], sizes: range, threshold: float) -> Open:
    """Drops the words, and the numbers of words, that no open deletion has.

    >>> narrow(0.5, {1: 0.25, 2: -1.0, 3: -0.5, 4: -0.5}, range(1, 5), threshold=0)
    Open(words=[1, 3, 4], sizes=range(1, 3), closed=-0.25)
    """
    words = sorted(gains, key=gains.__getitem__, reverse=True)
    ranked = [gains[word] for word in words]
    # The greatest bound with so many words.
    by_size = list(itertools.accumulate(ranked[: sizes.stop - 1], initial=constant))
    best = max(by_size[sizes.start :], default=-math.inf)
    if best <= threshold:
        return Open([], range(1, 1), best)
    # The greatest bound with each word: the others are at best the greatest of one word fewer.
    others = max(by_size[sizes.start - 1 : -1])
    count = bisect.bisect_left(ranked, True, key=lambda gain: others + gain <= threshold)
    kept, by_word = words[:count], [others + gain for gain in ranked[count : count + 1]]
    bounds = by_size[sizes.start :]
    left = [size for size, bound in enumerate(bounds, sizes.start) if bound > threshold]
    closed = (bound for bound in bounds + by_word if bound <= threshold)
    return Open(kept, range(left[0], min(left[-1], len(kept)) + 1), max(closed, default=-math.inf))


def open_deletions(
    constant: float,
    gains: list[float],
    sizes: range,
    threshold: float,
    limit: float,
    kinds: Sequence[object],
) -> tuple[list[tuple[int, ...]], float] | None:
    """Lists the open deletions of some `sizes`, by index into falling `gains`. Bounds the rest.

    Words of one kind are interchangeable, so a deletion takes the first of those that stand
    together. Returns None if the list takes more than `limit` steps.

    >>> open_deletions(0.5, [0.25, -0.5, -0.5], range(1, 4), threshold=0, limit=99, kinds="abc")
    ([(0,), (0, 1), (0, 2)], 0.0)
    >>> open_deletions(0.5, [0.25, -0.5, -0.5], range(1, 4), threshold=0, limit=99, kinds="abb")
    ([(0,), (0, 1)], 0.0)
    """
    if _surely_more(constant, gains, sizes, threshold, limit):
        return None
    # The most that the words after each one can add.
    rising = (max(gain, 0) for gain in gains[:0:-1])
    hope = list(itertools.accumulate(rising, initial=0.0))[::-1]
    # Where the next word of another kind is.
    unlike = [0] * len(gains)
    for word in reversed(range(len(gains))):
        is_copied = word + 1 < len(gains) and kinds[word + 1] == kinds[word]
        unlike[word] = unlike[word + 1] if is_copied else word + 1
    found: list[tuple[int, ...]] = []
    closed, steps = -math.inf, 0
    stack: list[tuple[tuple[int, ...], float]] = [((), constant)]
    while stack:
        chosen, bound = stack.pop()
        word = chosen[-1] + 1 if chosen else 0
        while word < len(gains):
            deletion, total = (*chosen, word), bound + gains[word]
            if total + hope[word] <= threshold:  # and so for every later word
                closed = max(closed, total + hope[word])
                break
            if (steps := steps + 1) > limit:
                return None
            if total <= threshold:
                closed = max(closed, total)
            elif len(deletion) in sizes:
                found.append(deletion)
            if len(deletion) < sizes[-1]:
                stack.append((deletion, total))
            word = unlike[word]
    return found, closed


def _surely_more(
    constant: float, gains: list[float], sizes: range, threshold: float, limit: float
) -> bool:
    """If the worst few of the first words are open, so is every choice of as many of them."""
    for size in sizes[:4]:
        words = next((n for n in range(size, len(gains) + 1) if math.comb(n, size) > limit), 0)
        if words and constant + sum(gains[words - size : words]) > threshold:
            return True
    return False
