"""A SHA-256 of what a model and the user's functions compute, which every process finds alike."""

import contextlib
import functools
import hashlib
import inspect
import re
import sys
import sysconfig
import types
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dam_ibp.layers.graph import Call, Graph, Value

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(...))
# They act on training alone, or on the first weights.
_IDLE = keras.Initializer | keras.Regularizer | keras.random.SeedGenerator | keras.InputSpec
_INSTALLED = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))


def digest(*things: object) -> str:
    """Covers layers with their settings and weights, and code with the data that it names.

    It leaves out the layers' names, the insides of installed libraries, and any file that is read.

    >>> def lookup(ids):
    ...     return lambda word: ids[word]
    >>> digest(lookup({"a": 1})) == digest(lookup({"a": 1})) != digest(lookup({"a": 2}))
    True
    """
    sha256, waiting = hashlib.sha256(), list(things)
    seen: dict[int, tuple[int, object]] = {}  # It holds each thing, so that no id is used again.
    while waiting:
        thing = waiting.pop()
        if type(thing) in _PLAIN:
            told = ascii(thing)
        elif isinstance(thing, np.ndarray | np.generic) and thing.dtype != object:
            told = f"{thing.dtype} {thing.shape} {hashlib.sha256(thing.tobytes()).hexdigest()}"
        elif id(thing) in seen:
            told = f"#{seen[id(thing)][0]}"
        else:
            if not isinstance(thing, tuple):  # Python shares equal ones as it pleases.
                seen[id(thing)] = len(seen), thing
            parts = _parts(thing)
            waiting += parts
            told = f"({len(parts)}"
        sha256.update(f"{told},".encode())
    return sha256.hexdigest()


def _parts(thing: Any) -> list[object]:
    if isinstance(thing, tuple | list):
        return list(thing)
    if isinstance(thing, set | frozenset):
        return sorted(thing, key=repr)
    if isinstance(thing, dict):
        # The order of a vocabulary that was made from a set differs between processes.
        items = [part for key in sorted(thing, key=repr) for part in (key, thing[key])]
        own = () if _is_installed(type(thing)) else (type(thing), getattr(thing, "__dict__", None))
        return [*items, getattr(thing, "default_factory", None), own]
    if isinstance(thing, np.ndarray | tf.Tensor | tf.Variable | keras.Variable):
        array = np.asarray(None if thing.dtype is tf.resource else thing)
        return [array.tolist() if array.dtype == object else array]
    if isinstance(thing, Graph | Call | Value | keras.Operation | _IDLE):
        return _keras_parts(thing)
    return _python_parts(thing)


def _keras_parts(thing: Any) -> list[object]:
    if isinstance(thing, Graph):
        return [thing.outputs, thing.inputs]
    if isinstance(thing, Value):
        return [thing.dtype, thing.step]
    if isinstance(thing, Call):
        return [thing.operation, thing.args, thing.kwargs, thing.outputs]
    if isinstance(thing, _IDLE):
        return []
    if isinstance(thing, keras.Sequential):
        return [type(thing), *thing.layers]
    settings = {
        name: setting
        for name, setting in vars(thing).items()
        if name not in _bookkeeping() and not name.startswith("_self_")
    }
    if isinstance(thing, keras.Model) and isinstance(thing, keras.Function):
        settings = {"graph": Graph(thing)}
    elif isinstance(
        thing,
        keras.layers.IntegerLookup | keras.layers.StringLookup | keras.layers.TextVectorization,
    ):
        settings = {**thing.get_config(), "name": "", "vocabulary": thing.get_vocabulary()}
    policy = thing.dtype_policy.name if isinstance(thing, keras.Layer) else None
    return [type(thing), settings, policy, getattr(thing, "weights", None)]


@functools.cache
def _bookkeeping() -> frozenset[str]:
    """The attributes that Keras gives every layer and model."""
    return frozenset(vars(keras.Model(name="blank")))


def _python_parts(thing: Any) -> list[object]:
    if isinstance(thing, types.ModuleType):
        return [thing.__name__]
    if isinstance(thing, types.CodeType):
        return [thing.co_code, thing.co_consts, thing.co_names]
    if isinstance(thing, type):
        if _is_installed(thing):
            return [thing.__qualname__]
        return [
            thing.__bases__,
            {name: x for name, x in vars(thing).items() if _is_member(name, x)},
        ]
    if isinstance(thing, types.FunctionType):
        closure = []
        for cell in thing.__closure__ or ():
            with contextlib.suppress(ValueError):  # of a variable that is not set yet
                closure.append(cell.cell_contents)
        # A library's globals include its caches, which change as it runs.
        names = [] if _is_installed(thing) else sorted(set(_names(thing.__code__)))
        named = _named(names, thing.__globals__, closure)
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, closure, named]
    if isinstance(thing, property | functools.cached_property):
        return [thing.fget if isinstance(thing, property) else thing.func]
    if inspect.ismethod(thing):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, re.Pattern):
        return [thing.pattern, thing.flags]
    if inspect.getattr_static(thing, "__wrapped__", None):  # as by a cache
        return [thing.__wrapped__]
    try:
        # What pickle would store. Nothing is pickled, as that keeps only the name of a function.
        state = thing.__reduce_ex__(2)
    except Exception:  # of any kind, from a lock, a connection or the user's own class
        state = [getattr(thing, "__dict__", None)]
    return [type(thing), *(list(x) if isinstance(x, Iterator) else x for x in state)]


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _named(names: list[str], scope: dict[str, object], closure: list[object]) -> list[object]:
    """The globals of these names, and the like attributes of the user's modules among them."""
    found = [scope[name] for name in names if name in scope]
    modules = [x for x in (*found, *closure) if inspect.ismodule(x) and not _is_installed(x)]
    for module in modules:
        inner = [vars(module)[name] for name in names if name in vars(module)]
        modules += [
            x for x in inner if inspect.ismodule(x) and not (_is_installed(x) or x in modules)
        ]
        found += inner
    return found


def _is_member(name: str, member: object) -> bool:
    """Whether the user wrote this attribute of a class, and Python did not add it."""
    return inspect.isfunction(member) or not name.startswith(("__", "_abc_"))


def _is_installed(thing: Any) -> bool:
    name = thing.__name__ if inspect.ismodule(thing) else thing.__module__ or ""
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    return name.partition(".")[0] in {*sys.stdlib_module_names, "dam_ibp"} or path.startswith(
        _INSTALLED
    )
