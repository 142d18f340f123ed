import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from dam_ibp.layers.confidence import confidence
from dam_ibp.layers.deletions import allowed_deletions
from dam_ibp.models.dam import attacks, bounds
from dam_ibp.models.dam.batching import EncodedPairs
from dam_ibp.models.dam.network import DecomposableAttention
from tests import toy
from tests.reference import Reference


def batch_of(classifier, pairs):
    encoded = EncodedPairs([(p.split(), h.split(), 0) for p, h in pairs], classifier.vectors)
    return encoded.batch(np.arange(len(pairs)))


@pytest.mark.parametrize("side", ["premise", "hypothesis"])
@pytest.mark.parametrize("model", ["random", "scores of 1e4", "trained"])
def test_masked_scoring_equals_a_plain_run_on_the_shortened_text(model, side, request):
    if model == "trained":
        classifier = request.getfixturevalue("shipped")
    else:
        classifier = toy.classifier(attention=1 if model == "random" else 1e4)
    pairs, plain = toy.sentences(12, 9), Reference(classifier)
    network = classifier.network.copy("float64")
    alignment = network.align(batch_of(classifier, pairs), side)
    assert model != "scores of 1e4" or np.ptp(alignment.scores) > 1e4
    keep = attacks.random_reductions(alignment.mask, allowed_deletions(alignment.mask), 20, [0, 0])
    logits = attacks.scorer(network, alignment, side)(keep).numpy()
    for pair, masks, rows in zip(pairs, keep.numpy(), logits, strict=True):
        words = dict(zip(("premise", "hypothesis"), map(str.split, pair), strict=True))
        for mask, row in zip(masks, rows, strict=True):
            shorter = [word for word, kept in zip(words[side], mask[1:], strict=False) if kept]
            assert_allclose(row, plain.logits(**{**words, side: shorter}), atol=1e-8)


def test_a_pair_is_the_same_alone_and_beside_a_long_one():
    classifier = toy.classifier()
    network, short = classifier.network.copy("float64"), ("dog", "cat runs")

    def figures(pairs, side):
        alignment = network.align(batch_of(classifier, pairs), side)
        return np.array(bounds.box(network, alignment, side, tight=True))[:, 0]

    for side in ("premise", "hypothesis"):
        assert_allclose(
            figures([short], side), figures([short, ("a man " * 40, "red " * 30)], side)
        )


def test_confidence_tells_apart_probabilities_that_round_to_one():
    values = confidence(tf.constant([[40.0, 0, 0], [50, 0, 0]]), tf.constant([0, 0]))
    assert_allclose(values, np.array([40, 50]) - np.log(2), rtol=1e-6)


def test_the_box_holds_under_dropout():
    classifier = toy.classifier()
    shape = dataclasses.replace(classifier.network.architecture, dropout=0.3, late_dropout=0.3)
    network = DecomposableAttention(shape, dtype="float64")
    network.set_weights(classifier.network.get_weights())
    batch = batch_of(classifier, [("a red dog runs", "the cat sleeps")])
    assert (network(batch) == network(batch)).numpy().all()
    assert (network(batch, training=True) != network(batch, training=True)).numpy().all()

    alignment = network.align(batch, "premise", training=True)
    keep = attacks.random_reductions(alignment.mask, allowed_deletions(alignment.mask), 64, [0, 0])
    state = network.late_dropout.seed_generator.state
    before = state.numpy()
    logits = network.score(
        alignment, "premise", tf.concat([alignment.mask[:, None], keep], 1), True
    )
    state.assign(before)
    box = bounds.box(network, alignment, "premise", tight=True, training=True)
    nominal, lower, upper = network.classify(network.features(box, training=True))
    assert_allclose(nominal, logits[:, :1])
    assert np.all(lower <= logits[:, 1:]) and np.all(logits[:, 1:] <= upper)


def test_the_published_size():
    from dam_ibp.models.dam.network import Architecture

    assert round(DecomposableAttention(Architecture(300, 3)).count_params(), -3) == 382_000
