"""The maximum over the words of a sentence that may lose some."""

import keras
import tensorflow as tf

from dam_ibp.layers.deletions import DeletionLayer, Limit, count, masked, masked_max
from dam_ibp.layers.interval import Interval, Tensor, monotone


@keras.saving.register_keras_serializable("dam_ibp")
class DeletionMax(DeletionLayer):
    """`v = max_j g_j`, and its exact range in each unit when words j are deleted.

    Takes the arguments of `DeletionSum`, but `nonnegative`. A row of padding alone gives 0.

    >>> values, mask = tf.constant([[[1.0], [5.0], [3.0]]]), tf.constant([[True, True, True]])
    >>> [float(end[0, 0]) for end in DeletionMax()(values, mask, max_deletions=1)]
    [5.0, 3.0, 5.0]
    """

    def call(
        self,
        values: Tensor,
        mask: Tensor,
        protected: Tensor | None = None,
        max_deletions: Limit = None,
    ) -> Interval:
        deletable, max_deleted = self._deletions(values, mask, protected, max_deletions)
        mask = tf.cast(mask, tf.bool)
        nominal, fixed = masked_max(values, mask), masked_max(values, mask & ~deletable)
        # The largest value can stay, unless its word is the only one that can go.
        upper = tf.where((count(deletable) == 1)[:, None], fixed, nominal)

        # At worst the largest go. A spare column stands for no deletable word being left.
        terms = masked(tf.linalg.matrix_transpose(values), deletable[:, None])
        terms = tf.pad(terms, [[0, 0], [0, 0], [0, 1]], constant_values=values.dtype.min)
        ranked = tf.math.top_k(terms, tf.shape(terms)[-1]).values
        lower = tf.maximum(fixed, tf.gather(ranked, max_deleted, axis=2, batch_dims=1))

        box = Interval(nominal, lower, tf.where((max_deleted > 0)[:, None], upper, nominal))
        has_words = tf.reduce_any(mask, 1, keepdims=True)
        return monotone(lambda end: tf.where(has_words, end, tf.zeros_like(end)), box)
