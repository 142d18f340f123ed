"""The words that a node may still delete, and the attention that they can get."""

import math
from typing import NamedTuple

import numpy as np

from dam_ibp.models.compiled.jit import inner
from dam_ibp.models.dam.kernel.arrays import Node, largest_sum
from dam_ibp.models.dam.kernel.elementary import softmax

# Beyond these log-odds against the fixed words, sums of odds could overflow.
_MAX_LOG_ODDS = 600.0


class FreeWords(NamedTuple):
    """`weights`, `odds` and `alone` are about one copy of each word."""

    columns: np.ndarray  # their indices, [free]
    copies: np.ndarray  # how many copies of each are free, [free]
    anchor_attention: np.ndarray  # [rows, words]
    fixed_attention: np.ndarray  # with every free word gone, [rows, words]
    weights: np.ndarray  # their attention at the anchor, [rows, free]
    shares: np.ndarray  # that of all their free copies, [rows, free]
    odds: np.ndarray  # their attention over that of all fixed words, [rows, free]
    alone: np.ndarray  # the most that each can get, which is with the fixed words alone
    together: np.ndarray  # the most that they can get between them, [rows]
    gone: np.ndarray  # the most of the anchor's attention that a reduction deletes, [rows]
    overflows: np.ndarray  # marks the rows whose odds are cut off, [rows]
    moved: float  # how much of a row's true attention may be elsewhere, as the scores are rounded


@inner
def free_words(scores: np.ndarray, node: Node, moved: float) -> FreeWords:
    (rows, words), free = scores.shape, 0
    columns, copies, counts = np.empty(words, np.intp), np.empty(words), np.empty((2, words))
    fixed = counts[1]
    for word in range(words):
        counts[0, word], fixed[word] = node.keep[word], node.keep[word] - node.free[word]
        columns[free], copies[free] = word, node.free[word]
        free += node.free[word] > 0
    columns, copies = columns[:free], copies[:free]

    attention = np.empty((2, rows, words))
    at_anchor, at_fixed = attention[0], attention[1]
    weights, shares = np.empty((rows, free)), np.empty((rows, free))
    odds, alone = np.empty((rows, free)), np.empty((rows, free))
    together, gone, overflows = np.empty(rows), np.empty(rows), np.empty(rows, np.bool_)
    for row in range(rows):
        top = softmax(scores[row], counts, attention, row)
        total, overflows[row] = 0.0, False
        for at in range(free):
            above = scores[row, columns[at]] - scores[row, top]
            if above > _MAX_LOG_ODDS:
                above, overflows[row] = _MAX_LOG_ODDS, True
            weights[row, at] = at_anchor[row, columns[at]] / node.keep[columns[at]]
            shares[row, at] = copies[at] * weights[row, at]
            odds[row, at] = math.exp(above) * (at_fixed[row, top] / fixed[top])
            alone[row, at] = odds[row, at] / (1 + odds[row, at])
            total += copies[at] * odds[row, at]
        together[row], gone[row] = total / (1 + total), largest_sum(weights[row], copies, node)
    return FreeWords(
        columns,
        copies,
        at_anchor,
        at_fixed,
        weights,
        shares,
        odds,
        alone,
        together,
        gone,
        overflows,
        moved,
    )
