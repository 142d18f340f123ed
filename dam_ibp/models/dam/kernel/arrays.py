"""A node, and the sums and products that the two halves of its bound share."""

from typing import NamedTuple

import numpy as np

from dam_ibp.models.compiled.jit import any_order, inner
from dam_ibp.models.compiled.lanes import TILE_BYTES, TILE_ROWS, put_tile

# So many rows of `left` stay in a cache while each strip of `right` goes past them.
_CACHED_ROWS = 8 * TILE_ROWS


class Node(NamedTuple):
    """The reductions that delete some of the words `free` from the anchor `keep`.

    The kernel knows each distinct word once, and these two count its copies.
    """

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
def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right`, for two matrices of one type.

    BLAS would first copy `right`, which for a few rows takes as long as the product.
    """
    found = np.empty((len(left), right.shape[1]), left.dtype)
    for first in range(0, len(left), _CACHED_ROWS):
        for at in range(0, right.shape[1], TILE_BYTES // left.itemsize):
            for row in range(first, min(first + _CACHED_ROWS, len(left)), TILE_ROWS):
                put_tile(found, left, right, row, at)
    return found


@inner
def falling(terms: np.ndarray) -> np.ndarray:
    """The indices of the terms, from the greatest. They are few, and counting has no branches."""
    order, met = np.zeros(len(terms), np.intp), np.zeros(len(terms), np.intp)
    for at, term in enumerate(terms):
        ahead = 0
        for other in range(len(terms)):
            ahead += terms[other] > term
        order[min(ahead + met[ahead], len(terms) - 1)] = at
        met[ahead] += 1
    return order


@inner
def largest_sum(terms: np.ndarray, copies: np.ndarray, node: Node) -> float:
    """The greatest sum of as many terms as the node deletes words. NaN if one of them is.

    Each term can be taken as often as it has `copies`.
    """
    total, positive = 0.0, 0.0
    for at, term in enumerate(terms):
        total += 0.0 if term <= 0 else copies[at] * term
        positive += copies[at] if term > 0 else 0.0
    left = min(max(positive, node.min_deleted), node.max_deleted)
    if left == positive or total != total:
        return total
    total = 0.0
    for at in falling(terms):
        taken = min(copies[at], left)
        total, left = total + taken * terms[at], left - taken
        if left == 0:
            break
    return total
