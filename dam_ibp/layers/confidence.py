"""Confidence: the log-odds of a class, which orders pairs as its probability does."""

import tensorflow as tf

from dam_ibp.layers.deletions import masked
from dam_ibp.layers.interval import Tensor


def confidence(logits: Tensor, target: Tensor) -> Tensor:
    """`z_y - logsumexp(other z)`, for `logits` `[batch, ..., classes]` and y `[batch]`."""
    return from_margins(margins(logits, target), target)


def margins(logits: Tensor, target: Tensor) -> Tensor:
    """`z_y - z_c` for every class c."""
    own = tf.cast(_is_target(logits, target), logits.dtype)
    return tf.reduce_sum(logits * own, -1, keepdims=True) - logits


def from_margins(margins: Tensor, target: Tensor) -> Tensor:
    """Confidence rises with every margin, so their upper bounds give its upper bound."""
    return -tf.reduce_logsumexp(rival_scores(margins, target), -1)


def rival_scores(margins: Tensor, target: Tensor) -> Tensor:
    """`z_c - z_y`, with the class y itself masked out."""
    return masked(-margins, ~_is_target(margins, target))


def _is_target(logits: Tensor, target: Tensor) -> Tensor:
    column = tf.reshape(tf.cast(target, tf.int32), [-1] + [1] * (len(logits.shape) - 1))
    return tf.equal(column, tf.range(logits.shape[-1]))
