"""The complete verifier: single deletions, then branch and bound."""

import math

import numpy as np

from dam_ibp.verify import attacks, subsets
from dam_ibp.verify.case import Outcome
from dam_ibp.verify.kernels import NetworkCase
from dam_ibp.verify.relaxation import Nodes

# What bounding a node is charged, in reductions scored. Smaller nodes are enumerated.
NODE_COST = 16
_GREEDY_AFTER = 2000
# Nodes in one call: as many as have this many attention scores between them, within limits.
_CELLS = 8000
_MAX_NODES = 48


def complete(case: NetworkCase) -> Outcome:
    """Proves a pair or finds a witness, unless the budget ends first or a reduction ties."""
    budget = case.options.budget or 0
    (singles,) = subsets.reductions_below(case.full, case.deletable, 1)
    singles = singles[:budget]
    confidences = case.confidences(singles)
    case.observe(singles, confidences)
    case.spent = len(singles)
    if case.violated or case.spent < case.deletable.sum():
        return case.unfinished("budget")
    if case.most == 1:
        return case.finished("exhaustive")
    # Words that matter most are fixed first. Rounding keeps the order the same on every machine.
    order = np.flatnonzero(case.deletable)[np.argsort(confidences.round(6), kind="stable")]
    return _Tree(case, order).explore(budget)


class _Tree:
    """A node is a reduction, and the `depth` in `order` from which its words are free.

    It stands for the reductions that delete one or more of those too. Every anchor is scored, so
    the nodes on the stack always cover all that is not yet known.
    """

    def __init__(self, case: NetworkCase, order: np.ndarray) -> None:
        self._case, self._order = case, order
        self._rank = np.full(len(case.full), -1)
        self._rank[order] = np.arange(len(order))
        self._pruned = -math.inf
        self._batch = min(max(_CELLS // case.cells, 1), _MAX_NODES)
        # The full sentence is no reduction, and no bound that holds it could pass. So the root is
        # split at once, by the first word in order that goes.
        self._stack = [(self._without(case.full, at), at + 1) for at in range(len(order))]

    def explore(self, budget: int) -> Outcome:
        case, searched = self._case, False
        while self._stack:
            if case.violated or not case.finite or case.spent >= budget:
                return case.unfinished("budget")
            if not searched and case.spent > _GREEDY_AFTER:
                searched = True
                attacks.beam(case, width=1)
                continue
            self._step()
        return case.finished("branching", self._pruned)

    def _step(self) -> None:
        case = self._case
        batch, self._stack = self._stack[-self._batch :], self._stack[: -self._batch]
        leaves, large = [], []
        for keep, depth in batch:
            free = self._rank >= depth
            most = min(len(self._order) - depth, case.most - int((~keep).sum()))
            if subsets.count_below(len(self._order) - depth, min(most, 5)) < NODE_COST:
                leaves += [keep[None], *subsets.reductions_below(keep, free, most)]
            else:
                large.append((keep, free, most, depth))
        if leaves:
            case.score(scored := np.concatenate(leaves))
            case.spent += len(scored)
        if not large:
            return
        keep, free, most, depths = map(np.array, zip(*large, strict=True))
        anchors, upper = case.bound_nodes(Nodes(keep, free, most.astype(np.int32)))
        case.observe(keep, anchors)
        case.spent += NODE_COST * len(large)
        # After a tie there can be no proof, and only a witness is worth looking for.
        passed = upper <= (case.witness_above if case.tied else case.proof_below)
        self._pruned = max(self._pruned, upper[passed].max(initial=-math.inf))
        for index in np.argsort(anchors.round(6), kind="stable"):
            if not passed[index]:
                depth = int(depths[index])
                self._stack += [
                    (self._without(keep[index], depth), depth + 1),
                    (keep[index], depth + 1),
                ]

    def _without(self, keep: np.ndarray, depth: int) -> np.ndarray:
        return keep & (self._rank != depth)
