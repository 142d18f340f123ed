"""All the patterns in one Aho-Corasick automaton, which reads the bytes of a spelling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SPACE = 0  # its symbol
START = 1  # the state after a space


class Automaton(NamedTuple):
    """A state is the longest end of the text so far that some pattern begins with.

    A space after a space leaves the state as it is, and ends no pattern a second time.

    Attributes:
        symbols: each byte's column of `moves`. The bytes that are in no pattern share one.
        moves: the next state, `[states, symbols]`.
        rows: for each state, the row of the longest pattern that ends there.
        shorter: for each row, that of the longest other pattern that it ends with.
    """

    symbols: np.ndarray
    moves: np.ndarray
    rows: np.ndarray
    shorter: np.ndarray

    @classmethod
    def of(cls, patterns: Sequence[str]) -> "Automaton":
        text, starts = joined([" ", *patterns])
        lengths, used = np.diff(starts), np.setdiff1d(text, [ord(" ")])
        symbols = np.full(256, len(used) + 1, np.uint8)
        symbols[ord(" ")], symbols[used] = SPACE, np.arange(1, len(used) + 1)
        width, read = len(used) + 2, symbols[text]

        # The trie, one depth at a time: each new state is its parent * width + its symbol.
        ends, depths, count = np.zeros(len(lengths), np.int64), [], 1
        for depth in range(lengths.max()):
            longer = np.flatnonzero(lengths > depth)
            steps = ends[longer] * width + read[starts[longer] + depth]
            steps, places = np.unique(steps, return_inverse=True)
            ends[longer], count = count + places, count + len(steps)
            depths.append(steps)

        moves, rows = np.zeros((count, width), np.int32), np.zeros(count, np.int32)
        rows[ends], inherited, first = np.arange(len(ends)), np.zeros(count, np.int32), 1
        for steps in depths:
            new = np.arange(first, first := first + len(steps))
            fallbacks = moves.ravel()[steps]
            moves.ravel()[steps] = new
            moves[new], inherited[new] = moves[fallbacks], rows[fallbacks]
            rows[new] = np.where(rows[new], rows[new], inherited[new])
        spaced = 1 + np.flatnonzero(np.concatenate(depths) % width == SPACE)
        moves[spaced, SPACE] = spaced
        return cls(symbols, moves, rows, inherited[ends])


def joined(strings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of all the strings, and where each starts. The last start is the end."""
    text = np.frombuffer("\n".join([*strings, ""]).encode(), np.uint8)
    is_end = text == ord("\n")
    ends = np.flatnonzero(is_end) - np.arange(len(strings))
    return text[~is_end], np.concatenate([[0], ends])
