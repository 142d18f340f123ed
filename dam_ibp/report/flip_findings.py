"""The findings about edits that change the label."""

import collections
from collections.abc import Iterable, Mapping
from typing import Any

from dam_ibp.report import wording
from dam_ibp.report.counts import is_right
from dam_ibp.report.evidence import LabelEvidence
from dam_ibp.report.finding import Cases, Finding, FlippingWord, Shown
from dam_ibp.report.flips import Flip, Grade, confident_from, flips_of
from dam_ibp.verify.results import size_of

_WORDS, _SUSPECTS, _CLASS_PAIRS = 8, 3, 12
# Each word keeps examples, so this bounds the memory. A word that matters comes early.
_MOST_WORDS = 2000
# A word gets a finding of its own from so many rows, if it does this share of all the harm. It
# also does if it flips this share of the rows that have it, and is widespread.
_FEWEST, _OFTEN, _WIDESPREAD = 3, 0.25, 0.05
_EXCUSED = {Grade.WEAK_ANYWAY: "weak_flips", Grade.LOST_EVIDENCE: "lost_evidence"}

_TRAIN = "write such texts from your training data with --training_rows, and train on them."
_ADVICE = {
    "flips": (
        "Read the marked edits.{often} If a person would still give the same label, "
        f"{_TRAIN} "
        "If the new answers are unsure, hand those to a person: --abstain_below asks about the "
        "rest. If the label should change, give those words to --protect."
    ),
    "late_flips": (
        "Enough edits should change most labels. If your inputs have no more than a few, gate on "
        "that number with --{limit}."
    ),
    "lost_evidence": (
        "The text loses a negation, the name of its class, or the words that go with that class, "
        "so the label probably should change.{often} This is a guess: read a few. Give the words "
        "that you agree with to --protect."
    ),
    "weak_flips": (
        "These predictions could not be trusted before the edit.{often} Raise the accuracy first, "
        "and hand unsure answers to a person."
    ),
}


class FlipFindings:
    """Each row counts once, for the most serious of its flips."""

    def __init__(self, asked: Mapping[str, Any], evidence: LabelEvidence) -> None:
        self._asked, self._evidence = asked, evidence
        self.confident_from: float | None = None
        self._among = self._with_radius = 0
        self._rows_with: collections.Counter[str] = collections.Counter()
        # By the kind of finding, and then by the word. "" is for flips that have no one word.
        self._kinds: dict[str, dict[str, Cases]] = {kind: {} for kind in _ADVICE}
        # All of a word's flips, also where the row has a worse one, unless it `is_named`.
        self._words: dict[str, Cases] = {}

    def add(self, record: Mapping[str, Any]) -> None:
        side, has_radius = self._asked["side"], record.get("radius") is not None
        if not has_radius and record.get("flipping_tokens") is None:
            return
        self.confident_from = confident_from(self._asked, len(record["logits"]))
        self._among += 1
        self._with_radius += has_radius
        if self._asked["unit"] == "word":
            self._rows_with.update({token.lower() for token in record[f"{side}_tokens"]})
        if not (flips := flips_of(record, side, self._evidence)):
            return
        worst = flips[0]
        kind = _EXCUSED.get(worst.grade, "flips" if size_of(worst.edit) <= 2 else "late_flips")
        _count(self._kinds[kind], record, worst, worst.grade == Grade.TO_CONFIDENT)
        for flip in {flip.word: flip for flip in reversed(flips)}.values():
            if flip.word and not flip.is_named:
                _count(self._words, record, flip, flip.is_confident)

    def found(self) -> dict[str, list[Finding]]:
        """By kind. A word with a finding of its own is left out of the others."""
        suspects = self._suspects()
        found = {kind: [self._finding(kind, suspects)] for kind in self._kinds}
        return found | {"leans_on_word": [self._of_word(*each) for each in suspects.items()]}

    def classes(self) -> list[dict[str, Any]]:
        every = (cases for by_word in self._kinds.values() for cases in by_word.values())
        return Cases.of(every).classes(_CLASS_PAIRS)

    def _finding(self, kind: str, suspects: Iterable[str]) -> Finding:
        by_word = {word: c for word, c in self._kinds[kind].items() if word not in suspects}
        repeated = [word for word, cases in by_word.items() if word and cases.count > 1]
        repeated.sort(key=lambda word: (-by_word[word].count, -by_word[word].harm, word))
        words = [self._row(word, by_word[word]) for word in repeated[:_WORDS]]
        often = f" Most often it is {_quoted(each.word for each in words[:3])}." * bool(words)
        limit = "max_edits" if self._asked["max_edits"] else "max_deletions"
        advice = _ADVICE[kind].format(often=often, limit=limit)
        cases = Cases.of(by_word.values())
        return cases.finding(kind, self._title(kind), self._among, advice, words=words)

    def _title(self, kind: str) -> str:
        asked, said = self._asked, wording.words_for(self._asked)
        doing, unit = said.doing.capitalize(), asked["unit"]
        if asked["edit"] == "typo":
            doing, unit = "Making", "typo"
        is_one = (asked["max_edits"] or asked["max_deletions"]) == 1 or not self._with_radius
        few = f"one {unit}" if is_one else f"one or two {unit}s"
        return {
            "flips": f"{doing} {few} changes the label",
            "late_flips": f"{doing} three {unit}s or more changes the label",
            "lost_evidence": f"A {said.noun} takes the evidence, and the label changes",
            "weak_flips": f"A {said.noun} changes a label that was wrong or unsure anyway",
        }[kind]

    def _suspects(self) -> dict[str, bool]:
        """Words that do much of the harm. True is for a widespread one that should not decide."""
        words, harmful = self._words, self._kinds["flips"]
        all_harm = sum(cases.harm for cases in harmful.values())
        all_confident = sum(cases.harm for cases in words.values())
        all_flips = sum(cases.count for cases in words.values())
        suspects = {}
        for word, cases in sorted(words.items(), key=lambda e: (-e[1].harm, -e[1].count, e[0])):
            if not word:
                continue
            common = max(_FEWEST, _WIDESPREAD * self._among, _OFTEN * self._rows_with[word])
            is_fault = cases.count >= common and (
                2 * cases.wrong >= cases.count or 2 * cases.count > all_flips or _is_empty(word)
            )
            does_much = word in harmful and harmful[word].harm >= max(_FEWEST, _OFTEN * all_harm)
            # A word that goes with one class looks like evidence, unless no other does the same.
            stands_out = cases.harm >= _FEWEST and 2 * cases.harm > all_confident
            if is_fault or does_much or stands_out:
                suspects[word] = is_fault
        return dict(list(suspects.items())[:_SUSPECTS])

    def _of_word(self, word: str, is_fault: bool) -> Finding:
        cases, doing = self._words[word], wording.words_for(self._asked).doing.capitalize()
        row, wrong = self._row(word, cases), cases.wrong
        if self._asked["max_edits"]:
            cure = f"A person would still understand these texts. To teach the model that, {_TRAIN}"
        else:
            cure = (
                f"If {_quoted([word])} should not decide the label, the model leans on an accident "
                f"of its training data. Balance that word across the classes, or {_TRAIN}"
            )
        was_wrong = f"In {wrong:,} of them the prediction was wrong before the edit. "
        advice = was_wrong * bool(wrong) + cure
        title = f"{doing} {_quoted([word])} alone changes the label"
        return cases.finding(
            "leans_on_word", title, row.rows, advice, words=[row], is_fault=is_fault
        )

    def _row(self, word: str, cases: Cases) -> FlippingWord:
        rows = max(self._rows_with[word], cases.count)  # A substituted phrase is no token.
        return FlippingWord(word, cases.count, cases.harm, rows, cases.classes())


def _count(by_word: dict[str, Cases], record: Mapping[str, Any], flip: Flip, is_harm: bool) -> None:
    word = flip.word if flip.word in by_word or len(by_word) < _MOST_WORDS else ""
    cases, after = by_word.setdefault(word, Cases()), flip.edit.get("probability")
    effect = "changes" if after is None else f"becomes {flip.edit['prediction']} ({after:.1%})"
    weight = is_harm + min(record["probability"] or 0, after or 1) / size_of(flip.edit)
    cases.add(Shown(record, flip.edit, effect), weight, is_harm)
    cases.wrong += is_right(record) is False


def _is_empty(word: str) -> bool:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # slow to import

    return word in ENGLISH_STOP_WORDS or not any(map(str.isalnum, word))


def _quoted(words: Iterable[str]) -> str:
    return ", ".join(f"“{word[:40]}”" for word in words)
