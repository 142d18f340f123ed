"""The first question: can deleting or cutting off words raise the confidence?"""

import numpy as np

from dam_ibp.verify.budget import Ledger
from dam_ibp.verify.encoded import NOT_WORDS
from dam_ibp.verify.goal import no_rise
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.base import Perturbations
from dam_ibp.verify.perturbations.reductions import Reductions, single_deletions
from dam_ibp.verify.results import Fields, verdict_fields, witness_of
from dam_ibp.verify.search import Found, Outcome, Search
from dam_ibp.verify.solvers import black_box
from dam_ibp.verify.solvers.verifiers import solver_of


def check(ledger: Ledger, allowed: Perturbations, options: Options) -> Fields:
    goal = no_rise(ledger.encoded.full, options.tolerance, options.allowed_rise)
    outcome = options.method.run(search := Search(ledger, goal, allowed, options.seed))
    raising: list[int] | None = None
    if isinstance(allowed, Reductions):
        raising = (
            [] if outcome.verdict == "proved" else _raising(search) if options.scores else None
        )
    return {
        **verdict_fields(ledger.encoded, outcome),
        "upper_bound": outcome.upper_bound,
        "covered": outcome.covered or _is_all_scored(search, outcome),
        "raising_tokens": raising,
    }


def _is_all_scored(search: Search, outcome: Outcome) -> bool:
    """A search that proves nothing, such as the beam, may still have met every reduction."""
    every = search.perturbations
    if outcome.reason not in ("incomplete", "tie"):
        return False
    is_all = not every.more_than(len(search.ledger.scored(every)))
    return is_all and search.encoded.obstacle(search.goal) not in NOT_WORDS


def _raising(search: Search) -> list[int] | None:
    """The units whose deletion alone is a witness, if that is known of each."""
    units, goal = search.reductions.free & ~search.cleared, search.goal
    logits, _ = search.ledger.recall(single_deletions(search.reductions.root, units))
    values = goal.values(logits.values) - logits.error
    if not (search.reductions.sizes and np.isfinite(values).all()):
        return None
    return np.flatnonzero(units)[values > goal.witness_above].tolist()


def shortest(ledger: Ledger, reductions: Reductions, options: Options) -> Fields:
    """The shortest reductions that keep the confidence, and the label, among those scored.

    `options.shortest` adds a beam, which only a costly model pays for from its budget.
    """
    encoded, goal = ledger.encoded, no_rise(ledger.encoded.full, options.tolerance)
    if options.shortest and (search := Search(ledger, goal, reductions)).finite:
        ledger.budget = solver_of(encoded).for_shortest(ledger)
        black_box.beam(search, stop_at_witness=False)
    keep = ledger.scored(reductions)
    logits = ledger.recall(keep)[0].values
    values = goal.values(logits)
    order = np.lexsort((-values, keep.sum(1)))
    kept = {
        "shortest_same_confidence": values > goal.limit - goal.tolerance,
        "shortest_same_label": np.isfinite(values) & (logits.argmax(1) == encoded.prediction),
    }
    return {
        name: witness_of(encoded, Found(keep[at], logits[at]))
        for name, marks in kept.items()
        for at in order[marks[order]][:1]
    }
