"""The entry point of a node's bound."""

from typing import NamedTuple

import numpy as np

from dam_ibp.models.compiled.jit import entry, inner
from dam_ibp.models.dam.kernel.arrays import Node, counted
from dam_ibp.models.dam.kernel.backward import linear_bound
from dam_ibp.models.dam.kernel.blame import blame
from dam_ibp.models.dam.kernel.boxes import node_boxes, through
from dam_ibp.models.dam.kernel.elementary import larger
from dam_ibp.models.dam.kernel.free_words import free_words
from dam_ibp.models.dam.kernel.softplus_box import Box
from dam_ibp.models.dam.tail import AlignedPair, Tail


class KernelBounds(NamedTuple):
    """Zeros for the kernel to fill in, with a row for each node. Nothing allows for rounding."""

    margins: np.ndarray  # at the anchor, and their lower and upper ends, [nodes, 3, rivals]
    slack: np.ndarray  # [nodes]
    gains: np.ndarray  # of one copy, [nodes, distinct words]
    blame: np.ndarray
    peaks: np.ndarray  # of G's sum and of H's two layers, [3, nodes, units]


@entry
def bound_nodes(
    tail: Tail,
    pair: AlignedPair,
    kinds: np.ndarray,
    keep: np.ndarray,
    free: np.ndarray,
    min_deleted: np.ndarray,
    max_deleted: np.ndarray,
    found: KernelBounds,
) -> None:
    """The last layer of `tail` gives the margins, `z_y - z_c` for each rival c.

    `pair` has each distinct word once, and `kinds` says which one stands at each place of a mask.
    """
    distinct, units = len(pair.values), np.arange(pair.values.shape[1])
    for at in range(len(keep)):
        node = Node(np.zeros(distinct), np.zeros(distinct), min_deleted[at], max_deleted[at])
        counted(keep[at], kinds, node.keep)
        counted(free[at], kinds, node.free)
        words = free_words(pair.scores, node)
        boxes = node_boxes(tail, pair, words, node)
        margins = through(tail.classify, boxes.features, units)
        linear = linear_bound(tail, pair, words, node, boxes, margins[0])
        blamed = blame(tail, pair, words, boxes, linear)

        found.slack[at] = linear.slack
        for end in range(3):
            for rival in range(margins.shape[1]):
                found.margins[at, end, rival] = margins[end, rival]
        for place, word in enumerate(words.columns):
            found.gains[at, word], found.blame[at, word] = linear.gains[place], blamed[place]
        _add_peaks(boxes.compared, units, found.peaks[0, at])
        _add_peaks(boxes.hidden, boxes.live, found.peaks[1, at])
        _add_peaks(boxes.features, units, found.peaks[2, at])


@inner
def _add_peaks(box: Box, units: np.ndarray, total: np.ndarray) -> None:
    """A peak is the greatest output that the bound computes with."""
    for row in range(len(box.value)):
        for at, unit in enumerate(units):
            total[unit] += larger(box.value[row, at], box.highest[row, at])
