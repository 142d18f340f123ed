"""The findings are ranked by harm, and their sentences agree with their tables."""

import re

import numpy as np
import pytest

from dam_ibp.api import search
from dam_ibp.data.examples import Example
from dam_ibp.report.evidence import LabelEvidence
from dam_ibp.report.findings import Findings


def findings(logits, rows, labels, **options):
    """Of one deletion from (text, label) rows."""
    examples = [{"text": text, "label": label} for text, label in rows]
    options = {"property": "label", "max_deletions": 1, "batch_independent": True} | options
    results = search(lambda texts: list(map(logits, texts)), examples, labels=labels, **options)
    records = [each.to_record() for each in results]
    found = Findings(records[0]["question"], LabelEvidence.of_records(records))
    for record in records:
        found.add(record)
    return found.figures()


@pytest.mark.parametrize("question", ["label", "confidence"])
@pytest.mark.parametrize("name", ["w{}", "intent_number_{}"])
def test_a_fault_in_a_few_rows_comes_before_the_right_flips_of_150_classes(name, question):
    """Without its keyword, a text is confidently of class 0. Four also need "kindly"."""
    labels = [name.format(n) for n in range(150)]

    def logits(text):
        words = text.split()
        key = next((int(word[1:]) for word in words if word[1:].isdigit()), 0)
        return 9.0 * np.eye(150)[7 if "soon" in words and "kindly" not in words else key]

    rows = [(f"w{n} {end}", labels[n]) for n in range(150) for end in ("now", "too", "ok", "yes")]
    rows += [(f"w{n} kindly soon", labels[n]) for n in (20, 30, 40, 50)]
    found = findings(logits, rows, labels, property=question, verifier="complete")
    first, *_, last = found["findings"]
    assert (first["title"], first["harm"]) == ("Deleting “kindly” alone changes the label", 4)
    assert (last["kind"], last["count"], last["harm"]) == ("lost_evidence", 596, 0)
    pair = {"from": labels[20], "to": labels[7], "flips": 1, "harm": 1}
    assert first["words"][0]["classes"][0] == found["flips_by_class"][0] == pair


def test_flips_are_graded_and_the_sentence_agrees_with_its_table():
    """A text's second word is what it needs, and its first says how sure the model then is."""
    sure = {"harm": (4, 4), "mild": (4, 0.1), "unsure": (0.1, 4)}

    def logits(text):
        before, after = sure.get(text.split()[0], (4, None))
        return [0.0, after] if after and len(text.split()) == 1 else [before, 0.0]

    texts = ["mild pay"] * 2 + ["mild card"] * 3 + ["mild bank"] * 4 + ["harm loan"] * 2
    texts += ["harm refunds"] * 6 + ["harm not"] + ["unsure fee"] * 5 + ["fine thanks"] * 90
    rows = [(text, "refund") for text in texts] + [("harm rate", "other")] * 4
    found = findings(logits, rows, ["refund", "other"])["findings"]
    assert [(each["kind"], each["count"], each["harm"]) for each in found] == [
        ("flips", 11, 2),
        ("lost_evidence", 7, 0),
        ("weak_flips", 9, 0),
    ]
    table = [(each["word"], each["flips"]) for each in found[0]["words"]]
    assert table == [("bank", 4), ("card", 3), ("loan", 2), ("pay", 2)]
    for each in found:
        named = re.findall("“(.*?)”", re.search(r"Most often it is (.*?)\.", each["advice"])[1])
        assert named == [word["word"] for word in each["words"][:3]]


@pytest.mark.parametrize(
    ("text", "deleted", "is_lost"),
    [
        ("block my card", 2, True),
        ("card , block my card", 0, False),
        ("it was stolen", 2, True),
        ("stolen or pinched", 0, False),
        ("it was stolen", 1, False),
        ("it doesn't work", 1, True),
    ],
)
def test_evidence_is_the_name_a_negation_or_the_last_word_that_tells_the_label(
    text, deleted, is_lost
):
    rows = [Example(("it was stolen , pinched",), "lostCard"), Example(("it was fine",), "other")]
    record = {"text_tokens": text.split(), "prediction": "lostCard", "label": "lostCard"}
    assert LabelEvidence(rows * 5).is_lost(record, "text", [deleted]) == is_lost


@pytest.mark.parametrize(
    ("text", "is_lost"),
    [("card stolen", False), ("card please", True), ("not stolen", True), ("so please", False)],
)
def test_a_training_row_needs_one_hint_of_its_label_left(text, is_lost):
    rows = [Example(("stolen please",), "lostCard"), Example(("so please",), "other")]
    record = {"text_tokens": text.split(), "prediction": "lostCard", "label": "lostCard"}
    assert LabelEvidence(rows * 9).is_all_lost(record, "text", [0]) == is_lost
