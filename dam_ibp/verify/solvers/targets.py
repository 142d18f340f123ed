"""One pass that bounds every target of a goal. Most of 150 classes then need no tree."""

import dataclasses

import numpy as np

from dam_ibp.verify.bounds import Nodes
from dam_ibp.verify.search import Outcome, Search


def closed_targets(search: Search) -> tuple[tuple[int, ...], Outcome | None]:
    """The targets that the pass closes, and the outcome of the goal on those alone."""
    bounder, ledger, goal = search.bounds.each_target, search.ledger, search.goal
    reductions = search.reductions
    if not (bounder and search.finite and reductions.max_deleted):
        return (), None
    cost = bounder.cost(len(reductions.deletable)) + len(goal.targets)
    if cost > ledger.left:
        return (), None
    ledger.spent += cost
    fewest, most = max(reductions.min_deleted, 1), reductions.max_deleted
    root = Nodes(reductions.root[None], reductions.free[None], np.array([fewest]), np.array([most]))
    [upper], [constant], [gains], _ = bounder.each_target(root)
    by_size = np.cumsum(-np.sort(-gains[:, reductions.free]), 1)[:, fewest - 1 : most]
    linear = np.where(np.isfinite(constant + gains.sum(1)), constant + by_size.max(1), np.inf)
    upper = np.fmin(upper, linear)
    is_closed = upper <= goal.proof_below
    if not (closed := tuple(np.array(goal.targets)[is_closed].tolist())):
        return (), None
    own = Search(ledger, dataclasses.replace(goal, targets=closed), reductions)
    if reductions.min_deleted == 0:  # A node leaves out its anchor.
        own.score(reductions.root[None])
    return closed, own.finished("bound", float(upper[is_closed].max()))
