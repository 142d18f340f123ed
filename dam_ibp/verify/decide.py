"""From an encoded example to its result: asks each question that the options name."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from dam_ibp.verify import confidence, label
from dam_ibp.verify.by_sentence import BySentence
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.explain import explain
from dam_ibp.verify.goal import no_rise, same_label
from dam_ibp.verify.ledger import Ledger
from dam_ibp.verify.options import Options
from dam_ibp.verify.reductions import Reductions, single_deletions
from dam_ibp.verify.results import Fields, Result

# The question behind each `--property`.
QUESTIONS: Mapping[str, Callable[[Ledger, Reductions, Options], Fields]] = {
    "confidence": confidence.check,
    "label": label.check,
}
# A unit is ignored if deleting it moves the log-odds by less than this.
_IGNORED_WITHIN = 0.1


def decide(encoded: Encoded, options: Options) -> Result:
    if options.unit == "sentence":
        encoded = BySentence(encoded)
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
        probability=0.5 + 0.5 * math.tanh(encoded.confidence / 2),
        confidence=encoded.confidence,
        question=options.question(example.inputs),
        output=encoded.output,
        base_probability=encoded.base_probability,
        **(_answers(encoded, options) if is_asked else {}),
    )


def _answers(encoded: Encoded, options: Options) -> Fields:
    reductions = Reductions.allowed(encoded.protected(options.protect), options.max_deletions)
    is_work = options.budget and (options.method.bound or options.explain)
    ledger = Ledger(encoded, encoded.affordable(options.budget or 0) if is_work else options.budget)
    every = reductions.sized(1, len(reductions.deletable))
    is_shared = options.explain and not ledger.can_list(every)
    with ledger.limited(ledger.left / 2 if is_shared else math.inf):
        fields = QUESTIONS[options.property](ledger, reductions, options)
    if options.explain:
        fields |= explain(ledger, reductions, options, fields.get("radius") or 0)
    is_audit = encoded.costly and options.verifier == "complete" and fields["reason"] != "bound"
    if options.shortest or is_audit:
        fields |= confidence.shortest(ledger, reductions, options)
    return fields | _single_deletions(ledger, reductions, options)


def _single_deletions(ledger: Ledger, reductions: Reductions, options: Options) -> Fields:
    """Which units change the label by going alone, and which nothing, if each was tried."""
    if not (reductions.sizes and options.scores):
        return {}
    full, units = ledger.encoded.full, np.array(reductions.deletable)
    (logits, error), _ = ledger.recall(single_deletions(reductions.root, reductions.free))
    changes = no_rise(full).values(logits) - ledger.encoded.confidence
    if not np.isfinite(changes + error).all():
        return {}
    flips = same_label(full).values(logits) - error > options.tolerance
    return {
        "flipping_tokens": units[flips].tolist(),
        "ignored_tokens": units[~flips & (np.abs(changes) < _IGNORED_WITHIN)].tolist(),
    }
