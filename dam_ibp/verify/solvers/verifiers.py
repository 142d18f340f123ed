"""The table of verifiers. The flags, the options and the default budgets all come from it."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.search import Outcome, Search
from dam_ibp.verify.solvers import black_box
from dam_ibp.verify.solvers.strategies import SOLVERS, Solver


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
        if not search.perturbations.sizes:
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


def solver_of(encoded: Encoded) -> Solver:
    return SOLVERS[encoded.solver]


def complete(search: Search) -> Outcome:
    """Tries the bound and its witness, and then the model's solver."""
    first = bound(search)
    if first.verdict == "proved":
        return first
    if search.bounds.worst is not None:
        search.score(search.bounds.worst)
        # Once the worst case ties, and the bound allows no witness, there is nothing left to find.
        if search.violated or (search.tied and first.reason == "tie"):
            covered = not search.violated and search.encoded.obstacle(search.goal) is None
            return search.unfinished()._replace(upper_bound=first.upper_bound, covered=covered)
    outcome = solver_of(search.encoded).decide(search)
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
