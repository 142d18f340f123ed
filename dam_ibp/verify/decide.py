"""From a case to its verdict."""

import math
from collections.abc import Sequence
from typing import Any

from dam_ibp.verify import attacks, branching
from dam_ibp.verify.case import Case, Outcome
from dam_ibp.verify.kernels import NetworkCase
from dam_ibp.verify.results import Witness


def decide(case: Case, tokens: Sequence[str]) -> dict[str, Any]:
    """Runs the verifier, and returns the fields of a `Result` that it fills."""
    outcome = _outcome(case)
    fields: dict[str, Any] = outcome._asdict()
    if outcome.verdict == "violated":
        fields["witness"] = Witness.of(tokens, *case.best)
    if case.options.shortest and case.most and case.finite:
        for name, found in zip(("confidence", "label"), attacks.shortest(case), strict=True):
            fields[f"shortest_same_{name}"] = found and Witness.of(tokens, *found)
    return fields


def _outcome(case: Case) -> Outcome:
    verifier = case.options.verifier
    if verifier == "none":
        return Outcome()
    if not case.finite:
        return Outcome("undecided", "numerical")
    if not case.most:
        return Outcome("proved", "vacuous")
    if verifier in attacks.ATTACKS:
        return attacks.ATTACKS[verifier](case)
    assert isinstance(case, NetworkCase)
    bound = case.upper_bound if math.isfinite(case.upper_bound) else None
    if bound is not None and bound <= case.proof_below:
        return Outcome("proved", "bound", bound)
    if verifier == "complete":
        outcome = branching.complete(case)
        return outcome if outcome.verdict == "proved" else outcome._replace(upper_bound=bound)
    if bound is None:
        return Outcome("undecided", "numerical")
    return Outcome("undecided", "tie" if bound <= case.witness_above else "incomplete", bound)
