"""The words that a node may still delete, and the attention that they can get."""

import math
from typing import NamedTuple

import numpy as np

from dam_ibp.models.dam.kernel.arrays import Node, largest_sum
from dam_ibp.models.dam.kernel.elementary import softmax
from dam_ibp.models.dam.kernel.jit import inner

# Beyond these log-odds against the fixed words, sums of odds could overflow.
_MAX_LOG_ODDS = 600.0


class FreeWords(NamedTuple):
    columns: np.ndarray  # their indices, [free]
    anchor_attention: np.ndarray  # [rows, words]
    fixed_attention: np.ndarray  # with every free word gone, [rows, words]
    weights: np.ndarray  # their attention at the anchor, [rows, free]
    odds: np.ndarray  # their attention over that of all fixed words, [rows, free]
    alone: np.ndarray  # the most that each can get, which is with the fixed words alone
    together: np.ndarray  # the most that they can get between them, [rows]
    gone: np.ndarray  # the most of the anchor's attention that a reduction deletes, [rows]
    overflows: np.ndarray  # marks the rows whose odds are cut off, [rows]


@inner
def free_words(scores: np.ndarray, node: Node) -> FreeWords:
    (rows, words), free = scores.shape, 0
    columns, fixed = np.empty(words, np.intp), np.empty(words, np.bool_)
    for word in range(words):
        fixed[word], columns[free] = node.keep[word] and not node.free[word], word
        free += node.free[word]

    at_anchor, at_fixed = np.zeros((rows, words)), np.zeros((rows, words))
    weights, odds, alone = np.empty((rows, free)), np.empty((rows, free)), np.empty((rows, free))
    together, gone, overflows = np.empty(rows), np.empty(rows), np.empty(rows, np.bool_)
    for row in range(rows):
        softmax(scores[row], node.keep, at_anchor[row])
        top = softmax(scores[row], fixed, at_fixed[row])
        total, overflows[row] = 0.0, False
        for at in range(free):
            above = scores[row, columns[at]] - scores[row, top]
            if above > _MAX_LOG_ODDS:
                above, overflows[row] = _MAX_LOG_ODDS, True
            weights[row, at] = at_anchor[row, columns[at]]
            odds[row, at] = math.exp(above) * at_fixed[row, top]
            alone[row, at] = odds[row, at] / (1 + odds[row, at])
            total += odds[row, at]
        together[row], gone[row] = total / (1 + total), largest_sum(weights[row], node)
    return FreeWords(
        columns[:free], at_anchor, at_fixed, weights, odds, alone, together, gone, overflows
    )
