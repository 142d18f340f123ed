"""The backward half of a node's bound, in the manner of CROWN.

Within its box each softplus lies between two lines. That bounds the confidence by a linear function
of the attention and of v2, and from there by a constant plus a gain for each word deleted.
"""

import math
from typing import NamedTuple

import numpy as np

from dam_ibp.models.dam.free_words import FreeWords
from dam_ibp.models.dam.node_boxes import Box, NodeBoxes, node_boxes, through
from dam_ibp.models.dam.rounding import Rounding
from dam_ibp.models.dam.tail import (
    Activations,
    AlignedPair,
    Dense,
    Tail,
    attention,
    matmul_rows,
    with_null,
)
from dam_ibp.verify.logits import confidence
from dam_ibp.verify.nodes import NodeBounds, Nodes

# Directions, one for each row and free word: so many fit a cache, and so many a few hundred MB.
_CACHED_DIRECTIONS = 1500
_MOST_DIRECTIONS = 50_000
# A bound does the work of this many forward passes, and of one more for each free word.
_ROUNDING_STEPS = 8


class Relaxation(NamedTuple):
    """A `NodeBounder` for the confidence in `target`."""

    tail: Tail
    pair: AlignedPair
    rounding: Rounding
    target: int

    def cost(self, free: int) -> float:
        return 10 + free // 2 if free * len(self.pair.scores) <= _MOST_DIRECTIONS else math.inf

    def __call__(self, nodes: Nodes) -> NodeBounds:
        keep, free = with_null(nodes.keep, True), with_null(nodes.free, False)
        size = max(_CACHED_DIRECTIONS // (len(self.pair.scores) * int(free.sum(1).max())), 1)
        pieces = [slice(start, start + size) for start in range(0, len(keep), size)]
        with np.errstate(all="ignore"):
            parts = [
                self._bound(
                    FreeWords(
                        self.pair.scores, Nodes(keep[at], free[at], nodes.least[at], nodes.most[at])
                    )
                )
                for at in pieces
            ]
        return NodeBounds(*map(np.concatenate, zip(*parts, strict=True)))

    def _bound(self, words: FreeWords) -> NodeBounds:
        tail, target = self.tail, self.target
        boxes = node_boxes(tail, self.pair, words)
        logits = tail.classify(boxes.features.value)
        anchor = confidence(logits, target)
        # Confidence is concave in the margins z_y - z_c, so its tangent at the anchor is above it.
        rivals = attention(logits[:, None], np.arange(logits.shape[1])[None] != target)[:, 0]
        folded = tail.classify.kernel[:, [target]] - tail.classify.kernel

        slope, features_slack = _relax(rivals @ folded.T, boxes.features)
        hidden_slope, hidden_slack = _relax(slope @ boxes.aggregate.kernel.T, boxes.hidden)
        slope = (hidden_slope @ tail.staying_half.kernel.T[boxes.live])[:, None]
        slope, compared_slack = _relax(slope, boxes.compared)
        slope, attended_slack = _relax(matmul_rows(slope, tail.compare.kernel.T), boxes.attended)
        slacks = _Slacks(attended_slack, compared_slack, hidden_slack, features_slack)

        pulls = slope @ self.pair.values[words.columns].transpose(0, 2, 1)
        gains, looseness = _attention_gains(pulls - np.vecdot(slope, boxes.mu)[..., None], words)
        gains -= (boxes.terms @ hidden_slope[..., None])[..., 0]
        peaks = Activations(
            boxes.compared.peak, boxes.hidden.peak, boxes.features.peak, boxes.live, boxes.aggregate
        )
        error = self.rounding.of_bounds(peaks, True, _ROUNDING_STEPS + words.real.shape[1])
        slack = sum(each.reshape(len(each), -1).sum(1) for each in slacks)

        by_margins = Dense(folded, tail.classify.bias[target] - tail.classify.bias)
        interval = confidence(-through(by_margins, boxes.features.ends)[2], target)
        blame = _blame(tail, boxes, slacks, words) + looseness
        return NodeBounds(
            interval + error, anchor + slack + error, _spread(gains, words), _spread(blame, words)
        )


class _Slacks(NamedTuple):
    attended: np.ndarray
    compared: np.ndarray
    hidden: np.ndarray
    features: np.ndarray


def _relax(slope: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """Bounds `slope * (softplus(x) - softplus(x0))` by `new slope * (x - x0) + slack` on a box.

    Softplus is convex: it lies above its tangent at the anchor x0, and below its chord.
    """
    rising, tangent = np.maximum(slope, 0), -np.expm1(-box.value)
    gap = box.offset + box.chord * box.anchor - box.value
    return rising * box.chord + (slope - rising) * tangent, rising * gap


def _attention_gains(pulls: np.ndarray, words: FreeWords) -> tuple[np.ndarray, np.ndarray]:
    """Bounds the change in `sum_i m_i`, with `m_i = sum_j w_ij pull_ij`, by a gain for each word.

    Deleting the words D changes m_i by exactly `sum_D w_ij (new m_i - pull_ij)`, and the new m_i is
    greatest with some of the most pulling words. Also returns what taking the greatest costs.
    """
    order = np.argsort(-pulls)
    odds, ranked = (np.take_along_axis(each, order, -1) for each in (words.odds, pulls))
    means = np.cumsum(odds * ranked, -1) / (1 + np.cumsum(odds, -1))
    greatest = np.where(words.overflows, ranked[..., :1], means.max(-1, keepdims=True))
    greatest, now = np.maximum(greatest, 0), (words.weights * pulls).sum(-1, keepdims=True)
    if words.limited:
        greatest = np.minimum(greatest, now + words.largest_sum(words.weights * (greatest - pulls)))
    return (words.weights * (greatest - pulls)).sum(1), (words.weights * (greatest - now)).sum(1)


def _blame(tail: Tail, boxes: NodeBoxes, slacks: _Slacks, words: FreeWords) -> np.ndarray:
    """Shares each unit's slack among the free words, by how much of its box they account for."""
    features = slacks.features / boxes.features.width @ boxes.aggregate.magnitudes.T
    hidden = slacks.hidden / boxes.hidden.width + features * boxes.hidden.chord
    compared = (hidden @ tail.staying_half.magnitudes.T[boxes.live])[:, None] * boxes.compared.chord
    compared += slacks.compared / boxes.compared.width
    attended = slacks.attended / boxes.attended.width
    pulls = np.zeros_like(words.alone)
    for lengths, per_width in (
        (boxes.compared_lengths, compared),
        (boxes.attended_lengths, attended),
    ):
        weights = per_width[boxes.moving].astype(np.float32) + np.float32(1e-20)
        pulls[boxes.moving] += (lengths @ weights[..., None])[..., 0]
    shares = words.alone * words.together / (words.alone.sum(-1, keepdims=True) + 1e-100)
    return (shares * pulls).sum(1) + (np.abs(boxes.terms) @ hidden[..., None])[..., 0]


def _spread(values: np.ndarray, words: FreeWords) -> np.ndarray:
    """From `[nodes, free]` to `[nodes, words]`, without NULL."""
    spread = np.zeros(words.keep.shape)
    spread[words.free] = values[words.real]
    return spread[:, 1:]
