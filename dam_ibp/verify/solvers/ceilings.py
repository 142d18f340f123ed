"""The complete verifier for a model that has a ceiling: it scores only what rises above it."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from dam_ibp.verify.perturbations.reductions import single_deletions
from dam_ibp.verify.search import Outcome, Search

_CHUNK = 32
# So many ceilings are charged as one reduction scored.
_CEILINGS_A_SCORE = 16


def enumerate_open(search: Search, ceilings: Callable[[np.ndarray], np.ndarray]) -> Outcome:
    """Deletes one word, then two, and so on, up to the first witness.

    A reduction whose ceiling is low enough is ruled out with all that is below it. The rest are
    open: they are scored, and lose another word, those that were most confident first.
    """
    reductions, ledger, ruled_out = search.reductions, search.ledger, -math.inf
    children, open_words = _children([reductions.root], reductions.free), reductions.free.copy()
    for deleted in range(1, reductions.max_deleted + 1):
        scored: list[tuple[np.ndarray, float]] = []
        while chunk := list(itertools.islice(children, _CHUNK)):
            if (search.violated and deleted > 1) or not ledger.left:
                return search.unfinished("budget")
            keep = np.array(chunk)
            heights = ceilings(keep)
            low = heights <= search.goal.proof_below
            ruled_out = max(ruled_out, float(heights[low].max(initial=-math.inf)))
            ledger.spent += len(keep) / _CEILINGS_A_SCORE
            if deleted == 1:
                search.cleared |= ~keep[low].all(0)
                open_words &= ~search.cleared
            scored += zip(keep[~low], search.score(keep[~low]), strict=True)
        scored.sort(key=lambda each: -each[1])
        children = _children([keep for keep, _ in scored], open_words)
    return search.finished("branching", ruled_out)


def _children(parents: list[np.ndarray], words: np.ndarray) -> Iterator[np.ndarray]:
    """Deletes one of `words` after the last that has gone, so each reduction has one parent."""
    for keep in parents:
        later = np.arange(len(keep)) > np.flatnonzero(~keep).max(initial=-1)
        yield from single_deletions(keep, words & later)
