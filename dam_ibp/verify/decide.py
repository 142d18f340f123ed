"""From a case to its result."""

import math

import numpy as np

from dam_ibp.verify import searches
from dam_ibp.verify.case import Case, Outcome, Reduction
from dam_ibp.verify.results import Result, Witness


def decide(case: Case) -> Result:
    """Runs the verifier that the case's options name."""
    outcome = _outcome(case)
    witness = case.witness() if outcome.verdict == "violated" else None
    if outcome.verdict == "violated" and not witness:
        outcome = Outcome("undecided", "numerical")
    if case.options.shortest and case.finite:
        if not case.costly:
            case.budget = math.inf
        searches.beam(case, stop_at_witness=False)

    def shown(reduction: Reduction | None) -> Witness | None:
        if reduction is None:
            return None
        deleted = np.flatnonzero(~reduction.keep).tolist()
        return Witness(case.text(reduction.keep), deleted, reduction.confidence)

    example = case.example
    tokens = dict(zip(example.inputs, case.tokens, strict=True))
    return Result(
        row=example.row,
        id=example.id,
        premise_tokens=tokens.get("premise"),
        hypothesis_tokens=tokens.get("hypothesis"),
        text_tokens=tokens.get("text"),
        texts=dict(zip(example.inputs, example.texts, strict=True)),
        raising_tokens=[] if outcome.verdict == "proved" else case.raising,
        label=example.label,
        prediction=case.labels[case.target],
        logits=dict(zip(case.labels, case.nominal_logits.tolist(), strict=True)),
        probability=0.5 + 0.5 * math.tanh(case.nominal / 2),
        confidence=case.nominal,
        verdict=outcome.verdict,
        reason=outcome.reason,
        upper_bound=outcome.upper_bound,
        witness=shown(witness),
        shortest_same_confidence=shown(case.shortest_same_confidence),
        shortest_same_label=shown(case.shortest_same_label),
    )


def _outcome(case: Case) -> Outcome:
    verifier = case.options.method.decide
    if verifier is None:
        return Outcome()
    if not case.finite:
        return Outcome("undecided", "numerical")
    return verifier(case) if case.most else case.finished("vacuous")
