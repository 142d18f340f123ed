"""The layers and operations that are known to treat each slice along an axis alone.

A *layout* says where each axis of an operand goes: to an axis of the output, whose slices it then
feeds one by one, or to None. Whatever has no rule here is taken to mix all its axes.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import keras
import numpy as np

from dam_ibp.layers.graph import Call, in_training

Axes: TypeAlias = Sequence[int | None]
Layout: TypeAlias = list[tuple[Any, Axes]]


def _kinds(prefix: str, names: str) -> frozenset[str]:
    return frozenset(prefix + name for name in names.split())


# These only move, pick or convert numbers, and so give the same ones in every run.
REARRANGING = _kinds("ops.", "ExpandDims Squeeze GetItem Transpose Swapaxes Reshape") | _kinds(
    "layers.", "Reshape Permute"
)
_AT_REST = _kinds(
    "layers.",
    "Identity Dropout SpatialDropout1D AlphaDropout GaussianDropout GaussianNoise "
    "ActivityRegularization",
) | {"IntervalDropout"}
_LOOKUPS = _kinds("layers.", "StringLookup IntegerLookup Hashing")
_JOINING = frozenset(["ops.Concatenate", "layers.Concatenate", "IntervalConcatenate"])
EXACT = REARRANGING | _AT_REST | _JOINING | {"layers.Embedding", "layers.Masking", "ops.Cast"}

AFFINE = frozenset(["layers.Dense", "layers.Conv1D", "IntervalDense"])
SUMMING = _kinds("ops.", "Matmul Einsum Sum Mean") | {"layers.Dot"}
NORMALIZING = _kinds(
    "layers.", "LayerNormalization RMSNormalization UnitNormalization BatchNormalization"
)
SOFTMAXES = (keras.activations.softmax, keras.activations.log_softmax)

_ACTIVATIONS = [
    keras.activations.get(name)
    for name in _kinds(
        "",
        "linear relu relu6 leaky_relu elu selu gelu silu mish tanh sigmoid hard_sigmoid softplus "
        "softsign exponential",
    )
]
_BROADCASTING = _kinds(
    "ops.",
    "Add Subtract Multiply Divide TrueDivide Power Maximum Minimum Where Negative Abs Absolute "
    "Sign Square Sqrt Exp Log Log1p Clip Cast StopGradient OnesLike ZerosLike Equal NotEqual Less "
    "LessEqual Greater GreaterEqual LogicalAnd LogicalOr LogicalNot LogicalXor Relu LeakyRelu Elu "
    "Selu Gelu Silu Tanh Sigmoid Softplus",
)
_ONE_BY_ONE = _kinds("layers.", "ReLU LeakyReLU ELU Rescaling") | {
    "IntervalActivation",
    "IntervalSoftplus",
}
_MERGING = _kinds("layers.", "Add Subtract Multiply Average Maximum Minimum")
_REDUCING = _kinds("ops.", "Sum Mean Max Min Amax Amin Any All")


def layout(step: Call) -> Layout:
    """Each operand of a step, with where its axes go. It is empty if the step is not known."""
    if step.kind not in _RULES or in_training(step.kwargs) or len(step.outputs) != 1:
        return []
    return _RULES[step.kind](step)


def shape_of(operand: Any) -> tuple[int | None, ...]:
    return tuple(operand.shape) if hasattr(operand, "shape") else np.shape(operand)


def _first(step: Call) -> Any:
    return next(iter(step.given.values()))


def _rank(step: Call) -> int:
    return len(step.outputs[0].shape)


def _all_but(step: Call, *mixed: int) -> Layout:
    """For one operand whose axes stay in place."""
    rank = len(shape_of(_first(step)))
    gone = {axis % rank for axis in mixed}
    return [(_first(step), [None if axis in gone else axis for axis in range(rank)])]


def _from_the_right(step: Call, operands: Sequence[Any]) -> Layout:
    return [(x, range(_rank(step) - len(shape_of(x)), _rank(step))) for x in operands]


def _elementwise(step: Call) -> Layout:
    # An array among the settings, such as a scale, could hold a number for each position.
    settings = ("scale", "offset", "x_min", "x_max", "alpha", "negative_slope")
    if any(shape_of(getattr(step.operation, name, 0)) for name in settings):
        return []
    operands = [operand for operand in step.given.values() if operand is not None]
    if step.kind == "ops.Where" and len(operands) != 3:
        return []
    return _from_the_right(step, operands)


def _activation(step: Call) -> Layout:
    function = step.operation.activation
    if function in SOFTMAXES:
        return _all_but(step, -1)
    return _all_but(step) if function in _ACTIVATIONS else []


def _affine(step: Call) -> Layout:
    layer = step.operation
    if step.kind == "layers.Conv1D":
        settings = (*layer.kernel_size, *layer.strides, layer.groups, layer.data_format)
        if settings != (1, 1, 1, "channels_last"):
            return []
    known = step.kind == "IntervalDense" or _activation(step)
    return _all_but(step, -1) if known else []


def _normalization(step: Call) -> Layout:
    axes = np.ravel(step.operation.axis) % _rank(step)
    return _all_but(step, -1) if axes.tolist() == [_rank(step) - 1] else []


def _merge(step: Call) -> Layout:
    """If it was built on several ranks, Keras gives the lower ones new axes after the first."""
    padded = _from_the_right(step, _first(step))
    if len(set(map(len, step.operation.get_build_config()["input_shape"]))) > 1:
        return [(operand, [0, *axes[1:]]) for operand, axes in padded]
    return padded


def _concatenation(step: Call) -> Layout:
    joined = step.operation.axis % _rank(step)
    axes = [None if axis == joined else axis for axis in range(_rank(step))]
    return [(operand, axes) for operand in _first(step)]


def _reduction(step: Call) -> Layout:
    if step.operation.axis is None:
        return []
    [(operand, axes)] = _all_but(step, *np.ravel(step.operation.axis).tolist())
    if getattr(step.operation, "keepdims", False):
        return [(operand, axes)]
    return _moved(step, [axis for axis in axes if axis is not None])


def _moved(step: Call, origins: Axes) -> Layout:
    """For one operand, given the axis of it that each axis of the output is."""
    axes = range(len(shape_of(_first(step))))
    return [(_first(step), [origins.index(axis) if axis in origins else None for axis in axes])]


def _new_axes(step: Call) -> Layout:
    new, old = np.ravel(step.operation.axis) % _rank(step), iter(range(_rank(step)))
    return _moved(step, [None if axis in new else next(old) for axis in range(_rank(step))])


def _transpose(step: Call) -> Layout:
    operation, rank = step.operation, _rank(step)
    if step.kind == "layers.Permute":
        return _moved(step, [0, *operation.dims])
    if step.kind == "ops.Transpose":
        return _moved(step, [axis % rank for axis in operation.axes or reversed(range(rank))])
    order, one, other = list(range(rank)), operation.axis1, operation.axis2
    order[one], order[other] = order[other], order[one]
    return _moved(step, order)


def _slice(step: Call) -> Layout:
    operand, key = step.given.values()
    keys = list(key) if isinstance(key, tuple | list) else [key]
    if not all(part is None or part is ... or type(part) in (int, slice) for part in keys):
        return []
    at = keys.index(...) if ... in keys else len(keys)
    unnamed = len(operand.shape) - sum(isinstance(part, int | slice) for part in keys)
    keys[at : at + 1] = [slice(None)] * unnamed
    origins: list[int | None] = []
    axis = 0
    for part in keys:
        if not isinstance(part, int):
            origins.append(axis if part == slice(None) else None)
        axis += part is not None
    return _moved(step, origins)


def _reshape(step: Call) -> Layout:
    """An axis is kept if as many numbers come before it, and after it, as did."""

    def around(shape: Axes, axis: int) -> tuple[int, int] | None:
        before, after = shape[1:axis], shape[axis + 1 :]
        if None in (*before, *after):
            return None
        return math.prod(filter(None, before)), math.prod(filter(None, after))

    old, new = _first(step).shape, step.outputs[0].shape
    fixed_size = around(old, 0) and around(old, 0) == around(new, 0)
    if step.kind == "ops.Reshape" and not fixed_size:  # It could move words into the batch.
        return []
    places = {around(old, axis): axis for axis in range(1, len(old)) if around(old, axis)}
    return _moved(step, [0, *(places.get(around(new, axis)) for axis in range(1, len(new)))])


def _matmul(step: Call) -> Layout:
    (left, rows), (right, columns) = _from_the_right(step, list(step.given.values()))
    if len(rows) < 2 or len(columns) < 2:
        return []
    return [(left, [*rows[:-1], None]), (right, [*columns[:-2], None, columns[-1]])]


def _einsum(step: Call) -> Layout:
    given, arrow, output = step.operation.subscripts.replace(" ", "").partition("->")
    terms = given.split(",")
    if not arrow or any(len(set(term)) < len(term) for term in (*terms, output)):
        return []  # It has an ellipsis, takes a diagonal, or leaves its output unsaid.
    axes = ([output.index(x) if x in output else None for x in term] for term in terms)
    return list(zip(step.args, axes, strict=True))


def _dot(step: Call) -> Layout:
    found: Layout = []
    places = iter(range(1, _rank(step)))
    for operand, summed in zip(_first(step), np.broadcast_to(step.operation.axes, 2), strict=True):
        rank = len(operand.shape)
        rest = (None if axis == summed % rank else next(places) for axis in range(1, rank))
        found.append((operand, [0, *rest]))
    return found


def _time_distributed(step: Call) -> Layout:
    return _all_but(step, *range(2, len(_first(step).shape)))


_RULES: dict[str, Callable[[Call], Layout]] = {
    **dict.fromkeys(_BROADCASTING | _ONE_BY_ONE | _AT_REST, _elementwise),
    **dict.fromkeys(AFFINE, _affine),
    **dict.fromkeys(NORMALIZING, _normalization),
    **dict.fromkeys(_MERGING, _merge),
    **dict.fromkeys(_JOINING, _concatenation),
    **dict.fromkeys(_REDUCING | {"ops.Squeeze"}, _reduction),
    **dict.fromkeys(_LOOKUPS, lambda s: _all_but(s) if s.operation.output_mode == "int" else []),
    **dict.fromkeys(("ops.Transpose", "ops.Swapaxes", "layers.Permute"), _transpose),
    **dict.fromkeys(("ops.Reshape", "layers.Reshape"), _reshape),
    "IntervalAdd": lambda step: _from_the_right(step, _first(step)),
    "layers.Activation": _activation,
    "layers.Dot": _dot,
    "layers.Embedding": _all_but,
    "layers.Masking": lambda step: _all_but(step, -1),
    "layers.TimeDistributed": _time_distributed,
    "ops.Einsum": _einsum,
    "ops.ExpandDims": _new_axes,
    "ops.GetItem": _slice,
    "ops.Matmul": _matmul,
    "ops.Softmax": lambda step: _normalization(step) if step.operation.axis is not None else [],
}
