"""Two changes to stock Keras layers, each only for calls that would give a wrong tensor."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from dam_ibp.layers.interval import Tensor, holds_interval

_TAKING_LISTS = (
    keras.layers.Add,
    keras.layers.Attention,
    keras.layers.Average,
    keras.layers.Concatenate,
    keras.layers.Dot,
    keras.layers.Maximum,
    keras.layers.Minimum,
    keras.layers.Multiply,
    keras.layers.Subtract,
)


def refuse_intervals() -> None:
    """Stops the layers that take a list of tensors from reading an `Interval` as three.

    Other stock layers fail on a tuple by themselves. Keras has no hook for an argument to object.
    """
    for cls in _TAKING_LISTS:
        cls.__call__ = _refusing(cls.__call__)


def _refusing(call: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call)
    def checked(layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        if holds_interval((args, kwargs)):
            raise TypeError(
                f'"{layer.name}" is a stock {type(layer).__name__}, which cannot carry an '
                "Interval. Use a layer from dam_ibp.layers, or Interval arithmetic."
            )
        return call(layer, *args, **kwargs)

    return checked


def mend_time_distributed() -> None:
    """Makes `TimeDistributed` visit every word in a graph whose number of words is unknown.

    There Keras 3.16 counts the words along the batch's axis. In a batch of one text it returns the
    first word's output alone, which is then broadcast to all words.
    """
    call = keras.layers.TimeDistributed.call

    @functools.wraps(call)
    def mended(
        layer: keras.Layer, inputs: Tensor, training: bool | None = None, mask: Tensor | None = None
    ) -> Tensor:
        if not tf.is_tensor(inputs) or inputs.shape[1] is not None:
            return call(layer, inputs, training, mask)

        def one_word(at: Tensor) -> Tensor:
            seen = None if mask is None else tf.gather(mask, at, axis=1)[:, None]
            return call(layer, tf.gather(inputs, at, axis=1)[:, None], training, seen)[:, 0]

        outputs = tf.vectorized_map(one_word, tf.range(tf.shape(inputs)[1]), warn=False)
        return keras.ops.swapaxes(outputs, 0, 1)

    keras.layers.TimeDistributed.call = mended
