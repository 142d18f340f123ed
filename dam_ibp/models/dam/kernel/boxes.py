"""The forward half of a node's bound: a box around the input of each softplus.

The free words' directions are carried from G's first layer to its second, as in a zonotope. From
there on, plain intervals lose next to nothing.
"""

from typing import NamedTuple

import numpy as np

from dam_ibp.models.compiled.jit import inner
from dam_ibp.models.dam.kernel.arrays import Node, largest_sum, product
from dam_ibp.models.dam.kernel.directions import float32_error, reach
from dam_ibp.models.dam.kernel.elementary import TINY, entropy, larger
from dam_ibp.models.dam.kernel.free_words import FreeWords
from dam_ibp.models.dam.kernel.softplus_box import Box, box
from dam_ibp.models.dam.tail import AlignedPair, Dense, Tail

# Below this, softplus is less than the rounding error of 1, which `rounding.py` allows for.
_DEAD = -38.0


class NodeBoxes(NamedTuple):
    attended: Box  # G's first layer, [rows, units]
    compared: Box  # G's second
    hidden: Box  # H's first, [1, live units]
    features: Box  # H's second, [1, units]
    live: np.ndarray  # the units of H's first layer that are not taken for 0
    mu: np.ndarray  # [rows, units]
    longest: np.ndarray  # [units]
    attended_directions: np.ndarray  # times the chords, [rows, free, units]
    compared_directions: np.ndarray


@inner
def node_boxes(tail: Tail, pair: AlignedPair, words: FreeWords, node: Node) -> NodeBoxes:
    mu, longest = product(words.fixed_attention, pair.values), _longest(pair.values)
    attended, first = _attended(pair, words, mu, longest)
    rows, free, units = first.shape
    for row in range(rows):
        for word in range(free):
            for unit in range(units):
                first[row, word, unit] *= np.float32(attended.chord[row, unit])
    second = product(first.reshape(-1, units), tail.compare_float32).reshape(first.shape)
    compared = _compared(tail, pair, words, mu, longest, attended, second)
    hidden, live = _hidden(tail.staying_half, pair, words, node, compared)
    ends = through(tail.aggregate, hidden, live)
    features = box(ends[0:1], ends[1:2], ends[2:3])
    return NodeBoxes(attended, compared, hidden, features, live, mu, longest, first, second)


@inner
def through(layer: Dense, box: Box, inputs: np.ndarray) -> np.ndarray:
    """Sends the sum of a box's rows through a layer, of whose inputs it has only some.

    Returns the anchor, the lower end and the upper end, `[3, outputs]`.
    """
    sums = np.zeros((3, len(inputs)))
    for row in range(len(box.value)):
        for at in range(len(inputs)):
            sums[0, at] += box.value[row, at]
            sums[1, at] += box.lowest[row, at]
            sums[2, at] += box.highest[row, at]
    outputs = len(layer.bias)
    ends = np.zeros((3, outputs))
    anchor, center, radius = ends[0], ends[1], ends[2]
    for at in range(len(inputs)):
        value, lowest, highest, weights = (
            sums[0, at],
            sums[1, at],
            sums[2, at],
            layer.kernel[inputs[at]],
        )
        for unit in range(outputs):
            anchor[unit] += value * weights[unit]
            center[unit] += 0.5 * (highest + lowest) * weights[unit]
            radius[unit] += 0.5 * abs(highest - lowest) * abs(weights[unit])
    for unit in range(outputs):
        middle, half = center[unit] + layer.bias[unit], radius[unit] * _up(len(inputs), 2.0**-52)
        anchor[unit] += layer.bias[unit]
        ends[1, unit], ends[2, unit] = middle - half, middle + half
    return ends


@inner
def _up(terms: int, epsilon: float) -> float:
    """Makes up for rounding in a sum of terms of one sign, which errs by a share of itself."""
    return 1 + (terms + 4) * epsilon


@inner
def _longest(values: np.ndarray) -> np.ndarray:
    """No two words differ by more. Float32 and moved attention each err by a share of this."""
    longest = np.zeros(values.shape[1])
    for word in range(len(values)):
        for unit in range(len(longest)):
            longest[unit] = larger(longest[unit], 2 * abs(values[word, unit]) + TINY)
    return longest


@inner
def _attended(
    pair: AlignedPair, words: FreeWords, mu: np.ndarray, longest: np.ndarray
) -> tuple[Box, np.ndarray]:
    """The box of G's first layer, and its directions."""
    (rows, units), free = mu.shape, len(words.columns)
    directions = np.empty((rows, free, units), np.float32)
    anchor = product(words.anchor_attention, pair.values)
    lower, upper = np.empty(mu.shape), np.empty(mu.shape)
    for row in range(rows):
        for word in range(free):
            values = pair.values[words.columns[word]]
            for unit in range(units):
                directions[row, word, unit] = values[unit] - mu[row, unit]
        low, high = reach(directions[row], words, row)
        for unit in range(units):
            start, error = (
                mu[row, unit] + pair.staying[row, unit],
                float32_error(free) + words.moved,
            )
            anchor[row, unit] += pair.staying[row, unit]
            lower[row, unit] = start + (low[unit] - error * longest[unit])
            upper[row, unit] = start + (high[unit] + error * longest[unit])
    return box(anchor, lower, upper), directions


@inner
def _compared(
    tail: Tail,
    pair: AlignedPair,
    words: FreeWords,
    mu: np.ndarray,
    longest: np.ndarray,
    attended: Box,
    directions: np.ndarray,
) -> Box:
    """The box of G's second layer: the zonotope's. Plain intervals would hardly narrow it."""
    rows, free, units = directions.shape
    share = float32_error(free + units) + words.moved
    # The anchor and the middle of the zonotope's own band go through the layer in one product.
    points, radii = np.empty((2, rows, units)), np.empty((rows, units), np.float32)
    for row in range(rows):
        for unit in range(units):
            points[0, row, unit] = attended.value[row, unit]
        for unit in range(units):
            at = row, unit
            # softplus(x) - c x is never below the entropy of c, so it stays in a band.
            chord, top = attended.chord[at], attended.offset[at]
            bottom, error = entropy(chord), chord * share * longest[unit]
            points[1, row, unit] = chord * (mu[at] + pair.staying[at]) + 0.5 * (top + bottom)
            radii[at] = 0.5 * abs(top - bottom) + error + 1e-25
    points = product(points.reshape(-1, units), tail.compare.kernel).reshape(points.shape)
    radii = product(radii, tail.compare.magnitudes)

    anchor, lower, upper, up = points[0], points[1], np.empty(mu.shape), _up(units, 2.0**-23)
    for row in range(rows):
        low, high = reach(directions[row], words, row)
        for unit in range(units):
            at, bias = (row, unit), tail.compare.bias[unit]
            band, width = lower[at] + bias, radii[at] * up + TINY
            anchor[at] += bias
            lower[at], upper[at] = band + low[unit] - width, band + high[unit] + width
    return box(anchor, lower, upper)


@inner
def _hidden(
    layer: Dense, pair: AlignedPair, words: FreeWords, node: Node, compared: Box
) -> tuple[Box, np.ndarray]:
    """The box of H's first layer, in the units whose softplus counts. Training leaves few."""
    units, free = len(layer.bias), len(words.columns)
    ends, kept, rise = through(layer, compared, np.arange(units)), np.zeros(units), np.zeros(units)
    for word in range(len(pair.terms)):
        if node.keep[word]:
            for unit in range(units):
                kept[unit] += node.keep[word] * pair.terms[word, unit]
        if node.free[word]:
            for unit in range(units):
                rise[unit] += node.free[word] * larger(-pair.terms[word, unit], 0.0)
    live, count = np.empty(units, np.intp), 0
    for unit in range(units):
        live[count] = unit
        count += not ends[2, unit] + kept[unit] + rise[unit] < _DEAD

    found, lost, gained = np.empty((3, count)), np.empty(free), np.empty(free)
    for at in range(count):
        unit = live[at]
        for word in range(free):
            lost[word] = pair.terms[words.columns[word], unit]
            gained[word] = -lost[word]
        found[0, at] = ends[0, unit] + kept[unit]
        found[1, at] = ends[1, unit] + kept[unit] - largest_sum(lost, words.copies, node)
        found[2, at] = ends[2, unit] + kept[unit] + largest_sum(gained, words.copies, node)
    return box(found[0:1], found[1:2], found[2:3]), live[:count]
