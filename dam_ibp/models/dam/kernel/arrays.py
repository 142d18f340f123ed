"""A node, and the sums and products that the two halves of its bound share."""

from typing import NamedTuple

import numpy as np

from dam_ibp.models.compiled.jit import any_order, inner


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
def counted(marks: np.ndarray, kinds: np.ndarray, counts: np.ndarray) -> None:
    """Adds to `counts` how many copies of each distinct word are marked in a text."""
    for place, kind in enumerate(kinds):
        counts[kind] += marks[place]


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
