"""The paper's figures, against its rule written plainly in float32, on shortened text."""

import numpy as np
import pytest
from scipy.special import softmax

from dam_ibp.data.examples import Example
from dam_ibp.models.dam.paper_metrics import FIGURES, Judge, paper_metrics
from tests import reference, toy
from tests.training import plain_bounds

# Distinct words, so that no reduction is within rounding of the full text.
PAIRS = [tuple(" ".join(dict.fromkeys(s.split())) for s in pair) for pair in toy.sentences(40, 9)]


def probability(logits, label):
    return softmax(np.float32(logits))[label]


def plainly(plain, premise, hypothesis, label):
    words, other = premise.split(), hypothesis.split()

    def logits(kept):
        return plain.logits([words[at] for at in kept], other)

    full = logits(range(len(words)))
    nominal = probability(full, label)
    beam, met = [tuple(range(len(words)))], [nominal]
    while len(beam[0]) > 1:
        children = {kept[:at] + kept[at + 1 :] for kept in beam for at in range(len(kept))}
        beam = sorted(children, key=lambda kept: -reference.log_odds(logits(kept), label))[:10]
        met.append(probability(logits(beam[0]), label))
    bound = nominal
    if words[1:]:
        box = plain_bounds.Pair(plain, premise, hypothesis).paper_box()
        features = reference.softplus(plain_bounds.affine(reference.softplus(box), *plain.h[1]))
        lower, upper = plain_bounds.affine(features, *plain.last)
        bound = probability(np.where(np.arange(3) == label, upper, lower), label)
    every = (np.delete(range(len(words)), gone) for gone in reference.deletions([0] * len(words)))
    passed = {
        "accuracy": True,
        "verified": bound <= nominal,
        "beam": max(met) <= nominal,
        "saturated": nominal == 1,
        "oracle": len(words) <= 5 and all(probability(logits(k), label) <= nominal for k in every),
    }
    return {name: bool(value and full.argmax() == label) for name, value in passed.items()}


def labelled(plain):
    """Every fourth label is wrong."""
    return [
        Example(pair, toy.LABELS[(plain.logits(*map(str.split, pair)).argmax() + (n % 4 == 0)) % 3])
        for n, pair in enumerate(PAIRS)
    ]


@pytest.mark.parametrize("saturates", [True, False])
def test_each_pair_is_judged_as_the_plain_rule_judges_it(saturates):
    classifier = toy.classifier(1) if saturates else toy.classifier(2, scale=0.3, counting=0.7)
    plain = reference.Reference(classifier, np.float32)
    examples = labelled(plain)
    wanted = [plainly(plain, *each.texts, toy.LABELS.index(each.label)) for each in examples]
    found = Judge(classifier)(examples, oracle_up_to=5)
    for name in wanted[0]:
        assert found[name].tolist() == [each[name] for each in wanted], name
    counts = {name: found[name].sum() for name in found}
    assert (counts["saturated"] > 0) == saturates, counts
    assert counts["saturated"] < counts["verified"] < counts["beam"] < counts["accuracy"], counts


def test_shares_are_of_the_labelled_examples_and_either_side_may_lose_words():
    classifier = toy.classifier(2, scale=0.3, counting=0.7)
    examples = [
        Example(("dog", "a red cat"), label) for label in (*toy.LABELS, "not_entailment", None)
    ]
    right = 1 + bool(reference.Reference(classifier).logits(["dog"], ["a", "red", "cat"]).argmax())
    found = paper_metrics(classifier, examples)
    assert found == {**dict.fromkeys(FIGURES, right / 4), "saturated": 0}
    assert paper_metrics(toy.classifier(2, 0.6), examples, "hypothesis")["verified"] == 0
    assert paper_metrics(classifier, examples[-1:]) == dict.fromkeys(FIGURES)
