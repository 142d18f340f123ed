"""The bound of a branch-and-bound node against every reduction below it."""

import functools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dam_ibp.data.examples import Example
from dam_ibp.models.dam.batching import EncodedPairs
from dam_ibp.models.dam.kernels import Kernels, NetworkCase
from dam_ibp.verify.nodes import Nodes
from dam_ibp.verify.options import Options
from tests import reference, toy


@functools.cache
def compiled(limited):
    return Kernels(toy.classifier().network, Options(max_deletions=48 if limited else None))


def slacks(classifier, kernels, premise, hypothesis, random, limited):
    batch = EncodedPairs([(premise, hypothesis, 0)], classifier.vectors).batch(np.arange(1))
    first = kernels.first_pass(batch, np.zeros((1, len(premise) + 1), bool))
    case = NetworkCase(
        Example(("", "")), [premise, hypothesis], toy.LABELS, Options(), kernels, first, 0
    )
    _, truth = reference.Reference(classifier).confidences(premise, hypothesis)
    nodes = []
    for _ in range(12):
        gone, free, kept, *rest = random.permutation(len(premise))
        states = {gone: "gone", free: "free", kept: random.choice(["kept", "free"])}
        states |= {at: random.choice(["gone", "free", "free", "kept"]) for at in rest}
        states = np.array(["kept", *(states[at] for at in range(len(premise)))])
        most = min((states == "free").sum(), (states != "gone").sum() - 2)
        nodes.append(
            (states != "gone", states == "free", random.integers(1, most + 1) if limited else most)
        )
    keep, free, most = map(np.array, zip(*nodes, strict=True))
    packed = Nodes(keep[:, 1:], free[:, 1:], most.astype(np.int32))
    plain, affine = (case.bound_nodes(packed, affine) for affine in (False, True))
    assert (affine.blame[~free[:, 1:]] == 0).all()
    anchors, uppers = np.minimum(plain[:2], affine[:2])
    for (keep, free, most), anchor, upper in zip(nodes, anchors, uppers, strict=True):
        gone, free = set(np.flatnonzero(~keep[1:])), set(np.flatnonzero(free[1:]))
        assert abs(anchor - truth[tuple(sorted(gone))]) < 1e-8 * (1 + abs(anchor))
        below = [
            v
            for d, v in truth.items()
            if gone < set(d) <= gone | free and len(d) <= len(gone) + most
        ]
        yield (upper - max(below)) / (1 + abs(anchor))


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10_000),
    scale=st.sampled_from([0.3, 0.6, 1, 2]),
    attention=st.sampled_from([0.01, 1, 30, 1e4]),
    limited=st.booleans(),
)
def test_random_weights(seed, scale, attention, limited):
    classifier, kernels = toy.classifier(seed, scale, attention), compiled(limited)
    kernels._exact.set_weights(classifier.network.get_weights())
    random = np.random.default_rng(seed)
    premise, hypothesis = (random.choice(toy.WORDS, n).tolist() for n in (6, 1 + seed % 3))
    assert min(slacks(classifier, kernels, premise, hypothesis, random, limited)) > -1e-10


def test_trained_weights_where_it_is_also_tight(shipped):
    kernels, random = Kernels(shipped.network, Options()), np.random.default_rng(0)
    premise = ["a", "small", "dog", "runs", "on", "the", "beach", "."]
    found = [
        slack
        for text in ("an animal is outside .", "a cat sleeps .", "the dog chases a ball .")
        for slack in slacks(shipped, kernels, premise, text.split(), random, False)
    ]
    assert min(found) > -1e-10 and np.percentile(found, 25) < 0.05
