"""Attention over a sentence that may lose words."""

import keras
import tensorflow as tf

from dam_ibp.layers.deletions import DeletionLayer, Limit, masked, masked_max, masked_min
from dam_ibp.layers.interval import Interval, Tensor, round_outward


@keras.saving.register_keras_serializable("dam_ibp")
class DeletionAttention(DeletionLayer):
    """`beta_i = sum_j softmax_j(e_ij) b_j`, and its range when words j are deleted.

    beta is a convex combination, so it stays within `[min_j b_j, max_j b_j]`. With
    `max_deletions=1` the box is the exact range over the single deletions.

    Args:
        null: the first word is NULL, which always stays and does not count as a word left.

    Call args:
        scores: e, `[batch, queries, words]`.
        values: b, `[batch, words, units]`.
        mask: `[batch, words]`, false for padding.
        protected: `[batch, words]`, true for words that may not be deleted.
        max_deletions: an integer, a scalar tensor, or None for any number.

    Returns:
        An `Interval` of `[batch, queries, units]`. Bounds that hold for every query have 1 there.

    >>> values, mask = tf.constant([[[1.0], [2.0], [6.0]]]), tf.constant([[True, True, True]])
    >>> box = DeletionAttention()(tf.zeros([1, 1, 3]), values, mask, max_deletions=1)
    >>> [round(float(end[0, 0, 0]), 3) for end in box]
    [3.0, 1.5, 4.0]
    """

    def call(
        self,
        scores: Tensor,
        values: Tensor,
        mask: Tensor,
        protected: Tensor | None = None,
        max_deletions: Limit = None,
    ) -> Interval:
        deletable, max_deleted = self._deletions(values, mask, protected, max_deletions)
        mask = tf.cast(mask, tf.bool)
        nominal = attend(scores, values, mask[:, None])[:, 0]

        def any_words() -> tuple[Tensor, Tensor]:
            return masked_min(values, mask)[:, None], masked_max(values, mask)[:, None]

        def one_word() -> tuple[Tensor, Tensor]:
            each, chosen = _without_each_word(scores, values, mask, nominal), deletable[:, None]
            possible = (max_deleted > 0)[:, None, None]
            box = Interval(nominal, masked_min(each, chosen), masked_max(each, chosen))
            _, lower, upper = round_outward(box, masked_max(tf.abs(values), deletable)[:, None])
            return tf.where(possible, lower, nominal), tf.where(possible, upper, nominal)

        def widened() -> tuple[Tensor, ...]:
            # The graph optimiser takes both branches of a cond to have one shape.
            return tuple(tf.broadcast_to(end, tf.shape(nominal)) for end in any_words())

        if tf.is_tensor(max_deletions):
            single = tf.reduce_all(tf.equal(max_deletions, 1))
            return Interval(nominal, *tf.cond(single, one_word, widened))
        return Interval(nominal, *(one_word() if max_deletions == 1 else any_words()))


def attend(scores: Tensor, values: Tensor, keep: Tensor) -> Tensor:
    """Attends over each of several subsets of the words.

    Takes `scores` `[batch, queries, words]`, `values` `[batch, words, units]` and `keep`
    `[batch, subsets, words]`, and returns `[batch, subsets, queries, units]`. The scores may be
    more precise than the values.
    """
    # Softmax again from the scores: rescaling the nominal weights underflows
    # in float32 once one word takes nearly all the attention.
    weights = tf.nn.softmax(masked(scores[:, None], keep[:, :, None]))
    batch, subsets, queries, words = tf.unstack(tf.shape(weights))
    rows = tf.reshape(tf.cast(weights, values.dtype), [batch, subsets * queries, words])
    return tf.reshape(tf.matmul(rows, values), [batch, subsets, queries, values.shape[-1]])


def _without_each_word(scores: Tensor, values: Tensor, mask: Tensor, nominal: Tensor) -> Tensor:
    """Returns beta with word r deleted, for every r: `[batch, queries, words, units]`."""
    # (beta - w_r b_r) / (1 - w_r) is well conditioned for w_r <= 1/2, which holds for all words
    # but the most attended one. That one gets a softmax of its own.
    scores = masked(scores, mask[:, None])
    top = tf.one_hot(tf.argmax(scores, -1), tf.shape(scores)[-1], True, False, dtype=tf.bool)
    weights = tf.where(top, tf.zeros_like(scores), tf.nn.softmax(scores))[..., None]
    others = (nominal[:, :, None] - weights * values[:, None]) / (1 - weights)
    without_top = tf.matmul(tf.nn.softmax(masked(scores, ~top)), values)
    return tf.where(top[..., None], without_top[:, :, None], others)
