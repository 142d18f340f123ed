"""The model as the kernel reads it, and the longest paths that the kernel finds."""

import functools
import math
import threading
from typing import NamedTuple

import numpy as np

from dam_ibp.models.compiled.lanes import LANES
from dam_ibp.models.ngram import kernel
from dam_ibp.models.ngram.automaton import Automaton
from dam_ibp.models.ngram.lattice import Lattice

_MOST_PATHS, _MOST_LEADS, _LONGEST_TRAIL = 1 << 21, 1 << 24, 1 << 23
_of_thread = threading.local()


class TooMuchWork(Exception):
    """A pass ran out of its allowance, or of room for its paths."""


class Longest(NamedTuple):
    """`leads` is `[jobs, levels, rivals]`. The paths themselves are known for a single rival."""

    leads: np.ndarray
    heads: np.ndarray
    trail: np.ndarray

    def edits(self, jobs: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The edits of these paths, as rows (arc, string), each path's from its last one back."""
        found, places = [np.empty(0, np.int64)], self.heads[jobs, levels]
        while len(places := places[places != kernel.NONE]):
            edits, places = self.trail[places].T
            found.append(edits)
        return np.stack(np.divmod(np.concatenate(found), 1 << 32), 1)


class Walker:
    """An automaton, and a `table` with the summed weights of all that ends with each pattern."""

    def __init__(self, automaton: Automaton, table: np.ndarray) -> None:
        self.automaton, self.table = automaton, np.ascontiguousarray(table, np.float32)

    @classmethod
    def of(cls, automaton: Automaton, weights: np.ndarray) -> "Walker":
        """Takes `weights` `[rows, classes]` in float32, and overwrites them."""
        kernel.accumulate(weights, automaton.shorter)
        return cls(automaton, weights)

    def along(self, direction: np.ndarray) -> "Walker":
        """One whose class 1 leads class 0 by `direction @ logits` or more, whatever the rounding.

        The sizes of the entries of `direction` add up to 2.
        """
        table = np.zeros((len(self.table), 2), np.float32)
        # A dot product of n terms in float32 errs by less than (n + 2) 2^-24 sum |terms|.
        error = (len(direction) + 4) * 2.0**-23 * self._largest
        table[1:, 1] = np.ceil(self.table[1:] @ direction.astype(np.float32) + error)
        return Walker(self.automaton, table)

    def longest(
        self,
        lattice: Lattice,
        jobs: np.ndarray,
        rivals: int,
        levels: int,
        unlimited: bool = False,
        allowance: float = math.inf,
    ) -> Longest:
        """Takes the jobs of `kernel.longest_paths`, or raises `TooMuchWork`."""
        paths = _room(len(self.automaton.rows), rivals)
        ring = 1 << ((lattice.reach + 1) * lattice.modes - 1).bit_length()
        spans, heads = (
            np.zeros((ring, levels, 2), np.int64),
            np.full((len(jobs), levels), kernel.NONE),
        )
        leads = np.full((len(jobs), levels, rivals), -np.inf)
        given = self.automaton, self.table, lattice, jobs, unlimited, float(allowance)
        trailed = kernel.longest_paths(*given, paths, spans, leads, heads)
        if trailed == kernel.NONE:
            raise TooMuchWork
        return Longest(leads, heads, paths.trail[:trailed].copy())

    @functools.cached_property
    def _largest(self) -> float:
        return float(max(self.table.max(), -self.table.min()))


def _room(states: int, rivals: int) -> kernel.Paths:
    """Each thread keeps its own. Only the pages that a pass touches take memory."""
    if not hasattr(_of_thread, "room") or len(_of_thread.room.owners) < states:
        _of_thread.room = kernel.Paths(
            np.empty(_MOST_PATHS, np.int32),
            np.empty(_MOST_LEADS),
            np.empty(_MOST_PATHS, np.int64),
            np.empty(_MOST_PATHS, np.int64),
            np.empty((_LONGEST_TRAIL, 2), np.int64),
            np.empty(states, np.int32),
        )
    room: kernel.Paths = _of_thread.room
    width = rivals if rivals == 1 else rivals + -rivals % LANES
    size = min(_MOST_LEADS // width, _MOST_PATHS)
    return room._replace(leads=room.leads[: size * width].reshape(size, width))
