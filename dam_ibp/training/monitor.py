"""What a run shows while it trains: a progress bar, log lines and TensorBoard."""

import contextlib
import logging
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

import keras
import tensorflow as tf
import tqdm
from tensorboard.plugins.hparams import api as hparams_api

from dam_ibp.files.errors import error_at
from dam_ibp.models.trainable import Figures, Weights
from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.training.checkpoint import Checkpoint

_logger = logging.getLogger(__name__)

_SHORT_CURVE_POINTS = 4


@contextlib.contextmanager
def monitoring(
    config: TrainingConfig,
    directory: Path,
    state: Checkpoint,
    validate: Callable[[Weights], Figures],
    hparams: Collection[str] | None,
) -> Iterator["Monitor"]:
    """`hparams` names the settings that TensorBoard lists, and is None for all."""
    try:
        with contextlib.closing(Monitor(config, directory, state, validate)) as monitor:
            monitor.list_settings(config.settings() if hparams is None else hparams)
            yield monitor
    except tf.errors.OpError as error:
        # TensorFlow reports a full disk in errors of its own.
        if "tfevents" not in error.message:
            raise
        raise error_at(directory / "logs", None, "cannot be written. Is the disk full?") from error


def describe(figures: Mapping[str, float]) -> str:
    """
    >>> describe({"accuracy": 0.75, "verified_accuracy": 0.3})
    'accuracy 75.0%, verified accuracy 30.0%'
    """
    return ", ".join(f"{name.replace('_', ' ')} {value:.1%}" for name, value in figures.items())


class Monitor(keras.callbacks.Callback):
    """Reports what the other callbacks have put in `state`, so it comes after them.

    It validates too, without a say in the choice of weights: before the first step, and along a
    stage that is too short to have a curve otherwise.
    """

    def __init__(
        self,
        config: TrainingConfig,
        directory: Path,
        state: Checkpoint,
        validate: Callable[[Weights], Figures],
    ) -> None:
        super().__init__()
        self._config, self._directory = config, directory
        self._state, self._validate = state, validate
        self._writer = tf.summary.create_file_writer(str(directory / "logs"))
        self._steps = steps = config.steps or 0
        # The bar follows the logger: a library user who asked for no log sees none.
        shown = _logger.isEnabledFor(logging.INFO) and sys.stderr.isatty()
        self._bar = tqdm.tqdm(
            desc=config.title, total=steps, initial=state.step, unit="step", disable=not shown
        )
        self._glances: set[int] = set()
        if steps <= 2 * config.validate_every:
            points = (steps * part // _SHORT_CURVE_POINTS for part in range(_SHORT_CURVE_POINTS))
            self._glances = {step for step in points if step % config.validate_every}

    def list_settings(self, names: Collection[str]) -> None:
        settings = {name: getattr(self._config, name) for name in names}
        if settings := {name: value for name, value in settings.items() if value is not None}:
            with self._writer.as_default():
                hparams_api.hparams(settings, trial_id=str(self._directory.resolve()))

    def on_train_begin(self, logs: object = None) -> None:
        if not self._state.step:
            history = self._state.history
            figures = history[0] if history else self._validate(self.model.network.get_weights())
            self._plot({}, figures)
            self._say(self._validation(figures))

    def on_train_batch_end(self, batch: int, logs: Figures) -> None:
        self._bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)
        self._bar.update()
        if self._state.step in self._glances:
            self._plot(logs, self._validate(self.model.network.get_weights()))

    def on_epoch_end(self, epoch: int, logs: Figures) -> None:
        figures = self._state.history[-1]
        self._plot(logs, figures)
        examples = (self._steps - self._state.step) * self._config.batch_size
        left = self._bar.format_interval(examples / logs["pairs_per_second"])
        self._say(f"loss {logs['loss']:.3f}; {self._validation(figures)}; {left} left")

    def close(self) -> None:
        self._bar.close()
        self._writer.close()

    def _plot(self, training: Figures, validation: Figures) -> None:
        rate, progress = self.model.optimizer.learning_rate, self.model.progress()
        training = {**training, "learning_rate": float(rate), "phase_in": float(progress)}
        with self._writer.as_default(self._state.step):
            for group, figures in (("train", training), ("validation", validation)):
                for name in sorted(figures.keys() - {"step"}):
                    tf.summary.scalar(f"{group}/{name}", figures[name])
        self._writer.flush()

    def _validation(self, figures: Figures) -> str:
        shown = {name: figures[name] for name in self._config.shown_figures}
        return f"validation {describe(shown)}"

    def _say(self, news: str) -> None:
        with self._bar.external_write_mode(sys.stderr):
            place = f"step {self._state.step:,} of {self._steps:,}"
            _logger.info(f"{self._config.title} {place}: {news}")
