"""Gives each text or pair a proof that deleting words cannot raise the confidence, or a witness.

  dam-ibp-evaluate --premise=TEXT --hypothesis=TEXT
  dam-ibp-evaluate --model=hf:NAME --input=FILE --report=OUT.html

model     --model_dir=DIR   or   --model=hf:NAME|py:MODULE:FUNCTION   (else the shipped model)
data      --input=F   or   --dataset=snli|multi_nli   or   --text   or   --premise --hypothesis
method    --verifier=complete|ibp|tight|random|beam|oracle|none   --budget=N   --limit=N
property  --side=premise|hypothesis   --max_deletions=K   --protect=WORD,WORD   --allowed_rise=R
results   --output=OUT.jsonl|OUT.csv   --summary=OUT.json   --report=OUT.html
gates     --min_certified_accuracy=0.6   --max_violated=0.1   (a miss exits with 3)
"""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from absl import flags

from dam_ibp.cli import command, evaluate_flags, evaluate_inputs, options
from dam_ibp.data.examples import ExampleSource
from dam_ibp.files import atomic
from dam_ibp.files.errors import error_at
from dam_ibp.report import terminal
from dam_ibp.report.plain_text import plain
from dam_ibp.verify import gates
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.evaluation import Outputs, evaluate

# A short input is shown whole. Of a long one, the worst witnesses are.
_SHOWN_EXAMPLES = 12
_SHOWN_WITNESSES = 3


def main(argv: Sequence[str] | None = None) -> int:
    values = evaluate_flags.define()
    return command.run(__doc__, values, lambda words: _evaluate(values, words), argv)


def _evaluate(values: flags.FlagValues, words: list[str]) -> int:
    options.refuse_extra(words)
    chosen = evaluate_flags.read(values)
    paths = list(filter(None, (values.output, values.summary, values.report)))
    for path in paths:
        atomic.check_writable(path)
    evaluate_inputs.check_source(values)
    classifier = evaluate_inputs.open_model(values)
    source = evaluate_inputs.open_source(values, classifier)
    evaluate_inputs.protect(paths, classifier, values)
    _check_gate(values, classifier, source)

    shown = _Shown()
    summary = evaluate(
        classifier,
        source,
        chosen,
        options.read(values, Outputs),
        limit=values.limit,
        threads=values.threads,
        on_record=shown.add,
    )
    color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for record in shown.first if summary["pairs"] <= _SHOWN_EXAMPLES else shown.worst:
        print(terminal.format_record(record, summary["side"], color), end="\n\n")
    if values.input or values.dataset:
        print(terminal.format_summary(summary))
    for note in (*(f"skipped {row}" for row in source.skipped_examples), *summary["warnings"]):
        print(f"warning: {plain(note)}", file=sys.stderr)
    for path in paths:
        print(f"Wrote {path}")
    return _judge(values, summary)


class _Shown:
    def __init__(self) -> None:
        self.first: list[dict[str, Any]] = []
        self.worst: list[dict[str, Any]] = []

    def add(self, record: dict[str, Any]) -> None:
        if len(self.first) < _SHOWN_EXAMPLES:
            self.first.append(record)
        if record["witness"]:
            self.worst.append(record)
            self.worst.sort(key=lambda each: each["confidence"] - each["witness"]["confidence"])
            del self.worst[_SHOWN_WITNESSES:]


def _check_gate(values: flags.FlagValues, classifier: Classifier, source: ExampleSource) -> None:
    if values.min_certified_accuracy is None:
        return
    if not classifier.provable:
        raise flags.Error(
            f"--min_certified_accuracy needs proofs, and {classifier.name} is never proved. "
            "Gate it with --max_violated."
        )
    if all(example.label is None for example in source):
        raise error_at(source.name, None, "has no labels, which --min_certified_accuracy needs.")


def _judge(values: flags.FlagValues, summary: Mapping[str, Any]) -> int:
    asked = (
        (gates.certified_accuracy, values.min_certified_accuracy),
        (gates.violated, values.max_violated),
    )
    misses = [miss for gate, share in asked if share is not None and (miss := gate(summary, share))]
    for miss in misses:
        print(miss, file=sys.stderr)
    return command.GATE_MISSED if misses else 0
