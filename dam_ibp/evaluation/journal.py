"""The journal of an evaluation, and how far its stored rows can be trusted."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dam_ibp.data.example_file import ExampleFile
from dam_ibp.data.examples import Example, ExampleSource
from dam_ibp.evaluation import runner, stored
from dam_ibp.files.journal import Journal, Record, journal_beside
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.logits import confidence
from dam_ibp.verify.options import Options
from dam_ibp.verify.results import Result

_logger = logging.getLogger(__name__)

_OPTIONAL_FIELDS = [
    field.name
    for field in dataclasses.fields(Result)
    if field.default is None and field.name != "text_tokens"
]


def replayed(classifier: Classifier, records: Iterable[Record]) -> tuple[np.ndarray, np.ndarray]:
    """The records' logits and their witnesses' confidences: as stored, and as they are now."""
    before: list[float | None] = []
    now: list[float] = []
    for record in records:
        texts, witness = record["texts"], record["witness"]
        examples = [Example(tuple(texts.values()))]
        before += record["logits"].values()
        if witness:
            side = list(texts).index(record["question"]["side"])
            examples.append(examples[0].with_text(side, witness["text"]))
            before.append(witness["confidence"])
        full, *edited = (
            list(result.logits.values())
            for example in examples
            for result in runner.verify(classifier, [example], Options("none"))
            if result.output == record["output"]
        )
        prediction = list(map(str, record["logits"])).index(str(record["prediction"]))
        now += [*full, *(float(confidence(np.array(each), prediction)) for each in edited)]
    # A record has null for every number that is not finite.
    return np.array(before, float), np.where(np.isfinite(now), now, np.nan)


@dataclasses.dataclass(frozen=True)
class Resumable:
    classifier: Classifier
    source: ExampleSource
    options: Options
    threads: int | None

    @contextlib.contextmanager
    def journal(self, output: Path, job: dict[str, Any], reuse: bool) -> Iterator[Journal]:
        """Opens the journal beside an output. It is empty unless this very model filled it."""
        source, model = self.source, self.classifier
        layout = source.format.identity() if isinstance(source, ExampleFile) else "None"
        usual = Options().to_record()
        with journal_beside(output, {**job, "format": layout}, usual, self._migrated) as journal:

            def replay(places: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
                return replayed(
                    model, (r for at, r in enumerate(journal.records()) if at in places)
                )

            count = journal.finished
            if count and not stored.still_hold(model, count, replay, asked=reuse):
                stored.say_why_not(model, stored.set_aside(journal.path), asked=reuse)
                journal.clear()
            try:
                yield journal
            except BaseException:
                if not model.hashed and any(journal.records()):
                    _logger.info("to keep the finished rows, add --reuse_answers to the command")
                raise

    def _migrated(self, records: Iterator[Record], version: int) -> Iterator[Record]:
        """Adds the fields that earlier versions lack, and leaves out what they could get wrong.

        That is any verdict on another's model or on sentences, any tie, any row that now reads
        otherwise, and any proof before version 3.
        """
        _logger.info("verifying again what an earlier release may have got wrong in this run")
        if self.classifier.costly or not self.classifier.hashed or self.options.unit != "word":
            return
        for record, example in zip(records, self.source, strict=False):
            before = (record["row"], record["label"], *record.get("texts", {}).values())
            now = (example.row, example.label, *example.texts)[: len(before)]
            is_doubtful = record["verdict"] == "proved" and version < 3
            if is_doubtful or record["reason"] == "tie" or before != now:
                continue
            if witness := record["witness"]:
                witness |= dict.fromkeys({"prediction", "edits", "probability"} - witness.keys())
            yield {
                **record,
                **dict.fromkeys(name for name in _OPTIONAL_FIELDS if name not in record),
                "texts": dict(zip(example.inputs, example.texts, strict=True)),
                "question": self.options.question(example.inputs),
            }
