"""The second question: can an edit change the label, and how few edits can?"""

import math

import numpy as np

from dam_ibp.verify.budget import Ledger
from dam_ibp.verify.goal import Goal, same_label
from dam_ibp.verify.logits import top_probability
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.base import Perturbations
from dam_ibp.verify.perturbations.reductions import Reductions
from dam_ibp.verify.results import Fields, verdict_fields
from dam_ibp.verify.search import Outcome, Search
from dam_ibp.verify.solvers import targets
from dam_ibp.verify.solvers.verifiers import VERIFIERS, Verifier, solver_of

# Of a proof in several parts: the first of these that any part has.
_REASONS = ("branching", "bound", "exhaustive", "vacuous")


def check(ledger: Ledger, allowed: Perturbations, options: Options) -> Fields:
    """Proves the label for ever more edits, up to the smallest witness that is known."""
    encoded, verifier, solver = ledger.encoded, options.method, solver_of(ledger.encoded)
    if verifier.decide is None:
        return {}
    goal = same_label(encoded.full, options.tolerance, options.abstain_below)
    # The full text's own label can tie.
    full = VERIFIERS["oracle"].run(Search(ledger, goal, Reductions.only(len(encoded.units))))
    outcomes = [full._replace(reason="vacuous") if full.verdict == "proved" else full]
    witness, radius, fewest, top = None, 0, 1, allowed.sizes.stop - 1
    stepwise = not verifier.bound
    while fewest <= top:
        upto = fewest if stepwise else min(top, solver.step(allowed, fewest))
        can_settle = solver.can_settle(ledger, allowed.sized(fewest, upto))
        if upto > fewest and not can_settle:
            stepwise = True  # to prove as many edits as the budget allows
            continue
        upto = upto if verifier.proves and can_settle else top
        # The verdict is known and the radius can grow no more: only a smaller witness is left.
        is_answered = verifier.bound and witness and not can_settle
        with ledger.limited(solver.to_shorten(ledger) if is_answered else math.inf):
            found = holds(ledger, goal, allowed.sized(fewest, upto), verifier, options.seed)
        if found.reason == "tie" and upto > fewest and not stepwise and can_settle:
            stepwise = True  # to learn how many edits it takes to tie
            continue
        if not found.witness:
            outcomes.append(found)
            radius = upto if all(each.verdict == "proved" for each in outcomes) else radius
            if found.reason == "budget":
                break
            fewest = upto + 1
        search = Search(ledger, goal, allowed.sized(fewest, top))
        is_open = fewest == 2 and not (found.witness or witness)
        if is_open and verifier.bound and verifier.scores:
            found = solver.guess(search)
        if found.witness:
            witness = solver.shrunk(search, found.witness)
            top = witness.size - 1

    outcome = Outcome("violated", witness=witness) if witness else _together(outcomes)
    exact = radius == top if witness else outcome.verdict == "proved" and radius == allowed.most
    return {
        **verdict_fields(encoded, outcome),
        "radius": radius,
        "radius_exact": exact,
        "rival_probability": _rival_probability(ledger, allowed),
    }


def holds(
    ledger: Ledger, goal: Goal, perturbations: Perturbations, verifier: Verifier, seed: int = 0
) -> Outcome:
    """Decides a goal with several targets."""
    outcomes = []
    for outcome in targets.outcomes(ledger, goal, perturbations, verifier, seed):
        if outcome.witness:
            return outcome
        outcomes.append(outcome)
    return _together(outcomes)


def _together(outcomes: list[Outcome]) -> Outcome:
    """The outcome of searches that found no witness, and must all be proved."""
    if doubts := [each for each in outcomes if each.verdict != "proved"]:
        return max(doubts, key=lambda each: each.reason == "budget")
    return min(outcomes, key=lambda each: _REASONS.index(str(each.reason)))


def _rival_probability(ledger: Ledger, allowed: Perturbations) -> float | None:
    """The highest probability at which the texts that were scored get another label."""
    if ledger.known == 1:
        return None
    logits = ledger.recall(ledger.scored(allowed))[0].values
    logits = logits[np.isfinite(logits).all(1) & (logits.argmax(1) != ledger.encoded.prediction)]
    return float(top_probability(logits).max()) if len(logits) else None
