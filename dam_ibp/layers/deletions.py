"""Which words of a sentence may go."""

import numbers
from typing import Any, NamedTuple, TypeAlias, Unpack

import keras
import numpy as np
import tensorflow as tf

from dam_ibp.layers import keras_internals
from dam_ibp.layers.interval import Tensor
from dam_ibp.layers.options import LayerOptions

# How many words may go at once: for all sentences or for each, or None for any number.
Limit: TypeAlias = int | Tensor | None


class Deletions(NamedTuple):
    """A reduction deletes from 1 to `max_deleted` of the `deletable` words."""

    deletable: Tensor  # [batch, words]
    max_deleted: Tensor  # [batch]

    @property
    def vacuous(self) -> Tensor:
        """Marks the sentences that have no reduction, `[batch]`."""
        return self.max_deleted < 1


def allowed_deletions(
    mask: Tensor, protected: Tensor | None = None, max_deletions: Limit = None, null: bool = True
) -> Deletions:
    """Applies the rules of a reduction: protected words and NULL stay, and so does some word."""
    words = tf.cast(mask, tf.bool)
    if null:
        words &= tf.range(tf.shape(words)[1]) > 0
    deletable = words if protected is None else words & ~tf.cast(protected, tf.bool)
    max_deleted = tf.minimum(count(deletable), tf.maximum(count(words) - 1, 0))
    if max_deletions is None:
        return Deletions(deletable, max_deleted)
    if isinstance(max_deletions, numbers.Integral):
        max_deletions = min(int(max_deletions), tf.int32.max)
    # In float64: cast to int32, a huge limit would turn negative, and every text would be vacuous.
    limit = tf.minimum(tf.cast(max_deleted, tf.float64), tf.cast(max_deletions, tf.float64))
    return Deletions(deletable, tf.cast(limit, tf.int32))


def count(mask: Tensor) -> Tensor:
    return tf.reduce_sum(tf.cast(mask, tf.int32), -1)


def masked(values: Tensor, mask: Tensor) -> Tensor:
    """Lowers the values outside `mask` to the least number. It is finite, so it gives no NaN."""
    return tf.minimum(values, _cap(mask, values.dtype))


def masked_max(values: Tensor, mask: Tensor) -> Tensor:
    """The maximum of `[..., words, units]` over the words in `mask`: very negative if none is."""
    return tf.reduce_max(masked(values, mask[..., None]), -2)


def masked_min(values: Tensor, mask: Tensor) -> Tensor:
    return tf.reduce_min(tf.maximum(values, -_cap(mask[..., None], values.dtype)), -2)


def _cap(mask: Tensor, dtype: tf.DType) -> Tensor:
    # Adding a large negative number fails on larger values, and tf.where on the values is slow.
    return tf.where(mask, tf.constant(np.inf, dtype), tf.constant(dtype.min, dtype))


class OverWords(keras.layers.Layer):
    def compute_mask(self, inputs: Any, mask: Tensor | None = None) -> None:
        """The words' axis is gone from the output, and so is its mask."""


class DeletionLayer(OverWords):
    """What the layers that bound a deletion share.

    Their boxes hold only if a word's values stay the same when other words are deleted, which
    `IBPModel` checks. Any value of a mask but 0 counts as true.
    """

    def __init__(self, null: bool = False, **kwargs: Unpack[LayerOptions]) -> None:
        super().__init__(**kwargs)
        self.null = null

    def _deletions(
        self, values: Tensor, mask: Tensor, protected: Tensor | None, max_deletions: Limit
    ) -> Deletions:
        if isinstance(values, tuple | list):
            raise TypeError(
                f"{type(self).__name__} needs values that no deletion changes. "
                "Received: an Interval."
            )
        # Keras turns a NumPy integer into a tensor.
        limit = tf.get_static_value(max_deletions) if tf.is_tensor(max_deletions) else max_deletions
        if limit is not None and np.ndim(limit) == 0 and not limit >= 1:
            raise ValueError(f"`max_deletions` must be 1 or more, or None. Received: {limit}.")
        return allowed_deletions(mask, protected, max_deletions, self.null)

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        """Keras asks for this as a user builds or loads a functional model."""
        keras_internals.mend_time_distributed()
        return super().compute_output_spec(*args, **kwargs)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "null": self.null}
