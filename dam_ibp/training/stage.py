"""One resumable stretch of `model.fit` with one objective."""

import dataclasses
import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from dam_ibp.files.errors import InputError
from dam_ibp.models.dam.batching import training_dataset
from dam_ibp.models.dam.network import Architecture, DecomposableAttention
from dam_ibp.training.checkpoint import Checkpoint
from dam_ibp.training.config import TrainingConfig
from dam_ibp.training.data import TrainingData
from dam_ibp.training.monitor import monitoring
from dam_ibp.training.objectives import OBJECTIVES
from dam_ibp.training.trainer import Trainer
from dam_ibp.training.validation import Validator


class DivergenceError(InputError):
    """The loss stopped being a number."""


@dataclasses.dataclass(frozen=True)
class Stage:
    """`config` has its lengths set. `weights` is where to start, or None for a new network."""

    config: TrainingConfig
    data: TrainingData
    architecture: Architecture
    weights: list[np.ndarray] | None
    directory: Path

    def finished(self, state: Checkpoint) -> bool:
        return state.step == self.config.steps or _out_of_patience(state, self.config)

    def run(
        self, on_best: Callable[[Checkpoint], object] | None = None, until: int | None = None
    ) -> Checkpoint:
        """Trains from the directory's checkpoint to the end, or to the step `until`."""
        config, state = self.config, Checkpoint.load(self.directory)
        until = until or config.steps or 0
        if state.step >= until or self.finished(state):
            return state
        if config.jit_compile and not OBJECTIVES[config.method].compiles:
            raise InputError(f"XLA cannot compile the beam search of --method={config.method}.")
        strategy = _strategy(config)
        with strategy.scope():
            trainer = Trainer(DecomposableAttention(self.architecture, config.seed), config)
            if state.step:
                for variable, value in zip(_variables(trainer), state.variables, strict=True):
                    variable.assign(value)
            elif self.weights:
                trainer.network.set_weights(self.weights)

        replicas = strategy.num_replicas_in_sync
        batches = training_dataset(
            self.data.train, config.batch_size, config.seed, state.step, replicas
        )
        if replicas > 1:
            # Each replica's batch has its own distinct words, so a batch cannot be cut up later.
            whole = batches
            batches = strategy.distribute_datasets_from_function(lambda context: whole)
        with monitoring(config, self.directory, state.step) as monitor:
            trainer.fit(
                batches,
                epochs=math.ceil((until - state.step) / config.validate_every),
                steps_per_epoch=config.validate_every,
                shuffle=False,
                verbose=0,
                callbacks=[Judge(self, state, until, on_best), monitor],
            )
        return state


class Judge(keras.callbacks.Callback):
    """Validates, chooses the best weights, saves a checkpoint, and stops the run."""

    def __init__(
        self,
        stage: Stage,
        state: Checkpoint,
        until: int,
        on_best: Callable[[Checkpoint], object] | None,
    ) -> None:
        super().__init__()
        self._stage, self._state, self._until, self._on_best = stage, state, until, on_best
        self._validate = Validator(stage.architecture, stage.config, stage.data.validation)

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        self._started, self._first_step = time.perf_counter(), self._state.step

    def on_train_batch_end(self, batch: int, logs: Mapping[str, float]) -> None:
        self._state.step += 1
        self._check_finite(logs["loss"])
        self.model.stop_training = self._state.step >= self._until

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        config, state = self._stage.config, self._state
        pairs = (state.step - self._first_step) * config.batch_size
        logs["pairs_per_second"] = pairs / (time.perf_counter() - self._started)
        weights = self.model.network.get_weights()
        figures = self._validate(weights)
        self._check_finite(figures["nll"])
        logs |= {f"validation/{name}": value for name, value in figures.items()}
        logs |= {"step": state.step, "phase_in": float(self.model.progress())}
        logs["learning_rate"] = float(self.model.optimizer.learning_rate)

        state.history.append({"step": state.step, **figures})
        best = state.history[state.best]
        # Weights from within the phase-in stand only until later ones come.
        provisional = not state.best_weights or best["step"] < (config.phase_in_steps or 0)
        improved = provisional or merit(figures, config) > merit(best, config)
        if improved:
            state.best, state.best_weights = len(state.history) - 1, weights
        state.variables = [variable.numpy() for variable in _variables(self.model)]
        state.seconds += time.perf_counter() - self._started
        state.save(self._stage.directory)
        if improved and self._on_best:
            self._on_best(state)
        self.model.stop_training |= _out_of_patience(state, config)

    def _check_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise DivergenceError(
                f"the loss diverged at step {self._state.step}. Any model saved before it is "
                "unchanged. Lower --learning_rate or --loss_weight."
            )


def merit(figures: Mapping[str, float], config: TrainingConfig) -> tuple[float, float]:
    """Ranks validations: by `select_by`, then by accuracy. All below the floor come last."""
    accuracy = figures["accuracy"]
    return figures[config.select_by] if accuracy >= config.min_accuracy else accuracy - 1, accuracy


def _out_of_patience(state: Checkpoint, config: TrainingConfig) -> bool:
    return config.patience is not None and len(state.history) - state.best > config.patience


def _variables(trainer: Trainer) -> list[keras.Variable]:
    """The weights, the random state and the optimizer's."""
    return [*trainer.network.variables, trainer.seed_generator.state, *trainer.optimizer.variables]


def _strategy(config: TrainingConfig) -> tf.distribute.Strategy:
    if config.strategy == "default":
        return tf.distribute.get_strategy()
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if config.batch_size % len(devices):
        raise InputError(
            f"--batch_size={config.batch_size} does not divide among {len(devices)} devices."
        )
    return tf.distribute.MirroredStrategy([device.name for device in devices])
