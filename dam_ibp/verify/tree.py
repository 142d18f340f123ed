"""The complete verifier: single deletions, then branch and bound."""

import math
from typing import NamedTuple

import numpy as np

from dam_ibp.verify import searches, subsets
from dam_ibp.verify.case import Case, Outcome
from dam_ibp.verify.nodes import Nodes

# What bounding a node is charged, in reductions scored. Smaller nodes are enumerated.
NODE_COST = 16
FREE_WORD_COST = 3
_GREEDY_AFTER = 2000
# Nodes in one call: as many as have this many attention scores between them, within limits.
_CELLS = 8000
_MAX_NODES = 48
# A zonotope has a generator for each attention score, and beyond this takes gigabytes.
_MAX_AFFINE_CELLS = 50_000
_MAX_LEAVES = 2048
# A node is enumerated up to this many times its cost for each nat by which its parent failed.
_HOPELESS = 4
# Copies of a word are equally to blame, and rounding must not choose among them.
_NEARLY = 0.999


def branch_and_bound(case: Case) -> Outcome:
    """Proves a pair or finds a witness, unless the budget ends first or a reduction ties."""
    budget = case.options.budget or 0
    confidences = case.score_single_deletions()
    if case.violated or case.spent < case.deletable.sum():
        return case.unfinished("budget")
    if case.most == 1:
        return case.finished("exhaustive")
    # The words whose deletion costs most come first. Rounding keeps the order machine-independent.
    order = np.flatnonzero(case.deletable)[np.argsort(confidences.round(6), kind="stable")]
    return _Tree(case, order).explore(budget)


class _Node(NamedTuple):
    """The reduction `keep`, and those that also delete some of the words that are `free`."""

    keep: np.ndarray
    free: np.ndarray
    words: int  # how many are free
    affine: bool = False  # whether the cheaper bound has failed
    excess: float = 0.0  # how far its parent's bound was from passing


class _Tree:
    """A depth-first search whose stack covers every reduction that is not yet scored or bounded."""

    def __init__(self, case: Case, order: np.ndarray) -> None:
        assert case.bounder
        self._case, self._order, self._bounder = case, order, case.bounder
        self._pruned = -math.inf
        self._affine = case.bounder.cells <= _MAX_AFFINE_CELLS
        self._batch = min(max(_CELLS // case.bounder.cells, 1), _MAX_NODES)
        # The full sentence is no reduction, and no bound that holds it could pass. So the root is
        # split at once, by the first word in order that goes.
        rank = np.full(len(case.full), -1)
        rank[order] = np.arange(len(order))
        self._stack = [_Node(rank != r, rank > r, len(order) - r - 1) for r in range(len(order))]

    def explore(self, budget: int) -> Outcome:
        case, searched, words = self._case, False, len(self._order)
        greedy_cost = words * min(words // 2, case.most)
        while self._stack:
            if case.violated or not case.finite or case.spent >= budget:
                return case.unfinished("budget")
            if not searched and case.spent > max(_GREEDY_AFTER, greedy_cost):
                searched = True
                spent = case.spent
                searches.beam(case, width=1)
                case.spent = spent + greedy_cost
            else:
                self._step()
        return case.finished("branching", self._pruned)

    def _step(self) -> None:
        leaves: list[np.ndarray] = []
        large: list[_Node] = []
        listed = 0
        while self._stack and len(large) < self._batch and listed < _MAX_LEAVES:
            node = self._stack.pop()
            size = subsets.count_below(node.words, min(self._most(node), 12))
            # A bound that failed by far will fail on the children too.
            if size < min(self._cost(node) * (2 + _HOPELESS * node.excess), _MAX_LEAVES):
                below = subsets.reductions_below(node.keep, node.free, self._most(node))
                leaves += [node.keep[None], *below]
                listed += size + 1
            else:
                large.append(node)
        self._case.spent += listed + sum(map(self._cost, large))
        if leaves:
            keep = np.concatenate(leaves)
            self._case.observe(keep, self._case.logits(keep))
        for affine in (False, True):
            if nodes := [node for node in large if node.affine == affine]:
                self._bound(nodes, affine)

    def _bound(self, nodes: list[_Node], affine: bool) -> None:
        case = self._case
        keep, free = np.array([n.keep for n in nodes]), np.array([n.free for n in nodes])
        most = np.array([*map(self._most, nodes)], np.int32)
        anchors, upper, blame = self._bounder(Nodes(keep, free, most), affine)
        case.observe(keep, case.logits(keep))
        # After a tie there can be no proof, and only a witness is worth looking for.
        excess = upper - (case.witness_above if case.tied else case.proof_below)
        for index in np.argsort(anchors.round(6), kind="stable"):
            node = nodes[index]
            if excess[index] <= 0:
                self._pruned = max(self._pruned, float(upper[index]))
            elif self._affine and not affine:
                self._stack.append(node._replace(affine=True))
            else:
                self._split(node._replace(excess=round(excess[index], 3)), blame[index])

    def _split(self, node: _Node, blame: np.ndarray) -> None:
        """Fixes the word that is most to blame, or the first in order of those that nearly are."""
        words = self._order[node.free[self._order]]
        word = words[np.argmax(blame[words] >= _NEARLY * blame[words].max())]
        others = np.arange(len(node.keep)) != word
        kept = node._replace(free=node.free & others, words=node.words - 1)
        self._stack += [kept._replace(keep=node.keep & others), kept]

    def _cost(self, node: _Node) -> int:
        return NODE_COST + node.affine * FREE_WORD_COST * node.words

    def _most(self, node: _Node) -> int:
        return min(node.words, self._case.most - int((~node.keep).sum()))
