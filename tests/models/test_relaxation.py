"""The bounds of a branch-and-bound node against every reduction below it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dam_ibp.data.examples import Example
from dam_ibp.verify.bounds import Nodes
from dam_ibp.verify.goal import no_rise
from dam_ibp.verify.options import Options
from tests import hostile, reference, toy


def slacks(classifier, premise, hypothesis, random, limited):
    example = Example((" ".join(premise), " ".join(hypothesis)))
    [[encoded]] = classifier.encode([example], Options("none"))
    _, truth = reference.Reference(classifier).confidences(premise, hypothesis)
    nodes = []
    for _ in range(12):
        free, kept, *rest = random.permutation(len(premise))
        states = {free: "free", kept: random.choice(["kept", "free"])}
        states |= {at: random.choice(["gone", "free", "free", "kept"]) for at in rest}
        states = np.array([states[at] for at in range(len(premise))])
        most = min((states == "free").sum(), (states != "gone").sum() - 1)
        least, most = np.sort(random.integers(1, most + 1, 2)) if limited else (1, most)
        nodes.append((states != "gone", states == "free", least, most))
    bounds = encoded.node_bounder(no_rise(encoded.full))(
        Nodes(*map(np.array, zip(*nodes, strict=True)))
    )
    for (keep, free, least, most), upper, constant, gains, blame in zip(
        nodes, *bounds, strict=True
    ):
        assert not gains[~free].any() and not blame[~free].any()
        gone, free = set(np.flatnonzero(~keep)), set(np.flatnonzero(free))
        yield np.min(
            [
                np.minimum(upper, constant + gains[list(set(deleted) - gone)].sum()) - value
                for deleted, value in truth.items()
                if gone < set(deleted) <= gone | free and least <= len(deleted) - len(gone) <= most
            ]
        )


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10_000),
    base=st.sampled_from(["random", *hostile.BASES]),
    disguise=st.sampled_from(list(hostile.DISGUISES)),
    limited=st.booleans(),
)
def test_hostile_weights(seed, base, disguise, limited):
    random = np.random.default_rng(seed)
    classifier = hostile.classifier(base, disguise, random)
    [pair] = hostile.pairs(random, 1, 6)
    found = np.array(list(slacks(classifier, *pair, random, limited)))
    assert not (found < 0).any()
    # Only overflow may leave a node without a bound.
    assert disguise in ("cancelling", "huge_scores", "tied_scores") or np.isfinite(found).all()


@pytest.mark.parametrize("limited", [False, True])
def test_copies_of_a_word_may_be_gone_free_and_kept_in_one_node(limited):
    random, premise = np.random.default_rng(1), ["not", "not", "not", "red", "red", "a", "a", "a"]
    for seed in range(4):
        classifier = toy.classifier(seed, attention=10.0 ** (seed - 2))
        assert min(slacks(classifier, premise, ["a", "dog"], random, limited)) >= 0


def test_trained_weights_where_they_are_also_tight(shipped):
    random, premise = np.random.default_rng(0), "a small dog runs on the beach ."
    texts = ("an animal is outside .", "a cat sleeps .", "the dog chases a ball .")
    found = [
        slack
        for limited, text in enumerate(texts)
        for slack in slacks(shipped, premise.split(), text.split(), random, limited)
    ]
    assert min(found) > 0 and np.median(found) < 0.02
