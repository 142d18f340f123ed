"""What a linear bound says about the deletions below a node.

The bound on deleting the words D is `constant + sum_D gain`. Only where that is above a threshold
is D still open, and often so few are that they can simply be scored.
"""

import itertools
import math
from typing import NamedTuple


class Open(NamedTuple):
    """What is left open: deleting up to `max_deleted` of `words`, ordered by falling gain."""

    words: list[int]
    max_deleted: int
    closed: float  # a bound on the deletions that this leaves out


def narrow(constant: float, gains: dict[int, float], max_deleted: int, threshold: float) -> Open:
    """Drops the words, and the numbers of words, that no open deletion has.

    >>> narrow(0.5, {1: 0.25, 2: -1.0, 3: -0.5, 4: -0.5}, max_deleted=4, threshold=0)
    Open(words=[1, 3, 4], max_deleted=2, closed=-0.25)
    """
    words = sorted(gains, key=lambda word: -gains[word])
    ranked = [gains[word] for word in words]
    # The greatest bound with so many words, and the greatest with each word.
    by_size = list(itertools.accumulate(ranked[:max_deleted], initial=constant))
    without = max(by_size[:max_deleted])
    by_word = [max(by_size[1:]) if gain > 0 else without + gain for gain in ranked]
    size = max((size for size, bound in enumerate(by_size) if bound > threshold), default=0)
    kept = [word for word, bound in zip(words, by_word, strict=True) if bound > threshold]
    closed = [*by_size[size + 1 :], *(bound for bound in by_word if bound <= threshold)]
    return Open(kept, min(size, len(kept)), max(closed, default=-math.inf))


def open_deletions(
    constant: float, gains: list[float], sizes: range, threshold: float, limit: float
) -> tuple[list[tuple[int, ...]], float] | None:
    """Lists the open deletions of some `sizes`, by index into falling `gains`. Bounds the rest.

    Returns None if that takes more than `limit` steps.

    >>> open_deletions(0.5, [0.25, -0.5, -0.5], range(1, 4), threshold=0, limit=99)
    ([(0,), (0, 1), (0, 2)], 0.0)
    """
    if _surely_more(constant, gains, sizes, threshold, limit):
        return None
    # The most that the words after each one can add.
    rising = (max(gain, 0) for gain in gains[:0:-1])
    hope = list(itertools.accumulate(rising, initial=0.0))[::-1]
    found: list[tuple[int, ...]] = []
    closed, steps = -math.inf, 0
    stack: list[tuple[tuple[int, ...], float]] = [((), constant)]
    while stack:
        chosen, bound = stack.pop()
        for word in range(chosen[-1] + 1 if chosen else 0, len(gains)):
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
