"""All that this package knows of Keras beyond its public API. Importing it changes nothing.

Each function has a test in `test_keras_internals.py`, which says what a new Keras has broken.
"""

import functools
import inspect
import itertools
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import keras
import tensorflow as tf
from keras.src.trainers.compile_utils import MetricsList

_CALLS = (inspect.unwrap(keras.Layer.__call__).__code__, keras.Operation.symbolic_call.__code__)


def calls(
    function: keras.Function, mend: Callable[[Any, Any], Any] | None = None
) -> Iterator[tuple[Any, Any, list[keras.KerasTensor]]]:
    """Yields each call's operation, `(args, kwargs)` and outputs, after the calls that it needs.

    `mend` takes the first two of those, and returns the arguments that the call is to keep.
    """
    for _, nodes in sorted(function._nodes_by_depth.items(), reverse=True):
        for node in (node for node in nodes if not node.is_input):
            given = node.arguments
            if mend:
                given.args, given.kwargs = mend(node.operation, (given.args, given.kwargs))
            yield node.operation, (given.args, given.kwargs), node.outputs


def is_stock_operation(cls: type) -> bool:
    """Whether a function of `keras.ops` records itself as this class."""
    return cls.__module__.startswith("keras.src.ops.")


def is_saved_tensor(value: object) -> bool:
    """Whether this is what Keras writes in place of a tensor, as it saves a layer's arguments."""
    return type(value) is dict and value.get("class_name") == "__keras_tensor__"


def receiver() -> keras.Operation | None:
    """The layer or operation for which Keras is copying an argument, if that is what runs.

    Keras has no hook by which an argument could object to a call. But it copies each named tuple
    on its way in, so that tuple's constructor can ask this, and no stock class needs a patch.
    """
    for frame, _ in itertools.islice(traceback.walk_stack(inspect.currentframe()), 2, None):
        if frame.f_code in _CALLS:
            return frame.f_locals["self"]
        if not frame.f_globals.get("__name__", "").startswith(("keras.", "optree")):
            break
    return None


class Directions(MetricsList):
    """Tells `EarlyStopping` and its kin which way each metric improves. It reports nothing."""

    def __init__(self, metrics: Iterable[keras.Metric], directions: Mapping[str, str]) -> None:
        super().__init__([], "directions")
        # Past Keras's tracking: the model already owns these metrics and their variables.
        object.__setattr__(self, "metrics", list(metrics))
        for metric in self.metrics:
            metric._direction = directions[metric.name]

    def reset_state(self) -> None:
        pass

    def result(self) -> dict[str, tf.Tensor]:
        return {}


@functools.cache
def mend_time_distributed() -> None:
    """The one patch: makes `TimeDistributed` visit every word if their number is unknown.

    In such a graph Keras 3.16 counts the words along the batch's axis. In a batch of one text it
    returns the first word's output alone, which is then broadcast to all words.
    """
    call = keras.layers.TimeDistributed.call

    @functools.wraps(call)
    def mended(layer: keras.Layer, inputs: Any, training: Any = None, mask: Any = None) -> Any:
        if not tf.is_tensor(inputs) or inputs.shape[1] is not None:
            return call(layer, inputs, training, mask)

        def one_word(at: tf.Tensor) -> tf.Tensor:
            seen = None if mask is None else tf.gather(mask, at, axis=1)[:, None]
            return call(layer, tf.gather(inputs, at, axis=1)[:, None], training, seen)[:, 0]

        outputs = tf.vectorized_map(one_word, tf.range(tf.shape(inputs)[1]), warn=False)
        return keras.ops.swapaxes(outputs, 0, 1)

    keras.layers.TimeDistributed.call = mended
