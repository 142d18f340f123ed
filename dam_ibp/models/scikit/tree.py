"""Branch and bound on which units go, until a margin is bounded or broken. Compiled."""

import math
from typing import NamedTuple

import numpy as np

from dam_ibp.models.compiled import jit
from dam_ibp.models.scikit import bound
from dam_ibp.models.scikit.graph import FREE, GONE, KEPT, NgramGraph, Text, build, logits_of
from dam_ibp.models.scikit.linear import LinearWeights

CLOSED, BROKEN, UNFINISHED = 0, 1, 2
# A budget counts reductions scored. So many arcs take as long as a pipeline does for a short one.
_ARCS_A_UNIT = 400
# An arc costs as much again for so many numbers of deletions.
_SIZES_AN_ARC = 16
# These keep a node within about 200 MB.
_MAX_ARCS, _MAX_CELLS = 1_000_000, 4_000_000
# A node is bounded again, unsplit, if no more than this share of its free units are still free.
_SHRUNK = 0.8


class Question(NamedTuple):
    """Does any of `targets` lead the `rival` by more than `limit`, after `fewest` to `most` go?

    With a finite `floor`, its log-odds against all the others must pass `floor + limit` too.
    """

    targets: np.ndarray
    rival: int
    limit: float
    floor: float
    fewest: int
    most: int


class Branch(NamedTuple):
    """The reductions that delete `fewest` to `most` of the free units. All targets share it.

    Attributes:
        width: as `bound.forward` takes it, or 0 if the node was too large.
        squared: the least and the most that `|phi|^2` can be.
    """

    fates: np.ndarray
    graph: NgramGraph
    fewest: int
    most: int
    width: int
    squared: tuple[float, float]
    work: float


@jit.inner
def _breaks(
    model: LinearWeights, text: Text, asked: Question, target: int, fates: np.ndarray
) -> bool:
    logits, rest = logits_of(model, text, fates), 0.0
    for label in range(len(logits)):
        rest += math.exp(logits[label] - logits[target]) if label != target else 0.0
    is_sure = asked.floor == -math.inf or -math.log(rest) > asked.floor + asked.limit
    return is_sure and logits[target] - logits[asked.rival] > asked.limit


@jit.scalar
def _tally(fates: np.ndarray, fate: np.int8) -> int:
    count = 0
    for each in fates:
        count += each == fate
    return count


@jit.inner
def _node(
    model: LinearWeights,
    text: Text,
    asked: Question,
    root: np.ndarray,
    fates: np.ndarray,
    work: float,
) -> Branch:
    gone = _tally(fates, GONE) - _tally(root, GONE)
    most = asked.most - gone
    if most == 0:
        fates = fates.copy()
        for unit in range(len(fates)):
            fates[unit] = min(fates[unit], KEPT)
    width = most + 1 if most < _tally(fates, FREE) else 1
    cost = (1 + width / _SIZES_AN_ARC) / _ARCS_A_UNIT
    graph = build(text, fates, most, min(work / cost, _MAX_ARCS))
    width = width if 0 < graph.states * width <= _MAX_CELLS else 0
    squared = bound.squares(model, text, graph, width) if width and model.norm == 2 else (0.0, 0.0)
    spent = cost * (len(graph.arcs) + len(text.words))
    return Branch(fates, graph, asked.fewest - gone, most, width, squared, spent)


@jit.inner
def _expand(
    model: LinearWeights,
    text: Text,
    asked: Question,
    target: int,
    node: Branch,
    stack: list[np.ndarray],
) -> bool:
    """Bounds a node, and pushes what is left of it. Returns True if it pushes a witness instead."""
    fates, graph, fewest, most, width, squared, _ = node
    # To lead all the others by the floor, it must lead the rival by that.
    limit = asked.limit + max(asked.floor, 0.0)
    constant, gains = bound.margin(model, text, graph, (target, asked.rival), limit, squared)
    best, units = bound.forward(graph, gains, width), graph.units
    smallest = max(fewest, 0) if width > 1 else 0
    longest, likeliest = -math.inf, np.zeros(0, np.bool_)
    for size in range(smallest, width):
        if constant + best[-1, size] < 0:
            continue
        goes, tried, deleted = bound.path(graph, gains, best, size), fates.copy(), 0
        for place, unit in enumerate(units):
            tried[unit] = GONE if goes[place] else KEPT
            deleted += goes[place]
        if deleted >= fewest and _breaks(model, text, asked, target, tried):
            stack.append(tried)
            return True
        if best[-1, size] > longest:
            longest, likeliest = best[-1, size], goes
    if longest == -math.inf or not _tally(fates, FREE):
        return False

    ways, left = bound.through(graph, gains, best, smallest), fates.copy()
    chosen, least = -1, math.inf
    for place, unit in enumerate(units):
        if fates[unit] != FREE:
            continue
        if constant + ways[place, 0] < 0:
            left[unit] = KEPT
        elif constant + ways[place, 1] < 0:
            left[unit] = GONE
        elif chosen < 0 or (likeliest[place] and ways[place, 1] < least):
            chosen, least = unit, ways[place, 1] if likeliest[place] else math.inf
    if _tally(left, FREE) > _SHRUNK * _tally(fates, FREE):
        other = left.copy()
        other[chosen], left[chosen] = KEPT, GONE
        if _tally(other, GONE) - _tally(fates, GONE) <= most:
            stack.append(other)
    if _tally(left, GONE) - _tally(fates, GONE) <= most:
        stack.append(left)
    return False


@jit.entry
def search(
    model: LinearWeights, text: Text, asked: Question, root: np.ndarray, allowance: float
) -> tuple[int, np.ndarray, int, float]:
    """Searches the ways to delete the free units of `root`, which must all have tokens.

    Returns:
        How it ended, the fates of a witness, how many nodes it bounded below the root, and the
        work that it did.
    """
    nodes, top = 0, _node(model, text, asked, root, root, allowance)
    work = top.work
    for target in asked.targets:
        node, stack = top, [root]
        stack.pop()
        while True:
            if not node.width:
                return UNFINISHED, root, nodes, work
            if _expand(model, text, asked, target, node, stack):
                return BROKEN, stack.pop(), nodes, work
            if len(stack) == 0:
                break
            node = _node(model, text, asked, root, stack.pop(), allowance - work)
            nodes, work = nodes + 1, work + node.work
    return CLOSED, root, nodes, work
