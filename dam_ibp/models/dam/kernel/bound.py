"""The entry point of a node's bound."""

from typing import NamedTuple

import numpy as np

from dam_ibp.models.compiled.jit import entry, inner
from dam_ibp.models.dam.kernel.arrays import Node, largest_sum
from dam_ibp.models.dam.kernel.backward import linear_bound, softmin, usual_tangents
from dam_ibp.models.dam.kernel.blame import blame
from dam_ibp.models.dam.kernel.boxes import node_boxes, through
from dam_ibp.models.dam.kernel.elementary import larger
from dam_ibp.models.dam.kernel.free_words import free_words
from dam_ibp.models.dam.kernel.softplus_box import Box
from dam_ibp.models.dam.tail import AlignedPair, Tail


class KernelBounds(NamedTuple):
    """Zeros for the kernel to fill in, with a row for each node. Float64's rounding is to come."""

    margins: np.ndarray  # at the anchor, and their lower and upper ends, [nodes, 3, all rivals]
    slack: np.ndarray  # [nodes, goals]
    gains: np.ndarray  # of one copy, [nodes, goals, distinct words]
    blame: np.ndarray  # [nodes, distinct words]
    peaks: np.ndarray  # of G's sum and of H's two layers, [3, nodes, units]


@entry
def bound_nodes(
    tail: Tail,
    pair: AlignedPair,
    keep: np.ndarray,
    free: np.ndarray,
    min_deleted: np.ndarray,
    max_deleted: np.ndarray,
    moved: float,
    enough: float,
    found: KernelBounds,
) -> None:
    """Bounds several goals on each node, with the same boxes. `keep` and `free` are as in a `Node`.

    The last layer of `tail` gives the margins `z_target - z_rival`, of one goal after another. Once
    a bound is below `enough`, nothing more is done for it. The blame is that of the worst goal.
    The bounds also hold if a share `moved` of each row's attention lies on other words.
    """
    units, goals = np.arange(pair.values.shape[1]), found.slack.shape[1]
    size = found.margins.shape[2] // goals
    for at in range(len(keep)):
        node = Node(keep[at], free[at], min_deleted[at], max_deleted[at])
        words = free_words(pair.scores, node, moved)
        boxes = node_boxes(tail, pair, words, node)
        margins = through(tail.classify, boxes.features, units)
        for end in range(3):
            for rival in range(margins.shape[1]):
                found.margins[at, end, rival] = margins[end, rival]
        touch = usual_tangents(tail.aggregate, pair, words, node, boxes)
        highest = -np.inf
        for goal in range(goals):
            first = goal * size
            if softmin(margins[2, first : first + size])[0] < enough:
                found.slack[at, goal] = np.inf
                continue
            anchor, rivals = softmin(margins[0, first : first + size])
            linear = linear_bound(tail, pair, words, node, boxes, touch, rivals, first)
            found.slack[at, goal] = linear.slack
            for place, word in enumerate(words.columns):
                found.gains[at, goal, word] = linear.gains[place]
            upper = anchor + linear.slack + largest_sum(linear.gains, words.copies, node)
            if not (upper < enough or upper < highest):
                highest, blamed = upper, blame(tail, pair, words, boxes, linear)
                for place, word in enumerate(words.columns):
                    found.blame[at, word] = blamed[place]
        _add_peaks(boxes.compared, units, found.peaks[0, at])
        _add_peaks(boxes.hidden, boxes.live, found.peaks[1, at])
        _add_peaks(boxes.features, units, found.peaks[2, at])


@inner
def _add_peaks(box: Box, units: np.ndarray, total: np.ndarray) -> None:
    """A peak is the greatest output that the bound computes with."""
    for row in range(len(box.value)):
        for at, unit in enumerate(units):
            total[unit] += larger(box.value[row, at], box.highest[row, at])
