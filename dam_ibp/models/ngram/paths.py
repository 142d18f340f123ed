"""The model as the kernel reads it, and the longest paths that the kernel finds."""

import functools
import math
from typing import NamedTuple

import numpy as np

from dam_ibp.models.ngram import kernel
from dam_ibp.models.ngram.automaton import Automaton
from dam_ibp.models.ngram.lattice import Lattice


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

    def __init__(self, automaton: Automaton, table: np.ndarray, slots: np.ndarray | None = None):
        self.automaton, self.table = automaton, table
        self._slots = np.zeros(len(automaton.rows), np.int32) if slots is None else slots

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
        return Walker(self.automaton, table, self._slots)

    def longest(
        self,
        lattice: Lattice,
        jobs: np.ndarray,
        rivals: int,
        levels: int,
        unlimited: bool = False,
        allowance: float = math.inf,
    ) -> Longest:
        """See `kernel.longest_paths`."""
        settings = rivals, levels, unlimited, float(allowance), self._slots
        return Longest(*kernel.longest_paths(self.automaton, self.table, lattice, jobs, *settings))

    @functools.cached_property
    def _largest(self) -> float:
        return float(max(self.table.max(), -self.table.min()))
