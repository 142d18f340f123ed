"""A node, and the sums and products that the two halves of its bound share."""

from typing import NamedTuple

import numpy as np

from dam_ibp.models.compiled.jit import any_order, inner, scalar

_Four = tuple[float, float, float, float]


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
    """`left @ right`, for two matrices of one type, in blocks of `left` that are 4 by 4.

    BLAS would first copy `right`, which for so few rows takes as long as the product.
    """
    (rows, terms), width = left.shape, right.shape[1]
    found, x = np.zeros((rows + -rows % 4, width), left.dtype), np.empty((4, 4), left.dtype)
    for row in range(0, rows, 4):
        first, second, third, fourth = found[row], found[row + 1], found[row + 2], found[row + 3]
        for term in range(0, terms, 4):
            for i in range(4):
                for j in range(4):
                    is_inside = row + i < rows and term + j < terms
                    x[i, j] = left[row + i, term + j] if is_inside else 0
            a, b, c, d = _four(x[0]), _four(x[1]), _four(x[2]), _four(x[3])
            one, two = right[term], right[min(term + 1, terms - 1)]
            three, four = right[min(term + 2, terms - 1)], right[min(term + 3, terms - 1)]
            for at in range(width):
                column = one[at], two[at], three[at], four[at]
                first[at] = _plus(first[at], a, column)
                second[at] = _plus(second[at], b, column)
                third[at] = _plus(third[at], c, column)
                fourth[at] = _plus(fourth[at], d, column)
    return found[:rows]


@scalar
def _four(row: np.ndarray) -> _Four:
    return row[0], row[1], row[2], row[3]


@scalar
def _plus(total: float, a: _Four, b: _Four) -> float:
    return total + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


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
