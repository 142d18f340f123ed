"""Proves, or refutes with a witness, that edits cannot fool a text classifier.

  dam-ibp-evaluate --premise=TEXT --hypothesis=TEXT --property=label --explain
  dam-ibp-evaluate --model=hf:NAME --input=FILE --report=OUT.html

model     --model_dir=DIR   or   --model=hf:NAME|py:MODULE:FUNCTION   (else shipped_taught)
data      --input=F   or   --dataset=snli|multi_nli   or   --text   or   --premise --hypothesis
question  --property=confidence|label   --abstain_below=P   --explain   --target=CLASS
edits     --edit=delete|truncate   --max_deletions=K   --unit=word|sentence   --protect=A,B
          --edit=typo|substitute   --max_edits=K   --substitutes=FILE   --side=premise|hypothesis
method    --verifier=complete|ibp|tight|random|beam|oracle|none   --budget=N   --limit=N
machines  --device=cpu|gpu   --threads=N   --cluster=tcp://HOST:8786
results   --output=OUT.jsonl|OUT.csv   --summary=OUT.json   --report=OUT.html
          --training_rows=OUT.csv
gates     --min_certified_accuracy=0.6   --max_violated=0.1   (a miss exits with 3)
          --baseline=OLD.jsonl   --max_regressed=0   --max_net_regressed=0
"""

import contextlib
import dataclasses
import itertools
import logging
import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from absl import flags

from dam_ibp.cli import command, evaluate_flags, evaluate_inputs, options
from dam_ibp.cli.evaluate_model import ModelFlags, PackedModel
from dam_ibp.data.examples import PAIR, ExampleSource
from dam_ibp.evaluation.baseline import Baseline
from dam_ibp.evaluation.gates import Gates
from dam_ibp.evaluation.job import evaluate
from dam_ibp.evaluation.outputs import Outputs
from dam_ibp.files import atomic
from dam_ibp.files.errors import error_at
from dam_ibp.report import terminal
from dam_ibp.report.plain_text import plain
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options
from dam_ibp.verify.results import size_of

if TYPE_CHECKING:  # It needs the cluster extra.
    from dam_ibp.evaluation.cluster import Cluster

# A short input is shown whole. Of a long one, the worst witnesses are.
_SHOWN_EXAMPLES = 12
_SHOWN_WITNESSES = 3


def main(argv: Sequence[str] | None = None) -> int:
    values = evaluate_flags.define()
    return command.run(__doc__, values, lambda words: _evaluate(values, words), argv)


def _evaluate(values: flags.FlagValues, words: list[str]) -> int:
    options.refuse_extra(words)
    chosen = evaluate_flags.read(values)
    outputs = options.read(values, Outputs)
    for path in outputs.paths:
        atomic.check_writable(path)
    evaluate_inputs.check_source(values)
    private = (values.input, values.baseline)
    with atomic.as_private_as(*private), _connected(values.cluster) as cluster:
        model, shown = ModelFlags.read(values), _Shown()
        # With a cluster, the device is the workers', and this machine need not have it.
        classifier = (dataclasses.replace(model, device="cpu") if cluster else model).open()
        given = vars(chosen) | {"property": values.property}
        chosen = Options.named(given, classifier.usual_property)
        source = evaluate_inputs.open_source(values, classifier, chosen)
        with options.as_flag_errors():
            outputs.check(classifier.files)
        _check_gate(values, classifier, source, chosen)
        if cluster:
            cluster.load(PackedModel.of(model, classifier).open, classifier)
        summary = evaluate(
            classifier,
            source,
            chosen,
            outputs,
            limit=values.limit,
            threads=values.threads,
            cluster=cluster,
            baseline=Baseline(values.baseline) if values.baseline else None,
            reuse_answers=values.reuse_answers,
            extra=_paper(values, classifier, source) if values.paper_metrics else None,
            on_record=shown.add,
        )
    color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    if summary["notice"] and not (values.input or values.dataset):
        print(plain(summary["notice"]), end="\n\n")
    for record in shown.first if summary["pairs"] <= _SHOWN_EXAMPLES else shown.worst:
        print(terminal.format_record(record, summary["side"], color), end="\n\n")
    if values.input or values.dataset:
        print(terminal.format_summary(summary))
    for note in (*(f"skipped {row}" for row in source.skipped_examples), *summary["warnings"]):
        print(f"warning: {plain(note)}", file=sys.stderr)
    for path in outputs.paths:
        print(f"Wrote {plain(path)}")
    return _judge(values, summary)


def _connected(address: str | None) -> contextlib.AbstractContextManager["Cluster | None"]:
    if address is None:
        return contextlib.nullcontext()
    from dam_ibp.evaluation.cluster import Cluster

    # Dask logs a traceback for each failure, and `Cluster` says the same in a line.
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
    return contextlib.closing(Cluster(address.strip()))


def _paper(
    values: flags.FlagValues, classifier: Classifier, source: ExampleSource
) -> dict[str, Any]:
    from dam_ibp.models.dam.classifier import DamClassifier  # needs TensorFlow
    from dam_ibp.models.dam.paper_metrics import paper_metrics

    if not isinstance(classifier, DamClassifier):
        raise flags.Error(
            f"--paper_metrics needs the paper's network, and {classifier.name} is another."
        )
    side = PAIR[Options(side=values.side).side_of(source.inputs)]
    return {"paper": paper_metrics(classifier, itertools.islice(source, values.limit), side)}


class _Shown:
    """The records that the terminal shows."""

    def __init__(self) -> None:
        self.first: list[dict[str, Any]] = []
        self.worst: list[dict[str, Any]] = []

    def add(self, record: dict[str, Any]) -> None:
        if len(self.first) < _SHOWN_EXAMPLES:
            self.first.append(record)
        if record["witness"] or record.get("baseline", {}).get("change"):
            self.worst = sorted([*self.worst, record], key=_mildness)[:_SHOWN_WITNESSES]


def _mildness(record: Mapping[str, Any]) -> tuple[int, float]:
    """Regressions come first, and then the smallest, surest flips or the largest rises."""
    if record.get("baseline", {}).get("change"):
        return 0, 0.0
    if record["radius"] is not None:
        sure = min(record["probability"] or 0, record["witness"]["probability"] or 0)
        return size_of(record["witness"]), -sure
    return 1, record["confidence"] - record["witness"]["confidence"]


def _check_gate(
    values: flags.FlagValues, classifier: Classifier, source: ExampleSource, chosen: Options
) -> None:
    if values.min_certified_accuracy is None:
        return
    if not classifier.can_prove(chosen):
        raise flags.Error(
            f"--min_certified_accuracy needs proofs, and the confidence of {classifier.name} is "
            "never proved. Gate it with --max_violated, or ask --property=label."
        )
    if all(example.label is None for example in source):
        raise error_at(source.name, None, "has no labels, which --min_certified_accuracy needs.")


def _judge(values: flags.FlagValues, summary: Mapping[str, Any]) -> int:
    misses = options.read(values, Gates).misses(summary)
    for miss in misses:
        print(plain(miss), file=sys.stderr)
    return command.GATE_MISSED if misses else 0
