"""Sums and maxima over the words of a sentence."""

from typing import Unpack

import keras
import tensorflow as tf

from dam_ibp.layers.deletions import (
    DeletionLayer,
    Deletions,
    Limit,
    OverWords,
    count,
    masked,
    masked_max,
    masked_min,
)
from dam_ibp.layers.interval import Interval, Tensor, Value, monotone, restored, round_outward
from dam_ibp.layers.options import LayerOptions


@keras.saving.register_keras_serializable("dam_ibp")
class IntervalSum(OverWords):
    """Sums a tensor or an `Interval` over a sentence that loses no word.

    Takes `[..., words, units]` and a `mask` `[..., words]`, and returns `[..., units]`.
    """

    def call(self, values: Value, mask: Tensor) -> Value:
        values = restored(values)
        weights = tf.cast(tf.cast(mask, tf.bool), self.compute_dtype)[..., None, :]
        if isinstance(values, Interval):
            size = tf.shape(values.nominal)
            values = monotone(lambda x: tf.broadcast_to(x, size) if x.shape[-2] == 1 else x, values)
        return monotone(lambda value: tf.squeeze(tf.matmul(weights, value), -2), values)


@keras.saving.register_keras_serializable("dam_ibp")
class DeletionSum(DeletionLayer):
    """`v = sum_j g_j`, and its exact range in each unit when words j are deleted.

    For positive g and any number of deletions, that is `[g_NULL + m, v - m]` with `m = min_j g_j`.
    A sentence with no reduction gets the box `[v, v]`.

    Args:
        null: the first word is NULL, which always stays and does not count as a word left.
        nonnegative: a promise that no value is below 0, which saves half of the work. Where
            it is broken, the bounds are NaN.

    Call args:
        values: g, `[batch, words, units]`.
        mask, protected, max_deletions: as for `DeletionAttention`.

    Returns:
        An `Interval` of `[batch, units]`.

    >>> values, mask = tf.constant([[[1.0], [2.0], [4.0]]]), tf.constant([[True, True, True]])
    >>> [float(end[0, 0]) for end in DeletionSum()(values, mask)]
    [7.0, 1.0, 6.0]
    """

    def __init__(
        self, null: bool = False, nonnegative: bool = False, **kwargs: Unpack[LayerOptions]
    ) -> None:
        super().__init__(null, **kwargs)
        self.nonnegative = nonnegative

    def call(
        self,
        values: Tensor,
        mask: Tensor,
        protected: Tensor | None = None,
        max_deletions: Limit = None,
    ) -> Interval:
        deletions = self._deletions(values, mask, protected, max_deletions)
        nominal = _masked_sum(values, tf.cast(mask, tf.bool))
        smallest, largest = self._removed_range(values, deletions)
        if max_deletions is not None:
            is_single = isinstance(max_deletions, int) and max_deletions == 1
            most = _largest_term if is_single else _largest_sum
            largest = most(values, deletions)
            if not self.nonnegative:
                smallest = -most(-values, deletions)
        box = Interval(nominal, nominal - largest, nominal - smallest)
        box = round_outward(box, tf.maximum(tf.abs(smallest), tf.abs(largest)))
        possible = (deletions.max_deleted > 0)[:, None]
        return Interval(
            nominal, *(tf.where(possible, end, nominal) for end in (box.lower, box.upper))
        )

    def _removed_range(self, values: Tensor, deletions: Deletions) -> tuple[Tensor, Tensor]:
        """The range of the deleted terms' sum without a budget, which needs no sorting."""
        deletable, max_deleted = deletions
        one_stays = tf.cast(max_deleted < count(deletable), values.dtype)[:, None]
        smallest = masked_min(values, deletable)
        if self.nonnegative:
            smallest = tf.where(smallest < 0, tf.constant(float("nan"), values.dtype), smallest)
            return smallest, _masked_sum(values, deletable) - one_stays * smallest
        # Where a unit's terms share a sign, its ends would be "delete nothing" and "delete all".
        all_positive = tf.nn.relu(smallest)
        all_negative = tf.nn.relu(-masked_max(values, deletable))
        return (
            all_positive + one_stays * all_negative - _masked_sum(tf.nn.relu(-values), deletable),
            _masked_sum(tf.nn.relu(values), deletable) - all_negative - one_stays * all_positive,
        )

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "nonnegative": self.nonnegative}


def _masked_sum(values: Tensor, mask: Tensor) -> Tensor:
    return tf.squeeze(tf.matmul(tf.cast(mask, values.dtype)[:, None], values), 1)


def _largest_term(values: Tensor, deletions: Deletions) -> Tensor:
    return masked_max(values, deletions.deletable)


def _largest_sum(values: Tensor, deletions: Deletions) -> Tensor:
    """The largest sum that a reduction deletes: the largest term, and the next while positive."""
    deletable, max_deleted = deletions
    terms = masked(values, deletable[..., None])
    # The sort only chooses the terms, as a gradient through it would take three times as long.
    fixed = tf.stop_gradient(terms)
    ranked = tf.math.top_k(tf.linalg.matrix_transpose(fixed), tf.shape(terms)[1]).values
    last = tf.gather(ranked, tf.maximum(max_deleted - 1, 0), axis=2, batch_dims=1)
    level = tf.minimum(ranked[..., 0], tf.nn.relu(last))[:, None]
    above, tied = (tf.cast(marks, values.dtype) for marks in (fixed > level, fixed == level))
    room = tf.cast(max_deleted, values.dtype)[:, None, None] - tf.reduce_sum(above, 1, True)
    room = tf.where(level > 0, room, tf.cast(level == ranked[:, None, :, 0], values.dtype))
    shares = above + tied * tf.math.divide_no_nan(room, tf.reduce_sum(tied, 1, True))
    return tf.reduce_sum(terms * shares, 1)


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
