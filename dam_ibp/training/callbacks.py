"""The callbacks that keep a stage's `Checkpoint`, in the order in which they must run.

A Keras epoch here is the stretch between two validations, and a Keras batch is several steps.
"""

import math
import time
from collections.abc import Callable
from pathlib import Path

import keras

from dam_ibp.files.errors import InputError
from dam_ibp.models.trainable import Figures, Weights
from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.training import selection
from dam_ibp.training.checkpoint import Checkpoint

# More would save little, and a call cannot be interrupted.
STEPS_IN_CALL = 10


class DivergenceError(InputError):
    """The loss stopped being a number."""


class Counter(keras.callbacks.Callback):
    """Counts steps and their rate, and stops at the step `until` or at a loss that is no number."""

    def __init__(self, state: Checkpoint, config: TrainingConfig, until: int) -> None:
        super().__init__()
        self._state, self._config, self._until = state, config, until

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        self._started, self._first_step = time.perf_counter(), self._state.step

    def on_train_batch_begin(self, batch: int, logs: object = None) -> None:
        end = min(self._first_step + self._config.validate_every, self._until)
        self.model.steps_in_call = min(STEPS_IN_CALL, end - self._state.step)

    def on_train_batch_end(self, batch: int, logs: Figures) -> None:
        self._state.step += self.model.steps_in_call
        _check_finite(logs["loss"], self._state)
        self.model.stop_training = self._state.step >= self._until

    def on_epoch_end(self, epoch: int, logs: Figures) -> None:
        examples = (self._state.step - self._first_step) * self._config.batch_size
        logs["pairs_per_second"] = examples / (time.perf_counter() - self._started)


class Selector(keras.callbacks.Callback):
    """Validates, keeps the best weights, and stops when the patience is spent."""

    def __init__(
        self, state: Checkpoint, config: TrainingConfig, validate: Callable[[Weights], Figures]
    ) -> None:
        super().__init__()
        self._state, self._config, self._validate = state, config, validate

    def on_train_begin(self, logs: object = None) -> None:
        if self._config.select_start and not self._state.step:
            self._judge()

    def on_epoch_end(self, epoch: int, logs: object = None) -> None:
        self._judge()
        self.model.stop_training |= selection.out_of_patience(self._state, self._config)

    def _judge(self) -> None:
        state, weights = self._state, self.model.network.get_weights()
        figures = self._validate(weights)
        _check_finite(figures["nll"], state)
        if selection.improves(figures, state, self._config):
            state.best, state.best_weights = len(state.history), weights
        state.history.append({"step": state.step, **figures})


class Saver(keras.callbacks.Callback):
    """Writes the checkpoint, and then calls `on_best` if it has new best weights."""

    def __init__(
        self, state: Checkpoint, directory: Path, on_best: Callable[[Checkpoint], object] | None
    ) -> None:
        super().__init__()
        self._state, self._directory, self._on_best = state, directory, on_best

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        self._started = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: object = None) -> None:
        state = self._state
        state.variables = [variable.numpy() for variable in self.model.state()]
        state.seconds += time.perf_counter() - self._started
        state.save(self._directory)
        if self._on_best and state.best == len(state.history) - 1:
            self._on_best(state)


def _check_finite(loss: float, state: Checkpoint) -> None:
    if not math.isfinite(loss):
        raise DivergenceError(
            f"the loss diverged by step {state.step}. Any model saved before it is "
            "unchanged. Lower --learning_rate or --loss_weight."
        )
