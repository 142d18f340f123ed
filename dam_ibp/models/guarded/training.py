"""Trains the evidence on gold labels alone, and then fits a ceiling to the base model."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from dam_ibp.data.examples import Example
from dam_ibp.data.label_names import classes_of, listed
from dam_ibp.data.vectors import WordVectors
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.layers.deletions import count
from dam_ibp.layers.interval import Tensor
from dam_ibp.models import manifest, storage
from dam_ibp.models.dam.batching import EncodedPairs, batch_signature, training_dataset
from dam_ibp.models.external.answers import remembered_logits
from dam_ibp.models.external.scores import label_names
from dam_ibp.models.guarded import fitting, held_out
from dam_ibp.models.guarded.base import open_base
from dam_ibp.models.guarded.config import GuardConfig
from dam_ibp.models.guarded.evidence import Evidence, tokens_of
from dam_ibp.models.guarded.network import EvidenceArchitecture, EvidenceNetwork
from dam_ibp.models.guarded.storage import KIND, load_evidence, save
from dam_ibp.models.trainable import Figures, Loss, StepState, Trainable, TrainingData, Weights

BASE_LOGITS = "base_logits.npz"
_FIRST_CALL = 8

_logger = logging.getLogger(__name__)


class GuardTrainable(Trainable[GuardConfig]):
    vectors: WordVectors
    loss_figures = ("loss", "accuracy")

    def __init__(self, config: GuardConfig) -> None:
        self._config = config
        self._base, self._pin = open_base(str(config.model), config.probabilities)
        self._initial: Evidence | None = None
        if config.init_from:
            directory = storage.locate(config.init_from)
            if (record := manifest.read(directory))["kind"] != KIND:
                raise error_at(config.init_from, None, "is not a guarded model.")
            self._initial, self._initial_labels = load_evidence(directory, record)
            self.vectors = self._initial.vectors
        initial = self._initial.fingerprint() if self._initial else None
        self.origin = {"model": self._pin.sha256, "init_from": initial}

    def read(self, data: TrainingData, vectors: WordVectors) -> None:
        held_out.check_separate(data)
        base, self.vectors, self._inputs = self._base, vectors, data.inputs
        self._side = data.inputs.index(self._config.side) if data.inputs[1:] else 0
        self._held = [example for example in data.validation if not base.problem(example)]
        if not self._held:
            raise InputError(
                f"{base.name} can read no validation example: {base.problem(data.validation[0])}"
            )
        if left_out := len(data.validation) - len(self._held):
            _logger.warning(
                f"left out {left_out:,} validation examples that {base.name} cannot read whole"
            )

        # One call now shows a broken function before the training, and settles its labels.
        base.labels = base.labels or label_names(data.identity.get("labels") or None)  # type: ignore[arg-type]
        base.logits([each.texts for each in self._held[:_FIRST_CALL]])
        if base.independent:
            cause = "has independent labels, and a guard needs one class of two or more."
            raise error_at(base.name, None, cause)
        columns = dict(zip(data.labels, _places(data.labels, base.labels, base.name), strict=True))

        def encoded(examples: Iterable[Example], max_words: int | None) -> EncodedPairs:
            rows = (
                (*tokens_of(e.texts, vectors.cased, self._side, max_words), columns[str(e.label)])
                for e in examples
            )
            return EncodedPairs(rows, vectors)

        self._train = encoded(data.train, self._config.max_tokens)
        self._validation = encoded(self._held, None)
        if self._initial:
            guarded = self._initial.inputs[self._initial.side]
            if guarded != data.inputs[self._side]:
                cause = f"guards a {guarded}, and this run a {data.inputs[self._side]}."
                raise error_at(str(self._config.init_from), None, cause)
        # The loss is centred on a typical length, which spares the biases a long way.
        self._usual_words = float(np.median(self._train.lengths[:, 0]))

    def prepare(self, directory: Path) -> None:
        path, reuse = directory / BASE_LOGITS, self._config.reuse_answers
        self._logits = remembered_logits(self._base, self._held, path, reuse)
        self._usable = held_out.usable(
            self._logits, self._validation.labels, self._base.name, self._config.min_error_share
        )

    def network(self, config: GuardConfig) -> EvidenceNetwork:
        units = self._initial.sizes["units"] if self._initial else config.units
        shape = self.vectors.size, len(self._base.labels), len(self._inputs) == 2, units
        network = EvidenceNetwork(EvidenceArchitecture(*shape, config.dropout), config.seed)
        if self._initial:
            start = self._initial.network
            order = _places(self._base.labels, self._initial_labels, str(config.init_from))
            for new, old in zip(network.layers, start.layers, strict=True):
                weights = old.get_weights()
                new.set_weights(_for_classes(weights, order) if old is start.classify else weights)
        return network

    def batches(self, config: GuardConfig, first_step: int, replicas: int) -> tf.data.Dataset:
        return training_dataset(
            self._train, config.batch_size, config.seed, first_step, replicas, config.jit_compile
        )

    def loss(self, network: EvidenceNetwork, config: GuardConfig, state: StepState) -> Loss:
        def measure(batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
            losses, correct = self._judge(network, batch, training=True)
            return {"loss": tf.reduce_mean(losses), "accuracy": tf.reduce_mean(correct)}

        return measure

    def validator(self, config: GuardConfig) -> Callable[[Weights], Figures]:
        network, held = self.network(config), self._validation
        signature = [batch_signature(self.vectors.size)]
        judge = tf.function(lambda batch: self._judge(network, batch), signature, autograph=False)

        def validate(weights: Weights) -> Figures:
            network.set_weights(weights)
            losses, correct = np.hstack([judge(held.batch(group)) for group in held.groups()])
            return {"accuracy": float(correct.mean()), "nll": float(losses.mean())}

        return validate

    def _judge(
        self, network: EvidenceNetwork, batch: Mapping[str, Tensor], training: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Each example's loss, for each class against the rest, and whether the best is right."""
        evidence, label = network(batch, training=training), batch["label"]
        words = tf.cast(count(batch["premise"] > 0), evidence.dtype)[:, None]
        log_odds = evidence + self._config.rate * tf.math.log(words / self._usual_words)
        gold = tf.one_hot(label, evidence.shape[-1])
        losses = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(gold, log_odds), -1)
        return losses, tf.cast(tf.argmax(evidence, -1, label.dtype) == label, losses.dtype)

    def export(
        self, config: GuardConfig, weights: Weights, training: Mapping[str, object], directory: Path
    ) -> Figures:
        network = self.network(config)
        network.set_weights(weights)
        evidence = Evidence(network, self.vectors, self._inputs, self._side)
        found, words = evidence([each.texts for each in self._held])
        error = self._base.rounded(self._logits).error
        measured = (self._logits, found, words, self._validation.labels, error)
        sample = fitting.Sample(*(field[self._usable] for field in measured))
        ceiling = fitting.fit(
            sample, config.rate, config.proved_share, config.sharpness, config.short_share
        )
        figures = fitting.measure(ceiling, sample)
        record = {**training, "fit": {"examples": len(sample.gold), **figures}}
        max_words = held_out.max_words(self._held)
        save(evidence, self._base.labels, ceiling, self._pin, max_words, record, directory)
        return {name: figures[name] for name in ("accuracy", "proved", "certified_accuracy")}


def _places(labels: Sequence[str], classes: Sequence[str], owner: str) -> list[int]:
    """Which of a model's classes each label is."""
    found = [classes_of(label, classes) for label in labels]
    for label, matches in zip(labels, found, strict=True):
        if len(matches) != 1:
            raise InputError(
                f'the label "{label}" is not one of the classes of {owner}: {listed(classes)}. '
                "See --rename_labels, and for a function --labels."
            )
    return [classes.index(match) for [match] in found]


def _for_classes(weights: Weights, order: list[int]) -> Weights:
    """Reorders a last layer. Its context kernel has the gates' columns, and then the shifts'."""
    classes = weights[0].shape[-1]
    return [
        each.reshape(*each.shape[:-1], -1, classes)[..., order].reshape(*each.shape[:-1], -1)
        for each in weights
    ]
