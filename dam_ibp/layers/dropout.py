"""Dropout with one mask for a value and its bounds."""

from collections.abc import Sequence
from typing import Unpack

import keras
import tensorflow as tf

from dam_ibp.layers.interval import Value, monotone, nominal, restored
from dam_ibp.layers.options import LayerOptions


@keras.saving.register_keras_serializable("dam_ibp")
class IntervalDropout(keras.layers.Layer):
    """Dropout of a tensor or an `Interval`. The box holds the network that the mask leaves.

    The mask is the same along `shared_axes`.
    """

    def __init__(
        self,
        rate: float,
        shared_axes: Sequence[int] = (),
        seed: int | None = None,
        **kwargs: Unpack[LayerOptions],
    ) -> None:
        if not 0 <= rate < 1:
            raise ValueError(f"`rate` must be at least 0 and below 1. Received: {rate!r}.")
        super().__init__(**kwargs)
        self.rate = rate
        self.shared_axes = tuple(shared_axes)
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)

    def call(self, inputs: Value, training: bool = False) -> Value:
        inputs = restored(inputs)
        if not training or not self.rate:
            return inputs
        sizes = tf.unstack(tf.shape(nominal(inputs)))
        for axis in self.shared_axes:
            sizes[axis] = 1
        noise = keras.random.uniform(sizes, seed=self.seed_generator)
        scale = tf.cast(noise >= self.rate, nominal(inputs).dtype) * (1 / (1 - self.rate))
        return monotone(lambda value: value * scale, inputs)

    def get_config(self) -> dict[str, object]:
        own = {"rate": self.rate, "shared_axes": self.shared_axes, "seed": self.seed}
        return {**super().get_config(), **own}
