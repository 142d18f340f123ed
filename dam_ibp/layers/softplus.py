"""The activation."""

from collections.abc import Callable

import keras
import tensorflow as tf

from dam_ibp.layers.interval import Tensor, Value, monotone, restored

# Above this, log(1 + exp(x)) is x to the last bit of a float64.
_LINEAR_FROM = 40.0


@keras.saving.register_keras_serializable("dam_ibp")
class IntervalSoftplus(keras.layers.Layer):
    """`log(1 + exp(x))` of a tensor or an `Interval`. It increases, so ends map to ends."""

    def call(self, inputs: Value) -> Value:
        return monotone(softplus, restored(inputs))


@tf.custom_gradient
def softplus(x: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Softplus to within the absolute rounding error of 1, which is all that a sum can use.

    `tf.nn.softplus` pays for relative accuracy near 0 with log1p, and on a CPU costs more than the
    matrix product before it. Subtracting -1 keeps the graph optimiser from putting log1p back.
    """
    value = tf.maximum(x, tf.math.log(tf.exp(tf.minimum(x, _LINEAR_FROM)) - (-1.0)))
    return value, lambda upstream: upstream * tf.sigmoid(x)
