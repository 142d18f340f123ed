"""The verifiers that only score reductions, and so work on any model."""

import math

import numpy as np

from dam_ibp.verify import search, subsets
from dam_ibp.verify.case import Case, Outcome, Reduction


def random(case: Case) -> Outcome:
    """Scores `budget` random reductions."""
    budget, generator = case.options.budget or 0, np.random.default_rng(case.options.seed)
    for start in range(0, budget, search.RANDOM_SAMPLES):
        samples = min(search.RANDOM_SAMPLES, budget - start)
        deleted = generator.integers(1, case.most, (samples, 1), endpoint=True)
        places = np.tile(np.arange(case.deletable.sum()), (samples, 1))
        keep = np.tile(case.full, (samples, 1))
        keep[:, case.deletable] = generator.permuted(places, axis=1) >= deleted
        case.score(np.unique(keep, axis=0))
        if case.violated:
            break
    return case.unfinished("tie" if case.tied else "incomplete")


def beam(case: Case, width: int = search.BEAM_WIDTH) -> Outcome:
    """Follows the `width` most confident reductions, one deletion at a time."""
    trail = case.beam(width, case.witness_above)
    case.score(trail.keep[trail.keep.sum(1) < len(case.full)])
    return case.unfinished("tie" if case.tied else "incomplete")


def oracle(case: Case) -> Outcome:
    """Scores every reduction, the fewest deletions first, up to the first witness."""
    left = case.options.budget or 0
    for keep in subsets.reductions_below(case.full, case.deletable, case.most):
        if left:
            case.score(keep[:left])
        if case.violated or len(keep) > left:
            return case.unfinished("budget")
        left -= len(keep)
    return case.finished("exhaustive")


def shortest(case: Case) -> tuple[Reduction | None, Reduction | None]:
    """The shortest reductions that a beam finds to keep the confidence, and to keep the label."""
    trail = case.beam(search.BEAM_WIDTH, math.inf)
    exact = case.confidences(trail.keep)

    def last(holds: np.ndarray) -> Reduction | None:
        depths = np.flatnonzero(holds & np.isfinite(trail.confidence) & np.isfinite(exact))
        return Reduction(trail.keep[depths[-1]], float(exact[depths[-1]])) if depths.size else None

    return last(exact > case.proof_below), last(trail.same_label)


ATTACKS = {"random": random, "beam": beam, "oracle": oracle}
