"""Sums over the words of a sentence."""

from typing import Any

import keras
import tensorflow as tf

from dam_ibp.layers.deletions import DeletionLayer, Deletions, count, masked_max, masked_min
from dam_ibp.layers.interval import Interval, Tensor, is_interval, monotone


@keras.saving.register_keras_serializable("dam_ibp")
class IntervalSum(keras.layers.Layer):
    """Sums a tensor or an `Interval` over a sentence that loses no word.

    Takes `[..., words, units]` and a `mask` `[..., words]`, and returns `[..., units]`.
    """

    def call(self, values: Any, mask: Tensor) -> Any:
        weights = tf.cast(mask, self.compute_dtype)[..., None, :]
        if is_interval(values):
            shape = tf.shape(values[0])
            values = Interval(values[0], *(_widen(end, shape) for end in values[1:]))
        return monotone(lambda value: tf.matmul(weights, value)[..., 0, :], values)

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        """The words' axis is gone from the output, and so is its mask."""


def _widen(bound: Tensor, shape: Tensor) -> Tensor:
    return tf.broadcast_to(bound, shape) if bound.shape[-2] == 1 else bound


@keras.saving.register_keras_serializable("dam_ibp")
class DeletionSum(DeletionLayer):
    """`v = sum_j g_j`, and its exact range in each unit when words j are deleted.

    For positive g and any number of deletions, that is `[g_NULL + m, v - m]` with `m = min_j g_j`.
    A sentence with no reduction gets the box `[v, v]`.

    Args:
        null: the first word is NULL, which always stays and does not count as a word left.
        nonnegative: a promise that no value is below 0, which saves half of the work.

    Call args:
        values: g, `[batch, words, units]`.
        mask, protected, max_deletions: as for `DeletionAttention`.

    Returns:
        An `Interval` of `[batch, units]`.
    """

    def __init__(self, null: bool = False, nonnegative: bool = False, **kwargs: Any) -> None:
        super().__init__(null, **kwargs)
        self.nonnegative = nonnegative

    def call(
        self,
        values: Tensor,
        mask: Tensor,
        protected: Tensor | None = None,
        max_deletions: Any = None,
    ) -> Interval:
        deletions = self._deletions(values, mask, protected, max_deletions)
        nominal = _masked_sum(values, mask)
        if max_deletions is not None:
            least, most = -_largest_sum(-values, deletions), _largest_sum(values, deletions)
        else:
            least, most = self._removed_range(values, deletions)
        possible = (deletions.most > 0)[:, None]
        lower, upper = (tf.where(possible, nominal - end, nominal) for end in (most, least))
        return Interval(nominal, lower, upper)

    def _removed_range(self, values: Tensor, deletions: Deletions) -> tuple[Tensor, Tensor]:
        """The range of the deleted terms' sum without a budget, which needs no sorting."""
        deletable, most = deletions
        one_stays = tf.cast(most < count(deletable), values.dtype)[:, None]
        smallest = masked_min(values, deletable)
        if self.nonnegative:
            return smallest, _masked_sum(values, deletable) - one_stays * smallest
        # Where a unit's terms share a sign, its ends would be "delete nothing" and "delete all".
        all_positive = tf.nn.relu(smallest)
        all_negative = tf.nn.relu(-masked_max(values, deletable))
        return (
            all_positive + one_stays * all_negative - _masked_sum(tf.nn.relu(-values), deletable),
            _masked_sum(tf.nn.relu(values), deletable) - all_negative - one_stays * all_positive,
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "nonnegative": self.nonnegative}


def _masked_sum(values: Tensor, mask: Tensor) -> Tensor:
    return tf.matmul(tf.cast(mask, values.dtype)[:, None], values)[:, 0]


def _largest_sum(values: Tensor, deletions: Deletions) -> Tensor:
    """The largest sum of 1 to `most` deletable terms: the best, and the next while positive."""
    deletable, most = deletions
    terms = tf.where(deletable[:, None], tf.linalg.matrix_transpose(values), values.dtype.min / 8)
    ranked = tf.math.top_k(terms, tf.shape(terms)[-1]).values
    wanted = tf.sequence_mask(most, tf.shape(terms)[-1], values.dtype)[:, None]
    return ranked[..., 0] + tf.reduce_sum((tf.nn.relu(ranked) * wanted)[..., 1:], -1)
