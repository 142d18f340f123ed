"""What an audit found, most serious first, each with examples and what to do about it."""

import collections
import dataclasses
import heapq
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from dam_ibp.data.label_names import is_correct
from dam_ibp.report import wording

Record: TypeAlias = Mapping[str, Any]

_NEGATIONS = frozenset(("not", "no", "never", "cannot", "nobody", "nothing", "neither", "nor"))
_EXAMPLES = 4
_WORDS = 8
# Examples are kept for so many different words, which bounds the memory.
_WORDS_WITH_EXAMPLES = 1000
# Every model has some of each finding. At these shares one is a fault of the model, and goes first.
_MOSTLY = 0.8
_NEARLY_ALWAYS = 0.9
_OFTEN = 0.25


class Shown(NamedTuple):
    """An example, the units to strike through, and what their deletion does."""

    record: Record
    deleted: list[int]
    effect: str


class Word(NamedTuple):
    spelling: str
    flips: int  # rows whose label changes when it alone goes
    rows: int  # rows that have it
    wrong: int  # flips in rows whose prediction was wrong


@dataclasses.dataclass(frozen=True)
class Finding:
    kind: str
    title: str
    count: int
    among: int
    advice: str
    examples: list[Shown]
    words: list[Word] = dataclasses.field(default_factory=list)
    is_fault: bool = False

    def to_record(self) -> dict[str, Any]:
        shown = {
            name: getattr(self, name) for name in ("kind", "title", "count", "among", "advice")
        }
        return {**shown, "rows": [each.record["row"] for each in self.examples]}


class _Rows:
    """Counts the rows that have a finding, among those that could, and keeps the most telling."""

    def __init__(self, examples: int = _EXAMPLES) -> None:
        self.count = self.among = 0
        self._size, self._best = examples, list[tuple[float, int, Shown]]()

    def add(self, shown: Shown, weight: float | None) -> None:
        self.count += 1
        keep = heapq.heappush if len(self._best) < self._size else heapq.heappushpop
        keep(self._best, (weight or 0.0, -self.count, shown))

    def finding(self, kind: str, title: str, advice: str, **more: Any) -> Finding:
        examples = [shown for *_, shown in sorted(self._best, reverse=True)]
        return Finding(kind, title, self.count, self.among, advice, examples, **more)


class Findings:
    """Takes `--output` records one at a time."""

    def __init__(self, side: str) -> None:
        self._side, self._unit = side, "word"
        self._flips, self._late_flips, self._needless = _Rows(), _Rows(), _Rows()
        self._negations, self._rises = _Rows(), _Rows(2 * _EXAMPLES)
        self._needless_classes: collections.Counter[str] = collections.Counter()
        self._word_counts: dict[str, collections.Counter[str]] = {
            name: collections.Counter() for name in ("flips", "rows", "wrong")
        }
        self._word_examples: dict[str, _Rows] = {}
        self._rows_with_words = 0

    def add(self, record: Record) -> None:
        self._unit = wording.question(record)["unit"]
        witness, flipping = record.get("witness"), record.get("flipping_tokens")
        if record.get("radius") is not None:
            self._flips.among += 1
            self._late_flips.among += 1
            if witness:
                rows = self._flips if len(witness["deleted"]) <= 2 else self._late_flips
                shown = Shown(record, witness["deleted"], f"becomes {witness['prediction']}")
                rows.add(shown, record["confidence"] / len(witness["deleted"]))
        else:
            self._flips.among += flipping is not None
            if flipping:
                self._flips.add(Shown(record, flipping[:1], "changes"), record["confidence"])
            self._rises.among += bool(record.get("verdict"))
            if witness:
                effect = wording.rise(record["confidence"], witness["confidence"])
                shown = Shown(record, witness["deleted"], f"confidence rises {effect}")
                self._rises.add(shown, witness["confidence"] - record["confidence"])
        self._add_needless(record)
        if flipping is not None and self._unit == "word":
            self._add_words(record, flipping)

    def _add_needless(self, record: Record) -> None:
        units = list(range(len(record[f"{self._side}_tokens"])))
        if explanation := record.get("explanation"):
            is_needless = explanation["sufficient"] and not explanation["kept"]
            shown = Shown(record, units, "stays without any of it")
        elif record.get("radius") is not None and len(units) > 2:
            is_needless = record["radius"] == len(units) - 1
            shown = Shown(record, units[:-1], f"stays, whichever {self._unit} is left")
        else:
            return
        self._needless.among += 1
        if is_needless:
            self._needless.add(shown, record["confidence"])
            self._needless_classes[record["prediction"]] += 1

    def _add_words(self, record: Record, flipping: list[int]) -> None:
        words = [token.lower() for token in record[f"{self._side}_tokens"]]
        self._rows_with_words += 1
        self._word_counts["rows"].update(set(words))
        for word, at in {words[at]: at for at in flipping}.items():
            self._word_counts["flips"][word] += 1
            self._word_counts["wrong"][word] += is_correct(record) is False
            if word in self._word_examples or len(self._word_examples) < _WORDS_WITH_EXAMPLES:
                rows = self._word_examples.setdefault(word, _Rows())
                rows.add(Shown(record, [at], "changes"), record["confidence"])
        protected = wording.question(record)["protect"]
        negations = [at for at, word in enumerate(words) if _is_negation(word)]
        if negations and not any(_is_negation(word.lower()) for word in protected):
            self._negations.among += 1
            if set(negations) <= set(record["ignored_tokens"]):
                shown = Shown(record, negations[:1], "stays, and so does the confidence")
                self._negations.add(shown, -len(words))

    def ranked(self) -> list[Finding]:
        """Those that look like a fault come first. The rest are in a fixed order."""
        needless, negations, words = self._needless_finding(), self._negation(), self._words()
        usual = [self._flip(words), needless, words, negations, self._late_flip(), self._rise()]
        faults = [each for each in (needless, negations, words) if each.is_fault]
        return [each for each in (*faults, *(f for f in usual if not f.is_fault)) if each.count]

    def _flip(self, words: Finding) -> Finding:
        unit, sizes = self._unit, "one or two" if self._late_flips.among else "one"
        commonest = sorted(words.words, key=lambda word: -word.flips)[:3]
        often = f" Most often it is {_quoted(w.spelling for w in commonest)}." * bool(commonest)
        advice = (
            f"Read the struck {unit}s.{often} If a person would give the same label without them, "
            "add such shortened texts to the training data, and send short or truncated inputs to "
            f"a person. If the label should change, give those {unit}s to --protect."
        )
        title = f"Deleting {sizes} {unit}{'s' * (sizes != 'one')} changes the label"
        return self._flips.finding("flips", title, advice)

    def _late_flip(self) -> Finding:
        title = f"Deleting three {self._unit}s or more changes the label"
        advice = (
            "Enough deletions should change most labels. If your inputs lose no more than a few "
            f"{self._unit}s, gate on that number with --max_deletions."
        )
        return self._late_flips.finding("late_flips", title, advice)

    def _needless_finding(self) -> Finding:
        rows, side = self._needless, self._side
        classes = ", ".join(f"{n:,} {name}" for name, n in self._needless_classes.most_common(5))
        advice = (
            f"These are {classes}. That is right only for a class that means “no evidence”. For "
            f"any other, the model has learned a shortcut: train it on examples whose {side} is "
            "missing or unrelated, and do not trust these predictions."
        )
        is_fault = rows.count >= max(_NEARLY_ALWAYS * rows.among, 3)
        title = f"The prediction needs no part of the {side}"
        return rows.finding("needs_no_text", title, advice, is_fault=is_fault)

    def _negation(self) -> Finding:
        rows = self._negations
        advice = (
            "The model answers the same with the negation and without it. Add pairs of examples "
            "that differ only in a negation to the training data, and check that no preprocessing "
            "drops these words."
        )
        is_fault = rows.count >= max(_MOSTLY * rows.among, 2)
        title = "Deleting a negation such as “not” changes nothing"
        return rows.finding("ignored_negation", title, advice, is_fault=is_fault)

    def _words(self) -> Finding:
        counts = self._word_counts
        words = [
            Word(word, flips, counts["rows"][word], counts["wrong"][word])
            for word, flips in counts["flips"].most_common()
            if flips > 1 and word in self._word_examples and not _is_negation(word)
        ]
        suspect = _suspect(words, self._rows_with_words)
        words = sorted(words, key=lambda word: word != suspect)[:_WORDS]
        if not words:
            return _Rows().finding("leans_on_word", "", "")
        first = words[0]
        advice = (
            f"If {_quoted([first.spelling])} should not decide the label, the model leans on an "
            "accident of its training data. Balance that word across the classes, or delete it at "
            "random in training."
        )
        title = f"Deleting {_quoted([first.spelling])} alone changes the label"
        found = self._word_examples[first.spelling].finding("leans_on_word", title, advice)
        return dataclasses.replace(
            found, count=first.flips, among=first.rows, words=words, is_fault=bool(suspect)
        )

    def _rise(self) -> Finding:
        advice = (
            "A small rise is sensible once irrelevant words have gone, so read the largest. If you "
            "act on the confidence, gate it with --allowed_rise. Whether the label is safe is "
            "another question: --property=label."
        )
        return self._rises.finding("rise", "A deletion raises the confidence", advice)


def _suspect(words: list[Word], rows: int) -> Word | None:
    """A word that often decides, and says nothing, or misleads, or outweighs all the others."""
    common = [w for w in words if w.flips >= max(3, rows / 100, _OFTEN * w.rows)]
    if not common:
        return None
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # slow to import

    def is_empty(word: Word) -> bool:
        return word.spelling in ENGLISH_STOP_WORDS or not any(map(str.isalnum, word.spelling))

    misleading = [word for word in common if 2 * word.wrong >= word.flips or is_empty(word)]
    dominant = [word for word in common if 2 * word.flips > sum(each.flips for each in words)]
    return max(misleading or dominant, key=lambda word: (word.wrong, word.flips), default=None)


def _is_negation(word: str) -> bool:
    return word in _NEGATIONS or word.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").endswith(
        "n't"
    )


def _quoted(words: Iterable[str]) -> str:
    return ", ".join(f"“{word[:40]}”" for word in words)
