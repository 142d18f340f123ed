"""The decomposable attention model, as the training loop sees it."""

from collections.abc import Iterable, Mapping
from pathlib import Path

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
from dam_ibp.models.dam.training.objectives import Objective
from dam_ibp.models.dam.training.validation import Validator
from dam_ibp.models.trainable import Figures, StepState, Trainable, TrainingData, Weights


class DamTrainable(Trainable[DamConfig]):
    vectors: WordVectors
    loss_figures = ("loss", "nll", "penalty", "accuracy", "bound_width")

    def __init__(self, config: DamConfig) -> None:
        initial = storage.load(config.init_from) if config.init_from else None
        if not isinstance(initial, DamClassifier | None):
            raise error_at(str(config.init_from), None, "is not a decomposable attention model.")
        self._initial, self._max_tokens = initial, config.max_tokens
        start = initial.fingerprint() if initial else None
        self.origin = {"init_from": start, **methods.origin(config)}
        if initial:
            self.vectors = initial.vectors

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

    def loss(
        self, network: DecomposableAttention, config: DamConfig, state: StepState
    ) -> Objective:
        return objective(network, config, state, self.train.vocabulary)

    def validator(self, config: DamConfig) -> Validator:
        return Validator(self._architecture(config), config, self.validation)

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
) -> Objective:
    """The objective of `config.method`, with its constraints put on the network."""
    made = methods.objective_class(config)(network, config, state, vocabulary or {})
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
