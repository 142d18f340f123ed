"""How far rounding can move what a model computes in its own precision."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import ml_dtypes
import tensorflow as tf

from dam_ibp.layers import wordwise
from dam_ibp.layers.dense import matmul_rows
from dam_ibp.layers.graph import Call, Value, filled
from dam_ibp.layers.interval import Tensor
from dam_ibp.layers.structure import Structure

# The bounds themselves are computed in float64, and need room for that.
_FINEST = 2.0**-50
# TensorFloat-32 keeps 10 bits of each factor of a matrix product.
_TENSOR_FLOAT = 2 * 2.0**-10
# The terms that each output is taken to sum, in a layer that cannot be seen into.
_HIDDEN_TERMS = 64


class Precision:
    """The coarsest floating-point type that a step reads, computes in or returns."""

    def __init__(self, step: Call) -> None:
        names = {value.dtype for value in (*step.inputs, *step.outputs)}
        names.add(getattr(step.operation, "compute_dtype", None) or "float64")
        floats = [name for name in names if keras.backend.is_float_dtype(name)]
        types = {name: ml_dtypes.finfo(tf.as_dtype(name).as_numpy_dtype) for name in floats}
        units = {name: max(float(info.eps) / 2, _FINEST) for name, info in types.items()}
        # The 1% is for errors in errors. Sums of bfloat16 are accumulated in float32.
        self._unit = 1.01 * max(units.values())
        self._summing = 1.01 * max(2.0**-24 if x == "bfloat16" else units[x] for x in units)
        self._tiny = max(float(info.smallest_normal) for info in types.values())
        self.largest = min(float(info.max) for info in types.values())
        self._tensor_float = _TENSOR_FLOAT * ("float32" in types and _tensor_float_is_on())

    def error(self, size: Tensor, roundings: int, terms: Tensor | int | None = None) -> Tensor:
        """After so many `roundings`, and a sum of `terms` whose magnitudes add up to `size`.

        It is NaN where the type could overflow.
        """
        share = roundings * self._unit
        if terms is not None:
            share += tf.cast(terms, tf.float64) * self._summing + self._tensor_float
        error = share * size + self._tiny
        return tf.where(size + error <= self.largest, error, tf.constant(float("nan"), tf.float64))

    def of_function(self, size: Tensor, name: str = "") -> Tensor:
        """The error of a function such as tanh, which is approximated, in a value of this size."""
        # Softplus switches to x or to exp(x) early, in half precision.
        roundings = 4 if name in ("tanh", "sigmoid") else 12
        return self.error(size, roundings) + 16 * self._summing * (1 + size)


def _tensor_float_is_on() -> bool:
    enabled = tf.config.experimental.tensor_float_32_execution_enabled()
    return enabled and bool(tf.config.get_visible_devices("GPU"))


class WordOutputs(NamedTuple):
    """What a model computes before its Deletion layers, in its own precision.

    On a shorter text it computes each word's values again, perhaps with its sums in another order.
    They then differ by at most their `errors`. A value that has none is the same in every run.
    """

    tensors: dict[Value, Tensor]
    errors: dict[Value, Tensor]
    unsteady: Tensor  # whether rounding could change a mask or an id, [batch]


def run_words(structure: Structure, inputs: Any) -> WordOutputs:
    """Runs a batch up to the Deletion layers, without dropout."""
    tensors = structure.graph.run(inputs, [step.outputs for step in structure.before])
    unsteady = tf.constant([False])
    errors: dict[Value, Tensor] = {}
    for step in filter(structure.wordwise.__contains__, structure.before):
        error = _spread(step, tensors, errors)
        if error is not None and step.outputs[0].is_float:
            errors[step.outputs[0]] = error
        elif error is not None:
            unsteady |= ~(_largest(error) <= 0)
    mask = structure.pools[0].given["mask"]
    if mask in errors:
        doubt = errors[mask] >= tf.abs(double(tensors[mask]))
        unsteady |= tf.reduce_any(doubt & (errors[mask] > 0), 1)
    return WordOutputs(tensors, errors, unsteady)


def double(value: Any) -> Tensor:
    """A tensor, a weight, an array or a number in float64."""
    if isinstance(value, keras.Variable):
        value = value.value
    if not tf.is_tensor(value):  # A Python number would become a float32 first.
        return tf.constant(value, tf.float64)
    return tf.cast(value, tf.float64)


def _spread(
    step: Call, tensors: Mapping[Value, Tensor], errors: Mapping[Value, Tensor]
) -> Tensor | None:
    """How far a step's output may differ between two runs, or None if it cannot."""
    [output], moving = step.outputs, [value for value in step.inputs if value in errors]
    exact = step.kind in wordwise.EXACT or not output.is_float
    if exact and not moving:
        return None
    result, precision = double(tensors[output]), Precision(step)
    if step.kind in wordwise.AFFINE:
        return _affine_spread(step, tensors, errors)
    if step.kind == "ops.Softmax":
        # From the scores' ends, so that a score of -1e9 for padding costs the others nothing.
        scores = double(tensors[step.inputs[0]])
        shift = errors.get(step.inputs[0], 0.0) + precision.error(tf.abs(scores), 6)
        high, low = scores + shift, scores - shift
        least, most = (
            tf.exp(a - tf.reduce_logsumexp(b, -1, True)) for a, b in ((low, high), (high, low))
        )
        return most - least + 2 * precision.error(most, 16, tf.shape(scores)[-1])
    if (
        step.kind in wordwise.NORMALIZING | {"layers.TimeDistributed"}
        or (step.kind == "layers.Activation" and step.operation.activation in wordwise.SOFTMAXES)
        or (step.kind == "layers.Dot" and step.operation.normalize)
    ):
        # An estimate: the error keeps its share of the largest value, give or take a factor of 4.
        floats = [value for value in step.inputs if value.is_float]
        sizes = {value: _largest(tf.abs(double(tensors[value]))) for value in (*floats, output)}
        shares = sum(tf.math.divide_no_nan(_largest(errors[x]), sizes[x]) for x in moving)
        error = precision.error(sum(sizes.values()), 8, _HIDDEN_TERMS) + 4 * shares * sizes[output]
        return tf.zeros_like(result) + tf.reshape(error, [-1] + [1] * (len(output.shape) - 1))
    if step.kind in wordwise.SUMMING:
        return _sum_spread(step, tensors, errors)

    def change(value: Value, sign: int) -> Tensor:
        moved = tf.cast(double(tensors[value]) + sign * errors[value], tensors[value].dtype)
        return tf.abs(double(step.run({**tensors, value: moved})[0]) - result)

    carried = sum(tf.maximum(change(x, 1), change(x, -1)) for x in dict.fromkeys(moving))
    if not output.is_float:
        return carried
    return carried + precision.error(tf.abs(result), 2 if exact else 16)


def _affine_spread(
    step: Call, tensors: Mapping[Value, Tensor], errors: Mapping[Value, Tensor]
) -> Tensor:
    layer, given, precision = step.operation, step.inputs[0], Precision(step)
    kernel = tf.abs(tf.reshape(double(layer.kernel), layer.kernel.shape[-2:]))
    bias = tf.abs(double(layer.bias)) if layer.use_bias else None
    size = matmul_rows(tf.abs(double(tensors[given])), kernel, bias)
    # Each of the two runs has its own error.
    error = 2 * precision.error(size, 2, kernel.shape[0])
    if given in errors:
        error += matmul_rows(errors[given], kernel)
    name = getattr(layer.activation, "__name__", layer.activation)
    if name in ("linear", "relu"):
        return error
    result = tf.abs(double(tensors[step.outputs[0]]))
    if name in ("exponential", "softplus", "sigmoid"):  # whose slope is at most their value
        grown = result * tf.math.expm1(error)
        error = grown if name == "exponential" else tf.minimum(grown, error)
    elif layer.activation in wordwise.SOFTMAXES:
        error = tf.reduce_max(error, -1, keepdims=True)
    # No other activation that is allowed here has a slope above 2.
    return 2 * error + precision.of_function(result, name)


def _sum_spread(
    step: Call, tensors: Mapping[Value, Tensor], errors: Mapping[Value, Tensor]
) -> Tensor:
    """For a sum of products, which is at its largest on the magnitudes of its operands."""

    def on_magnitudes(added: Mapping[Value, Tensor]) -> Tensor:
        def magnitude(leaf: Any) -> Any:
            if not isinstance(leaf, Value):
                return abs(leaf)
            tensor = tensors[leaf]
            return tf.cast(tf.abs(double(tensor)) + added.get(leaf, 0.0), tensor.dtype)

        operands = [operand for operand, _ in wordwise.layout(step)]
        operands = keras.tree.map_structure(magnitude, operands)
        return double(step.operation(*([operands] if step.kind == "layers.Dot" else operands)))

    terms: Tensor | int = 1
    for operand, axes in wordwise.layout(step):
        shape = tf.shape(filled(operand, tensors))
        summed = [shape[axis] for axis, place in enumerate(axes) if place is None]
        terms = tf.maximum(terms, tf.reduce_prod([1, *summed]))
    size = on_magnitudes(errors)
    return size - on_magnitudes({}) + 4 * Precision(step).error(size, 2, terms)


def _largest(tensor: Tensor) -> Tensor:
    """For each example."""
    return tf.reduce_max(tensor, list(range(1, len(tensor.shape))))
