"""Searches in which a model's gradients choose what to try.

A gradient is only advice. Every reduction that it suggests is scored as any other is, so a wrong
gradient can cost time or miss a witness, and can never make a verdict false.
"""

import itertools
from collections.abc import Callable

import numpy as np

from dam_ibp.data import words
from dam_ibp.verify.perturbations.reductions import Reductions, distinct, single_deletions
from dam_ibp.verify.search import Found, Outcome, Search

# A step deletes these shares of the units that may still go, the most promising first.
_SHARES = (0.1, 0.3, 0.6)
_CHILDREN = 4
_FIRST_BATCH = 4
# A step of an explanation leaves so many free units in, and climbs only with this much to spare.
_LEFT_IN = (2, 4, 8)
_WORTH_CLIMBING = 16


def climb(search: Search, to_find: float, to_improve: float = 0) -> None:
    """Deletes more from the best reduction that has not been followed yet, again and again.

    It ends once it has scored `to_find` reductions without a witness, or `to_improve` with one.
    """
    reductions, ledger = search.reductions, search.ledger
    waiting, seen, start = [(0.0, reductions.root)], {reductions.root.tobytes()}, ledger.spent
    while waiting:
        limit = start + (to_improve if search.violated else to_find)
        if (allowed := min(limit - ledger.spent, ledger.left)) < 1:
            return
        _, keep = waiting.pop(int(np.argmax([value for value, _ in waiting])))
        children = _children(reductions, keep, gains(search, keep))
        children = children[[child.tobytes() not in seen for child in children]]
        children = children[: int(min(allowed, len(children)))]
        seen.update(child.tobytes() for child in children)
        for value, child in zip(search.score(children), children, strict=True):
            if np.isfinite(value) and _room(reductions, child):
                waiting.append((value, child))


def _room(reductions: Reductions, keep: np.ndarray) -> int:
    return reductions.max_deleted - int((reductions.root & ~keep).sum())


def _children(reductions: Reductions, keep: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Runs of the best deletions, the longest first. With little room, single ones fill up."""
    free, room = np.flatnonzero(keep & reductions.free), _room(reductions, keep)
    rank = np.full(len(keep), len(keep))
    rank[free[np.argsort(-gain[free], kind="stable")]] = np.arange(len(free))
    fewest = max(reductions.min_deleted - (reductions.max_deleted - room), 1)
    sizes = np.clip(np.round(np.array(_SHARES[::-1]) * len(free)), fewest, room)
    swapped = np.arange(fewest - 1, min(fewest - 1 + _CHILDREN, len(free)))
    gone = np.vstack([rank < sizes[:, None], (rank < fewest - 1) | (rank == swapped[:, None])])
    return distinct(keep & ~gone)[:_CHILDREN]


def gains(search: Search, keep: np.ndarray, estimate: bool = True) -> np.ndarray:
    """How much the goal's value is expected to rise if each unit of `keep` goes, `[units]`.

    The scale means nothing. Where each of those deletions has been scored, nothing is estimated.
    Otherwise the model's gradients are, or without `estimate` all are 0.
    """
    goal, free = search.goal, keep & search.reductions.free
    known = search.ledger.recall(np.vstack([keep, single_deletions(keep, free)]))[0].values
    values, gain = goal.values(known), np.zeros(len(keep))
    if np.isfinite(values).all():
        gain[free] = values[1:] - values[0]
        return gain
    if not estimate:
        return gain
    logits = known[0] if np.isfinite(values[0]) else search.encoded.full.values[0]
    # The gradient of the goal's log-odds with respect to the logits.
    weights, rivals = np.zeros(len(logits)), list(goal.rivals)
    weights[rivals] = -np.exp(logits[rivals] - np.logaddexp.reduce(logits[rivals]))
    weights[max(goal.targets, key=lambda target: logits[target])] = 1
    text = search.encoded.text(keep)
    slopes = search.encoded.slopes(text, weights)
    spans = words.located(text, itertools.compress(search.encoded.units, keep))
    gain[keep] = [slopes[start:end].sum() for start, end in spans]
    return np.nan_to_num(gain, posinf=0, neginf=0)


def likeliest_first(search: Search) -> None:
    """Scores the reductions in ever larger batches, up to the first witness."""
    reductions = search.reductions
    gain, size = gains(search, reductions.root), _FIRST_BATCH
    for keep in reductions.listed():
        keep = keep[np.argsort(keep @ gain, kind="stable")]
        while len(keep):
            search.score(keep[:size])
            if search.violated:
                return
            keep, size = keep[size:], 2 * size


def shrunk(
    search: Search, witness: Found, rank: Callable[[Search, np.ndarray], np.ndarray]
) -> Found:
    """Puts deleted units back, the harmless first and many at a time, while it is a witness."""
    ledger, reductions = search.ledger, search.reductions
    if len(witness.deleted) <= reductions.min_deleted or ledger.left < 2:
        return witness
    gain = rank(search, reductions.root)
    doubtful, needed = sorted(witness.deleted, key=lambda unit: gain[unit]), list[int]()
    size, best = len(doubtful) // 2, None
    while doubtful and ledger.left > 1:  # One is for the replay.
        size = min(size, len(doubtful), len(needed) + len(doubtful) - reductions.min_deleted)
        if not size:
            break
        trial = Search(
            ledger, search.goal, Reductions.only(reductions.units, needed + doubtful[size:])
        )
        trial.score(trial.reductions.root[None])
        if trial.violated:
            best, doubtful = trial, doubtful[size:]
        elif size > 1:
            size //= 2
        else:
            needed.append(doubtful.pop(0))
    return (best and best.replayed(best.unfinished()).witness) or witness


def among(search: Search, steps: int) -> Outcome:
    """Looks for a witness with up to `steps` reductions, for one step of an explanation.

    The text without all of `deletable` is known, so it leaves the few that help a rival most. They
    are ranked on the full text, and so one gradient serves every step.
    """
    reductions, ledger = search.reductions, search.ledger
    if search.violated or steps < 1 or not reductions.max_deleted:
        return search.unfinished()
    gain, start = gains(search, np.ones(reductions.units, bool)), ledger.spent
    ranked = sorted(reductions.deletable, key=lambda unit: gain[unit])
    counts = dict.fromkeys([1, int((gain[ranked] < 0).sum()), *_LEFT_IN])
    for count in [count for count in counts if 0 < count < len(ranked)][:steps]:
        search.score(Reductions.only(len(gain), [*reductions.gone, *ranked[count:]]).root[None])
        if search.violated:
            break
    if (left := steps - (ledger.spent - start)) >= _WORTH_CLIMBING:
        climb(search, left)
    return search.unfinished()
