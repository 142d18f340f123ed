"""A Keras model that trains its own bounds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias, Unpack

import keras
import tensorflow as tf

from dam_ibp.layers import hinge as hinges
from dam_ibp.layers.confidence import confidence, from_margins
from dam_ibp.layers.interval import Interval, Tensor, full_size
from dam_ibp.layers.options import LayerOptions

Inputs: TypeAlias = Tensor | Sequence[Tensor] | Mapping[str, Tensor]

_NUMBERS = ("hinge_weight", "warmup_steps", "phase_in_steps", "margin", "tolerance")


@keras.saving.register_keras_serializable("dam_ibp")
class IBPModel(keras.Model):
    """A classifier that learns to be provably less confident whenever words are deleted.

    `fit` minimises the compiled loss plus `hinge_weight` times a hinge on the upper bound of the
    gold label's confidence. `fit` and `evaluate` report `accuracy`, `verified_accuracy` and the
    `hinge`, beside any compiled metrics. Those and the loss see the nominal logits. Labels are
    class numbers. Calling the model, or `predict`, gives the `Interval` of logits.

    Args:
        inputs: as for `keras.Model`.
        outputs: an `Interval` of logits, `[batch, classes]`, with two classes or more.
        hinge_weight: 0 is standard training.
        warmup_steps: steps without the hinge.
        phase_in_steps: the steps after those, in which the box that the hinge sees grows from the
            nominal logits to its full size.
        hinge: "log_odds", or the paper's "probability".
        margin: how far below the nominal log-odds the "log_odds" hinge wants the bound.
        tolerance: how far below them the bound must be for an example to count as verified.

    >>> from dam_ibp import layers
    >>> words, mask = keras.Input((None, 8)), keras.Input((None,), dtype="bool")
    >>> model = IBPModel([words, mask], layers.IntervalDense(2)(layers.DeletionSum()(words, mask)))
    >>> model.compile("adam")
    >>> inputs, labels = [tf.ones([4, 5, 8]), tf.ones([4, 5], tf.bool)], tf.constant([0, 1, 1, 0])
    >>> sorted(model.fit(inputs, labels, verbose=0).history)
    ['accuracy', 'hinge', 'loss', 'verified_accuracy']
    """

    def __init__(
        self,
        inputs: Inputs,
        outputs: Interval,
        *,
        hinge_weight: float = 1.0,
        warmup_steps: int = 0,
        phase_in_steps: int = 0,
        hinge: str = "log_odds",
        margin: float = 0.02,
        tolerance: float = 1e-4,
        **kwargs: Unpack[LayerOptions],
    ) -> None:
        _check_logits(outputs)
        if hinge not in hinges.HINGES:
            raise ValueError(f"`hinge` must be one of {hinges.HINGES}. Received: {hinge!r}.")
        # Not a functional model itself: Keras would rebuild one with a list for its Interval.
        super().__init__(autocast=False, **kwargs)
        self.network = keras.Model(inputs, outputs)
        _refuse_stock_layers(self.network)
        self.hinge_weight, self.hinge, self.margin = hinge_weight, hinge, margin
        self.warmup_steps, self.phase_in_steps = warmup_steps, phase_in_steps
        self.tolerance = tolerance
        for name in _NUMBERS:
            if not 0 <= (value := getattr(self, name)) < math.inf:
                raise ValueError(f"`{name}` must be finite, and 0 or more. Received: {value!r}.")
        names = ("accuracy", "verified_accuracy", "hinge")
        self._means = {name: keras.metrics.Mean(name) for name in names}
        self.built = True

    def call(self, inputs: Inputs, training: bool = False) -> Interval:
        return full_size(self.network(inputs, training=training))

    def compile(
        self,
        optimizer: str | keras.Optimizer = "rmsprop",
        loss: str | keras.Loss | None = None,
        **kwargs: object,
    ) -> None:
        """As for any Keras model. Without a `loss`, it is the cross-entropy of the logits."""
        loss = loss or keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        super().compile(optimizer, loss, **kwargs)

    def compile_from_config(self, config: dict[str, object]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)

    def train_step(self, data: tuple[Inputs, ...]) -> dict[str, Tensor]:
        with tf.GradientTape() as tape:
            loss, logs = self._measure(data, training=True)
        hinges.descend(self.optimizer, tape, loss, self.trainable_variables)
        return logs

    def test_step(self, data: tuple[Inputs, ...]) -> dict[str, Tensor]:
        return self._measure(data, training=False)[1]

    def _measure(
        self, data: tuple[Inputs, ...], training: bool
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Returns the loss of a batch, and the metrics so far."""
        inputs, given, weights = keras.utils.unpack_x_y_sample_weight(data)
        logits = self(inputs, training=training)
        if logits.nominal.dtype != tf.float64:  # Half precision is far coarser than the tolerance.
            logits = Interval(*(tf.cast(end, tf.float32) for end in logits))
        dtype, labels = logits.nominal.dtype, _class_numbers(given)
        nominal, upper = confidence(logits.nominal, labels), upper_confidence(logits, labels)

        if training:
            grown = hinges.progress(self.optimizer, self.phase_in_steps, self.warmup_steps)
            grown = tf.cast(grown, dtype)
            seen = upper_confidence(hinges.shrink(logits, logits.nominal, grown), labels)
            costs = tf.sign(grown) * hinges.hinge(seen, nominal, self.hinge, self.margin)
        else:
            costs = hinges.hinge(upper, nominal, self.hinge, self.margin)
        each = 1.0 if weights is None else tf.cast(tf.reshape(weights, [-1]), dtype)
        # Keras divides its loss among the replicas, and so does `descend`.
        loss = self.compute_loss(inputs, given, logits.nominal, weights, training)
        loss = tf.cast(loss, dtype) * tf.distribute.get_strategy().num_replicas_in_sync
        if self.hinge_weight:
            loss += self.hinge_weight * tf.reduce_mean(each * costs)

        correct = tf.equal(tf.argmax(logits.nominal, -1, labels.dtype), labels)
        # An infinite confidence would be above any bound, and is an overflow.
        below = tf.math.is_finite(nominal) & (upper - nominal < -self.tolerance)
        self._means["accuracy"].update_state(tf.cast(correct, dtype))
        self._means["verified_accuracy"].update_state(tf.cast(correct & below, dtype))
        self._means["hinge"].update_state(costs)
        mean_loss = next(metric for metric in self.metrics if metric.name == "loss")
        mean_loss.update_state(loss, sample_weight=tf.shape(labels)[0])
        return loss, self.compute_metrics(inputs, given, logits.nominal, weights)

    def get_config(self) -> dict[str, object]:
        own = {name: getattr(self, name) for name in ("name", "hinge", *_NUMBERS)}
        return {**own, "network": keras.saving.serialize_keras_object(self.network)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        settings = dict(config)
        network = keras.saving.deserialize_keras_object(settings.pop("network"))
        return cls(network.input, Interval(*network.output), **settings)


def upper_confidence(logits: Interval, target: Tensor) -> Tensor:
    """Bounds the confidence in `target` `[batch]` from above, given `[batch, classes]`."""
    own = tf.gather(logits.upper, target, batch_dims=1)
    return from_margins(own[:, None] - logits.lower, target)


def _class_numbers(labels: Tensor | None) -> Tensor:
    if labels is None or list(labels.shape[1:]) not in ([], [1]):
        received = None if labels is None else f"shape {labels.shape}"
        raise ValueError(f"IBPModel needs a class number for each example. Received: {received}.")
    return tf.cast(tf.reshape(labels, [-1]), tf.int32)


def _check_logits(outputs: Interval) -> None:
    if not isinstance(outputs, Interval):
        raise TypeError(
            "`outputs` must be an Interval of logits, from the layers in dam_ibp.layers. "
            f"Received: {outputs!r:.200}."
        )
    shape = outputs.nominal.shape
    if len(shape) != 2 or (shape[1] or 0) < 2:
        raise ValueError(
            f"`outputs` must be [batch, classes], with two classes or more. Received: {shape}."
        )


def _refuse_stock_layers(network: keras.Model) -> None:
    """Most would fail when first run. But one such as `Add` takes an interval for three inputs."""
    for operation in getattr(network, "operations", ()):
        if isinstance(operation, keras.Model):
            _refuse_stock_layers(operation)
        elif type(operation).__module__.startswith("keras."):
            calls = [
                (node.arguments.args, node.arguments.kwargs) for node in operation._inbound_nodes
            ]
            if any(map(_holds_interval, calls)):
                raise TypeError(
                    f'"{operation.name}" is a stock {type(operation).__name__}, which cannot carry '
                    "an Interval. Use a layer from dam_ibp.layers."
                )


def _holds_interval(value: object) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    nested = isinstance(value, tuple | list) and any(map(_holds_interval, value))
    return nested or isinstance(value, Interval)
