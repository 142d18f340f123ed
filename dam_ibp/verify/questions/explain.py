"""The third question: which units is the label resting on?"""

import math

import numpy as np

from dam_ibp.verify.budget import Ledger
from dam_ibp.verify.encoded import NOT_WORDS
from dam_ibp.verify.goal import Goal, same_label
from dam_ibp.verify.logits import confidence
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions, single_deletions
from dam_ibp.verify.questions import label
from dam_ibp.verify.results import Explanation, Fields
from dam_ibp.verify.search import Outcome, Search
from dam_ibp.verify.solvers import black_box
from dam_ibp.verify.solvers.verifiers import VERIFIERS, solver_of

# Runs of units are tried until so much work is done, or a quarter of what the budget allows.
_FOR_RUNS = 8000


def explain(ledger: Ledger, reductions: Reductions, options: Options, radius: int) -> Fields:
    """Starts with every unit kept, and frees one at a time, the least important first.

    A unit is freed if the label holds whenever it goes, together with any of those freed before.
    One that stays has a witness, which deletes no other kept unit: so none can be spared.
    `max_deletions` does not apply, as an explanation holds whatever else is deleted.
    The label is proved already for up to `radius` deletions.
    """
    encoded, solver = ledger.encoded, solver_of(ledger.encoded)
    goal = same_label(encoded.full, options.tolerance)
    if not _is_unrefuted(_alone(ledger, goal, [])):
        return _fields(ledger, [], sufficient=False, minimal=False)

    # Where the budget cannot also pay for each unit alone, gradients or the text give the order.
    order = list(reductions.deletable)
    if ledger.can_list(reductions.sized(1, 1), solver.spare(len(order))):
        harm = Search(ledger, goal, reductions).score_single_deletions()
        order = [order[at] for at in np.argsort(harm, kind="stable")]
    else:
        harm = solver.gains(Search(ledger, goal, reductions), reductions.root)
        order.sort(key=lambda unit: harm[unit])

    freed: list[int] = []
    sufficient, minimal = not encoded.obstacle(goal), True
    bounds = encoded.bounds(next(goal.parts()) if solver.is_apart(reductions) else goal, reductions)
    in_runs = sufficient and bounds and (bounds.nodes or bounds.tree)
    runs_end = ledger.spent + min(_FOR_RUNS, ledger.left / 4) if in_runs else 0
    # The allowances are for the two rivals of NLI, and each rival needs a tree.
    trees = max(len(goal.targets) / 2, 1) if solver.is_apart(reductions) else 1
    # A unit that takes more work than its allowance waits its turn. Once others are freed, a
    # witness is often quick to find.
    for allowance in solver.allowances:
        waiting, order = order, []
        while waiting:
            if ledger.spent < runs_end:
                with ledger.limited(runs_end - ledger.spent):
                    run = _proved_run(ledger, goal, freed, waiting, radius)
                freed, waiting = freed + waiting[:run], waiting[run:]
                if not waiting:
                    break
            unit = waiting.pop(0)
            # All that is new lacks this unit. The empty text is no reduction: see `_alone`.
            max_deleted = min(len(freed), reductions.units - 2)
            new = Reductions(reductions.units, tuple(sorted(freed)), max_deleted, radius, (unit,))
            with ledger.limited(trees * allowance):
                search = Search(ledger, goal, new, options.seed)
                outcome = _decided(search, len(waiting), sufficient)
            if _is_unrefuted(outcome):
                freed.append(unit)
                sufficient &= outcome.verdict == "proved"
            elif outcome.reason == "budget":
                order.append(unit)
            else:
                minimal &= outcome.verdict == "violated"
    return _fields(ledger, freed, sufficient, sufficient and minimal and not order)


def _proved_run(
    ledger: Ledger, goal: Goal, freed: list[int], waiting: list[int], radius: int
) -> int:
    """How many of the first units that wait can be freed with one proof.

    One tree, which may split on any of them first, is far smaller than a tree for each. The run
    ends before the last of its units that a witness deletes.
    """
    units = len(ledger.encoded.units)
    place = np.full(units, units)
    place[freed], place[waiting] = -1, range(len(waiting))
    whole_runs = place > np.arange(len(waiting))[:, None]
    is_safe = goal.values(ledger.logits(whole_runs)[0].values) <= goal.proof_below
    run = int(np.cumprod(is_safe).sum())
    while run > 1:
        deletable = tuple(sorted(freed + waiting[:run]))
        every = Reductions(units, deletable, min(len(deletable), units - 1), radius + 1)
        outcome = _decided(Search(ledger, goal, every), 0, exact=True)
        if outcome.verdict == "proved":
            return run
        run = int(place[outcome.witness.deleted].max()) if outcome.witness else 0
    return 0


def _decided(search: Search, to_come: int, exact: bool) -> Outcome:
    """Proves one step. A costly model is only searched once a step is past its budget."""
    ledger, goal, new = search.ledger, search.goal, search.reductions
    outcome = _alone(ledger, goal, [*new.gone, *new.deletable])
    if not (_is_unrefuted(outcome) and new.sizes):
        return outcome
    if not solver_of(ledger.encoded).can_prove_step(ledger, new, to_come, exact):
        return _searched(search, to_come)
    return label.holds(ledger, goal, new, VERIFIERS["complete"])


def _alone(ledger: Ledger, goal: Goal, gone: list[int]) -> Outcome:
    """Decides one text. That without all freed units is the likeliest witness."""
    only = Reductions.only(len(ledger.encoded.units), gone)
    return VERIFIERS["oracle"].run(Search(ledger, goal, only))


def _is_unrefuted(outcome: Outcome) -> bool:
    """Proved, or searched without a doubt. A tie, a NaN or an ended budget keeps the unit."""
    return outcome.verdict == "proved" or outcome.reason in ("incomplete", *NOT_WORDS)


def _searched(search: Search, to_come: int) -> Outcome:
    """Looks among all that is scored, and tries more with this unit's share of the budget."""
    ledger = search.ledger
    search.score(ledger.scored(search.reductions))
    share = min(ledger.left / (to_come + 1) - 1, black_box.RANDOM_SAMPLES)
    return search.replayed(solver_of(search.encoded).sample(search, max(int(share), 0)))


def _fields(ledger: Ledger, freed: list[int], sufficient: bool, minimal: bool) -> Fields:
    encoded = ledger.encoded
    every = np.ones(len(encoded.units), bool)
    keep = ~np.isin(np.arange(len(every)), freed)
    # With what is left of the budget, this adds the protected units.
    alone = ledger.logits(single_deletions(every, every))[0].values
    changes = (confidence(alone, encoded.prediction) - encoded.confidence).tolist()
    text = encoded.text(keep) if keep.any() else ""
    return {
        "explanation": Explanation(np.flatnonzero(keep).tolist(), text, sufficient, minimal),
        "effects": [change if math.isfinite(change) else None for change in changes],
    }
