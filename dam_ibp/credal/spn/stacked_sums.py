"""Evaluates all the children of a sum at once, where they are products of like leaves.

A learnt network spends nearly all its time in such sums. Leaf by leaf, each value would cost a
logarithm and several calls of NumPy.
"""

from typing import Self

import numpy as np

from dam_ibp.credal.spn.arrays import Floats
from dam_ibp.credal.spn.evidence import EvidenceRows
from dam_ibp.credal.spn.nodes import DiscreteLeaf, Histogram, Product, SpnNode, Sum
from dam_ibp.credal.spn.signed_logs import log

# A product of so many factors, each at least MIN_EPSILON, cannot underflow.
MIN_EPSILON, _FACTORS = 1e-30, 10
_CELLS = 16_384  # A block of so many values stays in the cache.


class Stack:
    """The products under one sum. Each method returns their logs, `[products, rows]`.

    Args:
        columns: for each variable, its leaf in each product.
    """

    def __init__(self, columns: list[list[DiscreteLeaf]]) -> None:
        self._leaves, self._size = [leaves[0] for leaves in columns], len(columns[0])
        # [codes, products], as `EvidenceRows.codes` numbers them.
        self._logs = [np.column_stack([x.tables.log_centre for x in leaves]) for leaves in columns]
        self._masses = [
            np.column_stack([np.append(x.weights.centre, [1, 1]) for x in leaves])
            for leaves in columns
        ]
        # What turns a mass into a density, `[codes]`.
        self._log_scales = [log(x.tables.upper + x.tables.headroom) for x in self._leaves]

    @classmethod
    def of(cls, node: SpnNode) -> Self | None:
        """Returns None unless the leaves are precise, and differ only in their weights."""
        if not isinstance(node, Sum) or not all(isinstance(x, Product) for x in node.children):
            return None
        shapes = {tuple(map(_shape, product.children)) for product in node.children}
        if len(shapes) > 1 or None in shapes.pop():
            return None
        rows = [[x for x in row.children if isinstance(x, DiscreteLeaf)] for row in node.children]
        return cls(list(map(list, zip(*rows, strict=True))))

    def centre(self, evidence: EvidenceRows) -> Floats:
        codes = list(map(evidence.codes, self._leaves))
        total = np.zeros((len(evidence), self._size))
        for block in self._blocks(evidence):
            for logs, column in zip(self._logs, codes, strict=True):
                total[block] += logs.take(column[block], axis=0)
        return total.T

    def lower(self, evidence: EvidenceRows, epsilon: Floats) -> Floats:
        """Each value that is present keeps `1 - epsilon` of its weight."""
        present = sum(evidence.codes(leaf) != len(leaf.weights.centre) for leaf in self._leaves)
        return self.centre(evidence) + present * np.log1p(-epsilon)

    def upper(self, evidence: EvidenceRows, epsilon: Floats) -> Floats:
        """A mass p becomes `(1 - epsilon) (p + odds)`, with `odds = epsilon / (1 - epsilon)`."""
        codes, odds = list(map(evidence.codes, self._leaves)), epsilon / (1 - epsilon)
        total = np.zeros((len(evidence), self._size))
        for block in self._blocks(evidence):
            added = odds[block, None].repeat(self._size, axis=1)
            for start in range(0, len(codes), _FACTORS):
                product = np.ones_like(added)
                for column in range(start, min(start + _FACTORS, len(codes))):
                    masses = self._masses[column].take(codes[column][block], axis=0)
                    masses += added
                    product *= masses
                total[block] += np.log(product)
        scales = sum(map(np.take, self._log_scales, codes))
        return total.T + (scales + len(codes) * np.log1p(-epsilon))

    def _blocks(self, evidence: EvidenceRows) -> list[slice]:
        step = max(1, _CELLS // self._size)
        return [slice(start, start + step) for start in range(0, len(evidence), step)]


def _shape(node: SpnNode) -> tuple[int, int | bytes] | None:
    if not isinstance(node, DiscreteLeaf) or len(node.weights.centre) < 2:
        return None
    if (node.weights.lower != node.weights.upper).any():
        return None
    values = node.edges.tobytes() if isinstance(node, Histogram) else len(node.weights.centre)
    return node.variable, values
