"""A value that travels with its bounds."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import tensorflow as tf

Tensor: TypeAlias = tf.Tensor


class Interval(NamedTuple):
    """A value on the full input, and a box that holds it under every reduction.

    The full input is no reduction, so `nominal` may lie outside the box. The bounds broadcast
    against `nominal`, and may be smaller than it.
    """

    nominal: Tensor
    lower: Tensor
    upper: Tensor


def is_interval(value: Any) -> bool:
    # A Keras model rebuilt from its config hands its layers plain tuples.
    return isinstance(value, tuple | list)


def monotone(function: Callable[..., Tensor], *inputs: Any) -> Any:
    """Applies a function that never decreases in any input to tensors, intervals or a mix."""
    if not any(map(is_interval, inputs)):
        return function(*inputs)
    triples = [value if is_interval(value) else (value,) * 3 for value in inputs]
    return Interval(*(function(*ends) for ends in zip(*triples, strict=True)))


def intersect(first: Interval, second: Interval) -> Interval:
    """Combines two sound boxes around one value."""
    return Interval(
        first.nominal, tf.maximum(first.lower, second.lower), tf.minimum(first.upper, second.upper)
    )


def center_and_radius(box: Interval) -> tuple[Tensor, Tensor]:
    _, lower, upper = box
    radius = (upper - lower) * 0.5
    return lower + radius, radius
