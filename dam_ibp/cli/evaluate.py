"""Gives each pair a proof that deleting words cannot raise the confidence, or a counterexample.

dam-ibp-evaluate --premise=TEXT --hypothesis=TEXT
dam-ibp-evaluate --input=FILE --report=OUT.html

model     --model_dir=DIR   (the shipped model, if not given)
data      --input=F   or   --dataset=snli|multi_nli --split=NAME   or   --premise --hypothesis
method    --verifier=complete|ibp|tight|random|beam|oracle|none   --budget=N   --limit=N
property  --side=premise|hypothesis   --max_deletions=K   --protect=WORD,WORD   --tolerance=T
results   --output=OUT.jsonl   --summary=OUT.json   --report=OUT.html
gate      --min_certified_accuracy=0.6   (a miss exits with 3)
"""

import dataclasses
import os
import sys
from collections.abc import Sequence
from typing import Any

from absl import flags

from dam_ibp.cli import command, evaluate_flags, options, runtime
from dam_ibp.data.corpora import Corpus
from dam_ibp.data.example_file import ExampleFile, ExampleFormat, label_key
from dam_ibp.data.examples import Example, ExampleSource, text_problem
from dam_ibp.data.labels import NLI_LABELS
from dam_ibp.data.listed import ExampleList
from dam_ibp.files import atomic
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.report import terminal
from dam_ibp.verify.options import Options

# A short input is shown whole. Of a long one, the first witnesses are.
_SHOWN_PAIRS = 12
_SHOWN_WITNESSES = 3


def main(argv: Sequence[str] | None = None) -> int:
    values = evaluate_flags.define()
    return command.run(__doc__, values, lambda words: _evaluate(values, words), argv)


def _evaluate(values: flags.FlagValues, words: list[str]) -> int:
    options.refuse_extra(words)
    evaluate_flags.check(values)
    try:
        chosen = options.read(values, Options)
    except InputError as error:
        raise flags.Error(f"--{error}") from None
    paths = list(filter(None, (values.output, values.summary, values.report)))
    for path in paths:
        atomic.check_writable(path)

    # Pairs run side by side, which is quicker than threads within their small operations.
    runtime.start_tensorflow(1, values.threads)
    from dam_ibp.models import storage
    from dam_ibp.verify.evaluation import Outputs, evaluate

    classifier = storage.load(values.model_dir)
    source = _source(values, classifier.labels)
    gate = values.min_certified_accuracy
    if gate is not None and all(pair.label is None for pair in source):
        raise error_at(source.name, None, "has no labels, which --min_certified_accuracy needs.")

    first: list[dict[str, Any]] = []
    witnesses: list[dict[str, Any]] = []

    def remember(record: dict[str, Any]) -> None:
        if len(first) < _SHOWN_PAIRS:
            first.append(record)
        if record["witness"] and len(witnesses) < _SHOWN_WITNESSES:
            witnesses.append(record)

    outputs = options.read(values, Outputs)
    summary = evaluate(
        classifier,
        source,
        chosen,
        outputs,
        limit=values.limit,
        threads=values.threads,
        on_record=remember,
    )
    color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for record in first if summary["pairs"] <= _SHOWN_PAIRS else witnesses:
        print(terminal.format_record(record, chosen.side, color), end="\n\n")
    if values.premise is None:
        print(terminal.format_summary(summary))
    for note in (
        *(f"skipped {example}" for example in source.skipped_examples),
        *summary["warnings"],
    ):
        print(f"warning: {terminal.plain(note)}", file=sys.stderr)
    for path in paths:
        print(f"Wrote {path}")
    if gate is not None:
        labelled, skipped = summary["labelled"], summary["skipped_rows"]
        share = summary["certified_accuracy"] * (labelled / (labelled + skipped))
        if share < gate:
            counted = f", counting {skipped:,} skipped rows as failures," if skipped else ""
            print(f"Certified accuracy {share:.2%}{counted} is below {gate:.2%}.", file=sys.stderr)
            return command.GATE_MISSED
    return 0


def _source(values: flags.FlagValues, labels: tuple[str, ...]) -> ExampleSource:
    if values.premise is not None:
        example = Example((values.premise, values.hypothesis))
        if problem := text_problem(example):
            raise InputError(problem)
        return ExampleList("the command line", [example])
    format = options.read(values, ExampleFormat)
    if values.dataset:
        corpus = Corpus(values.dataset, values.split or "test", values.data_dir)
        if set(labels) != set(NLI_LABELS):
            raise InputError(
                f"the model's labels are not those of {values.dataset}: {', '.join(labels)}."
            )
        return corpus
    spellings = {label_key(label): label for label in labels}
    for label in format.labels:
        if label_key(label) not in spellings:
            raise InputError(f'--labels names "{label}", and the model knows {", ".join(labels)}.')
    ordered = tuple(spellings[label_key(label)] for label in format.labels) or labels
    return ExampleFile(values.input, dataclasses.replace(format, labels=ordered))
