"""Verifies a source of examples, and writes its outputs."""

import contextlib
import itertools
import logging
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dam_ibp.data.examples import Example, ExampleSource, noun
from dam_ibp.evaluation import caveats, progress, runner
from dam_ibp.evaluation.baseline import Baseline
from dam_ibp.evaluation.changes import Changes
from dam_ibp.evaluation.journal import Resumable
from dam_ibp.evaluation.metrics import Tally
from dam_ibp.evaluation.outputs import Outputs
from dam_ibp.files.journal import Journal, Record
from dam_ibp.report import training_rows
from dam_ibp.report.evidence import LabelEvidence
from dam_ibp.report.findings import Findings
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import Options

if TYPE_CHECKING:  # It needs the cluster extra.
    from dam_ibp.evaluation.cluster import Cluster

_logger = logging.getLogger(__name__)


def evaluate(
    classifier: Classifier,
    source: ExampleSource,
    options: Options,
    outputs: Outputs,
    *,
    limit: int | None = None,
    threads: int | None = None,
    cluster: "Cluster | None" = None,
    baseline: Baseline | None = None,
    reuse_answers: bool = False,
    extra: Mapping[str, Any] | None = None,
    on_record: Callable[[Record], None] = lambda record: None,
) -> dict[str, Any]:
    """Returns the summary, with `extra` in it. A stopped run that writes a file can go on."""
    # Reading is quick and verifying is not, so a bad row is found before the work starts.
    total = sum(1 for _ in itertools.islice(source, limit))
    runner.check_substitutes(options, itertools.islice(source, limit))
    options = runner.settled(options, classifier)
    run, question = Resumable(classifier, source, options, threads), options.question(source.inputs)
    if baseline:
        examples, has_verdicts = itertools.islice(source, limit), options.verifier != "none"
        baseline.check(examples, classifier.outputs, question, has_verdicts)
    if outputs.training_rows:
        has_labels = any(each.label is not None for each in itertools.islice(source, limit))
        training_rows.check(question, has_labels, options.method.scores)
    job: dict[str, Any] = {
        **options.to_record(),
        "side": question["side"],
        "limit": limit,
        "model_sha256": classifier.fingerprint(),
        "input": source.name,
        "input_sha256": source.fingerprint(),
    }
    tally = Tally(classifier.can_prove(options), options.method.scores)
    findings = Findings(question, LabelEvidence(itertools.islice(source, limit)))
    changes = baseline and Changes(baseline.path)
    listeners = [tally.add, findings.add, on_record, *([changes.add] if changes else [])]
    compared: Callable[[Iterable[Record]], Iterable[Record]] = (
        baseline.compared if baseline else iter
    )

    with contextlib.ExitStack() as stack:
        first = next(iter(outputs.paths), None)
        journal = (
            stack.enter_context(run.journal(Path(first), job, reuse_answers)) if first else None
        )
        started = time.perf_counter()
        records = stack.enter_context(contextlib.closing(_records(run, journal, total, cluster)))
        for record in compared(_in_order(run, records, total)):
            for listener in listeners:
                listener(record)

        summary = {
            **tally.figures(),
            **findings.figures(),
            **(extra or {}),
            "seconds": round(time.perf_counter() - started, 3),
            "skipped_rows": _skipped(source, limit),
            **job,
            "model": classifier.name,
            "model_revision": classifier.revision,
            "outputs": list(filter(None, classifier.outputs)) or None,
            "notice": classifier.notice,
            "device": ", ".join(sorted(cluster.devices if cluster else ())) or classifier.device,
            "warnings": caveats.ignored_side(classifier, source, options, limit),
        }
        if changes:
            summary |= changes.figures(summary)
        if journal:
            outputs.write(lambda: compared(_in_order(run, journal.records(), total)), summary)
    return summary


def _records(
    run: Resumable, journal: Journal | None, total: int, cluster: "Cluster | None"
) -> Generator[Record, None, None]:
    """Those that a stopped run finished, and then the others, as each is finished."""
    outputs, name = run.classifier.outputs, noun(run.source.inputs)
    stored = {(each["row"], each["output"]) for each in (journal.records() if journal else ())}
    done = {row for row, _ in stored if all((row, output) in stored for output in outputs)}
    if journal and done:
        _logger.info(f"going on after the {len(done):,} {name}s that an earlier run finished")
        yield from journal.records()
    forecast = progress.Forecast(
        total - len(done), run.options, run.classifier.costly and not cluster
    )
    examples: Iterable[Example] = itertools.islice(run.source, total)
    # Another model's chunks keep the rows that are done, so that its batches stay the same.
    if cluster or run.classifier.costly:
        examples = forecast.watched(one for one in examples if one.row not in done)
    if cluster:
        batches = cluster.verify(examples, run.options)
    else:
        results = runner.as_finished(run.classifier, examples, run.options, run.threads, done)
        batches = ([result.to_record() for result in batch] for batch in results)
    with progress.bar(total, name, len(done)) as bar:
        for records in batches:
            if journal:
                journal.append(records)
            finished = sum(record["output"] == outputs[-1] for record in records)
            bar.update(finished)
            forecast.add(finished)
            yield from records


def _in_order(run: Resumable, records: Iterator[Record], total: int) -> Iterator[Record]:
    """Holds back each record until those of the rows before it have come."""
    waiting: dict[tuple[int, str | None], Record] = {}
    for example in itertools.islice(run.source, total):
        for wanted in ((example.row, output) for output in run.classifier.outputs):
            while wanted not in waiting:
                record = next(records)
                waiting[record["row"], record["output"]] = record
            yield waiting.pop(wanted)


def _skipped(source: ExampleSource, limit: int | None) -> int:
    """The bad rows up to the last example verified. A source counts them only at its end."""
    if limit is None:
        return source.skipped
    last = next(itertools.islice(source, limit - 1, None), None)
    return source.skipped if last is None else last.row + 1 - limit
