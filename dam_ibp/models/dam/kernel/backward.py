"""The backward half of a node's bound, in the manner of CROWN.

Within its box each softplus lies between two lines. That bounds the confidence by a linear function
of the attention and of v2, and from there by a constant plus a gain for each word deleted.
"""

import math
from typing import NamedTuple

import numpy as np

from dam_ibp.models.compiled.jit import any_order, inner
from dam_ibp.models.dam.kernel.arrays import Node, dot, falling, largest_sum, product
from dam_ibp.models.dam.kernel.boxes import NodeBoxes
from dam_ibp.models.dam.kernel.elementary import larger, smaller
from dam_ibp.models.dam.kernel.free_words import FreeWords
from dam_ibp.models.dam.kernel.softplus_box import Tangents, relax, tangents
from dam_ibp.models.dam.tail import AlignedPair, Dense, Tail


class Gaps(NamedTuple):
    """The `gap` of each unit, in the shape of its box."""

    attended: np.ndarray
    compared: np.ndarray
    hidden: np.ndarray
    features: np.ndarray


class Linear(NamedTuple):
    slack: float  # the constant, less the confidence at the anchor
    gains: np.ndarray  # [free]
    gaps: Gaps
    looseness: np.ndarray  # the part of each gain that is there to cover the softmax, [free]


@inner
def linear_bound(
    tail: Tail,
    pair: AlignedPair,
    words: FreeWords,
    node: Node,
    boxes: NodeBoxes,
    touch: tuple[Tangents, Tangents],
    rivals: np.ndarray,
    first: int,
) -> Linear:
    """`rivals` are the `softmin` of the anchor's margins, from the `first` one on."""
    # Confidence is concave in the margins, so its tangent at the anchor is above it.
    units = pair.values.shape[1]
    slope, (at_hidden, at_features) = np.empty((1, units)), touch
    for unit in range(units):
        slope[0, unit] = dot(rivals, tail.classify.kernel[unit, first : first + len(rivals)])
    features = relax(slope, boxes.features, at_features)
    hidden_slope = np.empty(boxes.hidden.anchor.shape)
    for at, unit in enumerate(boxes.live):
        hidden_slope[0, at] = dot(features.slope[0], tail.aggregate.kernel[unit])
    hidden, slope = relax(hidden_slope, boxes.hidden, at_hidden), np.zeros((1, units))
    for at, unit in enumerate(boxes.live):
        for source in range(units):
            slope[0, source] += hidden.slope[0, at] * tail.staying_half_transposed[unit, source]
    # G's inputs are means over the words, and so stay near the anchor.
    compared = relax(slope, boxes.compared, Tangents(boxes.compared.anchor, boxes.compared.value))
    slope = product(compared.slope, tail.compare_transposed)
    attended = relax(slope, boxes.attended, Tangents(boxes.attended.anchor, boxes.attended.value))
    slope = attended.slope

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
            gains[word] -= hidden.slope[0, at] * pair.terms[words.columns[word], unit]
    slack = _total(attended.slack) + _total(compared.slack)
    slack += _total(hidden.slack) + _total(features.slack)
    slack += words.moved * _steepest(slope, boxes.longest)
    gaps = Gaps(attended.gap, compared.gap, hidden.gap, features.gap)
    return Linear(slack, gains, gaps, looseness)


@inner
def usual_tangents(
    aggregate: Dense, pair: AlignedPair, words: FreeWords, node: Node, boxes: NodeBoxes
) -> tuple[Tangents, Tangents]:
    """Tangents for H's two layers, at the node's mean v2. Any point would be sound.

    A tangent is exact at its own point, and many deletions take v2 far from the anchor.
    """
    share = (node.min_deleted + node.max_deleted) / (2 * _total(words.copies.reshape(1, -1)))
    first = boxes.hidden.anchor.copy()
    for place, word in enumerate(words.columns):
        for at, unit in enumerate(boxes.live):
            first[0, at] -= share * words.copies[place] * pair.terms[word, unit]
    hidden, second = tangents(boxes.hidden, first), aggregate.bias.copy()
    for at, unit in enumerate(boxes.live):
        for output in range(len(second)):
            second[output] += hidden.value[0, at] * aggregate.kernel[unit, output]
    return hidden, tangents(boxes.features, second.reshape(1, -1))


@inner
def _greatest_mean(
    pulls: np.ndarray, words: FreeWords, row: int, node: Node
) -> tuple[float, float]:
    """Bounds a row's `m = sum_j w_j pull_j` below the node. Also returns it at the anchor.

    Deleting the words D changes m by exactly `sum_D w_j (new m - pull_j)`, and the new m is
    greatest with some of the most pulling words.
    """
    greatest, pulled, total = 0.0, 0.0, 1.0
    for word in falling(pulls):
        # As one copy after another joins, the mean moves one way: so all of them can at once.
        odds = words.copies[word] * words.odds[row, word]
        pulled, total = pulled + odds * pulls[word], total + odds
        greatest = larger(greatest, pulls[word] if words.overflows[row] else pulled / total)
    now, changes = dot(words.shares[row], pulls), np.empty(len(pulls))
    for word in range(len(pulls)):
        changes[word] = words.weights[row, word] * (greatest - pulls[word])
    return smaller(greatest, now + largest_sum(changes, words.copies, node)), now


@inner
def softmin(margins: np.ndarray) -> tuple[float, np.ndarray]:
    """The log-odds that some margins give, and their slope in each."""
    least, total, weights = margins[falling(margins)[-1]], 0.0, np.empty(len(margins))
    for rival in range(len(margins)):
        weights[rival] = math.exp(least - margins[rival])
        total += weights[rival]
    for rival in range(len(margins)):
        weights[rival] /= total
    return least - math.log(total), weights


@any_order
def _steepest(slope: np.ndarray, longest: np.ndarray) -> float:
    """The most that moving all of each row's attention could add to the linear bound."""
    total = 0.0
    for row in range(len(slope)):
        for unit in range(len(longest)):
            total += abs(slope[row, unit]) * longest[unit]
    return total


@any_order
def _total(terms: np.ndarray) -> float:
    total = 0.0
    for row in range(len(terms)):
        for unit in range(terms.shape[1]):
            total += terms[row, unit]
    return total
