"""The second question: can a deletion change the label, and how small a one?"""

import math

import numpy as np

from dam_ibp.verify.budget import Ledger
from dam_ibp.verify.goal import Goal, same_label
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions
from dam_ibp.verify.results import Fields, verdict_fields
from dam_ibp.verify.search import Outcome, Search
from dam_ibp.verify.solvers import black_box, gradients
from dam_ibp.verify.solvers.verifiers import Verifier

_ORACLE = Verifier(black_box.oracle)
# So few reductions are scored sooner than bounded.
_FEW = 24
_RUNGS = 12
# With gradients, the search for a smaller witness gets this share of the budget that is left.
_TO_SHORTEN = 0.2
# Of a proof in several parts: the first of these that any part has.
_REASONS = ("branching", "bound", "exhaustive", "vacuous")


def check(ledger: Ledger, reductions: Reductions, options: Options) -> Fields:
    """Proves the label for ever more deletions, up to the smallest witness that is known."""
    encoded, verifier = ledger.encoded, options.method
    if verifier.decide is None:
        return {}
    goal = same_label(encoded.full, options.tolerance)
    # The full text's own label can tie.
    full = _ORACLE.run(Search(ledger, goal, Reductions.only(reductions.units)))
    outcomes = [full._replace(reason="vacuous") if full.verdict == "proved" else full]
    witness, radius, fewest, top = None, 0, 1, reductions.max_deleted
    stepwise = encoded.costly or not verifier.bound
    is_guided = encoded.guides and verifier.bound
    while fewest <= top:
        upto = fewest if stepwise else min(top, max(fewest, 2 * fewest - 2))
        is_listed = not encoded.costly or ledger.can_list(reductions.sized(fewest, upto))
        upto = upto if verifier.proves and is_listed else top
        # The verdict is known and the radius can grow no more: only a smaller witness is left.
        is_answered = is_guided and witness and not is_listed
        with ledger.limited(_TO_SHORTEN * ledger.left if is_answered else math.inf):
            found = holds(ledger, goal, reductions.sized(fewest, upto), verifier, options.seed)
        if found.reason == "tie" and upto > fewest and not stepwise:
            stepwise = True  # to learn how many deletions it takes to tie
            continue
        if not found.witness:
            outcomes.append(found)
            radius = upto if all(each.verdict == "proved" for each in outcomes) else radius
            if found.reason == "budget":
                break
            fewest = upto + 1
        search = Search(ledger, goal, reductions.sized(fewest, top))
        is_open = fewest == 2 and not (found.witness or witness)
        if is_open and verifier.bound and verifier.scores and not is_guided:
            found = _ladder(search)
        if found.witness:
            witness = gradients.shrunk(search, found.witness)
            top = len(witness.deleted) - 1

    outcome = Outcome("violated", witness=witness) if witness else _together(outcomes)
    if witness:
        exact = radius == top
    else:
        losable = min(len(reductions.deletable), reductions.units - 1)
        exact = outcome.verdict == "proved" and radius == losable
    return {**verdict_fields(encoded, outcome), "radius": radius, "radius_exact": exact}


def holds(
    ledger: Ledger, goal: Goal, reductions: Reductions, verifier: Verifier, seed: int = 0
) -> Outcome:
    """Decides a goal with several targets. A bound is about one, so each has its own search."""
    if verifier.proves and verifier.scores and not reductions.more_than(_FEW):
        verifier = _ORACLE
    outcomes = []
    for part in goal.parts() if verifier.bound and not ledger.encoded.costly else [goal]:
        outcomes.append(verifier.run(Search(ledger, part, reductions, seed)))
        if outcomes[-1].witness:
            return outcomes[-1]
    return _together(outcomes)


def _together(outcomes: list[Outcome]) -> Outcome:
    """The outcome of searches that found no witness, and must all be proved."""
    if doubts := [each for each in outcomes if each.verdict != "proved"]:
        return max(doubts, key=lambda each: each.reason == "budget")
    return min(outcomes, key=lambda each: _REASONS.index(str(each.reason)))


def _ladder(search: Search) -> Outcome:
    """Deletes ever more of the units that hurt the label most by themselves."""
    reductions = search.reductions
    if not reductions.sizes:
        return search.unfinished()
    rank = np.full(reductions.units, reductions.units)
    rank[reductions.free] = np.argsort(np.argsort(-search.score_single_deletions(), kind="stable"))
    sizes = np.unique(np.geomspace(reductions.min_deleted, reductions.max_deleted, _RUNGS).round())
    if search.encoded.costly and search.ledger.can_list(reductions.sized(2, 2)):
        # Never at the price of an exact radius.
        sizes = sizes if search.ledger.can_list(reductions.sized(2, 2), len(sizes)) else sizes[:0]
    for rungs in np.array_split(sizes, 3):
        if not search.violated:
            search.score(rank >= rungs[:, None])
    return search.replayed(search.unfinished())
