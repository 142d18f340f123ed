"""Layers that join several tensors or intervals."""

from collections.abc import Sequence
from typing import Unpack

import keras
import tensorflow as tf

from dam_ibp.layers.interval import Bounded, Interval, full_size, monotone, restored
from dam_ibp.layers.options import LayerOptions


@keras.saving.register_keras_serializable("dam_ibp")
class IntervalAdd(keras.layers.Layer):
    """Adds a list of intervals, and of tensors that no deletion changes.

    >>> box = Interval(tf.constant(2.0), tf.constant(1.0), tf.constant(3.0))
    >>> [float(end) for end in IntervalAdd()([box, box, tf.constant(10.0)])]
    [14.0, 12.0, 16.0]
    """

    def call(self, inputs: Sequence[Bounded]) -> Bounded:
        return monotone(lambda first, *others: sum(others, first), *_parts(inputs))


@keras.saving.register_keras_serializable("dam_ibp")
class IntervalConcatenate(keras.layers.Layer):
    """Joins a list of intervals, and of tensors that no deletion changes, along `axis`.

    >>> box = Interval(tf.constant([2.0]), tf.constant([1.0]), tf.constant([3.0]))
    >>> IntervalConcatenate()([box, tf.constant([7.0])]).lower.numpy().tolist()
    [1.0, 7.0]
    """

    def __init__(self, axis: int = -1, **kwargs: Unpack[LayerOptions]) -> None:
        super().__init__(**kwargs)
        self.axis = axis

    def call(self, inputs: Sequence[Bounded]) -> Bounded:
        return monotone(lambda *ends: tf.concat(ends, self.axis), *map(full_size, _parts(inputs)))

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "axis": self.axis}


def _parts(inputs: Sequence[Bounded]) -> list[Bounded]:
    if isinstance(inputs, Interval) or not isinstance(inputs, tuple | list):
        raise TypeError(
            f"Expected a list of tensors and intervals. Received: one {type(inputs).__name__}."
        )
    return [restored(part) for part in inputs]
