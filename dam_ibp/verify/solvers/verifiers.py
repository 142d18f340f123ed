"""The table of verifiers. The flags, the options and the default budgets all come from it."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from dam_ibp.verify.search import Outcome, Search
from dam_ibp.verify.solvers import audit, black_box, branch_and_bound, ceilings


class Verifier(NamedTuple):
    """`decide` gets a search with reductions and finite logits. With None, nothing is verified.

    Attributes:
        proves: whether it can say "proved".
        budget: its default budget, in reductions scored; None for no limit.
        bound: the kind of interval bound that it wants in `Bounds.upper`.
        scores: whether it scores reductions.
    """

    decide: Callable[[Search], Outcome] | None
    proves: bool = False
    budget: int | None = None
    bound: str | None = None
    scores: bool = True

    def run(self, search: Search) -> Outcome:
        if self.decide is None:
            return Outcome()
        if not search.finite:
            return search.unfinished()
        if not search.reductions.sizes:
            return search.finished("vacuous")
        return search.replayed(self.decide(search))


def bound(search: Search) -> Outcome:
    """Holds the model's bound on all the reductions against the limit."""
    upper = search.bounds.upper
    if upper is None:
        return search.unfinished()
    if not math.isfinite(upper):
        return Outcome("undecided", "numerical")
    if upper <= search.goal.proof_below:
        return search.finished("bound", upper)
    return Outcome("undecided", "tie" if search.is_tie(upper) else "incomplete", upper)


def complete(search: Search) -> Outcome:
    """Tries the bound, and then the best search that the model's other bounds allow."""
    first, bounds = bound(search), search.bounds
    if first.verdict == "proved":
        return first
    if bounds.nodes:
        outcome = branch_and_bound.branch_and_bound(search, bounds.nodes)
    elif bounds.ceilings:
        outcome = ceilings.enumerate_open(search, bounds.ceilings)
    elif search.encoded.costly:
        outcome = audit.audit(search)
    elif search.ledger.can_list(search.reductions):
        outcome = black_box.oracle(search)
    else:
        black_box.beam(search)
        outcome = search.unfinished("budget")
    if outcome.verdict == "proved":
        return outcome
    return outcome._replace(upper_bound=first.upper_bound)


VERIFIERS: Mapping[str, Verifier] = {
    "none": Verifier(None, scores=False),
    "ibp": Verifier(bound, proves=True, bound="ibp", scores=False),
    "tight": Verifier(bound, proves=True, bound="tight", scores=False),
    "random": Verifier(black_box.random, budget=black_box.RANDOM_SAMPLES),
    "beam": Verifier(black_box.beam),
    "oracle": Verifier(black_box.oracle, proves=True, budget=200_000),
    "complete": Verifier(complete, proves=True, budget=50_000, bound="tight"),
}
