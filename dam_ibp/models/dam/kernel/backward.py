"""The backward half of a node's bound, in the manner of CROWN.

Within its box each softplus lies between two lines. That bounds the confidence by a linear function
of the attention and of v2, and from there by a constant plus a gain for each word deleted.
"""

import math
from typing import NamedTuple

import numpy as np

from dam_ibp.models.dam.kernel.arrays import Layers, Node, dot, falling, largest_sum
from dam_ibp.models.dam.kernel.boxes import NodeBoxes
from dam_ibp.models.dam.kernel.elementary import larger, smaller
from dam_ibp.models.dam.kernel.free_words import FreeWords
from dam_ibp.models.dam.kernel.jit import any_order, inner
from dam_ibp.models.dam.kernel.softplus_box import relax
from dam_ibp.models.dam.tail import AlignedPair


class Slacks(NamedTuple):
    """What each unit's lines add to the constant, in the shape of its box."""

    attended: np.ndarray
    compared: np.ndarray
    hidden: np.ndarray
    features: np.ndarray


class Linear(NamedTuple):
    slack: float  # the constant, less the confidence at the anchor
    gains: np.ndarray  # [free]
    slacks: Slacks
    looseness: np.ndarray  # the part of each gain that is there to cover the softmax, [free]


@inner
def linear_bound(
    layers: Layers,
    pair: AlignedPair,
    words: FreeWords,
    node: Node,
    boxes: NodeBoxes,
    margins: np.ndarray,
) -> Linear:
    """`margins` are those of the anchor."""
    # Confidence is concave in the margins, so its tangent at the anchor is above it.
    units = pair.values.shape[1]
    rivals, slope = _softmin(margins), np.empty((1, units))
    for unit in range(units):
        slope[0, unit] = dot(rivals, layers.margins.kernel[unit])
    slope, features = relax(slope, boxes.features)
    hidden_slope = np.empty(boxes.hidden.anchor.shape)
    for at, unit in enumerate(boxes.live):
        hidden_slope[0, at] = dot(slope[0], layers.aggregate.kernel[unit])
    hidden_slope, hidden = relax(hidden_slope, boxes.hidden)
    slope = np.zeros((1, units))
    for at, unit in enumerate(boxes.live):
        for source in range(units):
            slope[0, source] += hidden_slope[0, at] * layers.staying_half_transposed[unit, source]
    slope, compared = relax(slope, boxes.compared)
    slope, attended = relax(np.dot(slope, layers.compare.kernel.T), boxes.attended)

    free = len(words.columns)
    gains, looseness, pulls = np.zeros(free), np.zeros(free), np.empty(free)
    for row in range(len(slope)):
        fixed = dot(slope[row], boxes.mu[row])
        for word in range(free):
            pulls[word] = dot(slope[row], pair.values[words.columns[word]]) - fixed
        greatest, now = _greatest_mean(pulls, words, row, node)
        for word in range(free):
            gains[word] += words.weights[row, word] * (greatest - pulls[word])
            looseness[word] += words.weights[row, word] * (greatest - now)
    for word in range(free):
        for at, unit in enumerate(boxes.live):
            gains[word] -= hidden_slope[0, at] * pair.terms[words.columns[word], unit]
    slack = _total(attended) + _total(compared) + _total(hidden) + _total(features)
    return Linear(slack, gains, Slacks(attended, compared, hidden, features), looseness)


@inner
def _greatest_mean(
    pulls: np.ndarray, words: FreeWords, row: int, node: Node
) -> tuple[float, float]:
    """Bounds a row's `m = sum_j w_j pull_j` below the node. Also returns it at the anchor.

    Deleting the words D changes m by exactly `sum_D w_j (new m - pull_j)`, and the new m is
    greatest with some of the most pulling words.
    """
    weights, odds = words.weights[row], words.odds[row]
    greatest, pulled, total = 0.0, 0.0, 1.0
    for word in falling(pulls):
        pulled, total = pulled + odds[word] * pulls[word], total + odds[word]
        greatest = larger(greatest, pulls[word] if words.overflows[row] else pulled / total)
    now, changes = dot(weights, pulls), np.empty(len(pulls))
    for word in range(len(pulls)):
        changes[word] = weights[word] * (greatest - pulls[word])
    return smaller(greatest, now + largest_sum(changes, node)), now


@inner
def _softmin(margins: np.ndarray) -> np.ndarray:
    least, total, weights = margins[falling(margins)[-1]], 0.0, np.empty(len(margins))
    for rival in range(len(margins)):
        weights[rival] = math.exp(least - margins[rival])
        total += weights[rival]
    for rival in range(len(margins)):
        weights[rival] /= total
    return weights


@any_order
def _total(terms: np.ndarray) -> float:
    total = 0.0
    for row in range(len(terms)):
        for unit in range(terms.shape[1]):
            total += terms[row, unit]
    return total
