"""Dropout with one mask for a value and its bounds."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from dam_ibp.layers.interval import is_interval, monotone


@keras.saving.register_keras_serializable("dam_ibp")
class IntervalDropout(keras.layers.Layer):
    """Dropout of a tensor or an `Interval`. The box holds the network that the mask leaves.

    The mask is the same along `shared_axes`.
    """

    def __init__(
        self, rate: float, shared_axes: Sequence[int] = (), seed: int | None = None, **kwargs: Any
    ) -> None:
        if not 0 <= rate < 1:
            raise ValueError(f"`rate` must be at least 0 and below 1. Received: {rate!r}.")
        super().__init__(**kwargs)
        self.rate = rate
        self.shared_axes = tuple(shared_axes)
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)

    def call(self, inputs: Any, training: bool = False) -> Any:
        if not training or not self.rate:
            return inputs
        nominal = inputs[0] if is_interval(inputs) else inputs
        sizes = tf.unstack(tf.shape(nominal))
        for axis in self.shared_axes:
            sizes[axis] = 1
        noise = keras.random.uniform(sizes, seed=self.seed_generator)
        scale = tf.cast(noise >= self.rate, nominal.dtype) * (1 / (1 - self.rate))
        return monotone(lambda value: value * scale, inputs)

    def get_config(self) -> dict[str, Any]:
        own = {"rate": self.rate, "shared_axes": self.shared_axes, "seed": self.seed}
        return {**super().get_config(), **own}
