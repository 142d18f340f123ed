"""The verifiers that only score reductions, and so work on any model."""

import numpy as np

from dam_ibp.verify import subsets
from dam_ibp.verify.case import Case, Outcome

BEAM_WIDTH = 10
RANDOM_SAMPLES = 512


def random(case: Case) -> Outcome:
    """Draws as many reductions as the budget: how many words go, uniformly, and then which."""
    draws, generator = int(case.left), np.random.default_rng(case.options.seed)
    for start in range(0, draws, RANDOM_SAMPLES):
        samples = min(RANDOM_SAMPLES, draws - start)
        deleted = generator.integers(1, case.most, (samples, 1), endpoint=True)
        places = np.tile(np.arange(case.deletable.sum()), (samples, 1))
        keep = np.tile(case.full, (samples, 1))
        keep[:, case.deletable] = generator.permuted(places, axis=1) >= deleted
        case.score(subsets.distinct(keep))
        if case.violated:
            break
    return case.unfinished()


def beam(case: Case, width: int = BEAM_WIDTH, stop_at_witness: bool = True) -> Outcome:
    """Follows the `width` most confident reductions, one deletion at a time."""
    followed = case.full[None]
    for _ in range(case.most):
        if stop_at_witness and case.violated:
            break
        if not case.left:
            return case.unfinished("budget")
        children = [subsets.single_deletions(keep, keep & case.deletable) for keep in followed]
        keep = subsets.distinct(np.concatenate(children))
        followed = keep[np.argsort(-case.score(keep), kind="stable")[:width]]
    return case.unfinished()


def oracle(case: Case) -> Outcome:
    """Scores every reduction, the fewest deletions first, up to the first witness."""
    for keep in subsets.reductions_below(case.full, case.deletable, case.most):
        if case.violated or not case.left:
            return case.unfinished("budget")
        case.score(keep)
    return case.finished("exhaustive")
