"""One resumable stretch of `model.fit` with one loss."""

import dataclasses
import functools
import logging
import math
from collections.abc import Callable, Mapping
from pathlib import Path

import tensorflow as tf

from dam_ibp.files.errors import InputError
from dam_ibp.models.trainable import Trainable, Weights
from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.training import callbacks
from dam_ibp.training.checkpoint import Checkpoint
from dam_ibp.training.monitor import Monitor
from dam_ibp.training.selection import out_of_patience
from dam_ibp.training.trainer import Trainer

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Stage:
    """A stage of a run.

    Attributes:
        config: its settings, with their lengths set.
        weights: where it starts, or None for the start of the run.
        directory: where its checkpoint and logs go.
        hparams: the settings that TensorBoard lists for it. With none, it has no row there.
        earlier_steps, earlier_seconds: what the stages before it took.
        is_last: whether it trains the run's method, and is no warm-up for it.
    """

    trainable: Trainable
    config: TrainingConfig
    weights: Weights | None
    directory: Path
    hparams: Mapping[str, object] = dataclasses.field(default_factory=dict)
    earlier_steps: int = 0
    earlier_seconds: float = 0.0
    is_last: bool = True

    def run(
        self, on_best: Callable[[Checkpoint], object] | None = None, until: int | None = None
    ) -> Checkpoint:
        """Trains from the directory's checkpoint to the end, or to the step `until`."""
        config, state = self.config, Checkpoint.load(self.directory)
        until = until or config.steps or 0
        if state.step >= until or out_of_patience(state, config):
            return state
        _warn_of_tf32()
        strategy = _strategy(config)
        with strategy.scope():
            trainer = Trainer(self.trainable, config)
            if state.step:
                for variable, value in zip(trainer.state(), state.variables, strict=True):
                    variable.assign(value)
            elif self.weights:
                trainer.network.set_weights(self.weights)

        replicas = strategy.num_replicas_in_sync
        batches = self.trainable.batches(config, state.step, replicas)
        if replicas > 1:
            # Each replica's batch has its own distinct words, so a batch cannot be cut up later.
            whole = batches
            batches = strategy.distribute_datasets_from_function(lambda context: whole)
        validate = self.trainable.validator(config)
        monitor = Monitor(config, self.directory, state, validate, self.earlier_steps, self.is_last)
        with monitor.writing(self.hparams):
            trainer.fit(
                batches,
                epochs=math.ceil((until - state.step) / config.validate_every),
                steps_per_epoch=math.ceil(config.validate_every / callbacks.STEPS_IN_CALL),
                shuffle=False,
                verbose=0,
                callbacks=[
                    callbacks.Counter(state, config, until),
                    callbacks.Selector(state, config, validate),
                    callbacks.Saver(state, self.directory, on_best),
                    monitor,
                ],
            )
        return state


def _warn_of_tf32() -> None:
    # The setting is the whole process's, so it is for the host program to change.
    experimental = tf.config.experimental
    if tf.config.get_visible_devices("GPU") and experimental.tensor_float_32_execution_enabled():
        _logger.warning(
            "TF32 is on, and its rounding is far above the tolerance of the hinge and of "
            "validation. Call tf.config.experimental.enable_tensor_float_32_execution(False)."
        )


def _strategy(config: TrainingConfig) -> tf.distribute.Strategy:
    if config.strategy == "default":
        return tf.distribute.get_strategy()
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if config.batch_size % len(devices):
        raise InputError(
            f"--batch_size={config.batch_size} does not divide among {len(devices)} devices."
        )
    return _mirrored(tuple(device.name for device in devices))


@functools.cache
def _mirrored(devices: tuple[str, ...]) -> tf.distribute.Strategy:
    """One for the process: a second would reuse the first's keys for tensors of other shapes."""
    return tf.distribute.MirroredStrategy(list(devices))
