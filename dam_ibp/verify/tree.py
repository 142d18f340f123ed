"""Branch and bound over the reductions of one case."""

import math
from typing import NamedTuple

import numpy as np

from dam_ibp.verify import linear, searches
from dam_ibp.verify.case import Case, Outcome
from dam_ibp.verify.nodes import NodeBounder, Nodes

_NODES_A_CALL = 12
# Open deletions are scored if that costs no more than this many bounds, and as many again for each
# nat by which the last bound failed: one that failed by far will fail on the children too.
_WORTH_BOUNDS = 1.5
_MOST_LEAVES = 2048
# A node is bounded again, unsplit, if its last bound left it this share of its words or deletions.
_SHRUNK = 0.55
# If no word has this share of the blame, a node is split by the number of deletions.
_DIFFUSE = 0.1
_GREEDY_AFTER = 2000


def branch_and_bound(case: Case, bounder: NodeBounder) -> Outcome:
    """Proves a case or finds a witness, unless the budget ends first or a reduction ties."""
    case.score_single_deletions()
    if case.violated or case.most == 1:
        return case.finished("exhaustive")
    return _Tree(case, bounder).explore()


class _Node(NamedTuple):
    """The reductions that delete `least` to `most` of the words in `gains` from `keep`.

    Their confidence is at most `constant` plus the deleted words' gains. The anchor is not one of
    them: it is the full text, or was scored or bounded when the node was made.
    """

    keep: np.ndarray
    gains: dict[int, float]
    least: int
    most: int
    constant: float = math.inf


class _Tree:
    """A depth-first search whose stack covers every reduction that is not yet scored or bounded."""

    def __init__(self, case: Case, bounder: NodeBounder) -> None:
        self._case, self._bounder = case, bounder
        words = dict.fromkeys(np.flatnonzero(case.deletable).tolist(), 0.0)
        self._stack = [_Node(case.full, words, 1, case.most)]
        self._leaves: list[np.ndarray] = []
        self._closed = -math.inf

    @property
    def _threshold(self) -> float:
        # After a tie there can be no proof, and only a witness is worth looking for.
        return self._case.witness_above if self._case.tied else self._case.proof_below

    def explore(self) -> Outcome:
        case, words = self._case, len(self._stack[0].gains)
        greedy_after: float = max(_GREEDY_AFTER, words * min(words // 2, case.most))
        while self._stack or self._leaves:
            if case.violated or not case.finite or not case.left:
                return case.unfinished("budget")
            if case.spent > greedy_after:
                greedy_after = math.inf
                searches.beam(case, width=1)
            elif self._leaves:
                keep, self._leaves = np.vstack(self._leaves), []
                case.score(keep[(~keep).sum(1) > 1])  # the single deletions came first
            else:
                self._bound([self._stack.pop() for _ in self._stack[-_NODES_A_CALL:]])
        return case.finished("branching", self._closed)

    def _bound(self, nodes: list[_Node]) -> None:
        nodes = [node for node in nodes if not self._enumerated(node)]
        costs = [self._bounder.cost(len(node.gains)) for node in nodes]
        if math.inf in costs:  # too large to bound, and so fit only to be searched
            searches.beam(self._case)
        self._case.spent += sum(costs)
        if not nodes or self._case.spent > self._case.budget:
            self._stack += nodes
            return
        keep = np.array([node.keep for node in nodes])
        least, most = np.array([(node.least, node.most) for node in nodes]).T
        free = np.zeros_like(keep)
        for row, node in zip(free, nodes, strict=True):
            row[list(node.gains)] = True
        bounds = self._bounder(Nodes(keep, free, least, most))
        for node, upper, constant, gains, blame in reversed(list(zip(nodes, *bounds, strict=True))):
            if upper <= self._threshold:
                self._closed = max(self._closed, float(upper))
            elif math.isfinite(constant + gains.sum()):
                found = {word: float(gains[word]) for word in node.gains}
                self._branch(node._replace(gains=found, constant=float(constant)), blame)
            else:
                self._branch(node, blame)

    def _branch(self, bounded: _Node, blame: np.ndarray) -> None:
        """Replaces a node whose bound has failed."""
        node = self._narrowed(bounded)
        if self._enumerated(node):
            return
        # The bound's own worst case is a likely witness.
        worst = [word for word, gain in node.gains.items() if gain > 0][: node.most]
        self._leaves += [_without(node.keep, worst)] if worst else []
        if min(len(node.gains) / len(bounded.gains), node.most / bounded.most) <= _SHRUNK:
            self._stack.append(node)
            return
        # Copies of a word are equally to blame, and rounding must not choose among them.
        words = np.sort(list(node.gains))
        shares = np.nan_to_num(blame[words] / (np.abs(blame[words]).sum() + 1e-300)).round(6)
        if shares.max() < _DIFFUSE and node.most > 2 * node.least + 1:
            # Few deletions make small boxes, and many make the confidence fall.
            middle = round(math.sqrt(node.least * node.most))
            self._stack += [node._replace(least=middle + 1), node._replace(most=middle)]
        else:
            self._split(node, int(words[shares.argmax()]))

    def _split(self, node: _Node, word: int) -> None:
        """Either the word goes, or it stays."""
        rest = {other: gain for other, gain in node.gains.items() if other != word}
        keep, constant = _without(node.keep, [word]), node.constant + node.gains[word]
        if constant <= self._threshold:
            self._closed = max(self._closed, constant)
        elif node.least == 1:
            self._leaves.append(keep)
        goes = _Node(keep, rest, max(node.least - 1, 1), node.most - 1, constant)
        self._stack += [self._narrowed(goes), self._narrowed(node._replace(gains=rest))]

    def _narrowed(self, node: _Node) -> _Node:
        if not (node.most and node.gains):
            return node._replace(most=0)
        words, most, closed = linear.narrow(node.constant, node.gains, node.most, self._threshold)
        self._closed = max(self._closed, closed)
        return node._replace(gains={word: node.gains[word] for word in words}, most=most)

    def _enumerated(self, node: _Node) -> bool:
        """Makes leaves of the open deletions of a narrowed node, if they are few."""
        if node.most < node.least:
            return True
        words, gains = list(node.gains), list(node.gains.values())
        excess = node.constant + sum(gain for gain in gains if gain > 0) - self._threshold
        cost = self._bounder.cost(len(words))
        limit = _WORTH_BOUNDS * cost * (1 + max(excess, 0) if math.isfinite(excess) else 1)
        limit = min(limit, _MOST_LEAVES) + len(words) * bool(node.keep.all())
        found = linear.open_deletions(
            node.constant, gains, range(node.least, node.most + 1), self._threshold, limit
        )
        if found is None:
            return False
        deletions, closed = found
        self._closed = max(self._closed, closed)
        keep = np.tile(node.keep, (len(deletions), 1))
        rows = [row for row, deletion in enumerate(deletions) for _ in deletion]
        keep[rows, [words[at] for deletion in deletions for at in deletion]] = False
        self._leaves += [keep] if deletions else []
        return True


def _without(keep: np.ndarray, words: list[int]) -> np.ndarray:
    reduced = keep.copy()
    reduced[words] = False
    return reduced
