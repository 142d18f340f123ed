"""All that the training loop, its checkpoints and its sweeps know of a model."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.data.vectors import WordVectors
from dam_ibp.models.training_config import TrainingConfig

if TYPE_CHECKING:
    import keras
    import tensorflow as tf

Config = TypeVar("Config", bound=TrainingConfig)
Weights: TypeAlias = list[np.ndarray]
Figures: TypeAlias = dict[str, float]
# From a batch to the scalars that `Trainable.loss_figures` names.
Loss: TypeAlias = "Callable[[Mapping[str, tf.Tensor]], Mapping[str, tf.Tensor]]"


def variety(predictions: np.ndarray, labels: np.ndarray) -> float:
    """How often a model says other than its commonest class, over how often the labels do.

    >>> variety(np.array([1, 1, 1, 0]), np.array([0, 1, 1, 0]))
    0.5
    """
    said, true = (len(each) - np.bincount(each).max() for each in (predictions, labels))
    return float(said / true) if true else 1.0


class Taught(NamedTuple):
    """What a teacher adds to the training data."""

    targets: np.ndarray  # the probabilities to train towards, [examples, labels]
    edits: int  # how many of the examples, the last ones, were made from the others


class TrainingData(NamedTuple):
    """Labelled examples.

    Attributes:
        identity: all that a run must find unchanged in order to go on.
        encoding: that of the user's text files, if they named it.
        name: what TensorBoard calls the data: a corpus, or the training file.
    """

    train: Sequence[Example]
    validation: Sequence[Example]
    labels: tuple[str, ...]
    inputs: tuple[str, ...]
    identity: Mapping[str, object]
    encoding: str | None = None
    taught: Taught | None = None
    name: str = ""


class StepState(NamedTuple):
    """What changes from step to step, apart from the weights. A checkpoint restores both."""

    progress: Callable[[], tf.Tensor]  # of the phase-in, from 0 to 1
    seed: keras.random.SeedGenerator


class Trainable(abc.ABC, Generic[Config]):
    """A kind of model that can be trained. One is made for each run, from the run's config.

    `read` is called first. The other methods take the config of one stage or trial.

    Attributes:
        origin: hashes of the models that the run builds on, by the name of their flags. A run goes
            on only if they are unchanged, wherever the models now lie.
        vectors: the word vectors that those models dictate. If None, `--embeddings` decides.
        loss_figures: the keys of the loss's result. "loss" is minimised, and all are plotted.
    """

    origin: Mapping[str, str | None] = {}
    vectors: WordVectors | None = None
    loss_figures: tuple[str, ...] = ("loss",)

    @abc.abstractmethod
    def read(self, data: TrainingData, vectors: WordVectors) -> None:
        """Encodes the examples, and keeps them. `vectors` is None unless it `needs_vectors`."""

    def prepare(self, directory: Path) -> None:
        """May do work that the run keeps in `directory`, and refuse before any training."""
        return

    @abc.abstractmethod
    def network(self, config: Config) -> keras.Model:
        """A new, built network that takes a batch, with the weights that a run starts from."""

    def optimizer(self, config: Config, rate: object) -> keras.Optimizer:
        """A new optimizer, whose learning `rate` is a Keras schedule."""
        import keras

        return keras.optimizers.Adam(rate)

    @abc.abstractmethod
    def batches(self, config: Config, first_step: int, replicas: int) -> tf.data.Dataset:
        """Endless batches, `replicas` for each step, that depend on the seed and the step alone."""

    @abc.abstractmethod
    def loss(self, network: keras.Model, config: Config, state: StepState) -> Loss:
        """Returns the loss of a stage, and puts that stage's constraints on the network."""

    @abc.abstractmethod
    def validator(self, config: Config) -> Callable[[Weights], Figures]:
        """Measures weights: "accuracy", "nll", `config.select_by` and `config.shown_figures`.

        With "variety" too, a model that has collapsed to one class fails its run.
        """

    def preview(
        self, config: Config, weights: Weights, training: Mapping[str, object], directory: Path
    ) -> None:
        """May save the best weights so far as a model, so that a stopped run leaves one."""
        return

    @abc.abstractmethod
    def export(
        self, config: Config, weights: Weights, training: Mapping[str, object], directory: Path
    ) -> Figures:
        """Does any fitting that is left, and makes `directory` a model directory.

        `training` says how the weights came about, for the manifest. Returns any shares that the
        last line should show beside the validation figures.
        """
