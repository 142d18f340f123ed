"""Rows of evidence, and the categories and bins that they fall in."""

import numpy as np

from dam_ibp.credal.spn.arrays import Floats, Ints
from dam_ibp.credal.spn.nodes import DiscreteLeaf, Histogram


class EvidenceRows:
    """Rows, `[rows, variables]` with NaN for missing, whose codes all the leaves share."""

    def __init__(self, rows: Floats) -> None:
        self.rows = rows
        self._codes: dict[tuple[int, int | bytes], Ints] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def codes(self, leaf: DiscreteLeaf) -> Ints:
        """Returns each row's category or bin; one past the last if missing, two if outside."""
        size = len(leaf.weights.centre)
        key = (leaf.variable, leaf.edges.tobytes() if isinstance(leaf, Histogram) else size)
        if key not in self._codes:
            values = self.rows[:, leaf.variable]
            if isinstance(leaf, Histogram):
                self._codes[key] = bin_of(values, leaf.edges)
            else:
                self._codes[key] = np.where(np.isnan(values), size, values).astype(np.intp)
        return self._codes[key]

    def take(self, index: Ints) -> "EvidenceRows":
        """Returns some of the rows, with the codes that are known so far."""
        part = EvidenceRows(self.rows[index])
        part._codes = {key: codes[index] for key, codes in self._codes.items()}
        return part

    def given(self, variable: int, value: int) -> "EvidenceRows":
        return EvidenceRows(np.where(np.arange(self.rows.shape[1]) == variable, value, self.rows))


def bin_of(values: Floats, edges: Floats) -> Ints:
    """Returns each value's bin; one past the last if it is missing, two if it is outside."""
    bins = np.searchsorted(edges[1:-1], values, side="right")
    bins[np.isnan(values)] = len(edges) - 1
    bins[(values < edges[0]) | (values > edges[-1])] = len(edges)
    return bins
