"""A value that travels with its bounds."""

import functools
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias, TypeVar

import keras
import tensorflow as tf

from dam_ibp.layers import keras_internals

Tensor: TypeAlias = tf.Tensor
Shape: TypeAlias = Sequence[int | None]

# The rounding error of a float64 sum of 4,096 terms, as a share of their size.
_ROUNDING = 2.0**-40
_STOCK = (
    "cannot carry an Interval. Use a layer from dam_ibp.layers or Interval arithmetic, or take "
    "its `nominal`, `lower` or `upper`."
)


class _NotATensorError(TypeError, AttributeError):
    """It is an `AttributeError` too, so that `hasattr(interval, "shape")` is just false."""


class _Ends(NamedTuple):
    nominal: Tensor
    lower: Tensor
    upper: Tensor


@keras.saving.register_keras_serializable("dam_ibp")
class Interval(_Ends):
    """A value on the full input, and a box that holds it under every reduction.

    The full input is no reduction, so `nominal` may lie outside the box. The bounds broadcast
    against `nominal`, and may be smaller than it.

    `+`, `-` and `*` take another interval, or a number or tensor that no deletion changes, and `/`
    takes the last two. Comparing intervals by size, or using one as a tensor, raises `TypeError`.

    >>> box = Interval(tf.constant(2.0), tf.constant(1.0), tf.constant(3.0))
    >>> [float(end) for end in 1 - 2 * box]
    [-3.0, -5.0, -1.0]
    """

    __slots__ = ()

    def __new__(cls, nominal: Tensor, lower: Tensor, upper: Tensor) -> Any:
        # To save a layer's arguments, Keras rebuilds them with a description in place of each
        # tensor, and then writes every tuple as a list. `2 * box` would repeat that list.
        if keras_internals.is_saved_tensor(nominal):
            ends = {"nominal": nominal, "lower": lower, "upper": upper}
            names = {"class_name": "Interval", "registered_name": "dam_ibp>Interval"}
            return {"module": __name__, **names, "config": ends}
        # A stock layer would read the three ends as a list of tensors, or fail on their shapes.
        if (layer := keras_internals.receiver()) and _loses_bounds(layer):
            raise TypeError(f'"{layer.name}" is a stock {type(layer).__name__}, which {_STOCK}')
        return super().__new__(cls, nominal, lower, upper)

    @property
    def dtype(self) -> Any:
        return self.nominal.dtype

    @property
    def shape(self) -> NoReturn:
        _refuse_conversion(self)

    def get_config(self) -> dict[str, Tensor]:
        return self._asdict()

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Interval":
        return cls(**keras.saving.deserialize_keras_object(config))

    def __neg__(self) -> "Interval":
        return Interval(-self.nominal, -self.upper, -self.lower)

    def __add__(self, other: "Operand") -> "Interval":
        return monotone(operator.add, self, _operand(other))

    def __sub__(self, other: "Operand") -> "Interval":
        return self + -_operand(other)

    def __rsub__(self, other: "Operand") -> "Interval":
        return -self + other

    def __mul__(self, other: "Operand") -> "Interval":
        return _at_corners(operator.mul, self, _operand(other))

    def __truediv__(self, other: Tensor | float) -> "Interval":
        if isinstance(other, Interval):
            raise TypeError("Cannot divide by an Interval, as its box may hold 0.")
        return _at_corners(operator.truediv, self, _operand(other))

    __radd__, __rmul__ = __add__, __mul__

    def __lt__(self, other: object) -> NoReturn:
        raise TypeError("An Interval has no order. Compare its `lower` or its `upper`.")

    __le__ = __gt__ = __ge__ = __lt__


Bounded: TypeAlias = Tensor | Interval
Operand: TypeAlias = Bounded | float
# For functions that return a tensor for a tensor, and an interval for an interval.
Value = TypeVar("Value", Tensor, Interval)


def _loses_bounds(layer: keras.Operation) -> bool:
    if isinstance(layer, keras.Sequential):
        return any(map(_loses_bounds, layer.layers[:1]))
    hands_on = keras.Model | keras.Function | keras.layers.Lambda | keras.layers.Identity
    is_stock = (type(layer).call.__module__ or "").startswith("keras.")
    return is_stock and not isinstance(layer, hands_on)


def _refuse_conversion(value: Interval, *args: object, **kwargs: object) -> NoReturn:
    raise _NotATensorError(f"An operation on tensors {_STOCK}")


# TensorFlow would stack any tuple of tensors into one.
tf.register_tensor_conversion_function(Interval, _refuse_conversion, priority=0)
# NumPy would too, in `array + interval`. With this it leaves that to the methods above.
Interval.__array_priority__ = 1000  # type: ignore[attr-defined]


def restored(value: Bounded | Sequence[Tensor]) -> Bounded:
    """A layer's input. A nested model, or a stored one, may pass an interval as a plain list."""
    if not isinstance(value, tuple | list):
        return value
    if len(value) != 3 or not all(map(tf.is_tensor, value)):
        raise TypeError(f"Expected a tensor or an Interval. Received: {value!r:.200}.")
    return Interval(*value)


def holds_interval(value: object) -> bool:
    """Whether there is an interval among some nested arguments."""
    if isinstance(value, dict):
        value = list(value.values())
    nested = isinstance(value, tuple | list) and any(map(holds_interval, value))
    return nested or isinstance(value, Interval)


def nominal(value: Bounded) -> Tensor:
    return value.nominal if isinstance(value, Interval) else value


def nominal_shape(shape: Shape | Sequence[Shape]) -> Shape:
    """From what Keras passes to `build`, for a tensor or an interval."""
    return shape[0] if isinstance(shape[0], Sequence) else shape  # type: ignore[return-value]


def monotone(function: Callable[..., Tensor], *inputs: Bounded) -> Bounded:
    """Applies a function that never decreases in any input to tensors, intervals or a mix."""
    if not any(isinstance(value, Interval) for value in inputs):
        return function(*inputs)
    return Interval(*(function(*ends) for ends in zip(*map(_as_interval, inputs), strict=True)))


def full_size(value: Value) -> Value:
    """Gives an interval's bounds the shape of its nominal value."""
    if not isinstance(value, Interval):
        return value
    shape = tf.shape(value.nominal)
    return monotone(lambda end: tf.broadcast_to(end, shape), value)


def intersect(first: Interval, second: Interval) -> Interval:
    """Combines two sound boxes around one value."""
    return Interval(
        first.nominal, tf.maximum(first.lower, second.lower), tf.minimum(first.upper, second.upper)
    )


def center_and_radius(box: Interval) -> tuple[Tensor, Tensor]:
    """In float64 the radius is rounded up, or `center - radius` would lose a tiny lower end."""
    radius = (box.upper - box.lower) * 0.5
    return box.lower + radius, radius * (1 + _ROUNDING) if radius.dtype == tf.float64 else radius


def round_outward(box: Interval, size: Tensor) -> Interval:
    """Widens a float64 box by what is lost when terms of this `size` cancel in its bounds.

    Proofs are made in float64. A float32 box is left alone, as such a margin would affect training.
    """
    if size.dtype != tf.float64:
        return box
    return Interval(box.nominal, box.lower - _ROUNDING * size, box.upper + _ROUNDING * size)


def _as_interval(value: Operand) -> Interval:
    return value if isinstance(value, Interval) else Interval(value, value, value)


def _operand(value: Operand) -> Operand:
    if not (isinstance(value, Interval | numbers.Real) or hasattr(value, "shape")):
        raise TypeError(f"Expected an Interval, a tensor or a number. Received: {value!r:.200}.")
    return value


def _at_corners(
    function: Callable[[Tensor, Tensor], Tensor], box: Interval, other: Operand
) -> Interval:
    """For a function that is monotone in each argument while the other is held still."""
    ends = (other.lower, other.upper) if isinstance(other, Interval) else (other,)
    corners = [function(own, end) for own in (box.lower, box.upper) for end in ends]
    return Interval(
        function(box.nominal, nominal(other)),
        functools.reduce(keras.ops.minimum, corners),
        functools.reduce(keras.ops.maximum, corners),
    )
