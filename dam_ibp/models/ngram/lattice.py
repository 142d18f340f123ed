"""All the edited texts at once, as the paths through a graph.

A text is cut into pieces, with a node before each and after the last. An arc spells one of a range
of strings. It keeps a piece, or it is one edit, which takes the place of any number of pieces.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.models.ngram.automaton import Automaton, joined
from dam_ibp.models.ngram.spelling import spelt

# The columns of an array of arcs. An arc's strings are those from FIRST to before LAST.
SOURCE, TARGET, EDITS, FIRST, LAST = range(5)
Column = np.ndarray | int


class Strings(NamedTuple):
    """String i has the `symbols` from `starts[i]` to `starts[i + 1]`."""

    symbols: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, strings: Sequence[str], automaton: Automaton) -> "Strings":
        text, starts = joined(list(map(spelt, strings)))
        return cls(automaton.symbols[text], starts)


class Lattice(NamedTuple):
    """Every path must end with a space, which ends its last word.

    Attributes:
        arcs: in the order of their targets. Those into node i start at `entering[i]`.
        modes: how many nodes each position has, for paths that must remember something.
        reach: the most positions that an arc spans.
    """

    strings: Strings
    arcs: np.ndarray
    entering: np.ndarray
    modes: int
    reach: int

    @classmethod
    def of(cls, strings: Strings, arcs: np.ndarray, modes: int = 1) -> "Lattice":
        arcs = arcs[np.argsort(arcs[:, TARGET], kind="stable")]
        sources, targets = arcs[:, SOURCE], arcs[:, TARGET]
        counts = np.bincount(targets + 1, minlength=(targets[-1] // modes + 1) * modes + 1)
        reach = int((targets // modes - sources // modes).max())
        return cls(strings, arcs, counts.cumsum(), modes, reach)

    @property
    def end(self) -> int:
        """The node at which every path ends."""
        return len(self.entering) - 1 - self.modes


def arcs_of(
    sources: np.ndarray, targets: Column, first: Column, last: Column, edits: int = 1
) -> np.ndarray:
    """One arc for each source. The other columns may be arrays, or the same for all."""
    arcs = np.empty((len(sources), 5), np.int64)
    for column, values in enumerate((sources, targets, edits, first, last)):
        arcs[:, column] = values
    return arcs


def kept(pieces: np.ndarray) -> np.ndarray:
    """The arcs of the text itself, given the string of each piece."""
    places = np.arange(len(pieces))
    return arcs_of(places, places + 1, pieces, pieces + 1, edits=0)


def mistyped(gaps: np.ndarray, pieces: np.ndarray, first: int, last: int, empty: int) -> np.ndarray:
    """The arcs that insert a string at these `gaps`, and that replace or delete these `pieces`."""
    return np.concatenate(
        [
            arcs_of(gaps, gaps, first, last),
            arcs_of(pieces, pieces + 1, first, last),
            arcs_of(pieces, pieces + 1, empty, empty + 1),
        ]
    )
