"""The activation."""

import keras
import tensorflow as tf

from dam_ibp.layers.interval import Value, monotone, restored


@keras.saving.register_keras_serializable("dam_ibp")
class IntervalSoftplus(keras.layers.Layer):
    """`log(1 + exp(x))` of a tensor or an `Interval`. It increases, so ends map to ends."""

    def call(self, inputs: Value) -> Value:
        return monotone(tf.nn.softplus, restored(inputs))
