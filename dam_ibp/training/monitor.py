"""What a run shows while it trains: a progress bar, log lines and TensorBoard."""

import contextlib
import hashlib
import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import keras
import tensorflow as tf
from tensorboard.plugins.hparams import api as hparams_api

from dam_ibp.evaluation.progress import bar
from dam_ibp.files.errors import error_at
from dam_ibp.models.trainable import Figures, Weights
from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.training import selection
from dam_ibp.training.callbacks import DivergenceError
from dam_ibp.training.checkpoint import Checkpoint

_logger = logging.getLogger(__name__)

_SHORT_CURVE_POINTS = 4


def describe(figures: Mapping[str, float]) -> str:
    """
    >>> describe({"accuracy": 0.75, "verified_accuracy": 0.3})
    'accuracy 75.0%, verified accuracy 30.0%'
    """
    return ", ".join(f"{name.replace('_', ' ')} {value:.1%}" for name, value in figures.items())


class Monitor(keras.callbacks.Callback):
    """Reports what the other callbacks have put in `state`, so it comes after them.

    It validates too, without a say in the choice of weights: before the first step, and along a
    stage that is too short to have a curve otherwise. TensorBoard's steps count on from
    `earlier_steps`, so that a run's stages share one axis.
    """

    def __init__(
        self,
        config: TrainingConfig,
        directory: Path,
        state: Checkpoint,
        validate: Callable[[Weights], Figures],
        earlier_steps: int,
        is_last: bool,
    ) -> None:
        super().__init__()
        self._config, self._directory = config, directory
        self._state, self._validate = state, validate
        self._earlier_steps = earlier_steps
        self._is_warmup = not (is_last or config.phase_in_steps)
        self._steps = steps = config.steps or 0
        self._bar = bar(steps, "step", state.step, desc=config.title, leave=True)
        self._glances: list[int] = []
        if steps <= 2 * config.validate_every:
            points = (steps * part // _SHORT_CURVE_POINTS for part in range(_SHORT_CURVE_POINTS))
            self._glances = [step for step in points if step % config.validate_every]

    @contextlib.contextmanager
    def writing(self, hparams: Mapping[str, object]) -> Iterator[None]:
        """Opens the logs for the length of a stage. `hparams` is its row in TensorBoard."""
        logs = self._directory / "logs"
        try:
            self._writer = tf.summary.create_file_writer(str(logs))
            with self._bar, contextlib.closing(self._writer):
                self._list_settings(hparams)
                try:
                    yield
                except DivergenceError:
                    self._write("kept", {"objective": selection.DIVERGED})
                    raise
        except tf.errors.OpError as error:
            # TensorFlow reports a full disk in errors of its own.
            if "tfevents" not in error.message:
                raise
            raise error_at(logs, None, "cannot be written. Is the disk full?") from error

    def on_train_begin(self, logs: object = None) -> None:
        if not self._state.step:
            history = self._state.history
            figures = history[0] if history else self._validate(self.model.network.get_weights())
            self._plot({}, figures)
            self._say(self._validation(figures))

    def on_train_batch_end(self, batch: int, logs: Figures) -> None:
        self._bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)
        step, taken = self._state.step, self.model.steps_in_call
        self._bar.update(taken)
        is_validated = self.model.stop_training or not step % self._config.validate_every
        if not is_validated and any(step - taken < glance <= step for glance in self._glances):
            self._plot(logs, self._validate(self.model.network.get_weights()))

    def on_epoch_end(self, epoch: int, logs: Figures) -> None:
        figures, best = self._state.history[-1], self._state.history[self._state.best]
        self._plot(logs, figures)
        # HParams shows each tag's last value, and by default only the first few tags by name.
        kept = {name: best[name] for name in self._config.shown_figures}
        self._write("kept", {**kept, "objective": selection.objective(best, self._config)})
        examples = (self._steps - self._state.step) * self._config.batch_size
        left = self._bar.format_interval(examples / logs["pairs_per_second"])
        self._say(f"loss {logs['loss']:.3f}; {self._validation(figures)}; {left} left")

    def _list_settings(self, hparams: Mapping[str, object]) -> None:
        if settings := {name: value for name, value in hparams.items() if value is not None}:
            # HParams would merge two runs of one name.
            path = self._directory.resolve()
            name = f"{path.name} #{hashlib.sha256(bytes(path)).hexdigest()[:6]}"
            with self._writer.as_default():
                hparams_api.hparams(settings, trial_id=name)

    def _plot(self, training: Figures, validation: Figures) -> None:
        progress = 0.0 if self._is_warmup else float(self.model.progress())
        rate = float(self.model.optimizer.learning_rate)
        schedule = {"learning_rate": rate, "phase_in": progress}
        self._write("train", training | schedule)
        self._write("validation", validation)

    def _write(self, group: str, figures: Figures) -> None:
        with self._writer.as_default(self._earlier_steps + self._state.step):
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
