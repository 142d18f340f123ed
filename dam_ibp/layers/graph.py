"""A Keras model as one flat list of steps, with its nested models opened.

Keras has no public view of a model's graph, so all that depends on how it keeps one is here.
"""

import dataclasses
import functools
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf
from keras.src.models import Functional
from keras.src.ops.core import Cast
from keras.src.ops.node import Node

from dam_ibp.layers.interval import Interval, Tensor, holds_interval

POOLS = ("DeletionSum", "DeletionMax", "DeletionAttention")


@dataclasses.dataclass(eq=False, repr=False)
class Value:
    """An input of the model, which has no `step`, or one output of a step."""

    name: str
    shape: tuple[int | None, ...]
    dtype: str
    step: "Step | None" = None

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


class Step:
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
        self._network, self._restore = network, restore
        self.steps: list[Step] = []
        self.opened: list[Step] = []
        self.inputs = [Value(x.name, tuple(x.shape), x.dtype) for x in network.inputs]
        self.outputs = self._walk(network, self.inputs)

    def feed(self, inputs: Any) -> dict[Value, Tensor]:
        """Reads a batch as the model does."""
        return dict(zip(self.inputs, self._network._standardize_inputs(inputs), strict=True))

    def _walk(self, function: keras.Function, given: Sequence[Value]) -> list[Value]:
        known = dict(zip(map(id, function.inputs), given, strict=True))

        def value(leaf: Any) -> Any:
            return known[id(leaf)] if isinstance(leaf, keras.KerasTensor) else leaf

        for _, nodes in sorted(function._nodes_by_depth.items(), reverse=True):
            for node in nodes:
                if node.is_input:
                    continue
                if self._restore and not kind_of(node.operation):
                    _restore_intervals(node, known)
                args, kwargs = node.arguments.convert(value)
                outputs = self._open(node.operation, args, kwargs)
                outputs = outputs or self._add(Step(node.operation, args, kwargs, node.outputs))
                known.update(zip(map(id, node.outputs), outputs, strict=False))
        return [known[id(output)] for output in function.outputs]

    def _add(self, step: Step) -> list[Value]:
        self.steps.append(step)
        return step.outputs

    def _open(self, layer: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Value] | None:
        """Adds the steps inside a layer, if they can be seen, and returns its outputs."""
        if not isinstance(layer, keras.Layer) or "call" in vars(layer) or in_training(kwargs):
            return None
        named = {name: value for name, value in kwargs.items() if name != "training"}
        inner = layer._functional if type(layer) is keras.Sequential else layer
        if type(inner) is Functional:
            if len(args) != 1 or values_in(named) or not _fits(inner, args[0]):
                return None
            given = keras.tree.flatten(args)
            given = given if inner is layer else self._autocast(layer, given)
            return self._walk(inner, list(map(self._cast, given, (x.dtype for x in inner.inputs))))
        # Only after the Deletion layers: before them, Python code could read the number of words.
        given = list(dict.fromkeys(values_in((args, kwargs))))
        is_own = not kind_of(layer) and holds_interval((args, kwargs))
        if not (is_own and (traced := _trace(layer, given, args, kwargs))):
            return None
        self.opened.append(Step(layer, args, kwargs, []))
        return self._walk(traced, self._autocast(layer, given))

    def _autocast(self, layer: keras.Layer, values: Sequence[Value]) -> list[Value]:
        return [self._cast(value, _as_read(layer, value)) for value in values]

    def _cast(self, value: Value, dtype: str) -> Value:
        if value.dtype == dtype:
            return value
        return self._add(Step(Cast(dtype), [value], {}, [Value("", value.shape, dtype)]))[0]


def kind_of(operation: Any) -> str:
    """Names a class whose `call` is known: "layers.Dense", "ops.Add" or "IntervalDense".

    It is empty for any other, such as a subclass of one of those.
    """
    cls = type(operation)
    if "call" in vars(operation) or getattr(operation, "quantization_mode", None):
        return ""
    if cls.__module__.startswith("dam_ibp.layers."):
        return cls.__name__
    if cls.__module__.startswith("keras.src.ops."):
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
    takes_it = getattr(operation, "_call_has_training_arg", False)
    return {"training": False, **kwargs} if takes_it else kwargs


def _as_read(layer: keras.Layer, value: Value) -> str:
    return layer.input_dtype if layer.autocast and value.is_float else value.dtype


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
    nodes = [node for nodes in traced._nodes_by_depth.values() for node in nodes]
    leaves = keras.tree.flatten([(node.arguments.args, node.arguments.kwargs) for node in nodes])
    return None if any(isinstance(leaf, tf.Tensor) for leaf in leaves) else traced


def _restore_intervals(node: Node, known: Mapping[int, Value]) -> None:
    def restored(part: Any) -> Any:
        if isinstance(part, dict):
            return {name: restored(item) for name, item in part.items()}
        if isinstance(part, Interval) or not isinstance(part, tuple | list):
            return part
        if len(part) == 3 and all(id(end) in known and known[id(end)].pooled for end in part):
            return Interval(*part)
        return type(part)(map(restored, part))

    node.arguments.args = tuple(map(restored, node.arguments.args))
    node.arguments.kwargs = restored(node.arguments.kwargs)
