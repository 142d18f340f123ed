"""A Keras model that trains its own bounds."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias, Unpack

import keras
import tensorflow as tf

from dam_ibp.layers import hinge as hinges
from dam_ibp.layers.confidence import confidence, from_margins
from dam_ibp.layers.enclosure import Enclosure, enclose, own_scope
from dam_ibp.layers.graph import Graph
from dam_ibp.layers.interval import Bounded, Interval, Tensor, full_size, nominal
from dam_ibp.layers.keras_internals import Directions
from dam_ibp.layers.options import LayerOptions
from dam_ibp.layers.rounding import run_words
from dam_ibp.layers.structure import Structure, UnsoundModelError
from dam_ibp.verify import rule

Inputs: TypeAlias = Tensor | Sequence[Tensor] | Mapping[str, Tensor]

_NUMBERS = ("hinge_weight", "warmup_steps", "phase_in_steps", "margin", "tolerance")
_DIRECTIONS = {"accuracy": "up", "verified_accuracy": "up", "hinge": "down"}


@keras.saving.register_keras_serializable("dam_ibp")
class IBPModel(keras.Model):
    """A classifier that learns to be provably less confident whenever words are deleted.

    `fit` minimises the compiled loss plus `hinge_weight` times a hinge on the upper bound of the
    gold label's confidence. `fit` and `evaluate` report `accuracy`, `verified_accuracy` and the
    `hinge`, beside any compiled metrics. Those and the loss see the nominal logits. Labels are
    class numbers. Calling the model, or `predict`, gives the `Interval` of logits.

    Only `evaluate` and validation allow for rounding. On training batches, `verified_accuracy` is
    an estimate from the box that the step has at hand, with its dropout.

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

    Raises:
        UnsoundModelError: the model mixes words before a Deletion layer, or goes round one.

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
        tolerance: float = rule.TOLERANCE,
        _stored: bool = False,
        **kwargs: Unpack[LayerOptions],
    ) -> None:
        if not isinstance(outputs, Interval):
            raise TypeError(f"`outputs` must be an Interval of logits. Received: {outputs!r:.200}.")
        if len(shape := outputs.nominal.shape) != 2 or (shape[1] or 0) < 2:
            raise ValueError(
                f"`outputs` must be [batch, classes], with two classes or more. Received: {shape}."
            )
        if hinge not in hinges.HINGES:
            raise ValueError(f"`hinge` must be one of {hinges.HINGES}. Received: {hinge!r}.")
        # Not a functional model itself: Keras would rebuild one with a list for its Interval.
        super().__init__(autocast=False, **kwargs)
        self.network = keras.Model(inputs, outputs)
        self.hinge_weight, self.hinge, self.margin = hinge_weight, hinge, margin
        self.warmup_steps, self.phase_in_steps = warmup_steps, phase_in_steps
        self.tolerance = tolerance
        for name in _NUMBERS:
            if not 0 <= (value := getattr(self, name)) < math.inf:
                raise ValueError(f"`{name}` must be finite, and 0 or more. Received: {value!r}.")
        self._structure: Structure | None = None
        try:
            self._structure = checked_structure(self, restore=_stored)
        except UnsoundModelError as error:
            if not _stored:
                raise
            message = f'"{self.name}" predicts, but has no bounds and verifies nothing. {error}'
            warnings.warn(message, stacklevel=2)
        self._means = {name: keras.metrics.Mean(name) for name in _DIRECTIONS}
        self.built = True

    def call(self, inputs: Inputs, training: bool = False) -> Interval:
        logits = full_size(self.network(inputs, training=training))
        if self._structure:
            return logits
        endless = tf.ones_like(logits.nominal) * math.inf
        return Interval(logits.nominal, -endless, endless)

    def compile(
        self,
        optimizer: str | keras.Optimizer = "rmsprop",
        loss: str | keras.Loss | None = None,
        loss_weights: Any = None,
        metrics: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        """As for any Keras model. Without a `loss`, it is the cross-entropy of the logits."""
        loss = loss or keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        if isinstance(metrics, list) and any(isinstance(each, Directions) for each in metrics):
            # Keras Tuner compiles again with all of `self.metrics`, to change the optimizer.
            metrics = keras.saving.deserialize_keras_object(self.get_compile_config()["metrics"])
        super().compile(optimizer, loss, loss_weights, metrics, *args, **kwargs)

    def compile_from_config(self, config: dict[str, object]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)

    def compute_loss(
        self,
        x: Inputs | None = None,
        y: Tensor | None = None,
        y_pred: Bounded | None = None,
        sample_weight: Tensor | None = None,
        training: bool = True,
    ) -> Tensor:
        """The compiled loss of the nominal logits, without the hinge."""
        return super().compute_loss(x, y, nominal(y_pred), sample_weight, training)

    def compute_metrics(
        self, x: Inputs, y: Tensor, y_pred: Bounded, sample_weight: Tensor | None = None
    ) -> dict[str, Tensor]:
        return super().compute_metrics(x, y, nominal(y_pred), sample_weight)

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
        labels, counted = self._labels(given)
        logits = self(inputs, training=training)
        if logits.nominal.dtype != tf.float64:  # Half precision is far coarser than the margin.
            logits = Interval(*(tf.cast(end, tf.float32) for end in logits))
        dtype = logits.nominal.dtype
        costs, verified = tf.zeros_like(labels, dtype), tf.zeros_like(counted)
        if self._structure:
            scope = own_scope(self._structure, inputs)
            boxes = Enclosure(Interval(*[logits.nominal] * 3), logits)
            if not training:  # It takes several times as long as the rest of a step.
                boxes = enclose(self._structure, run_words(self._structure, inputs), scope)
            vacuous = scope.deletions.vacuous
            verified = self._verified(boxes, labels, vacuous)
            costs = self._costs(logits, labels, vacuous, training)
        counted = tf.cast(counted, dtype)

        # Keras divides its loss among the replicas, and so does `descend`.
        loss = self.compute_loss(inputs, given, logits.nominal, weights, training)
        loss = tf.cast(tf.reduce_sum(loss), dtype)
        loss *= tf.distribute.get_strategy().num_replicas_in_sync
        if self.hinge_weight:
            each = 1.0 if weights is None else tf.cast(tf.reshape(weights, [-1]), dtype)
            total = tf.reduce_sum(each * counted * costs)
            # A replica's share of the last batch can be empty.
            loss += self.hinge_weight * tf.math.divide_no_nan(total, tf.reduce_sum(counted))

        correct = tf.equal(tf.argmax(logits.nominal, -1, labels.dtype), labels)
        figures = {"accuracy": correct, "verified_accuracy": correct & verified, "hinge": costs}
        for name, values in figures.items():
            self._means[name].update_state(tf.cast(values, dtype), counted)
        mean_loss = next(metric for metric in self.metrics if metric.name == "loss")
        mean_loss.update_state(loss, sample_weight=tf.shape(labels)[0])
        return loss, self.compute_metrics(inputs, given, logits.nominal, weights)

    def _labels(self, given: Tensor | None) -> tuple[Tensor, Tensor]:
        """The class numbers, and which rows count: not those that the loss ignores."""
        if given is None or list(given.shape[1:]) not in ([], [1]):
            received = None if given is None else f"shape {given.shape}"
            raise ValueError(
                f"IBPModel needs a class number for each example. Received: {received}."
            )
        labels = tf.cast(tf.reshape(given, [-1]), tf.int32)
        counted = (labels >= 0) & (labels < self.network.outputs[0].shape[1])
        for loss in keras.tree.flatten(self.loss):
            ignored = loss.get_config().get("ignore_class") if hasattr(loss, "get_config") else None
            if ignored is not None:
                counted &= tf.not_equal(labels, ignored)
        return tf.where(counted, labels, 0), counted

    def _verified(self, boxes: Enclosure, labels: Tensor, vacuous: Tensor) -> Tensor:
        """Marks the examples whose confidence in their label falls with every deletion."""
        text, reductions = boxes
        lowest = upper_confidence(Interval(text.nominal, text.upper, text.lower), labels)
        threshold = rule.proof_threshold(lowest, self.tolerance)
        return rule.verified(upper_confidence(reductions, labels), threshold, vacuous)

    def _costs(self, logits: Interval, labels: Tensor, vacuous: Tensor, training: bool) -> Tensor:
        """Each example's hinge. In training, it sees the box as far as it is phased in."""
        dtype = logits.nominal.dtype
        grown = tf.ones([], dtype)
        if training:
            grown = hinges.progress(self.optimizer, self.phase_in_steps, self.warmup_steps)
            grown = tf.cast(grown, dtype)
            logits = hinges.shrink(logits, logits.nominal, grown)
        upper, own = upper_confidence(logits, labels), confidence(logits.nominal, labels)
        return tf.sign(grown) * hinges.ibp_loss(upper, own, vacuous, self.hinge, self.margin)

    @property
    def metrics(self) -> list[keras.Metric]:
        return [*super().metrics, Directions(self._means.values(), _DIRECTIONS)]

    @property
    def metrics_names(self) -> list[str]:
        return [metric.name for metric in super().metrics]

    def export(
        self,
        filepath: Any,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Any = None,
        **kwargs: Any,
    ) -> None:
        """As for any Keras model. The outputs are `nominal`, `lower` and `upper`."""
        specs = keras.tree.map_structure(
            lambda x: keras.InputSpec(x.dtype, (None, *x.shape[1:]), name=x.name),
            self.network.input,
        )
        super().export(filepath, format, verbose, input_signature or [specs], **kwargs)

    def get_config(self) -> dict[str, object]:
        own = {name: getattr(self, name) for name in ("name", "hinge", *_NUMBERS)}
        return {**own, "network": keras.saving.serialize_keras_object(self.network)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        settings = dict(config)
        network = keras.saving.deserialize_keras_object(settings.pop("network"))
        return cls(network.input, Interval(*network.output), _stored=True, **settings)


def checked_structure(model: IBPModel, restore: bool = False) -> Structure:
    """Checks a model as it is now, and raises `UnsoundModelError` if its boxes may not hold."""
    if type(model).call is not IBPModel.call or "call" in vars(model):
        raise UnsoundModelError(
            f"{type(model).__name__} has a `call` of its own, which cannot be checked. Put all of "
            "the model between its `inputs` and its `outputs`."
        )
    return Structure(Graph(model.network, restore))


def upper_confidence(logits: Interval, target: Tensor) -> Tensor:
    """Bounds the confidence in `target` `[batch]` from above, given `[batch, classes]`."""
    own = tf.gather(logits.upper, target, batch_dims=1)
    return from_margins(own[:, None] - logits.lower, target)
