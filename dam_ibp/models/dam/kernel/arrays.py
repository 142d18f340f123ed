"""A node, and the sums and products that the two halves of its bound share."""

from typing import NamedTuple

import numpy as np

from dam_ibp.models.dam.kernel.jit import any_order, inner


class Node(NamedTuple):
    """The reductions that delete some of the words `free` from the anchor `keep`."""

    keep: np.ndarray  # [words], with NULL
    free: np.ndarray
    min_deleted: int
    max_deleted: int


@any_order
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = a.dtype.type(0)
    for at in range(len(a)):
        total += a[at] * b[at]
    return total


@inner
def falling(terms: np.ndarray) -> np.ndarray:
    """The indices of the terms, from the greatest. They are few, and counting has no branches."""
    order = np.zeros(len(terms), np.intp)
    for at, term in enumerate(terms):
        ahead = 0
        for other in range(len(terms)):
            ahead += (terms[other] > term) | ((terms[other] == term) & (other < at))
        order[ahead] = at
    return order


@inner
def largest_sum(terms: np.ndarray, node: Node) -> float:
    """The greatest sum of as many terms as the node deletes words. NaN if one of them is."""
    total, positive = 0.0, 0
    for term in terms:
        total += 0.0 if term <= 0 else term
        positive += term > 0
    taken = min(max(positive, node.min_deleted), node.max_deleted)
    if taken == positive or total != total:
        return total
    total = 0.0
    for at in falling(terms)[:taken]:
        total += terms[at]
    return total
