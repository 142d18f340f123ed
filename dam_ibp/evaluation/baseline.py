"""Is the new model better or worse? Holds each record to the same row of an earlier `--output`."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from dam_ibp.data.examples import Example
from dam_ibp.data.label_names import is_correct, label_key
from dam_ibp.data.sentences import Sentences
from dam_ibp.evaluation.gates import is_judged
from dam_ibp.files.errors import error_at
from dam_ibp.files.text import TextFile
from dam_ibp.report.counts import is_right
from dam_ibp.report.wording import is_outside_target
from dam_ibp.verify.results import size_of

Record: TypeAlias = dict[str, Any]

REGRESSIONS = ("now wrong", "prediction changed", "now violated", "radius fell")
IMPROVEMENTS = ("now right", "no longer violated", "radius rose")
UNDECIDED = "now undecided"
_FIELDS = {"row": int, "prediction": object, "logits": dict, "texts": dict}
# All that outputs were about before they recorded their question.
_FIRST_QUESTION = {
    "edit": "delete",
    "property": "confidence",
    "unit": "word",
    "abstain_below": None,
}


class Baseline:
    """The file at `path`, which is streamed once for each pass, or `records` under that name."""

    def __init__(self, path: str, records: Sequence[Record] | None = None) -> None:
        self.path, self._records = path, records

    def check(
        self,
        examples: Iterable[Example],
        outputs: Iterable[str | None],
        question: Mapping[str, Any],
        needs_verdicts: bool,
    ) -> None:
        """Refuses a baseline of other rows, or of another question, before any work is done."""
        rows = ((example, output) for example in examples for output in outputs)
        for new, numbered in itertools.zip_longest(rows, self._numbered()):
            if not (new and numbered):
                cause = f"has {'fewer' if new else 'more'} rows than this run."
                raise error_at(self.path, None, f"{cause} A baseline must be of the same rows.")
            (example, output), (line, old) = new, numbered
            texts = dict(zip(example.inputs, example.texts, strict=True))
            if (old["texts"], old.get("output")) != (texts, output):
                cause = f"is not about row {example.row:,} of the input, {example.texts[0]!r:.60}."
                raise error_at(self.path, line, f"{cause} A baseline must be of the same rows.")
            for name, value in (_FIRST_QUESTION | (old.get("question") or {})).items():
                same = str if name == "alphabet" else _spelt
                if same(value) != same(question.get(name)):
                    cause = f"has {name} {value!r}, and this run has {question.get(name)!r}."
                    raise error_at(self.path, line, f"{cause} Ask both the same question.")
            if question["unit"] == "sentence":
                side = question["side"]
                if old.get(f"{side}_tokens") != Sentences(texts[side]).units:
                    cause = "splits its text into other sentences than this release does."
                    raise error_at(self.path, line, f"{cause} Write the baseline again.")
            if needs_verdicts and not (old["verdict"] or is_outside_target(old)):
                cause = "has no verdict to compare with. Write it again, without --verifier=none."
                raise error_at(self.path, line, cause)

    def compared(self, records: Iterable[Record]) -> Iterator[Record]:
        """Gives each record `baseline`: what the row had there, its `change` and its `gain`."""
        for new, (_, old) in zip(records, self._numbered(), strict=False):
            shown = ("prediction", "confidence", "verdict", "radius", "witness")
            before = {name: old.get(name) for name in shown}
            was_right, change = is_right({**old, "label": new["label"]}), _change(old, new)
            gain = None if change == UNDECIDED else _gain(old, new, was_right)
            before |= {"correct": was_right, "change": change, "gain": gain}
            yield {**new, "baseline": before}

    def _numbered(self) -> Iterator[tuple[int, Record]]:
        if self._records is not None:
            yield from enumerate(self._records, 1)
            return
        for number, line in TextFile(Path(self.path)).lines():
            if not line.strip():
                continue
            try:
                record = json.loads(line)
                is_whole = all(isinstance(record[name], kind) for name, kind in _FIELDS.items())
                is_whole &= record["verdict"] in (None, "proved", "violated", "undecided")
                is_whole &= isinstance(record.get("radius"), int | None)
                is_whole &= isinstance(record.get("question"), dict | None)
                is_whole &= not record.get("witness") or (
                    _size(record) > 0 and "text" in record["witness"]
                )
            except (ValueError, KeyError, TypeError, RecursionError):
                is_whole = False
            if not is_whole:
                cause = "is not a line of --output. A baseline is written by --output=NAME.jsonl."
                raise error_at(self.path, number, cause)
            yield number, record


def _spelt(value: object) -> object:
    """Two models may spell a class differently, and protected words have no order."""
    if isinstance(value, list):
        return sorted({str(each).lower() for each in value})
    return label_key(value) if isinstance(value, str) else value


def is_compared(record: Mapping[str, Any]) -> bool:
    """With a target, only the rows that either model predicts as it are compared."""
    target = record["question"]["target"]
    predictions = (record["prediction"], record["baseline"]["prediction"])
    return (
        target is None
        or _spelt(target) in map(_spelt, map(str, predictions))
        or bool(record["verdict"])
    )


def _change(old: Record, new: Record) -> str | None:
    """How a row is worse, or `UNDECIDED` if it may be. None only if it is known not to be."""
    if not is_compared({**new, "baseline": old}):
        return None
    if is_correct({**old, "label": new["label"]}) and not is_correct(new):
        return "now wrong"
    # Without a label, nobody knows which of two predictions is the right one.
    is_costly = new["label"] is None or (new["question"]["target"] and not is_correct(new))
    if is_costly and _spelt(str(old["prediction"])) != _spelt(str(new["prediction"])):
        return "prediction changed"
    if is_outside_target(new):
        return None
    if new["verdict"] == "violated" and old["verdict"] != "violated":
        return "now violated"
    if new["witness"] and new["radius"] is not None and _size(new) <= (old.get("radius") or 0):
        return "radius fell"
    is_asked = new["verdict"] or old["verdict"]
    is_known = new["confidence"] is not None and (not is_asked or _is_no_worse(old, new))
    return None if is_known else UNDECIDED


def _gain(old: Record, new: Record, was_right: bool | None) -> str | None:
    """How a row is known to be better.

    A wrong answer that has become stable is no gain, or a constant model would have many. Nor is a
    proof of an undecided row, which a larger budget alone can give.
    """
    right = is_right(new)
    if right is False or new["confidence"] is None or not is_compared({**new, "baseline": old}):
        return None
    if was_right is False:
        return "now right"
    is_same = right or _spelt(str(old["prediction"])) == _spelt(str(new["prediction"]))
    if not (is_same and old["verdict"] == "violated" and is_judged(new)):
        return None
    if new["verdict"] != "violated":
        return "no longer violated"
    return "radius rose" if old.get("witness") and (new["radius"] or 0) >= _size(old) else None


def _is_no_worse(old: Record, new: Record) -> bool:
    if new["verdict"] != "violated":
        # A proof that has become a tie is lost, though the row has no witness.
        return is_judged(new) and (new["verdict"] == "proved" or old["verdict"] != "proved")
    if new["radius"] is None or not old.get("witness"):
        return True
    # A radius that is not exact lies anywhere below its witness's size.
    is_same = all(old.get(name) == new[name] for name in ("logits", "radius"))
    is_same &= old["witness"]["text"] == new["witness"]["text"]
    return is_same or new["radius"] >= _size(old) - 1


def _size(record: Record) -> int:
    return size_of(record["witness"])
