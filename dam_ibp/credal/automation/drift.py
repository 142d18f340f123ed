"""Compares how two sets of rows are spread over the values of each column."""

import logging
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from dam_ibp.credal.spn.arrays import Floats
from dam_ibp.credal.tables.columns import Column, EncodedTable, in_use

EDGES = 15
BINS = 2 * EDGES + 2  # Below, at and above each edge, and missing.

_PLAIN = 0.1  # The share of rows that must have moved to other bins, beyond what chance explains.
_SHOWN = 5

_logger = logging.getLogger(__name__)


class Spread(NamedTuple):
    """The quantiles of each column, `[columns, EDGES]`, and some rows' `[columns, BINS]` counts."""

    edges: Floats
    counts: Floats

    @classmethod
    def of(cls, rows: Floats, which: np.ndarray) -> Self:
        """Takes the edges from all the encoded `rows`, and counts only some."""
        levels = np.arange(1, EDGES + 1) / (EDGES + 1)
        edges = [np.nanquantile(values, levels, method="lower") for values in rows.T[:-1]]
        return cls(np.reshape(edges, (-1, EDGES)), _count(edges, rows[which]))


class NewRowNotes:
    """Watches the batches of a file, to say at the end which columns are unlike the past's."""

    def __init__(self, columns: Sequence[Column], held_out: Spread | None = None) -> None:
        self._names, self._held_out = [column.name for column in in_use(columns)], held_out
        self._cells = np.zeros((len(self._names), 2), dtype=int)
        self._counts = np.zeros((len(self._names), BINS))

    def add(self, table: EncodedTable) -> Self:
        self._cells += np.c_[table.unknown.sum(axis=0), table.far.sum(axis=0)]
        if self._held_out:
            self._counts += _count(self._held_out.edges, table.rows)
        return self

    def log(self, noun: str = "rows") -> None:
        for place in np.argsort(-self._cells, axis=None, kind="stable")[:_SHOWN]:
            cause = ("a rare or new category", "a value outside the training range")[place % 2]
            if count := self._cells.flat[place]:
                name = self._names[place // 2]
                _logger.info("Column %r: %s not automated, for %s: %d.", name, noun, cause, count)
        if self._held_out and self._counts.any() and self._held_out.counts.any():
            excess = _excess_distance(self._held_out.counts, self._counts)
            if names := [self._names[n] for n in np.argsort(-excess) if excess[n] > _PLAIN]:
                _logger.warning(
                    "These rows are plainly unlike the held-out ones, most of all in %s. The "
                    "promises may not hold for them: evaluate on recent rows, or fit again.",
                    ", ".join(map(repr, names[:_SHOWN])),
                )


def _count(edges: Sequence[Floats] | Floats, rows: Floats) -> Floats:
    counts = np.zeros((len(edges), BINS))
    for total, cuts, values in zip(counts, edges, rows.T, strict=False):
        bins = cuts.searchsorted(values) + cuts.searchsorted(values, side="right")
        total += np.bincount(bins + np.isnan(values), minlength=BINS)
    return counts


def _excess_distance(first: Floats, second: Floats) -> Floats:
    """Each column's total variation distance, less what chance passes once in 3,000 times.

    That is a bound on its mean, plus a margin from McDiarmid's inequality.
    """
    m, n = first[0].sum(), second[0].sum()
    chance = (np.sqrt((first + second) / (m + n)).sum(axis=1) / 2 + 2) * np.sqrt(1 / m + 1 / n)
    return abs(first / m - second / n).sum(axis=1) / 2 - chance
