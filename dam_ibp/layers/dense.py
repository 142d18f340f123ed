"""The affine layer."""

from collections.abc import Sequence
from typing import Unpack

import keras
import tensorflow as tf

from dam_ibp.layers.activation import ACTIVATIONS, activation_name
from dam_ibp.layers.interval import (
    Interval,
    Shape,
    Tensor,
    Value,
    center_and_radius,
    monotone,
    nominal_shape,
    restored,
)
from dam_ibp.layers.options import LayerOptions


@keras.saving.register_keras_serializable("dam_ibp")
class IntervalDense(keras.layers.Layer):
    """`activation(x W + b)`. A box with centre c and radius r goes to `c W + b ± r |W|`.

    Takes a tensor or an `Interval` of `[..., inputs]`, and returns the same of `[..., units]`.
    `activation` is a name that `IntervalActivation` takes.

    >>> x = tf.constant([[1.0, 2.0]])
    >>> dense = IntervalDense(1, kernel_initializer="ones", activation="relu")
    >>> [float(end[0, 0]) for end in dense(Interval(x, x - 2, x + 1))]
    [3.0, 0.0, 5.0]
    """

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        kernel_initializer: str | keras.Initializer = "glorot_uniform",
        bias_initializer: str | keras.Initializer = "zeros",
        **kwargs: Unpack[LayerOptions],
    ) -> None:
        if not isinstance(units, int) or units < 1:
            raise ValueError(f"`units` must be a positive integer. Received: {units!r}.")
        super().__init__(**kwargs)
        self.units = units
        self.use_bias = use_bias
        self.activation = activation_name(activation)
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)

    def build(self, input_shape: Shape | Sequence[Shape]) -> None:
        shape = nominal_shape(input_shape)
        self.kernel = self.add_weight(
            (shape[-1], self.units), self.kernel_initializer, name="kernel"
        )
        if self.use_bias:
            self.bias = self.add_weight((self.units,), self.bias_initializer, name="bias")

    def call(self, inputs: Value) -> Value:
        outputs = affine(restored(inputs), self.kernel, self.bias if self.use_bias else None)
        return monotone(ACTIVATIONS[self.activation], outputs)

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "units": self.units,
            "activation": self.activation,
            "use_bias": self.use_bias,
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            "bias_initializer": keras.initializers.serialize(self.bias_initializer),
        }


def affine(inputs: Value, kernel: Tensor, bias: Tensor | None = None) -> Value:
    """`x W + b` of a tensor or an interval."""
    if not isinstance(inputs, Interval):
        return matmul_rows(inputs, kernel, bias)
    center, radius = center_and_radius(inputs)
    center, radius = matmul_rows(center, kernel, bias), matmul_rows(radius, tf.abs(kernel))
    return Interval(matmul_rows(inputs.nominal, kernel, bias), center - radius, center + radius)


def matmul_rows(inputs: Tensor, kernel: Tensor, bias: Tensor | None = None) -> Tensor:
    """Multiplies the last axis by `kernel` in one product.

    A broadcast product would make one copy of the kernel's gradient for each batch entry.
    """
    (width, units), leading = kernel.shape, inputs.shape[:-1]
    rows = tf.matmul(tf.reshape(inputs, [-1, width]), kernel)
    if bias is not None:
        rows = tf.nn.bias_add(rows, bias)
    if None not in tuple(leading):  # as in eager mode, where slicing a shape is slow
        return tf.reshape(rows, [*leading, units])
    outputs = tf.reshape(rows, tf.concat([tf.shape(inputs)[:-1], [units]], 0))
    outputs.set_shape([*leading, units])
    return outputs
