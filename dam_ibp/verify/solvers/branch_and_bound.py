"""Branch and bound over a set of reductions."""

import bisect
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dam_ibp.verify.bounds import NodeBounder, Nodes
from dam_ibp.verify.search import Outcome, Search
from dam_ibp.verify.solvers import black_box, open_deletions

_NODES_A_CALL, _LEAVES_A_CALL = 12, 8
# Open deletions are scored if that costs no more than this many bounds, and as many again for each
# nat by which the last bound failed: one that failed by far will fail on the children too.
_WORTH_BOUNDS = 1.0
_MAX_LEAVES = 2048
# A node is bounded again, unsplit, if its last bound left it this share of its words or deletions.
_SHRUNK = 0.4
# If no word has this share of the blame, a node is split by the number of deletions.
_DIFFUSE = 0.1
# Not if the odds that a word goes differ by less than this factor, from its fewest to its most.
_WIDE = 3
_GREEDY_AFTER = 2000


def branch_and_bound(search: Search, bounder: NodeBounder) -> Outcome:
    """Proves the goal or finds a witness, unless the budget ends first or a reduction ties."""
    reductions = search.reductions
    if reductions.max_deleted <= 1:
        return black_box.oracle(search)
    # A node leaves out its anchor, and single deletions are the likeliest witnesses.
    fewest = reductions.min_deleted
    if fewest == 0:
        search.score(reductions.root[None])
        fewest = 1
    elif fewest == 1:
        search.score_single_deletions()
        fewest = 2
    return _Tree(search, bounder, fewest).explore()


class _Node(NamedTuple):
    """The reductions that delete some of the words in `gains` from `keep`.

    Their value is at most `constant` plus the deleted words' gains. The anchor is not one of
    them: it is outside the set, or was scored or bounded when the node was made.
    """

    keep: np.ndarray
    gains: dict[int, float]
    min_deleted: int
    max_deleted: int
    constant: float = math.inf
    upper: float = math.inf  # the latest interval bound on them, which only guides the search

    @property
    def sizes(self) -> range:
        return range(self.min_deleted, self.max_deleted + 1)


class _Tree:
    """A depth-first search whose stack covers every reduction that is not yet scored or bounded."""

    def __init__(self, search: Search, bounder: NodeBounder, fewest: int) -> None:
        self._search, self._bounder, self._ledger = search, bounder, search.ledger
        reductions = search.reductions
        words = dict.fromkeys(reductions.deletable, 0.0)
        self._stack = [_Node(reductions.root, words, fewest, reductions.max_deleted)]
        self._leaves: list[np.ndarray] = []
        self._guesses: list[np.ndarray] = []  # likely witnesses, which a proof does not need
        self._closed = -math.inf
        # Units of one kind are copies, of which it matters only how many go.
        encoded = search.encoded
        self._kinds: Sequence[object] = (
            encoded.units if encoded.unordered else range(reductions.units)
        )

    @property
    def _threshold(self) -> float:
        # After a tie there can be no proof, and only a witness is worth looking for.
        goal = self._search.goal
        return goal.witness_above if self._search.tied else goal.proof_below

    def explore(self) -> Outcome:
        search, ledger, words = self._search, self._ledger, len(self._stack[0].gains)
        greedy_cost = words * min(words // 2, search.reductions.max_deleted)
        greedy_after = ledger.spent + max(_GREEDY_AFTER, greedy_cost)
        while self._stack or self._leaves:
            if search.violated or not search.finite or not ledger.left:
                return search.unfinished("budget")
            if ledger.spent > greedy_after:
                greedy_after = math.inf
                black_box.beam(search, width=1)
            elif not self._stack or sum(map(len, self._leaves + self._guesses)) >= _LEAVES_A_CALL:
                search.score(np.vstack(self._leaves + self._guesses))
                self._leaves, self._guesses = [], []
            else:
                self._bound([self._stack.pop() for _ in self._stack[-_NODES_A_CALL:]])
        return search.finished("branching", self._closed)

    def _bound(self, nodes: list[_Node]) -> None:
        nodes = [node for node in nodes if not self._enumerated(node)]
        costs = [self._bounder.cost(len(node.gains)) for node in nodes]
        if math.inf in costs:  # too large to bound, and so fit only to be searched
            black_box.beam(self._search)
        self._ledger.spent += sum(costs)
        if not nodes or self._ledger.spent > self._ledger.budget:
            self._stack += nodes
            return
        keep = np.array([node.keep for node in nodes])
        sizes = np.array([(node.min_deleted, node.max_deleted) for node in nodes]).T
        free = np.zeros_like(keep)
        for row, node in zip(free, nodes, strict=True):
            row[list(node.gains)] = True
        bounds = self._bounder(Nodes(keep, free, *sizes))
        for node, upper, constant, gains, blame in reversed(list(zip(nodes, *bounds, strict=True))):
            if upper <= self._threshold:
                self._closed = max(self._closed, float(upper))
            elif math.isfinite(constant + gains.sum()):
                found = dict(zip(node.gains, gains[list(node.gains)].tolist(), strict=True))
                node = node._replace(gains=found, constant=float(constant), upper=float(upper))
                self._branch(node, blame)
            else:
                self._branch(node, blame)

    def _branch(self, bounded: _Node, blame: np.ndarray) -> None:
        """Replaces a node whose bound has failed."""
        node = self._narrowed(bounded)
        if self._enumerated(node):
            return
        # The bound's own worst case is a likely witness.
        positive = bisect.bisect_left([*node.gains.values()], True, key=lambda gain: gain <= 0)
        if positive or node.min_deleted > 1:
            size = min(max(positive, node.min_deleted), node.max_deleted)
            self._guesses.append(_without(node.keep, list(node.gains)[:size])[None])
        if (
            min(len(node.gains) / len(bounded.gains), node.max_deleted / bounded.max_deleted)
            <= _SHRUNK
        ):
            self._stack.append(node)
            return
        # Copies of a word are equally to blame, and rounding must not choose among them.
        words = np.sort(list(node.gains))
        shares = np.nan_to_num(blame[words] / (np.abs(blame[words]).sum() + 1e-300)).round(6)
        if shares.max() < _DIFFUSE and (middle := _middle(node)):
            # Few deletions make small boxes, and many make the confidence fall.
            self._stack += [
                node._replace(min_deleted=middle + 1),
                node._replace(max_deleted=middle),
            ]
        else:
            self._split(node, int(words[shares.argmax()]))

    def _split(self, node: _Node, word: int) -> None:
        """Either the word goes, or it stays, and then so do its copies."""
        rest = {other: gain for other, gain in node.gains.items() if other != word}
        keep, constant = _without(node.keep, [word]), node.constant + node.gains[word]
        if constant <= self._threshold:
            self._closed = max(self._closed, constant)
        elif node.min_deleted == 1:
            self._leaves.append(keep[None])
        sizes = max(node.min_deleted - 1, 1), node.max_deleted - 1
        goes = _Node(keep, rest, *sizes, constant, node.upper)
        unlike = {at: gain for at, gain in rest.items() if self._kinds[at] != self._kinds[word]}
        self._stack += [self._narrowed(goes), self._narrowed(node._replace(gains=unlike))]

    def _narrowed(self, node: _Node) -> _Node:
        words, sizes, closed = open_deletions.narrow(
            node.constant, node.gains, node.sizes, self._threshold
        )
        self._closed = max(self._closed, closed)
        gains = dict(zip(words, map(node.gains.__getitem__, words), strict=True))
        return _Node(node.keep, gains, sizes.start, sizes.stop - 1, node.constant, node.upper)

    def _enumerated(self, node: _Node) -> bool:
        """Makes leaves of the open deletions of a narrowed node, if they are few."""
        if not node.sizes:
            return True
        words, gains = list(node.gains), list(node.gains.values())
        linear = node.constant + sum(gain for gain in gains if gain > 0)
        excess = min(linear, node.upper) - self._threshold
        cost = self._bounder.cost(len(words))
        limit = _WORTH_BOUNDS * cost * (1 + max(excess, 0) if math.isfinite(excess) else 1)
        # Listing passes by the single deletions, which cost nothing more.
        limit = min(limit, _MAX_LEAVES) + (len(words) if node.keep.all() else 0)
        kinds = [self._kinds[word] for word in words]
        found = open_deletions.open_deletions(
            node.constant, gains, node.sizes, self._threshold, limit, kinds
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


def _middle(node: _Node) -> int | None:
    """Halves a wide range of sizes by log-odds: one word matters most where few go, or few stay."""
    places = int(node.keep.sum()) + 1
    low, high = (size / (places - size) for size in (node.min_deleted, node.max_deleted))
    odds = math.sqrt(low * high)
    middle = min(round(places * odds / (1 + odds)), node.max_deleted - 1)
    return middle if high > _WIDE * low else None


def _without(keep: np.ndarray, words: list[int]) -> np.ndarray:
    reduced = keep.copy()
    reduced[words] = False
    return reduced
