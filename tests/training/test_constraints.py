import numpy as np
import pytest
import tensorflow as tf

from dam_ibp.models.dam.training import constraints
from tests import reference, toy
from tests.training import plain_bounds


def apply(network):
    for weights in network.weights:
        if weights.constraint:
            weights.assign(weights.constraint(weights))


def test_the_forbidden_part_is_clipped_to_a_slack_that_shrinks():
    slack = constraints.shrinking_slack(lambda: tf.constant(0.5))
    forbid = constraints.Forbid(np.array([1, 1, 0, 0], bool), np.array([1, 0, 1, 0], bool), slack)
    clipped = forbid(tf.constant([[-1.0] * 4, [1.0] * 4, [0.01] * 4])).numpy()
    edge = 0.15 / 4
    np.testing.assert_allclose(clipped, [[-edge, -edge, -1, -1], [edge, 1, edge, 1], [0.01] * 4])


def test_under_the_constraints_the_papers_bound_is_the_confidence_of_a_corner_of_v2():
    classifier = toy.classifier(2)
    constraints.make_sign_consistent(classifier.network, "premise")
    apply(classifier.network)
    plain = reference.Reference(classifier)
    for texts in [("the red dog runs", "a dog"), ("a man , outside .", "man")]:
        pair = plain_bounds.Pair(plain, *texts)
        v1 = plain_bounds.feed(plain.g, np.hstack([pair.a, pair.beta(slice(None))])).sum(0)
        corner = np.hstack([v1, pair.g.sum(0) - pair.g[1:].min(0)])
        logits = plain_bounds.feed(plain.h, corner) @ plain.last[0] + plain.last[1]
        bound = pair.upper_confidence(pair.paper_box(), 0, fold=False)
        assert bound == pytest.approx(reference.log_odds(logits, 0), abs=1e-9)
        assert bound < reference.log_odds(plain.logits(*map(str.split, texts)), 0)


@pytest.mark.parametrize("classes", [2, 3])
def test_centring_changes_no_probability_and_makes_the_papers_bound_the_folded_one(classes):
    classifier = toy.classifier(2, labels=toy.LABELS[:classes])
    texts = ("the red dog runs", "a dog")

    def measure():
        plain = reference.Reference(classifier)
        pair = plain_bounds.Pair(plain, *texts)
        bounds = [pair.upper_confidence(pair.paper_box(), 0, fold) for fold in (True, False)]
        return reference.log_odds(plain.logits(*map(str.split, texts)), 0), *bounds

    nominal, folded, unfolded = measure()
    classifier.network.classify.kernel.constraint = constraints.CenterClasses()
    apply(classifier.network)
    assert unfolded > folded + 1
    assert measure() == pytest.approx((nominal, folded, folded), abs=1e-4)
