"""Verifies a source of examples, and writes the results, the summary and the report."""

import contextlib
import dataclasses
import functools
import itertools
import json
import logging
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tqdm

from dam_ibp.data.example_file import ExampleFile
from dam_ibp.data.examples import ExampleSource, noun
from dam_ibp.files import atomic
from dam_ibp.files.journal import Record, journal_beside
from dam_ibp.report.records import write_records
from dam_ibp.verify import caveats
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.metrics import Tally
from dam_ibp.verify.options import Options
from dam_ibp.verify.runner import settled, verify

_logger = logging.getLogger(__name__)

_NEWER_OPTIONS = ("allowed_rise", "property", "explain", "unit", "target")


@dataclasses.dataclass(frozen=True)
class Outputs:
    output: str | None = None
    summary: str | None = None
    report: str | None = None


def evaluate(
    classifier: Classifier,
    source: ExampleSource,
    options: Options,
    outputs: Outputs,
    *,
    limit: int | None = None,
    threads: int | None = None,
    on_record: Callable[[dict[str, Any]], None] | None = None,
) -> dict[str, Any]:
    """Returns the summary. A run that writes any file goes on from where a killed one stopped."""
    # Reading is quick and verifying is not, so a bad row is found before the work starts.
    total = sum(1 for _ in itertools.islice(source, limit))
    options = settled(options, classifier)
    job: dict[str, Any] = {
        **dataclasses.asdict(options),
        "side": source.inputs[options.side_of(source.inputs)],
        "limit": limit,
        "model_sha256": classifier.fingerprint(),
        "input": source.name,
        "input_sha256": source.fingerprint(),
    }
    tally = Tally()
    listeners = [tally.add, *([on_record] if on_record else [])]
    if outputs.report:
        from dam_ibp.report.verification import Report  # matplotlib is slow to import

        listeners.append((report := Report(job["side"])).add)

    with contextlib.ExitStack() as stack:
        journal, done = None, 0
        if first := outputs.output or outputs.summary or outputs.report:
            header = _journal_header(job, source)
            migrate = functools.partial(_migrated, classifier, source, options, threads)
            opened = journal_beside(Path(first), header, classifier.chunk, migrate)
            journal = stack.enter_context(opened)
            done = journal.finished
            for record in map(json.loads, journal.lines()):
                for listener in listeners:
                    listener(record)
        if done:
            _logger.info(
                f"going on after the {done:,} {noun(source.inputs)}s that an earlier run finished"
            )

        shown = _logger.isEnabledFor(logging.INFO) and sys.stderr.isatty()
        bar = stack.enter_context(
            tqdm.tqdm(
                total=total,
                initial=done,
                unit=noun(source.inputs),
                disable=not shown,
                leave=False,
                delay=1,
            )
        )
        started = time.perf_counter()
        remaining = itertools.islice(source, done, limit)
        for result in verify(classifier, remaining, options, threads, bar.update):
            record = result.to_record()
            if journal:
                journal.append(record)
            for listener in listeners:
                listener(record)

        summary = {
            **tally.figures(),
            "seconds": round(time.perf_counter() - started, 3),
            "skipped_rows": _skipped(source, limit),
            **job,
            "model": classifier.name,
            "model_revision": classifier.revision,
            "device": classifier.device,
            "warnings": [
                *caveats.ignored_side(classifier, source, options, limit),
            ],
        }
        if outputs.output and journal:
            write_records(outputs.output, map(json.loads, journal.lines()))
        if outputs.summary:
            atomic.write_json(outputs.summary, summary)
        if outputs.report:
            atomic.write_text(outputs.report, report.html(summary))
    return summary


def _journal_header(job: dict[str, Any], source: ExampleSource) -> dict[str, Any]:
    """A journal with another header is discarded, so newer options appear only when set."""
    format = source.format.identity() if isinstance(source, ExampleFile) else "None"
    usual = {name: getattr(Options(), name) for name in _NEWER_OPTIONS}
    named = {name: value for name, value in job.items() if (name, value) not in usual.items()}
    return {"job": {**named, "format": format}}


def _migrated(
    classifier: Classifier,
    source: ExampleSource,
    options: Options,
    threads: int | None,
    records: Iterator[Record],
) -> Iterator[Record]:
    """Adds the fields that version 1 lacks, and redoes its proofs, which some rounding escaped."""
    _logger.info("verifying again what an earlier release proved in this run")
    finished = zip(records, source, strict=False)
    while chunk := list(itertools.islice(finished, classifier.chunk)):
        proved = [example for record, example in chunk if record["verdict"] == "proved"]
        redone = {result.row: result for result in verify(classifier, proved, options, threads)}
        for record, example in chunk:
            if record["verdict"] == "proved":
                yield {**redone[example.row].to_record(), "id": record["id"]}
            else:
                texts = dict(zip(example.inputs, example.texts, strict=True))
                yield {"texts": texts, "raising_tokens": None, **record}


def _skipped(source: ExampleSource, limit: int | None) -> int:
    """The bad rows up to the last pair verified. A source counts them only at its end."""
    if limit is None:
        return source.skipped
    last = next(itertools.islice(source, limit - 1, None), None)
    return source.skipped if last is None else last.row + 1 - limit
