"""Activations that never decrease, and so map the ends of a box to its new ends."""

from collections.abc import Callable
from typing import Unpack

import keras
import tensorflow as tf

from dam_ibp.layers.interval import Tensor, Value, monotone, restored
from dam_ibp.layers.options import LayerOptions

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda inputs: inputs,
    "relu": tf.nn.relu,
    "sigmoid": tf.sigmoid,
    "softplus": tf.nn.softplus,
    "tanh": tf.tanh,
}


def activation_name(activation: str | None) -> str:
    """Checks that an activation is known to be monotone. GELU and SiLU, for two, are not."""
    name = "linear" if activation is None else activation
    if name not in ACTIVATIONS:
        raise ValueError(
            f"`activation` must be the name of one that never decreases: {', '.join(ACTIVATIONS)}. "
            f"Received: {activation!r}."
        )
    return name


@keras.saving.register_keras_serializable("dam_ibp")
class IntervalActivation(keras.layers.Layer):
    """Applies "relu", "tanh", "sigmoid" or "softplus" to a tensor or an `Interval`.

    >>> from dam_ibp.layers import Interval
    >>> box = Interval(tf.constant(1.0), tf.constant(-2.0), tf.constant(3.0))
    >>> [float(end) for end in IntervalActivation("relu")(box)]
    [1.0, 0.0, 3.0]
    """

    def __init__(self, activation: str, **kwargs: Unpack[LayerOptions]) -> None:
        super().__init__(**kwargs)
        self.activation = activation_name(activation)

    def call(self, inputs: Value) -> Value:
        return monotone(ACTIVATIONS[self.activation], restored(inputs))

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "activation": self.activation}


@keras.saving.register_keras_serializable("dam_ibp")
class IntervalSoftplus(keras.layers.Layer):
    """`log(1 + exp(x))` of a tensor or an `Interval`: the paper's activation."""

    def call(self, inputs: Value) -> Value:
        return monotone(tf.nn.softplus, restored(inputs))
