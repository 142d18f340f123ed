"""Decides a goal with several targets. Each has a tree of its own, unless there are many.

With 150 classes, one pass bounds them all with the same boxes. If it leaves many open, the set of
reductions is split, and each half gets a pass for those alone.
"""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dam_ibp.verify.bounds import Nodes
from dam_ibp.verify.budget import Ledger
from dam_ibp.verify.goal import Goal
from dam_ibp.verify.perturbations.base import Perturbations
from dam_ibp.verify.search import Outcome, Search
from dam_ibp.verify.solvers import black_box
from dam_ibp.verify.solvers.verifiers import VERIFIERS, Verifier, solver_of

# So few texts are scored sooner than bounded.
_FEW = 24
# So few targets get their trees at once.
_FEW_TREES = 4
# A target's part of a pass, its part of a shared tree and a tree of its own each take about as
# long as scoring so many texts for all classes.
_A_PASS, _A_SHARE, _A_TREE = 10, 60, 200
# Among more units than this, one split changes too little.
_MOST_SHARED = 32
_QUICK_ORACLE = Verifier(functools.partial(black_box.oracle, least=256))


class Pass(NamedTuple):
    closed: tuple[int, ...] = ()
    outcome: Outcome | None = None  # a witness, or else that of the `closed` targets alone
    unit: int | None = None  # the one to split on


def outcomes(
    ledger: Ledger, goal: Goal, perturbations: Perturbations, verifier: Verifier, seed: int
) -> Iterator[Outcome]:
    """Of searches that together cover every target on every perturbation."""
    is_apart = verifier.bound and solver_of(ledger.encoded).is_apart(perturbations)
    is_complete = verifier.proves and verifier.scores
    stack = [(perturbations, goal.targets)]
    while stack:
        some, left = stack.pop()
        is_many = is_complete and is_apart and len(left) > _FEW_TREES
        halves = []
        if is_many and some.more_than(_A_PASS * len(left)):
            search = Search(ledger, dataclasses.replace(goal, targets=left), some)
            closed, outcome, unit = bound_targets(search)
            yield from [outcome] if outcome else []
            left = tuple(each for each in left if each not in closed)
            if unit is not None and len(left) > _FEW_TREES:
                halves = [(half, left) for half in search.reductions.split(unit)]
        worth = (_A_SHARE if halves else _A_TREE) * len(left)
        if is_many and not some.more_than(worth) and ledger.can_list(some):
            yield _QUICK_ORACLE.run(Search(ledger, goal, some))
        elif is_complete and left and not some.more_than(_FEW):
            yield VERIFIERS["oracle"].run(Search(ledger, goal, some))
        elif halves:
            stack += halves[::-1]
        else:
            for part in goal.parts(left) if is_apart else [goal]:
                yield verifier.run(Search(ledger, part, some, seed))


def bound_targets(search: Search) -> Pass:
    """Bounds each target, and scores the worst case of each bound that fails."""
    bounder, ledger, goal = search.bounds.each_target, search.ledger, search.goal
    reductions, free = search.reductions, search.reductions.free
    if not (bounder and search.finite and reductions.max_deleted):
        return Pass()
    cost = bounder.cost(len(reductions.deletable)) + len(goal.targets)
    if cost > ledger.left:
        return Pass()
    ledger.spent += cost
    fewest, most = max(reductions.min_deleted, 1), reductions.max_deleted
    root = Nodes(reductions.root[None], free[None], np.array([fewest]), np.array([most]))
    [upper], [constant], [gains], [blame] = bounder.each_target(root)
    by_size = np.cumsum(-np.sort(-gains[:, free]), 1)[:, fewest - 1 : most]
    linear = np.where(np.isfinite(constant + gains.sum(1)), constant + by_size.max(1), np.inf)
    upper = np.fmin(upper, linear)
    is_closed = upper <= goal.proof_below

    ranks = np.argsort(np.argsort(np.where(free, -gains[~is_closed], np.inf)))
    search.score(reductions.root & (ranks >= fewest + by_size[~is_closed].argmax(1)[:, None]))
    if search.violated:
        return Pass(outcome=search.replayed(search.unfinished()))
    unit = reductions.deletable[blame[free].argmax()] if free.sum() <= _MOST_SHARED else None
    if not (closed := tuple(np.array(goal.targets)[is_closed].tolist())):
        return Pass(unit=unit)
    own = Search(ledger, dataclasses.replace(goal, targets=closed), reductions)
    if reductions.min_deleted == 0:  # A node leaves out its anchor.
        own.score(reductions.root[None])
    return Pass(closed, own.finished("bound", float(upper[is_closed].max())), unit)
