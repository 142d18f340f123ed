"""The audit: a search for the worst reduction, in a model whose every answer is dear.

A model's gradients lead the way, if it has any. Without them, or if they find no witness, it scores
each single deletion, then ever longer runs of the most promising ones. From there on a Gaussian
process, fitted to all of those, chooses what to try next.
"""

import numpy as np

from dam_ibp.verify.perturbations.reductions import distinct
from dam_ibp.verify.search import Outcome, Search
from dam_ibp.verify.solvers import black_box, gradients

# The shares of the budget that gradients may spend on finding a witness, and on the largest one.
_TO_FIND, _TO_IMPROVE = 0.4, 0.1
# Up to so many units, each single deletion is scored in any case, for the report's findings.
_SHORT = 40
_LADDER = 8
# A round scores this many reductions, or this share of those scored before it.
_ROUND, _ROUND_SHARE = 4, 0.1
_PARENTS = 4
_CANDIDATES = 192
_REMEMBERED = 96


def audit(search: Search, guided: bool = False) -> Outcome:
    """Scores every reduction if the budget allows, which is a proof, and otherwise searches.

    Nearly every text has some rise in confidence, so the audit goes on for the largest. For any
    other goal, a witness ends it.
    """
    reductions, ledger = search.reductions, search.ledger
    largest = search.encoded.is_confidence(search.goal)
    if ledger.can_list(reductions):
        if guided and not largest and reductions.max_deleted > 1:
            gradients.likeliest_first(search)
            if search.violated:
                return search.unfinished()
        for keep in reductions.listed() if largest else ():
            search.score(keep)
        return black_box.oracle(search)
    if guided:
        _follow_gradients(search, largest)
        if search.violated:
            return search.unfinished()
    if ledger.can_list(reductions.sized(1, 1)):
        _search(search, np.eye(reductions.units, dtype=bool)[reductions.free], largest)
    elif ledger.left:
        _search(search, _spans(search), largest)
    return search.unfinished("budget")


def _follow_gradients(search: Search, largest: bool) -> None:
    """Until there is a witness, it leaves enough of the budget for every single deletion."""
    ledger, singles = search.ledger, search.reductions.sized(1, 1)
    to_find, to_improve = _TO_FIND * ledger.left, _TO_IMPROVE * ledger.left
    if ledger.can_list(singles):
        if len(singles.deletable) <= max(_SHORT, to_improve):
            search.score_single_deletions()
        to_find = min(to_find, ledger.left - len(singles.deletable) + len(ledger.scored(singles)))
    gradients.climb(search, to_find, to_improve if largest else 0)


def _spans(search: Search) -> np.ndarray:
    """For a text with more units than the budget: runs of them `[runs, units]` that go as one."""
    reductions, deletable = search.reductions, search.reductions.deletable
    count = max(int(search.ledger.left) // 3, 2, -(-len(deletable) // reductions.max_deleted))
    runs = np.array_split(deletable, count)
    return np.array([np.isin(np.arange(reductions.units), run) for run in runs])


def _search(search: Search, runs: np.ndarray, largest: bool) -> None:
    """Searches for which of `runs` `[runs, units]` to delete. A choice `gone` is `[runs]`."""
    reductions, ledger = search.reductions, search.ledger
    random, sizes, owner = np.random.default_rng(search.seed), runs.sum(1), runs.argmax(0)
    at_root = float(search.score(reductions.root[None])[0])

    def keep(gone: np.ndarray) -> np.ndarray:
        return reductions.root & ~(gone[:, owner] & reductions.free)

    def untried(gone: np.ndarray) -> np.ndarray:
        gone = distinct(gone[gone.any(1) & (gone @ sizes <= reductions.max_deleted)])
        return gone[~ledger.recall(keep(gone))[1]]

    tried = np.eye(len(runs), dtype=bool)
    values = search.score(keep(tried))
    rank = np.argsort(np.argsort(-values, kind="stable"))
    lengths = np.linspace(2, min(len(runs) - 1, reductions.max_deleted), _LADDER).round()
    chosen = untried(rank < lengths[:, None])
    while ledger.left and (largest or not search.violated):
        tried, values = np.vstack([tried, chosen]), np.append(values, search.score(keep(chosen)))
        candidates = untried(_candidates(tried, values, random))
        if not len(candidates):
            return
        promise = _expected(tried, values, candidates, at_root)
        chosen = candidates[np.argsort(-promise)[: max(_ROUND, int(_ROUND_SHARE * len(tried)))]]


def _candidates(tried: np.ndarray, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The best choices with one unit toggled, with a run of them toggled, or mixed with another."""
    ranked, units = tried[np.argsort(-values, kind="stable")], tried.shape[1]
    count, positions = max(_CANDIDATES, len(tried) // 2) // 3, np.arange(units)

    def parents(among: int) -> np.ndarray:
        return ranked[np.minimum(random.geometric(1 / among, count), len(ranked)) - 1]

    starts = random.integers(units, size=(count, 1))
    ends = starts + 1 + random.geometric(min(4 / units, 1), (count, 1))
    return np.vstack(
        [
            ranked[0] ^ np.eye(units, dtype=bool),
            parents(_PARENTS) ^ (positions == starts),
            parents(_PARENTS) ^ ((starts <= positions) & (positions < ends)),
            np.where(random.random((count, units)) < 0.5, parents(_PARENTS), parents(len(tried))),
        ]
    )


def _expected(
    tried: np.ndarray, values: np.ndarray, candidates: np.ndarray, nominal: float
) -> np.ndarray:
    """An optimistic estimate of each candidate: the posterior mean plus one deviation."""
    best = np.argsort(-values, kind="stable")[:_REMEMBERED]
    known = np.vstack([tried[best], np.zeros_like(tried[:1])]).astype(float)
    # A deletion that flips the label falls by far more than any rises, and would drown them.
    below = np.nan_to_num(max(values.max(), nominal) - np.append(values[best], nominal), posinf=1e3)
    targets = -np.log1p(below / (np.median(below) + 1e-9))
    targets = (targets - targets.mean()) / (targets.std() + 1e-9)

    def kernel(rows: np.ndarray) -> np.ndarray:
        distance = rows @ (1 - known.T) + (1 - rows) @ known.T
        return np.exp(-distance / known.shape[1])

    cross = kernel(candidates.astype(float))
    weights = cross @ np.linalg.inv(kernel(known) + 0.01 * np.eye(len(known)))
    return weights @ targets + np.sqrt(np.maximum(1 - (weights * cross).sum(1), 0))
