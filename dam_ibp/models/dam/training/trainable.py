"""The decomposable attention model, as the training loop sees it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from dam_ibp.data.examples import SINGLE, Example
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.data.vectors import WordVectors
from dam_ibp.files.errors import error_at
from dam_ibp.models import storage
from dam_ibp.models.dam.batching import EncodedPairs, training_dataset
from dam_ibp.models.dam.classifier import DamClassifier
from dam_ibp.models.dam.network import Architecture, DecomposableAttention
from dam_ibp.models.dam.storage import save
from dam_ibp.models.dam.training import methods
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.models.dam.training.no_evidence import NoEvidence
from dam_ibp.models.dam.training.objectives import Objective
from dam_ibp.models.dam.training.validation import Validator
from dam_ibp.models.trainable import Figures, Loss, StepState, Trainable, TrainingData, Weights

_PARIKH_DEVIATION = 0.01


class DamTrainable(Trainable[DamConfig]):
    vectors: WordVectors
    loss_figures: tuple[str, ...] = ("loss", "nll", "penalty", "accuracy", "bound_width")

    def __init__(self, config: DamConfig) -> None:
        initial = storage.load(config.init_from) if config.init_from else None
        if not isinstance(initial, DamClassifier | None):
            raise error_at(str(config.init_from), None, "is not a decomposable attention model.")
        self._initial, self._max_tokens = initial, config.max_tokens
        start = initial.fingerprint() if initial else None
        self.origin = {"init_from": start, **methods.origin(config)}
        if initial:
            self.vectors = initial.vectors
        if config.no_evidence_label:
            self.loss_figures = (*self.loss_figures, "no_evidence")

    def read(self, data: TrainingData, vectors: WordVectors) -> None:
        self.vectors, self._labels, self._inputs = vectors, data.labels, data.inputs
        self.train = encode(data.train, data.labels, vectors, self._max_tokens)
        self.validation = encode(data.validation, data.labels, vectors)
        if data.taught:
            self.train.targets, self.train.edits = data.taught

    def network(self, config: DamConfig) -> DecomposableAttention:
        network = DecomposableAttention(self._architecture(config), config.seed)
        if self._initial:
            _transfer(self._initial, network, self._labels)
            return network
        if config.first_weights == "parikh":
            _start_as_parikh(network, config.seed)
        for weights in network.weights:
            if weights.name == "kernel" and weights is not network.project.kernel:
                weights.assign(weights * config.init_scale)
        return network

    def batches(self, config: DamConfig, first_step: int, replicas: int) -> tf.data.Dataset:
        size, few_shapes = config.batch_size, config.jit_compile
        # The edits of single texts are phrases. A model that must be less sure of less text should
        # not be sure of them, so only standard training has them.
        left_out = self.train.edits if self._inputs == SINGLE and config.method != "standard" else 0
        return training_dataset(
            self.train, size, config.seed, first_step, replicas, few_shapes, True, left_out
        )

    def loss(self, network: DecomposableAttention, config: DamConfig, state: StepState) -> Loss:
        measure = objective(network, config, state, self.train.vocabulary, self._labels)
        # The vectors stay on the device, and a batch brings only the ids of its words.
        table = tf.Variable(self.train.vectors, trainable=False)
        return lambda batch: measure({**batch, "vectors": tf.gather(table, batch["ids"][1:] - 1)})

    def validator(self, config: DamConfig) -> Validator:
        no_evidence = NoEvidence.of(config, self._labels)
        return Validator(self._architecture(config), config, self.validation, no_evidence)

    def preview(
        self, config: DamConfig, weights: Weights, training: Mapping[str, object], directory: Path
    ) -> None:
        self.export(config, weights, training, directory)

    def export(
        self, config: DamConfig, weights: Weights, training: Mapping[str, object], directory: Path
    ) -> Figures:
        network = DecomposableAttention(self._architecture(config))
        network.set_weights(weights)
        model = DamClassifier(network, self.vectors, self._labels, dict(training), self._inputs)
        save(model, directory)
        return {}

    def _architecture(self, config: DamConfig) -> Architecture:
        units = self._initial.network.architecture.units if self._initial else config.units
        units = len(self._labels) if config.votes else units
        return Architecture(
            self.vectors.size, len(self._labels), units, config.dropout, config.late_dropout
        )


def objective(
    network: DecomposableAttention,
    config: DamConfig,
    state: StepState,
    vocabulary: Mapping[str, int] | None = None,
    labels: Sequence[str] = (),
) -> Objective:
    """The objective of `config.method`, with its constraints put on the network."""
    no_evidence = NoEvidence.of(config, labels)
    made = methods.objective_class(config)(network, config, state, vocabulary or {}, no_evidence)
    made.constrain()
    return made


def encode(
    examples: Iterable[Example],
    labels: tuple[str, ...],
    vectors: WordVectors,
    max_tokens: int | None = None,
) -> EncodedPairs:
    """A single text becomes the premise of a pair whose hypothesis is empty."""

    def row(example: Example) -> tuple[list[str], list[str], int]:
        first, *rest = (tokenize(text, vectors.cased)[:max_tokens] for text in example.texts)
        return first, rest[0] if rest else [], labels.index(str(example.label))

    return EncodedPairs(map(row, examples), vectors)


def _start_as_parikh(network: DecomposableAttention, seed: int) -> None:
    """The first weights of the replication of Parikh's model. Its boxes start narrow."""
    random = np.random.default_rng(seed)
    for weights in network.trainable_weights:
        deviation = 0.0 if weights.name.endswith("bias") else _PARIKH_DEVIATION
        weights.assign(random.normal(0, deviation, weights.shape))


def _transfer(
    initial: DamClassifier, network: DecomposableAttention, labels: tuple[str, ...]
) -> None:
    """Copies the initial model's weights. Labels that it does not know keep a new last layer."""
    last = network.classify.get_weights()
    if set(labels) <= set(initial.labels):
        columns = [initial.labels.index(label) for label in labels]
        last = [weights[..., columns] for weights in initial.network.classify.get_weights()]
    for new, old in zip(network.weights, initial.network.weights, strict=True):
        if new.shape == old.shape:
            new.assign(old)
    network.classify.set_weights(last)
