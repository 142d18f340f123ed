"""The reductions of a text as paths through a graph, whose arcs make its n-grams. Compiled."""

from typing import NamedTuple

import numpy as np

from dam_ibp.models.compiled import jit
from dam_ibp.models.scikit.linear import LinearWeights
from dam_ibp.models.scikit.vocabulary import Trie

# What becomes of a unit. As a mask, all but the first are kept.
GONE, KEPT, FREE = np.arange(3, dtype=np.int8)


class Text(NamedTuple):
    """The tokens of unit u are `words[starts[u] : starts[u + 1]]`, as nodes of the `trie`.

    Attributes:
        order: of the longest n-grams.
        tf: the term frequency of each count.
        slots: scratch space, with a place for each feature. It may hold anything.
    """

    words: np.ndarray
    starts: np.ndarray
    trie: Trie
    order: int
    tf: np.ndarray
    slots: np.ndarray


class NgramGraph(NamedTuple):
    """A state is a kept unit, with the last two tokens. An arc deletes units and keeps the next.

    The first state starts every path, and the last ends it. The anchor is the path that deletes
    nothing. A feature that some path has is known by its slot, which is its place in `features`.

    Attributes:
        units: those that are not gone and have tokens. A `place` is an index into them.
        arcs: rows of source, target, place kept, number deleted, and end of its `events`. They
            are in the order of the place, and then of the number deleted.
        events: the n-grams that the arcs make: twice the slot, plus 1 if the anchor lacks that
            occurrence.
        counts: for each slot, the anchor's occurrences, how many of them can be lost, and how
            many new ones can be made.
    """

    units: np.ndarray
    states: int
    arcs: np.ndarray
    events: np.ndarray
    features: np.ndarray
    counts: np.ndarray


@jit.scalar
def _child(trie: Trie, node: int, word: int) -> int:
    if node < 0 or word < 0:
        return -1
    low, end = trie.first[node], trie.first[node + 1]
    high = end
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if trie.words[middle] < word else (low, middle)
    return trie.children[low] if low < end and trie.words[low] == word else -1


@jit.scalar
def _grams(trie: Trie, order: int, last: int, pair: int, word: int) -> tuple[int, int, int]:
    """The nodes of the 1-, 2- and 3-gram that end in `word`, or -1."""
    two = _child(trie, last, word) if order > 1 else -1
    return word, two, _child(trie, pair, word) if order > 2 else -1


@jit.scalar
def _slot(slots: np.ndarray, features: np.ndarray, used: int, feature: int) -> int:
    """The feature's slot, which is `used` if it had none."""
    slot = slots[feature]
    if slot < used and features[slot] == feature:
        return slot
    slots[feature], features[used] = used, feature
    return used


@jit.inner
def _count(text: Text, fates: np.ndarray, features: np.ndarray, counts: np.ndarray) -> int:
    """Fills in the anchor's `features` and `counts`, and returns how many slots that takes."""
    words, starts, trie, order, _, slots = text
    used, last, pair, firm = 0, -1, -1, 0
    for unit in range(len(fates)):
        if fates[unit] == GONE:
            continue
        for at in range(starts[unit], starts[unit + 1]):
            grams = _grams(trie, order, last, pair, words[at])
            last, pair, firm = grams[0], grams[1], firm + 1 if fates[unit] == KEPT else 0
            for before in range(order):
                if 0 <= grams[before] < len(slots):
                    slot = _slot(slots, features, used, grams[before])
                    used = max(used, slot + 1)
                    counts[slot, 0] += 1
                    counts[slot, 1] += firm <= before
    return used


@jit.inner
def logits_of(model: LinearWeights, text: Text, fates: np.ndarray) -> np.ndarray:
    """The logits of the anchor."""
    room = text.order * len(text.words)
    features, counts = np.empty(room, np.int64), np.zeros((room, 3), np.int64)
    weights, logits, length = model.weights, np.zeros(len(model.bias)), 0.0
    for slot in range(_count(text, fates, features, counts)):
        feature = features[slot]
        phi = model.idf[feature] * text.tf[counts[slot, 0]]
        length += phi * phi if model.norm == 2 else phi
        for label in range(len(logits)):
            logits[label] += phi * weights[feature, label]
    length = 1.0 if model.norm == 0 or length == 0 else length ** (1 / model.norm)
    for label in range(len(logits)):
        logits[label] = logits[label] / length + model.bias[label]
    return logits


@jit.quick_entry
def logits(model: LinearWeights, text: Text, keep: np.ndarray) -> np.ndarray:
    """Returns `[reductions, classes]`, for masks of int8."""
    found = np.empty((len(keep), len(model.bias)))
    for row in range(len(keep)):
        for label, logit in enumerate(logits_of(model, text, keep[row])):
            found[row, label] = logit
    return found


@jit.inner
def _grown(rows: np.ndarray, wanted: int) -> np.ndarray:
    """Returns at least so many rows. The new ones are zeros."""
    larger = np.zeros((2 * wanted, rows.shape[1]), np.int64)
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            larger[row, column] = rows[row, column]
    return larger


@jit.inner
def build(text: Text, fates: np.ndarray, most: int, max_arcs: float) -> NgramGraph:
    """Has a path for each way to delete up to `most` free units, or no states past `max_arcs`."""
    words, starts, trie, order, _, slots = text
    units, live = np.empty(len(fates), np.int64), 0
    for unit in range(len(fates)):
        units[live] = unit
        live += fates[unit] != GONE and starts[unit] < starts[unit + 1]
    # Beside the counts of a slot: the last place whose first, or second, token made it anew.
    features = np.empty(len(slots) + 1, np.int64)
    counts = np.zeros((order * len(words) + 1, 5), np.int64)
    used = _count(text, fates, features, counts)
    # A state has its place, its last word, its last pair, and how many of those tokens follow one
    # another in the anchor.
    states = np.zeros((live + 2, 4), np.int64)
    states[0, 0], states[0, 1], states[0, 2] = -1, -1, -1
    arcs, events = np.zeros((2 * live + 2, 5), np.int64), np.zeros((len(counts), 1), np.int64)
    made_states, made_arcs, made_events, wall = 1, 0, 0, -1
    for place in range(live + 1):
        start, end = (starts[units[place]], starts[units[place] + 1]) if place < live else (0, 0)
        first = farthest = made_states
        while farthest and states[farthest - 1, 0] >= max(wall, place - 1 - most):
            farthest -= 1
        sources = first - farthest
        if made_arcs + sources > max_arcs:
            made_states = 0
            break
        if len(states) < first + sources:
            states = _grown(states, first + sources)
        if len(arcs) < made_arcs + sources:
            arcs = _grown(arcs, made_arcs + sources)
        if len(events) < made_events + sources * order * (end - start):
            events = _grown(events, made_events + sources * order * (end - start))
        if len(counts) < used + 3 * sources:
            counts = _grown(counts, used + 3 * sources)
        for source in range(first - 1, farthest - 1, -1):
            deleted, last, pair = (
                place - 1 - states[source, 0],
                states[source, 1],
                states[source, 2],
            )
            intact = 0 if deleted else states[source, 3]
            for at in range(start, end):
                grams = _grams(trie, order, last, pair, words[at])
                for before in range(order):
                    if 0 <= grams[before] < len(slots):
                        slot, is_new = _slot(slots, features, used, grams[before]), intact < before
                        used = max(used, slot + 1)
                        events[made_events, 0] = 2 * slot + is_new
                        made_events += 1
                        if is_new and counts[slot, 3 + at - start] <= place:
                            counts[slot, 3 + at - start] = place + 1
                            counts[slot, 2] += 1
                last, pair, intact = grams[0], grams[1], min(intact + 1, 2)
            # States that no 3-gram can tell apart are one.
            if place == live or pair < 0 or trie.first[pair] == trie.first[pair + 1]:
                pair, intact = -1, 1
            target = first
            while target < made_states and (states[target, 2], states[target, 3]) != (pair, intact):
                target += 1
            made_states = max(made_states, target + 1)
            for column, value in enumerate((place, last, pair, intact)):
                states[target, column] = value
            for column, value in enumerate((source, target, place, deleted, made_events)):
                arcs[made_arcs, column] = value
            made_arcs += 1
        if place < live and fates[units[place]] == KEPT:
            wall = place
    return NgramGraph(
        units[:live], made_states, arcs[:made_arcs], events[:made_events], features[:used], counts
    )
