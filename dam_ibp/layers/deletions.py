"""Which words of a sentence may go."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from dam_ibp.layers.interval import Tensor, is_interval


class Deletions(NamedTuple):
    """A reduction deletes from 1 to `most` `[batch]` of the `deletable` `[batch, words]` words."""

    deletable: Tensor
    most: Tensor


def allowed_deletions(
    mask: Tensor, protected: Tensor | None = None, max_deletions: Any = None, null: bool = True
) -> Deletions:
    """Applies the rules of a reduction: protected words and NULL stay, and so does some word."""
    words = tf.cast(mask, tf.bool)
    if null:
        words &= tf.range(tf.shape(words)[1]) > 0
    deletable = words if protected is None else words & ~tf.cast(protected, tf.bool)
    most = tf.minimum(count(deletable), tf.maximum(count(words) - 1, 0))
    return Deletions(deletable, most if max_deletions is None else tf.minimum(most, max_deletions))


def count(mask: Tensor) -> Tensor:
    return tf.reduce_sum(tf.cast(mask, tf.int32), -1)


def masked_max(values: Tensor, mask: Tensor) -> Tensor:
    """The maximum of `[..., words, units]` over the words in `mask`: very negative if none is."""
    return tf.reduce_max(values - _barrier(mask, values.dtype), -2)


def masked_min(values: Tensor, mask: Tensor) -> Tensor:
    return tf.reduce_min(values + _barrier(mask, values.dtype), -2)


def _barrier(mask: Tensor, dtype: tf.DType) -> Tensor:
    # Finite, so that a sentence without such words gives no NaN to the gradient.
    return tf.cast(~mask, dtype)[..., None] * (dtype.max / 8)


class DeletionLayer(keras.layers.Layer):
    """What the layers that bound a deletion share."""

    def __init__(self, null: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.null = null

    def _deletions(
        self, values: Any, mask: Tensor, protected: Tensor | None, max_deletions: Any
    ) -> Deletions:
        if is_interval(values):
            raise TypeError(
                f"{type(self).__name__} needs values that no deletion changes. "
                "Received: an Interval."
            )
        if isinstance(max_deletions, int) and max_deletions < 1:
            raise ValueError(f"`max_deletions` must be 1 or more. Received: {max_deletions}.")
        return allowed_deletions(mask, protected, max_deletions, self.null)

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        """The words' axis is gone from the output, and so is its mask."""

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "null": self.null}
