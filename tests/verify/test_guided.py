"""Gradients choose what is tried, and nothing else."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dam_ibp.verify.decide import decide
from dam_ibp.verify.options import Options
from tests import reference, toy


class Guided(toy.Tabled):
    """`effects` `[words, classes]` is what it claims that each word adds to the logits."""

    def __init__(self, function, effects):
        self.effects, self.asked = effects, []
        super().__init__(len(effects), lambda keep: self.asked.append(keep) or function(keep))
        self.solver = "gradients"

    def slopes(self, text, weights):
        slopes = []
        for word in text.split():
            slopes += [-self.effects[int(word[1:])] @ weights, *[0] * len(word)]
        return np.array(slopes[:-1])


def summed(scores):
    effects = np.column_stack([scores, np.zeros(len(scores))])
    return Guided(lambda keep: keep @ effects, effects)


@settings(max_examples=120)
@given(
    seed=st.integers(0, 10**6),
    protected=st.lists(st.sampled_from([False] * 5 + [True]), min_size=1, max_size=8),
    lead=st.sampled_from([0, 2, 3, 5]),
    max_deletions=st.sampled_from([None, None, 1, 3]),
    budget=st.sampled_from([2000, 1, 12, 40, 100]),
    property=st.sampled_from(["confidence", "label"]),
)
def test_false_gradients_make_no_false_claim(
    seed, protected, lead, max_deletions, budget, property
):
    random, words = np.random.default_rng(seed), len(protected)
    table = random.normal(0, 1, (2,) * words + (3,)) + lead * np.eye(3)[seed % 3]
    effects = random.choice([np.nan, 0, 1, -1, 1e300], (words, 3))
    encoded = Guided(lambda keep: table[tuple(keep * 1)], effects)
    protect, is_label = list(itertools.compress(encoded.units, protected)), property == "label"
    asked = {"property": property, "explain": is_label, "protect": protect}
    result = decide(encoded, Options(max_deletions=max_deletions, budget=budget, **asked))
    assert len(encoded.asked) <= budget + 1

    def logits(left):
        return table[tuple(int(unit in left) for unit in encoded.units)]

    if is_label:
        margins = reference.margins(logits, encoded.units)
        assert not [
            *reference.label_faults(result, margins, protected, max_deletions, budget > 999)
        ]
        return
    reduced = {
        gone: reference.log_odds(logits(np.delete(encoded.units, gone)), encoded.prediction)
        for gone in reference.deletions(protected, max_deletions)
    }
    true = reference.verdict(result.confidence, reduced)
    assert result.verdict == true or (result.verdict == "undecided" and len(reduced) > budget)
    if result.witness:
        assert result.witness.confidence == pytest.approx(reduced[tuple(result.witness.deleted)])


@pytest.mark.parametrize("max_deletions", [None, 2, 5])
def test_a_long_text_gives_up_its_rise_for_a_tenth_of_the_budget(max_deletions):
    scores = np.random.default_rng(0).normal(0.3, 1, 120)
    encoded = summed(scores)
    result = decide(encoded, Options(budget=200, max_deletions=max_deletions))
    largest = -np.sort(scores[scores < 0])[:max_deletions].sum()
    assert result.witness.confidence - result.confidence > 0.95 * largest
    assert len(encoded.asked) <= 21


@pytest.mark.parametrize(
    ("words", "options", "has_witness"),
    [
        (40, {}, True),
        (150, {"max_deletions": 1}, True),
        (150, {"property": "label"}, True),
        (100, {"allowed_rise": 999}, False),
        (200, {"allowed_rise": 999}, False),
    ],
)
def test_every_single_deletion_is_still_tried(words, options, has_witness):
    encoded = summed(np.random.default_rng(0).normal(0.3, 1, words))
    result = decide(encoded, Options(budget=200, **options))
    assert (bool(result.witness), result.flipping_tokens is not None) == (has_witness, True)
    assert has_witness or len(encoded.asked) == 201


def test_a_witness_that_the_gradients_hide_is_still_found():
    effects = np.column_stack([np.arange(150.0), np.zeros(150)])
    encoded = Guided(
        lambda keep: [1 + keep.sum() + 9 * (keep.sum() == 149) * ~keep[149], 0], effects
    )
    assert decide(encoded, Options(budget=200)).witness.deleted == [149]


@pytest.mark.parametrize(("words", "strong", "scored"), [(18, 2, 23), (90, 7, 140), (900, 7, 100)])
def test_the_smallest_flip_is_found_early(words, strong, scored):
    scores = np.full(words, -0.5 / words)
    scores[-2 * strong :: 2] = 1
    encoded = summed(scores)
    result = decide(encoded, Options(budget=200, property="label"))
    assert result.witness.deleted == np.flatnonzero(scores > 0).tolist()
    assert (result.radius, result.radius_exact) == (words < 200, strong == 2)
    assert len(encoded.asked) <= scored
