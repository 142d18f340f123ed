"""The edits that change a record's label, and how much each matters."""

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple

from dam_ibp.data.words import Words
from dam_ibp.report import wording
from dam_ibp.report.counts import is_right
from dam_ibp.report.evidence import LabelEvidence, is_named


class Grade(enum.IntEnum):
    """From the least serious. The last two are of a prediction that was right and confident."""

    WEAK_ANYWAY = 0
    LOST_EVIDENCE = 1
    TO_UNSURE = 2
    TO_CONFIDENT = 3


class Flip(NamedTuple):
    """A witness, or a word that changes the label by going alone.

    Attributes:
        edit: has a witness's `deleted` and `edits`, `prediction` and `probability`.
        word: the one word that is edited, in lower case, or "" if there is no such word.
        is_confident: whether it leads from a right and confident answer to another confident one.
        is_named: whether it takes a negation or the name of the class.
    """

    edit: Mapping[str, Any]
    word: str
    grade: Grade
    is_confident: bool
    is_named: bool


def flips_of(record: Mapping[str, Any], side: str, evidence: LabelEvidence) -> list[Flip]:
    """Those that the record knows of, the most serious first."""
    asked, singles = wording.question(record), record.get("flipping_tokens") or []
    outcomes = record.get("flipped_to") or [{}] * len(singles)
    edits = {(at,): {"deleted": [at], **to} for at, to in zip(singles, outcomes, strict=True)}
    if record.get("radius") is not None and (witness := record.get("witness")):
        edits[tuple(witness["deleted"])] = witness
    if not edits:
        return []
    sure = confident_from(asked, len(record["logits"]))
    was_good = is_right(record) is not False and (record["probability"] or 0) >= sure
    flips = []
    for edit in edits.values():
        # A typo or a substitute deletes nothing, and a person can still read the text.
        deleted, is_confident = edit["deleted"], was_good and (edit.get("probability") or 0) >= sure
        if not was_good:
            grade = Grade.WEAK_ANYWAY
        elif deleted and evidence.is_lost(record, side, deleted):
            grade = Grade.LOST_EVIDENCE
        else:
            grade = Grade.TO_CONFIDENT if is_confident else Grade.TO_UNSURE
        word = _word(record, side, edit) if asked["unit"] == "word" else ""
        flips.append(Flip(edit, word, grade, is_confident, is_named(record, side, deleted)))
    return sorted(flips, key=lambda flip: (-flip.grade, -(flip.edit.get("probability") or 0)))


def confident_from(asked: Mapping[str, Any], classes: int) -> float:
    """The user's own threshold, or else halfway from a guess to certainty."""
    return float(asked["abstain_below"] or (1 + 1 / classes) / 2)


def _word(record: Mapping[str, Any], side: str, edit: Mapping[str, Any]) -> str:
    if deleted := edit["deleted"]:
        return record[f"{side}_tokens"][deleted[0]].lower() if len(deleted) == 1 else ""
    if len(edit["edits"]) > 1:
        return ""
    text, start, end = record["texts"][side], edit["edits"][0]["start"], edit["edits"][0]["end"]
    spans = Words(text).spans
    # What is put between two words, or done to a space, belongs to the word before it.
    touched = [span for span in spans if span[0] < end and start < span[1]]
    touched = touched or [span for span in spans if span[0] <= end and start <= span[1]][:1]
    return text[touched[0][0] : touched[-1][1]].lower() if touched else ""
