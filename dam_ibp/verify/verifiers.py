"""The table of verifiers. The flags, the options and the default budgets all come from it."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from dam_ibp.verify import ceilings, rises, searches, tree
from dam_ibp.verify.case import Case, Outcome


class Verifier(NamedTuple):
    """`decide` gets a case that has reductions, and finite logits. With None, nothing is verified.

    Attributes:
        proves: whether it can say "proved".
        budget: its default budget, in reductions scored; None for no limit.
        bound: the kind of bound on all reductions that it wants in `Case.upper_bound`.
        scores: whether it scores reductions.
    """

    decide: Callable[[Case], Outcome] | None
    proves: bool = False
    budget: int | None = None
    bound: str | None = None
    scores: bool = True


def bound(case: Case) -> Outcome:
    """Holds the model's bound on all reductions against the nominal confidence."""
    upper = case.upper_bound
    if not math.isfinite(upper):
        return Outcome("undecided", "numerical")
    if upper <= case.proof_below:
        return case.finished("bound", upper)
    return Outcome("undecided", "tie" if case.is_tie(upper) else "incomplete", upper)


def complete(case: Case) -> Outcome:
    """Tries the bound, and then branch and bound. A model without such bounds is audited."""
    first = bound(case)
    if first.verdict == "proved":
        return first
    search = ceilings.enumerate_open if case.ceilings else rises.audit
    outcome = tree.branch_and_bound(case, case.bounder) if case.bounder else search(case)
    if outcome.verdict == "proved":
        return outcome
    return outcome._replace(upper_bound=first.upper_bound)


VERIFIERS: Mapping[str, Verifier] = {
    "none": Verifier(None, scores=False),
    "ibp": Verifier(bound, proves=True, bound="ibp", scores=False),
    "tight": Verifier(bound, proves=True, bound="tight", scores=False),
    "random": Verifier(searches.random, budget=searches.RANDOM_SAMPLES),
    "beam": Verifier(searches.beam),
    "oracle": Verifier(searches.oracle, proves=True, budget=200_000),
    "complete": Verifier(complete, proves=True, budget=50_000, bound="tight"),
}
