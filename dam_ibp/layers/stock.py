"""Stops the stock layers that take a list of tensors from reading an `Interval` as three.

Every other stock layer fails on a tuple by itself. These would return a plain, wrong tensor, and
Keras has no hook by which an argument could object.
"""

import functools
from collections.abc import Callable
from typing import Any

import keras

from dam_ibp.layers.interval import holds_interval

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
    """Changes nothing in a call that has no `Interval` among its arguments."""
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
