"""What a run shows while it trains: a progress bar, log lines and TensorBoard."""

import contextlib
import dataclasses
import logging
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import keras
import tensorflow as tf
import tqdm
from tensorboard.plugins.hparams import api as hparams

from dam_ibp.files.errors import error_at
from dam_ibp.training.config import TrainingConfig

_logger = logging.getLogger(__name__)


@contextlib.contextmanager
def monitoring(config: TrainingConfig, directory: Path, step: int) -> Iterator["Monitor"]:
    try:
        with contextlib.closing(Monitor(config, directory, step)) as monitor:
            yield monitor
    except tf.errors.OpError as error:
        # TensorFlow reports a full disk in errors of its own.
        if "tfevents" not in error.message:
            raise
        raise error_at(directory / "logs", None, "cannot be written. Is the disk full?") from error


class Monitor(keras.callbacks.Callback):
    """Reports the figures that `Judge` has put in the logs, so it comes after it."""

    def __init__(self, config: TrainingConfig, directory: Path, step: int) -> None:
        super().__init__()
        self._writer = tf.summary.create_file_writer(str(directory / "logs"))
        # The bar follows the logger: a library user who asked for no log sees none.
        shown = _logger.isEnabledFor(logging.INFO) and sys.stderr.isatty()
        self._bar = tqdm.tqdm(
            desc=config.method, total=config.steps, initial=step, unit="step", disable=not shown
        )
        self._config = config
        settings = {k: v for k, v in dataclasses.asdict(config).items() if v is not None}
        with self._writer.as_default():
            hparams.hparams(settings, trial_id=str(directory.resolve()))

    def on_train_batch_end(self, batch: int, logs: Mapping[str, float]) -> None:
        self._bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)
        self._bar.update()

    def on_epoch_end(self, epoch: int, logs: Mapping[str, float]) -> None:
        step, steps = int(logs["step"]), self._config.steps or 0
        with self._writer.as_default(step):
            for name in sorted(logs.keys() - {"step"}):
                group = "" if name.startswith("validation/") else "train/"
                tf.summary.scalar(group + name, logs[name])
        self._writer.flush()
        shares = [
            f"{name.removeprefix('validation/').replace('_', ' ')} {value:.1%}"
            for name, value in logs.items()
            if name.startswith("validation/") and name.endswith("accuracy")
        ]
        left = (steps - step) * self._config.batch_size / logs["pairs_per_second"]
        with self._bar.external_write_mode(sys.stderr):
            _logger.info(
                f"{self._config.method} step {step:,} of {steps:,}: loss {logs['loss']:.3f}; "
                f"validation {', '.join(shares)}; {self._bar.format_interval(left)} left"
            )

    def close(self) -> None:
        self._bar.close()
        self._writer.close()
