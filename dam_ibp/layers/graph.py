"""A Keras model as one flat list of steps, with its nested models opened."""

import dataclasses
import functools
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from dam_ibp.layers import keras_internals
from dam_ibp.layers.interval import Interval, Tensor, holds_interval

POOLS = ("DeletionSum", "DeletionMax", "DeletionAttention")


@dataclasses.dataclass(eq=False, repr=False)
class Value:
    """An input of the model, which has no `step`, or one output of a step."""

    name: str
    shape: tuple[int | None, ...]
    dtype: str
    step: "Call | None" = None

    @property
    def sources(self) -> frozenset["Value"]:
        """The inputs that it depends on."""
        return self.step.sources if self.step else frozenset([self])

    @property
    def pooled(self) -> bool:
        """Whether it depends on the output of a Deletion layer."""
        return bool(self.step and self.step.pooled)

    @property
    def is_float(self) -> bool:
        return keras.backend.is_float_dtype(self.dtype)


class Call:
    """One call of a layer or an operation. Its arguments hold a `Value` for each tensor."""

    def __init__(
        self, operation: Any, args: Sequence[Any], kwargs: dict[str, Any], outputs: Sequence[Any]
    ) -> None:
        self.operation, self.args, self.kwargs = operation, args, kwargs
        self.kind = kind_of(operation)
        self.inputs = values_in((args, kwargs))
        self.outputs = [Value(operation.name, tuple(x.shape), x.dtype, self) for x in outputs]
        self.sources = frozenset[Value]().union(*(value.sources for value in self.inputs))
        self.pooled: bool = self.kind in POOLS or any(value.pooled for value in self.inputs)

    def __str__(self) -> str:
        return f'"{self.operation.name}" ({type(self.operation).__name__})'

    @functools.cached_property
    def given(self) -> dict[str, Any]:
        """The arguments by the names that `call` has for them, but for `training`."""
        named = {name: value for name, value in self.kwargs.items() if name != "training"}
        return dict(inspect.signature(self.operation.call).bind(*self.args, **named).arguments)

    def run(self, tensors: Mapping[Value, Tensor]) -> list[Tensor]:
        """Calls the operation as `predict` would."""
        args, kwargs = filled((self.args, self.kwargs), tensors)
        return keras.tree.flatten(self.operation(*args, **_at_inference(self.operation, kwargs)))


class Graph:
    """The `steps` from a functional model's `inputs` to its `outputs`, each after those it needs.

    With `restore`, it mends a model whose stored form gives a layer a list for an `Interval`.

    Attributes:
        opened: the calls of users' own layers, which `steps` holds the insides of.
    """

    def __init__(self, network: keras.Model, restore: bool = False) -> None:
        self._restore, self._reader = restore, keras.Model(network.input, network.inputs)
        self.steps: list[Call] = []
        self.opened: list[Call] = []
        self.inputs = [Value(x.name, tuple(x.shape), x.dtype) for x in network.inputs]
        self.outputs = self._walk(network, self.inputs)

    def run(self, inputs: Any, wanted: Any) -> dict[Value, Tensor]:
        """Reads a batch as the model does, and takes just the steps that lead to `wanted`."""
        tensors = dict(zip(self.inputs, keras.tree.flatten(self._reader(inputs)), strict=True))
        needed = {value.step for value in values_in(wanted)}
        for step in reversed(self.steps):
            needed.update(value.step for value in step.inputs if step in needed)
        for step in filter(needed.__contains__, self.steps):
            tensors.update(zip(step.outputs, step.run(tensors), strict=True))
        return tensors

    def _walk(self, function: keras.Function, given: Sequence[Value]) -> list[Value]:
        known = dict(zip(map(id, function.inputs), given, strict=True))

        def value(leaf: Any) -> Any:
            return known[id(leaf)] if isinstance(leaf, keras.KerasTensor) else leaf

        def mend(operation: Any, arguments: Any) -> Any:
            is_stale = self._restore and not kind_of(operation)
            return _restored(arguments, known) if is_stale else arguments

        for operation, arguments, made in keras_internals.calls(function, mend):
            args, kwargs = keras.tree.map_structure(value, arguments)
            if not (outputs := self._open(operation, args, kwargs)):
                self.steps.append(Call(operation, args, kwargs, made))
                outputs = self.steps[-1].outputs
            known.update(zip(map(id, made), outputs, strict=False))
        return [known[id(output)] for output in function.outputs]

    def _open(self, layer: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Value] | None:
        """Adds the steps inside a layer, if they can be seen, and returns its outputs."""
        if not isinstance(layer, keras.Layer) or "call" in vars(layer) or in_training(kwargs):
            return None
        named = {name: value for name, value in kwargs.items() if name != "training"}
        if inner := _functional(layer):
            if len(args) != 1 or values_in(named) or not _fits(inner, args[0]):
                return None
            given = keras.tree.flatten(args)
            given = given if inner is layer else [self._cast(x, _as_read(layer, x)) for x in given]
            return self._walk(inner, list(map(self._cast, given, (x.dtype for x in inner.inputs))))
        # Only after the Deletion layers: before them, Python code could read the number of words.
        given = list(dict.fromkeys(values_in((args, kwargs))))
        is_own = not kind_of(layer) and holds_interval((args, kwargs))
        if not (is_own and (traced := _trace(layer, given, args, kwargs))):
            return None
        self.opened.append(Call(layer, args, kwargs, []))
        return self._walk(traced, [self._cast(x, _as_read(layer, x)) for x in given])

    def _cast(self, value: Value, dtype: str) -> Value:
        if value.dtype == dtype:
            return value
        given = keras.Input(batch_shape=value.shape, dtype=value.dtype)
        return self._walk(keras.Function(given, keras.ops.cast(given, dtype)), [value])[0]


def kind_of(operation: Any) -> str:
    """Names a class whose `call` is known: "layers.Dense", "ops.Add" or "IntervalDense".

    It is empty for any other, such as a subclass of one of those.
    """
    cls = type(operation)
    if "call" in vars(operation) or getattr(operation, "quantization_mode", None):
        return ""
    if cls.__module__.startswith("dam_ibp.layers."):
        return cls.__name__
    if keras_internals.is_stock_operation(cls):
        return f"ops.{cls.__name__}"
    return f"layers.{cls.__name__}" if getattr(keras.layers, cls.__name__, None) is cls else ""


def values_in(arguments: Any) -> list[Value]:
    return [leaf for leaf in keras.tree.flatten(arguments) if isinstance(leaf, Value)]


def filled(arguments: Any, tensors: Mapping[Value, Any]) -> Any:
    """Puts each value's tensor in its place."""
    return keras.tree.map_structure(lambda x: tensors[x] if isinstance(x, Value) else x, arguments)


def in_training(kwargs: Mapping[str, Any]) -> bool:
    """Whether a call asks for training, which makes dropout random even in `predict`."""
    return not any(kwargs.get("training") is off for off in (None, False))


def _at_inference(operation: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    takes_it = "training" in inspect.signature(operation.call).parameters
    return {"training": False, **kwargs} if takes_it else kwargs


def _as_read(layer: keras.Layer, value: Value) -> str:
    return layer.input_dtype if layer.autocast and value.is_float else value.dtype


def _functional(layer: keras.Layer) -> keras.Model | None:
    """The graph of a stock model, if the layer is one."""
    if type(layer) is keras.Sequential and hasattr(layer, "inputs"):
        return keras.Model(layer.inputs, layer.outputs)
    is_stock = type(layer).__module__.startswith("keras.")
    return layer if is_stock and isinstance(layer, keras.Function) else None


def _fits(model: keras.Model, given: Any) -> bool:
    """Whether a model takes its inputs as they are. It would reorder a dict, or add an axis."""

    def ranks(structure: Any) -> list[tuple[Any, int]]:
        paths = keras.tree.flatten_with_path(structure)
        return [(path or (0,), len(leaf.shape)) for path, leaf in paths]

    return values_in(given) == keras.tree.flatten(given) and ranks(given) == ranks(model.input)


def _trace(
    layer: keras.Layer, given: list[Value], args: Sequence[Any], kwargs: dict[str, Any]
) -> keras.Function | None:
    """The graph of a user's own layer, if it is written in Keras operations alone."""
    fresh = {x: keras.Input(batch_shape=x.shape, dtype=_as_read(layer, x)) for x in given}
    args, kwargs = filled((args, kwargs), fresh)
    try:
        outputs = layer.call(*args, **_at_inference(layer, kwargs))
        traced = keras.Function(list(fresh.values()), keras.tree.flatten(outputs))
    except (ValueError, TypeError, AttributeError, NotImplementedError):
        return None
    # A tensor that was computed from weights, or drawn at random, would go stale.
    leaves = keras.tree.flatten([arguments for _, arguments, _ in keras_internals.calls(traced)])
    return None if any(isinstance(leaf, tf.Tensor) for leaf in leaves) else traced


def _restored(part: Any, known: Mapping[int, Value]) -> Any:
    """Puts an `Interval` for each list of three pooled tensors among some nested arguments."""
    if isinstance(part, dict):
        return {name: _restored(item, known) for name, item in part.items()}
    if type(part) not in (tuple, list):
        return part
    if len(part) == 3 and all(id(end) in known and known[id(end)].pooled for end in part):
        return Interval(*part)
    return type(part)(_restored(item, known) for item in part)
