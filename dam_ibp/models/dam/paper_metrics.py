"""The figures of Welbl et al., by their own rule. None of them is a proof.

The paper calls a pair verified if the upper bound on its probability does not exceed the nominal
one. In float32 a probability that has rounded to 1 passes that, whatever the bound is.
"""

from typing import NamedTuple

import tensorflow as tf

from dam_ibp.layers.interval import Interval, Tensor
from dam_ibp.models.dam.network import DecomposableAttention
from dam_ibp.verify import rule


class Judged(NamedTuple):
    """For each pair, `[batch]`. A pair that is not `correct` is neither of the others."""

    probability: Tensor
    correct: Tensor
    verified: Tensor
    saturated: Tensor


def judge(
    network: DecomposableAttention, features: Interval, label: Tensor, vacuous: Tensor
) -> Judged:
    """Takes the paper's box before the last layer, `[batch, 1, units]`."""
    nominal, lower, upper = (end[:, 0] for end in network.classify(features))
    gold = tf.equal(label[:, None], tf.range(nominal.shape[-1]))
    probability = _probability(nominal, label)
    bound = _probability(tf.where(gold, upper, lower), label)
    correct = tf.equal(tf.argmax(nominal, -1, label.dtype), label)
    verified = rule.verified(bound, probability, vacuous)
    return Judged(probability, correct, correct & verified, correct & tf.equal(probability, 1.0))


def _probability(logits: Tensor, label: Tensor) -> Tensor:
    """The softmax of `[batch, ..., classes]` at `label` `[batch]`."""
    return tf.gather(tf.nn.softmax(logits), label, axis=len(logits.shape) - 1, batch_dims=1)
