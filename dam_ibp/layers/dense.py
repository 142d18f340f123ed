"""The affine layer."""

from typing import Any

import keras
import tensorflow as tf

from dam_ibp.layers.interval import Interval, Tensor, center_and_radius, is_interval


@keras.saving.register_keras_serializable("dam_ibp")
class IntervalDense(keras.layers.Layer):
    """`x W + b`. A box with centre c and radius r goes to `c W + b ± r |W|`.

    Takes a tensor or an `Interval` of `[..., inputs]`, and returns the same of `[..., units]`.

    >>> box = IntervalDense(8)(Interval(x, x - 0.1, x + 0.1))
    """

    def __init__(
        self,
        units: int,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        **kwargs: Any,
    ) -> None:
        if not isinstance(units, int) or units < 1:
            raise ValueError(f"`units` must be a positive integer. Received: {units!r}.")
        super().__init__(**kwargs)
        self.units = units
        self.use_bias = use_bias
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)

    def build(self, input_shape: Any) -> None:
        shape = input_shape[0] if is_interval(input_shape[0]) else input_shape
        self.kernel = self.add_weight(
            (shape[-1], self.units), self.kernel_initializer, name="kernel"
        )
        if self.use_bias:
            self.bias = self.add_weight((self.units,), self.bias_initializer, name="bias")

    def call(self, inputs: Any) -> Any:
        if not is_interval(inputs):
            return self._affine(inputs)
        center, radius = center_and_radius(inputs)
        center, radius = self._affine(center), matmul_rows(radius, tf.abs(self.kernel))
        return Interval(self._affine(inputs[0]), center - radius, center + radius)

    def _affine(self, inputs: Tensor) -> Tensor:
        return matmul_rows(inputs, self.kernel, self.bias if self.use_bias else None)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "units": self.units,
            "use_bias": self.use_bias,
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            "bias_initializer": keras.initializers.serialize(self.bias_initializer),
        }


def matmul_rows(inputs: Tensor, kernel: Tensor, bias: Tensor | None = None) -> Tensor:
    """Multiplies the last axis by `kernel` in one product.

    A broadcast product would make one copy of the kernel's gradient for each batch entry.
    """
    rows = tf.matmul(tf.reshape(inputs, [-1, tf.shape(kernel)[0]]), kernel)
    if bias is not None:
        rows = tf.nn.bias_add(rows, bias)
    outputs = tf.reshape(rows, tf.concat([tf.shape(inputs)[:-1], tf.shape(kernel)[1:]], 0))
    outputs.set_shape([*inputs.shape[:-1], kernel.shape[1]])
    return outputs
