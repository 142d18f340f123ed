"""From an encoded example to its result: asks each question that the options name."""

import dataclasses
import math
from collections.abc import Callable, Mapping

import numpy as np

from dam_ibp.verify.allowed import allowed
from dam_ibp.verify.budget import Ledger
from dam_ibp.verify.encoded import Confirmed, Encoded
from dam_ibp.verify.goal import no_rise, same_label
from dam_ibp.verify.logits import probability, top_probability
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.base import Perturbations
from dam_ibp.verify.perturbations.reductions import Reductions, single_deletions
from dam_ibp.verify.questions import confidence, label
from dam_ibp.verify.questions.explain import explain
from dam_ibp.verify.results import Fields, Result
from dam_ibp.verify.solvers.verifiers import solver_of

# The question behind each `--property`.
QUESTIONS: Mapping[str, Callable[[Ledger, Perturbations, Options], Fields]] = {
    "confidence": confidence.check,
    "label": label.check,
}
# A unit is ignored if deleting it moves the log-odds by less than this.
_IGNORED_WITHIN = 0.1


def decide(encoded: Encoded, options: Options) -> Result:
    encoded, perturbations = allowed(encoded, options)
    example, prediction = encoded.example, encoded.labels[encoded.prediction]
    # Logits that are not numbers predict nothing, and must not slip past a gate for that.
    is_asked = options.target in (None, str(prediction)) or math.isnan(encoded.confidence)
    tokens = dict(zip(example.inputs, encoded.tokens, strict=True))
    return Result(
        row=example.row,
        id=example.id,
        premise_tokens=tokens.get("premise"),
        hypothesis_tokens=tokens.get("hypothesis"),
        text_tokens=tokens.get("text"),
        texts=dict(zip(example.inputs, example.texts, strict=True)),
        label=example.label,
        prediction=prediction,
        logits=dict(zip(encoded.labels, encoded.full.values[0].tolist(), strict=True)),
        probability=probability(encoded.confidence),
        confidence=encoded.confidence,
        question=options.question(example.inputs),
        output=encoded.output,
        base_probability=encoded.base_probability,
        **(_answers(encoded, perturbations, options) if is_asked else {}),
    )


def _answers(encoded: Encoded, perturbations: Perturbations, options: Options) -> Fields:
    is_work = options.budget and (options.method.bound or options.explain)
    ledger = Ledger(encoded, encoded.affordable(options.budget or 0) if is_work else options.budget)
    if isinstance(perturbations, Reductions):
        fields = _about_deletions(ledger, perturbations, options)
    else:
        fields = QUESTIONS[options.property](ledger, perturbations, options)
    witness = fields.get("witness")
    return _as_confirmed(fields, encoded.confirm(witness and witness.text, ledger.left))


def _about_deletions(ledger: Ledger, reductions: Reductions, options: Options) -> Fields:
    """The verdict, and all else that only deletions can tell."""
    every = reductions.sized(1, len(reductions.deletable))
    is_shared = options.explain and not ledger.can_list(every)
    with ledger.limited(ledger.left / 2 if is_shared else math.inf):
        fields = QUESTIONS[options.property](ledger, reductions, options)
    if options.explain:
        # Where the model may abstain, a radius says nothing about the label itself.
        radius = 0 if options.abstain_below else fields.get("radius") or 0
        fields |= explain(ledger, reductions, options, radius)
    is_audit = options.verifier == "complete" and fields["reason"] != "bound"
    if options.shortest or (is_audit and solver_of(ledger.encoded).reports_shortest):
        fields |= confidence.shortest(ledger, reductions, options)
    return fields | _single_deletions(ledger, reductions, options)


def _as_confirmed(fields: Fields, confirmed: Confirmed) -> Fields:
    """Takes back all that rests on answers which the model did not repeat."""
    if confirmed.others:
        return fields
    kept: Fields = {}
    if fields.get("witness") and confirmed.witness:
        kept = {"verdict": "violated", "witness": fields["witness"]}
    elif fields.get("verdict"):
        kept = {"verdict": "undecided", "reason": "unrepeatable"}
    if "radius" in fields:
        kept |= {"radius": 0, "radius_exact": False}
    if found := fields.get("explanation"):
        kept["explanation"] = dataclasses.replace(found, sufficient=False, minimal=False)
    return kept


def _single_deletions(ledger: Ledger, reductions: Reductions, options: Options) -> Fields:
    """Which units change the label by going alone, and which nothing, if each was tried."""
    if not (reductions.sizes and options.scores and ledger.known > len(reductions.deletable)):
        return {}
    full, units = ledger.encoded.full, np.array(reductions.deletable)
    (logits, error), _ = ledger.recall(single_deletions(reductions.root, reductions.free))
    changes = no_rise(full).values(logits) - ledger.encoded.confidence
    if not np.isfinite(changes + error).all():
        return {}
    leads = same_label(full, abstain_below=options.abstain_below).values(logits)
    flips, stays = leads - error > options.tolerance, leads + error < -options.tolerance
    labels, is_known = ledger.encoded.labels, (flips | stays).all()
    becomes = [
        {"prediction": labels[row.argmax()], "probability": float(top_probability(row))}
        for row in logits[flips]
    ]
    return {
        "flipping_tokens": units[flips].tolist() if is_known else None,
        "flipped_to": becomes if is_known else None,
        "ignored_tokens": units[stays & (np.abs(changes) < _IGNORED_WITHIN)].tolist(),
    }
