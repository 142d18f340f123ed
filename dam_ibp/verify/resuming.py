"""The journal of an evaluation, and how far its stored rows can be trusted."""

import contextlib
import dataclasses
import itertools
import json
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dam_ibp.data.example_file import ExampleFile
from dam_ibp.data.examples import Example, ExampleSource
from dam_ibp.files.journal import Journal, Record, journal_beside
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.logits import confidence
from dam_ibp.verify.options import Options
from dam_ibp.verify.results import Result
from dam_ibp.verify.runner import verify

_logger = logging.getLogger(__name__)

# A journal with another header is discarded, so these appear in it only when they are set.
_NEWER_OPTIONS = ("allowed_rise", "property", "explain", "unit", "target")
_OPTIONAL_FIELDS = [
    field.name
    for field in dataclasses.fields(Result)
    if field.default is None and field.name != "text_tokens"
]
_REPLAYED_ROWS = 16
# Far above what another batch or device changes, and far below what other weights do.
_SAME_WITHIN = 1e-4


@dataclasses.dataclass(frozen=True)
class Run:
    classifier: Classifier
    source: ExampleSource
    options: Options
    threads: int | None

    @contextlib.contextmanager
    def journal(self, output: Path, job: dict[str, Any]) -> Iterator[Journal]:
        """Opens the journal beside an output. It is empty unless this very model filled it."""
        source, block = self.source, self.classifier.chunk * len(self.classifier.outputs)
        usual = {name: getattr(Options(), name) for name in _NEWER_OPTIONS}
        named = {name: value for name, value in job.items() if (name, value) not in usual.items()}
        named["format"] = source.format.identity() if isinstance(source, ExampleFile) else "None"
        with journal_beside(output, {"job": named}, block, self._migrated) as journal:
            if not self._replays(journal):
                _logger.info("starting again, as the model has changed since this run was stopped")
                journal.clear()
            yield journal

    def _replays(self, journal: Journal) -> bool:
        """No hash covers all that a user's own code loads, so some stored rows are run again."""
        if not journal.finished:
            return True
        step = -(-journal.finished // _REPLAYED_ROWS)
        records = [json.loads(line) for line in itertools.islice(journal.lines(), 0, None, step)]
        return all(map(self._is_repeated, records))

    def _is_repeated(self, record: Record) -> bool:
        example = Example(tuple(record["texts"].values()))
        examples, stored = [example], list(record["logits"].values())
        if witness := record["witness"]:
            side = self.options.side_of(example.inputs)
            examples.append(example.with_text(side, witness["text"])._replace(row=1))
            stored.append(witness["confidence"])
        results = verify(self.classifier, examples, Options("none"))
        full, *reduced = (each.logits for each in results if each.output == record["output"])
        prediction = list(record["logits"]).index(record["prediction"])
        found = [*full.values()]
        found += [float(confidence(np.array([*each.values()]), prediction)) for each in reduced]
        return len(found) == len(stored) and np.allclose(
            found, np.array(stored, float), _SAME_WITHIN, _SAME_WITHIN, equal_nan=True
        )

    def _migrated(self, records: Iterator[Record]) -> Iterator[Record]:
        """Adds the fields that versions 1 and 2 lack, and redoes what they could get wrong.

        That is any proof, any verdict on another's model, and any row that now reads otherwise.
        """
        _logger.info("verifying again what an earlier release proved in this run")
        finished = zip(records, self.source, strict=False)
        while chunk := list(itertools.islice(finished, self.classifier.chunk)):
            doubtful = [example for record, example in chunk if self._is_doubtful(record, example)]
            redone = self._verified(doubtful)
            for record, example in chunk:
                texts = dict(zip(example.inputs, example.texts, strict=True))
                added = {"texts": texts, "question": self.options.question(example.inputs)}
                if witness := record["witness"]:
                    witness.setdefault("prediction", None)
                missing = dict.fromkeys(name for name in _OPTIONAL_FIELDS if name not in record)
                is_redone = self._is_doubtful(record, example)
                yield redone[example.row] if is_redone else {**record, **missing, **added}

    def _is_doubtful(self, record: Record, example: Example) -> bool:
        stored = (record["row"], record["label"], *record.get("texts", {}).values())
        now = (example.row, example.label, *example.texts)[: len(stored)]
        return record["verdict"] == "proved" or self.classifier.costly or stored != now

    def _verified(self, examples: Iterable[Example]) -> dict[int, Record]:
        results = verify(self.classifier, examples, self.options, self.threads)
        return {result.row: result.to_record() for result in results}
