"""The forward half of a node's bound: a box around the input of each softplus.

With mu the attention over a node's fixed words alone, a row's beta is

    beta = mu + sum_j w_j (t_j - mu)        over the free words j that are kept

so G's first layer moves along one direction for each free word. Those directions are carried to
G's second layer, as in a zonotope. From there on, plain intervals lose next to nothing.
"""

from typing import NamedTuple

import numpy as np

from dam_ibp.models.dam.free_words import FreeWords
from dam_ibp.models.dam.tail import AlignedPair, Dense, Tail, live_units, matmul_rows, softplus

_NARROWEST = 1e-9
# Keeps products clear of the subnormal numbers, which are slow.
_TINY = 1e-12
# A row whose free words can get less attention than this is left to intervals.
_STILL = 0.01


class Box:
    """Softplus on a box `[lower, upper]`, and at the anchor.

    On the box it is at most `chord * x + offset`. The offset is taken from the ends, where a convex
    function rises furthest above any line, so an inexact chord is still sound.
    """

    def __init__(self, anchor: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
        self.anchor, self.width = anchor, np.abs(upper - lower) + _NARROWEST
        self.value, self.least, self.most = softplus(anchor), softplus(lower), softplus(upper)
        self.chord = ((self.most - self.least) / self.width).clip(_TINY, 1 - _TINY)
        self.offset = np.maximum(self.least - self.chord * lower, self.most - self.chord * upper)

    @property
    def peak(self) -> np.ndarray:
        """The greatest output that a bound computes with. The anchor may be outside the box."""
        return np.maximum(self.value, self.most)

    @property
    def ends(self) -> np.ndarray:
        """The outputs at the anchor and at the two ends, stacked."""
        return np.array([self.value, self.least, self.most])


def through(layer: Dense, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sends a stacked anchor, lower end and upper end through a dense layer."""
    anchor, least, most = ends
    anchor, center = layer(np.array([anchor, 0.5 * (most + least)]))
    radius = layer.spread(0.5 * np.abs(most - least))
    return anchor, center - radius, center + radius


class Directions:
    """Each free word's direction d_j in the moving rows: `[moving, free, units]`.

    They are most of the work, so they are float32. `node_boxes` widens each range by the worst case
    of that rounding, and the boxes stay sound.
    """

    def __init__(self, words: FreeWords, moving: np.ndarray, directions: np.ndarray) -> None:
        self._words, self._moving = words, moving
        self._least, self._most = directions.min(1), directions.max(1)
        weights = np.stack([words.alone[moving], words.weights[moving]], 1) + _TINY
        weights = weights.astype(np.float32)
        self._sums = weights @ directions
        self.lengths = np.abs(directions)
        self._spread = (weights[:, :1] @ self.lengths)[:, 0]

    def reach(self) -> tuple[np.ndarray, np.ndarray]:
        """The range of `sum_j w_j d_j`, up to rounding: `[moving, units]`."""
        words, moving, least, most = self._words, self._moving, self._least, self._most
        total, anchor = self._sums[:, 0], self._sums[:, 1]
        together = words.together[moving].astype(np.float32)
        # Each weight is at most `alone`, and their sum at most `together`.
        spread = self._spread * (1 + _float32_error(self.lengths.shape[1]))
        lower = np.maximum(0.5 * (total - spread), np.minimum(together * least, 0))
        upper = np.minimum(0.5 * (total + spread), np.maximum(together * most, 0))
        if words.limited:
            # Deleting a weight W moves the sum away from the deleted words' mean, by W / (1 - W).
            gone = words.largest_sum(words.weights)[moving]
            few = gone[:, 0] < 0.75
            growth = (gone / np.maximum(1 - gone, 0.25)).astype(np.float32)
            lower[few] = np.maximum(lower, anchor - growth * np.maximum(most - anchor, 0))[few]
            upper[few] = np.minimum(upper, anchor + growth * np.maximum(anchor - least, 0))[few]
        return lower, upper


def _float32_error(terms: int) -> float:
    """The worst relative error of a float32 sum of products, with the casts and steps around it.

    A limit on deletions can multiply an error by 7, and the rest is to spare.
    """
    return 8 * (terms + 16) * 2.0**-24


class NodeBoxes(NamedTuple):
    attended: Box  # G's first layer, [nodes, rows, units]
    compared: Box  # G's second
    hidden: Box  # H's first, [nodes, live units]
    features: Box  # H's second
    mu: np.ndarray  # [nodes, rows, units]
    terms: np.ndarray  # the free words' terms in H's first layer, [nodes, free, live units]
    live: np.ndarray
    aggregate: Dense  # H's second layer, reading the live units
    moving: np.ndarray  # the rows that have directions, [nodes, rows]
    attended_lengths: np.ndarray  # the directions' absolute values, [moving, free, units]
    compared_lengths: np.ndarray


def node_boxes(tail: Tail, pair: AlignedPair, words: FreeWords) -> NodeBoxes:
    free, units = words.columns.shape[1], pair.values.shape[1]
    mu = matmul_rows(words.fixed_attention, pair.values)
    start, moving = mu + pair.staying, words.together[..., 0] > _STILL
    # No direction is longer than this, so the casts and sums err by a share of it.
    longest = 2 * np.abs(pair.values).max(0) + _TINY

    directions = pair.values.astype(np.float32)[words.columns[moving.nonzero()[0]]]
    directions -= mu[moving].astype(np.float32)[:, None]
    first = Directions(words, moving, directions)
    upper = words.together * longest
    lower = -upper
    (low, high), error = first.reach(), _float32_error(free) * longest
    lower[moving], upper[moving] = low - error, high + error
    anchor = matmul_rows(words.anchor_attention, pair.values) + pair.staying
    attended = Box(anchor, start + lower, start + upper)

    # softplus(x) - c x is never below the entropy of c, so it stays in a band along the chord.
    chord, offset = attended.chord[moving], attended.offset[moving]
    entropy = -chord * np.log(chord) - (1 - chord) * np.log(1 - chord)
    center = tail.compare(chord * start[moving] + 0.5 * (offset + entropy))
    radius = 0.5 * np.abs(offset - entropy) + chord * (_float32_error(free + units) * longest)
    radius = tail.compare.spread(radius) + _TINY
    directions *= chord.astype(np.float32)[:, None]
    second = Directions(words, moving, matmul_rows(directions, tail.compare.float32_kernel))
    (low, high), (anchor, lower, upper) = second.reach(), through(tail.compare, attended.ends)
    lower[moving] = np.maximum(lower[moving], center + low - radius)
    upper[moving] = np.minimum(upper[moving], center + high + radius)
    compared = Box(anchor, lower, upper)

    kept = words.keep @ pair.terms
    ends = through(tail.staying_half, compared.ends.sum(2))
    live = live_units(ends[2] + kept + words.free @ np.maximum(-pair.terms, 0))
    anchor, lower, upper = ((end + kept)[:, live] for end in ends)
    terms = pair.terms[:, live][words.columns] * words.real[..., None]
    lower -= words.largest_sum(terms.transpose(0, 2, 1))[..., 0]
    upper += words.largest_sum(-terms.transpose(0, 2, 1))[..., 0]
    hidden, aggregate = Box(anchor, lower, upper), tail.aggregate.reading(live)
    features = Box(*through(aggregate, hidden.ends))
    boxes, lengths = (attended, compared, hidden, features), (first.lengths, second.lengths)
    return NodeBoxes(*boxes, mu, terms, live, aggregate, moving, *lengths)
