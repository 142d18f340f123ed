"""The complete verifier for a model that has a ceiling: it scores only what rises above it."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from dam_ibp.verify import subsets
from dam_ibp.verify.case import Case, Outcome

_CHUNK = 32
# So many ceilings are charged as one reduction scored.
_CEILINGS_A_SCORE = 16


def enumerate_open(case: Case) -> Outcome:
    """Deletes one word, then two, and so on, up to the first witness.

    A reduction whose ceiling is low enough is ruled out with all that is below it. The rest are
    open: they are scored, and lose another word, those that were most confident first.
    """
    ruled_out = -math.inf

    def still_open(keep: np.ndarray) -> np.ndarray:
        nonlocal ruled_out
        assert case.ceilings
        ceilings = case.ceilings(keep)
        low = ceilings <= case.proof_below
        ruled_out = max(ruled_out, float(ceilings[low].max(initial=-math.inf)))
        case.spent += int(low.sum()) / _CEILINGS_A_SCORE
        return ~low

    words = case.deletable.copy()
    words[case.deletable] = still_open(subsets.single_deletions(case.full, case.deletable))
    scored = list(
        zip(
            subsets.single_deletions(case.full, words),
            case.score_single_deletions(words),
            strict=True,
        )
    )
    for _ in range(1, case.most):
        scored.sort(key=lambda each: -each[1])
        children, scored = _children([keep for keep, _ in scored], words), []
        while chunk := list(itertools.islice(children, _CHUNK)):
            if case.violated or not case.left:
                return case.unfinished("budget")
            keep = np.array(chunk)
            keep = keep[still_open(keep)]
            scored += zip(keep, case.score(keep), strict=True)
    return case.finished("branching", ruled_out)


def _children(parents: list[np.ndarray], words: np.ndarray) -> Iterator[np.ndarray]:
    """Deletes one of `words` after the last that has gone, so each reduction has one parent."""
    for keep in parents:
        later = np.arange(len(keep)) > np.flatnonzero(~keep)[-1]
        yield from subsets.single_deletions(keep, words & later)
