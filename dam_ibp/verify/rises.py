"""The audit: a search for the largest rise, in a model whose every answer is dear.

It scores each single deletion, then ever longer runs of the most promising ones. From there on a
Gaussian process, fitted to all that has been scored, chooses what to try next.
"""

import numpy as np

from dam_ibp.verify import subsets
from dam_ibp.verify.case import Case, Outcome

_LADDER = 8
# A round scores this many reductions, or this share of those scored before it.
_ROUND, _ROUND_SHARE = 4, 0.1
_PARENTS = 4
_CANDIDATES = 192
_REMEMBERED = 96


def audit(case: Case) -> Outcome:
    """Scores every reduction if the budget allows, which is a proof. No witness ends it early."""
    case.keeps_shortest = True
    words = int(case.deletable.sum())
    if subsets.more_than(case.left, words, case.most):
        if words <= case.left:
            _search(case, np.eye(len(case.full), dtype=bool)[case.deletable])
        elif case.left:
            _search(case, _spans(case))
        return case.unfinished("budget")
    case.score_single_deletions()
    for keep in subsets.reductions_below(case.full, case.deletable, case.most):
        case.score(keep)
    return case.finished("exhaustive")


def _spans(case: Case) -> np.ndarray:
    """For a text with more words than the budget: runs of words `[runs, words]` that go as one."""
    words = np.flatnonzero(case.deletable)
    runs = np.array_split(words, max(int(case.left) // 3, 2, -(-len(words) // case.most)))
    return np.array([np.isin(np.arange(len(case.full)), run) for run in runs])


def _search(case: Case, units: np.ndarray) -> None:
    """Searches for which of `units` `[units, words]` to delete. A choice `gone` is `[units]`."""
    random, sizes = np.random.default_rng(case.options.seed), units.sum(1)
    owner = units.argmax(0)

    def keep(gone: np.ndarray) -> np.ndarray:
        return ~(gone[:, owner] & case.deletable)

    def untried(gone: np.ndarray) -> np.ndarray:
        gone = subsets.distinct(gone[gone.any(1) & (gone @ sizes <= case.most)])
        return gone[~case.is_known(keep(gone))]

    tried = np.eye(len(units), dtype=bool)
    values = case.score_single_deletions() if sizes.max() == 1 else case.score(keep(tried))
    rank = np.argsort(np.argsort(-values, kind="stable"))
    lengths = np.linspace(2, min(len(units) - 1, case.most), _LADDER).round()
    chosen = untried(rank < lengths[:, None])
    while case.left:
        tried, values = np.vstack([tried, chosen]), np.append(values, case.score(keep(chosen)))
        candidates = untried(_candidates(tried, values, random))
        if not len(candidates):
            return
        promise = _expected(tried, values, candidates, case.nominal)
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
