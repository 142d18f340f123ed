"""Bounds a margin on every path of a graph at once, by a longest path. Compiled.

The margin `w @ phi / |phi| + b` is below 0 where `w @ phi + b |phi|` is. A line in `|phi|^2`
bounds the second term, which leaves a sum of one function of each feature's count. Each lost and
each new occurrence is charged the steepest mean slope of that function, and so belongs to an arc.
"""

import math

import numpy as np

from dam_ibp.models.compiled import jit
from dam_ibp.models.scikit.graph import NgramGraph, Text
from dam_ibp.models.scikit.linear import LinearWeights

# Eight times the rounding of one sum, for the few operations that make each term.
EPSILON = 2.0**-50


@jit.inner
def charges(
    model: LinearWeights, text: Text, graph: NgramGraph, linear: np.ndarray, square: float
) -> tuple[float, np.ndarray]:
    """Bounds `sum(linear * phi + square * phi^2)` by a constant plus the gains of a path's arcs.

    `linear` has a number for each slot. The constant allows for all rounding.
    """
    counts, tf, arcs, events = graph.counts, text.tf, graph.arcs, graph.events
    by_event, constant, size = np.empty(2 * len(linear)), 0.0, 0.0
    for slot in range(len(linear)):
        count, idf = counts[slot, 0], model.idf[graph.features[slot]]
        a, b, highest = linear[slot] * idf, square * idf * idf, count + counts[slot, 2]
        now = tf[count] * (a + b * tf[count])
        lost = -math.inf if counts[slot, 1] else 0.0
        for other in range(count - counts[slot, 1], count):
            lost = max(lost, (tf[other] * (a + b * tf[other]) - now) / (count - other))
        # An occurrence that is lost in one place and made in another changes nothing.
        new = -lost if counts[slot, 1] else -math.inf
        for other in range(count + 1, highest + 1):
            new = max(new, (tf[other] * (a + b * tf[other]) - now) / (other - count))
        by_event[2 * slot], by_event[2 * slot + 1] = -lost, new
        constant += now + lost * count
        size += (1 + 2 * highest) * tf[highest] * (abs(a) + abs(b) * tf[highest])
    gains, start = np.zeros(len(arcs)), 0
    for arc in range(len(arcs)):
        for event in range(start, arcs[arc, 4]):
            gains[arc] += by_event[events[event, 0]]
        start = arcs[arc, 4]
    return constant + EPSILON * (len(linear) + 4 * len(text.words) + 8) * size, gains


@jit.inner
def forward(graph: NgramGraph, gains: np.ndarray, width: int) -> np.ndarray:
    """The longest path to each state with each number of deletions, `[states, width]`.

    With a width of 1, deletions are not counted.
    """
    arcs, best = graph.arcs, np.full((graph.states, width), -math.inf)
    best[0, 0] = 0.0
    for arc in range(len(arcs)):
        source, target, gain = arcs[arc, 0], arcs[arc, 1], gains[arc]
        deleted = arcs[arc, 3] if width > 1 else 0
        for before in range(width - deleted):
            after = np.uint64(before + deleted)
            best[target, after] = max(best[target, after], best[source, before] + gain)
    return best


@jit.inner
def squares(model: LinearWeights, text: Text, graph: NgramGraph, width: int) -> tuple[float, float]:
    """The least and the most that `|phi|^2` can be."""
    ends = np.full(2, -math.inf)
    for side in range(2):
        constant, gains = charges(model, text, graph, np.zeros(len(graph.features)), 2.0 * side - 1)
        for longest in forward(graph, gains, width)[-1]:
            ends[side] = max(ends[side], constant + longest)
    return max(-ends[0], 0.0), ends[1]


@jit.inner
def margin(
    model: LinearWeights,
    text: Text,
    graph: NgramGraph,
    classes: tuple[int, int],
    limit: float,
    squared: tuple[float, float],
) -> tuple[float, np.ndarray]:
    """As `charges`. On a path whose sum is below 0, the first class leads by less than `limit`.

    `squared` is what `squares` gave.
    """
    (target, rival), (least, most) = classes, squared
    bias = model.bias[target] - model.bias[rival] - limit
    offset, square = 0.0 if model.norm and len(graph.features) else bias, 0.0
    if model.norm == 2 and most > 0:
        # A square root is below its tangent, and above its chord.
        low, high = math.sqrt(least), math.sqrt(most)
        low, high = ((low + high) / 2, (low + high) / 2) if bias > 0 else (low, high)
        offset, square = bias * low * high / (low + high), bias / (low + high)
    linear = np.full(len(graph.features), bias if model.norm == 1 else 0.0)
    for slot, feature in enumerate(graph.features):
        linear[slot] += model.weights[feature, target] - model.weights[feature, rival]
    constant, gains = charges(model, text, graph, linear, square)
    return constant + offset + EPSILON * abs(offset), gains


@jit.inner
def path(graph: NgramGraph, gains: np.ndarray, best: np.ndarray, size: int) -> np.ndarray:
    """Marks the places that the longest path with `size` deletions deletes."""
    arcs, state, goes = graph.arcs, graph.states - 1, np.zeros(len(graph.units), np.bool_)
    for arc in range(len(arcs) - 1, -1, -1):
        if arcs[arc, 1] == state:
            source, place, deleted = arcs[arc, 0], arcs[arc, 2], arcs[arc, 3]
            before = size - deleted if best.shape[1] > 1 else 0
            if before >= 0 and best[source, before] + gains[arc] == best[state, size]:
                state, size = source, before
                for each in range(place - deleted, place):
                    goes[each] = True
    return goes


@jit.inner
def through(graph: NgramGraph, gains: np.ndarray, best: np.ndarray, fewest: int) -> np.ndarray:
    """The longest path that deletes each place, and that keeps it, `[places + 1, 2]`."""
    arcs, width = graph.arcs, best.shape[1]
    rest = np.full((graph.states, width), -math.inf)
    for size in range(fewest, width):
        rest[-1, size] = 0.0
    found = np.full((len(graph.units) + 1, 2), -math.inf)
    for arc in range(len(arcs) - 1, -1, -1):
        source, target, place, gain = arcs[arc, 0], arcs[arc, 1], arcs[arc, 2], gains[arc]
        deleted, longest = arcs[arc, 3] if width > 1 else 0, -math.inf
        for before in range(width - deleted):
            onwards = gain + rest[target, np.uint64(before + deleted)]
            rest[source, before] = max(rest[source, before], onwards)
            longest = max(longest, best[source, before] + onwards)
        # The arcs to this place that came before this one delete all that it does.
        found[place, 1] = max(found[place, 1], longest)
        if arcs[arc, 3]:
            farthest = place - arcs[arc, 3]
            found[farthest, 0] = max(found[farthest, 0], found[place, 1])
    return found
