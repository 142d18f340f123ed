"""The verifiers that only score reductions, and so work on any model."""

import numpy as np

from dam_ibp.verify.perturbations.reductions import distinct, single_deletions
from dam_ibp.verify.search import Outcome, Search

BEAM_WIDTH = 10
RANDOM_SAMPLES = 512


def random(search: Search, draws: int | None = None) -> Outcome:
    """Draws as many reductions as the budget: how many units go, uniformly, and then which."""
    reductions, generator = search.reductions, np.random.default_rng(search.seed)
    draws = int(search.ledger.left) if draws is None else draws
    for start in range(0, draws, RANDOM_SAMPLES):
        samples = min(RANDOM_SAMPLES, draws - start)
        deleted = generator.integers(reductions.sizes.start, reductions.sizes.stop, (samples, 1))
        places = np.tile(np.arange(len(reductions.deletable)), (samples, 1))
        keep = np.tile(reductions.root, (samples, 1))
        keep[:, reductions.free] = generator.permuted(places, axis=1) >= deleted
        search.score(keep)
        if search.violated:
            break
    return search.unfinished()


def beam(search: Search, width: int = BEAM_WIDTH, stop_at_witness: bool = True) -> Outcome:
    """Follows the `width` worst reductions, one deletion at a time."""
    reductions = search.reductions
    followed = reductions.root[None]
    for _ in range(reductions.max_deleted):
        if stop_at_witness and search.violated:
            break
        if not search.ledger.left:
            return search.unfinished("budget")
        children = [single_deletions(keep, keep & reductions.free) for keep in followed]
        keep = distinct(np.concatenate(children))
        followed = keep[np.argsort(-search.score(keep), kind="stable")[:width]]
    return search.unfinished()


def oracle(search: Search, chunk: int = 4096, least: int = 1) -> Outcome:
    """Scores every perturbation, the fewest edits first, up to the first witness.

    Batches of fewer than `least` are joined, so the witness may then not be a smallest one.
    """
    for batch in (batches := search.perturbations.listed(chunk)):
        while len(batch) < least and (more := next(batches, None)) is not None:
            batch = np.concatenate([batch, more])
        search.score(batch)
        if search.violated or search.cut_short:
            return search.unfinished("budget")
    return search.finished("exhaustive")
