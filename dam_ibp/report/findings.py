"""What an audit found, most harmful first, each with examples and what to do about it."""

import collections
from collections.abc import Mapping
from typing import Any, TypeAlias

from dam_ibp.report import wording
from dam_ibp.report.evidence import LabelEvidence, is_negation
from dam_ibp.report.finding import EXAMPLES, Cases, Finding, Shown
from dam_ibp.report.flip_findings import FlipFindings

Record: TypeAlias = Mapping[str, Any]

# Every model has some of each finding. At these shares one is a fault of the model.
_MOSTLY = 0.8
_NEARLY_ALWAYS = 0.9


class Findings:
    """Takes the question of a run, and then its `--output` records one at a time."""

    def __init__(self, question: Record, evidence: LabelEvidence | None = None) -> None:
        self._asked = wording.question(question)
        self._side = self._asked["side"]
        self._flips = FlipFindings(self._asked, evidence or LabelEvidence())
        self._needless, self._negations, self._rises = Cases(), Cases(), Cases(2 * EXAMPLES)
        self._among: collections.Counter[Cases] = collections.Counter()
        self._needless_classes: collections.Counter[str] = collections.Counter()

    def add(self, record: Record) -> None:
        self._flips.add(record)
        if record.get("verdict") and record.get("radius") is None:
            self._among[self._rises] += 1
            if witness := record.get("witness"):
                effect = wording.rise(record["confidence"], witness["confidence"])
                shown = Shown(record, witness, f"confidence rises {effect}")
                self._rises.add(shown, witness["confidence"] - record["confidence"])
        if self._asked["edit"] == "delete":
            self._add_needless(record)
        if record.get("ignored_tokens") is not None and self._asked["unit"] == "word":
            self._add_negation(record)

    def _add_needless(self, record: Record) -> None:
        units = list(range(len(record[f"{self._side}_tokens"])))
        # Where the model may abstain, a radius says nothing about the label itself.
        has_radius = record.get("radius") is not None and not self._asked["abstain_below"]
        if explanation := record.get("explanation"):
            is_needless = explanation["sufficient"] and not explanation["kept"]
            shown = Shown(record, {"deleted": units}, "stays without any of it")
        elif has_radius and len(units) > 2:
            is_needless = record["radius"] == len(units) - 1
            effect = f"stays, whichever {self._asked['unit']} is left"
            shown = Shown(record, {"deleted": units[:-1]}, effect)
        else:
            return
        self._among[self._needless] += 1
        if is_needless:
            self._needless.add(shown, record["confidence"])
            self._needless_classes[record["prediction"]] += 1

    def _add_negation(self, record: Record) -> None:
        words = [token.lower() for token in record[f"{self._side}_tokens"]]
        negations = [at for at, word in enumerate(words) if is_negation(word)]
        if negations and not any(is_negation(word.lower()) for word in self._asked["protect"]):
            self._among[self._negations] += 1
            if set(negations) <= set(record["ignored_tokens"]):
                effect = "stays, and so does the confidence"
                self._negations.add(Shown(record, {"deleted": negations[:1]}, effect), -len(words))

    def figures(self) -> dict[str, Any]:
        """What a summary holds of them."""
        return {
            "findings": [each.to_record() for each in self.ranked()],
            "flips_by_class": self._flips.classes(),
            "confident_from": self._flips.confident_from,
        }

    def ranked(self) -> list[Finding]:
        """By harm, and in this order where that is equal. The last two never do any."""
        flips = self._flips.found()
        every = [*flips["leans_on_word"], *flips["flips"], self._needless_finding()]
        every += [self._negation(), *flips["late_flips"], self._rise()]
        every += [*flips["lost_evidence"], *flips["weak_flips"]]
        every.sort(key=lambda each: -(each.count if each.is_fault else each.harm))
        return [each for each in every if each.count]

    def _needless_finding(self) -> Finding:
        cases, among, side = self._needless, self._among[self._needless], self._side
        classes = ", ".join(f"{n:,} {name}" for name, n in self._needless_classes.most_common(5))
        advice = (
            f"These are {classes}. That is right only for a class that means “no evidence”. For "
            f"any other, the model has learned a shortcut: train it on examples whose {side} is "
            "missing or unrelated, and do not trust these predictions."
        )
        is_fault = cases.count >= max(_NEARLY_ALWAYS * among, 3)
        title = f"The prediction needs no part of the {side}"
        return cases.finding("needs_no_text", title, among, advice, is_fault=is_fault)

    def _negation(self) -> Finding:
        cases, among = self._negations, self._among[self._negations]
        advice = (
            "The model answers the same with the negation and without it. Add pairs of examples "
            "that differ only in a negation to the training data, and check that no preprocessing "
            "drops these words."
        )
        is_fault = cases.count >= max(_MOSTLY * among, 2)
        title = "Deleting a negation such as “not” changes nothing"
        return cases.finding("ignored_negation", title, among, advice, is_fault=is_fault)

    def _rise(self) -> Finding:
        advice = (
            "A small rise is sensible once irrelevant words have gone, so read the largest. If you "
            "act on the confidence, gate it with --allowed_rise. Whether the label is safe is "
            "another question: --property=label."
        )
        title = f"A {wording.words_for(self._asked).noun} raises the confidence"
        return self._rises.finding("rise", title, self._among[self._rises], advice)
