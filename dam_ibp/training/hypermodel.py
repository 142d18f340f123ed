"""Training as a Keras Tuner `HyperModel`."""

import dataclasses
import hashlib
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias
from urllib.parse import quote

import keras
import keras_tuner

from dam_ibp.files import atomic
from dam_ibp.files.errors import InputError
from dam_ibp.models.trainable import Figures
from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.training.checkpoint import Checkpoint
from dam_ibp.training.config import HYPERBAND_FACTOR, check_phase_in, split_settings
from dam_ibp.training.data import read_data
from dam_ibp.training.directory import settle
from dam_ibp.training.run import Run, Trained, open_run
from dam_ibp.training.trainer import Trainer

# Declares the hyperparameters, and returns the settings that they stand for.
Space: TypeAlias = Callable[[keras_tuner.HyperParameters], Mapping[str, object]]

_logger = logging.getLogger(__name__)

_ALWAYS_NAMED = ("loss_weight", "phase_in_steps")
_MAX_FILE_NAME = 255


@dataclasses.dataclass(frozen=True)
class Trial:
    """Its settings name its directory, so a promoted or repeated trial goes on where it stopped.

    Attributes:
        config: the run's settings, with the tuned ones in place.
        last: those of its last stage.
        tuned: the names of the tuned ones.
    """

    config: TrainingConfig
    last: TrainingConfig
    tuned: tuple[str, ...]
    directory: Path


class RunHyperModel(keras_tuner.HyperModel):
    """Tunes the settings of an open run, for any kind of model."""

    def __init__(self, run: Run, space: Space) -> None:
        super().__init__()
        self._run, self._space = run, space
        self._fitted: keras_tuner.HyperParameters | None = None
        self._execution = 0

    def build(self, hp: keras_tuner.HyperParameters) -> Trainer:
        """Returns the compiled model of a trial. Its `network` has the run's first weights."""
        return Trainer(self._run.trainable, self.trial(hp).last)

    def fit(
        self,
        hp: keras_tuner.HyperParameters,
        model: Trainer,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        **unused: object,
    ) -> Figures:
        """Trains a trial, and gives `model` its best weights. Returns their `val_` figures.

        The settings decide how long it trains, and `epochs` does not. `callbacks` hear of the
        trial once, as of one epoch that ends on the best weights. Each further call in a row with
        the same `hp`, as `executions_per_trial` makes them, takes the next seed.
        """
        self._execution = self._execution + 1 if hp is self._fitted else 0
        self._fitted = hp
        state = self.train(hp, self._execution)
        model.network.set_weights(state.best_weights)
        best = state.history[state.best]
        figures = {f"val_{name}": value for name, value in best.items() if name != "step"}
        listeners = keras.callbacks.CallbackList(callbacks, model=model)
        listeners.on_train_begin()
        listeners.on_epoch_begin(0)
        listeners.on_epoch_end(0, dict(figures))
        listeners.on_train_end(dict(figures))
        return figures

    def train(self, hp: keras_tuner.HyperParameters, execution: int = 0) -> Checkpoint:
        """Trains a trial as far as its tuner wants it, unless its checkpoint is there already."""
        trial, until = self.trial(hp, execution), self.last_step(hp)
        _logger.info(f"trial {trial.directory.name}, up to step {until:,}")
        with atomic.locked(trial.directory):
            stage = self._run.last_stage(trial.config, trial.directory, trial.tuned)
            return stage.run(until=until)

    def export(self, hp: keras_tuner.HyperParameters) -> Trained:
        """Finishes a trial with its first seed, and makes it the model of the run's directory."""
        trial = self.trial(hp)
        with atomic.locked(trial.directory):
            stage = self._run.last_stage(trial.config, trial.directory, trial.tuned)
            state = stage.run()
        return dataclasses.replace(self._run, config=trial.config).export(stage, state)

    def trial(self, hp: keras_tuner.HyperParameters, execution: int = 0) -> Trial:
        run = self._run
        values = {
            # A value comes back from a chief, or from the tuner's files, with other last digits.
            name: float(f"{value:.6g}") if isinstance(value, float) else value
            for name, value in self._space(hp).items()
        }
        if wrong := values.keys() - (run.config.settings().keys() - set(run.config.fixed)):
            raise InputError(f"{min(wrong)} is not a setting that can be tuned.")
        config = dataclasses.replace(run.config, **values)  # type: ignore[arg-type]
        if execution:
            values["seed"] = config.seed + execution
            config = dataclasses.replace(config, seed=config.seed + execution)
        check_phase_in(config, run.examples, "phase_in_steps")
        last = config.stages(run.examples)[""]
        parts = [f"weight-{last.loss_weight:g}", f"phase-in-{last.phase_in_steps}"]
        parts += [f"{name}-{values[name]}" for name in sorted(values.keys() - _ALWAYS_NAMED)]
        folder = quote("_".join(parts), safe="+")
        if len(folder) > _MAX_FILE_NAME:
            folder = f"{parts[0]}_{parts[1]}_{hashlib.sha256(folder.encode()).hexdigest()[:16]}"
        return Trial(config, last, tuple(values), run.directory / "trials" / folder)

    def last_step(self, hp: keras_tuner.HyperParameters) -> int:
        """Hyperband shares out only the steps after the phase-in, as none before verify."""
        last = self.trial(hp).last
        steps, phase_in = last.steps or 0, last.phase_in_steps or 0
        rounds_left = hp.values.get("tuner/bracket", 0) - hp.values.get("tuner/round", 0)
        return max(phase_in + round((steps - phase_in) / HYPERBAND_FACTOR**rounds_left), 1)


class HyperModel(RunHyperModel):
    """Tunes the training of the decomposable attention model, with any Keras Tuner tuner.

    Each trial has a checkpoint and TensorBoard logs under `model_dir/trials`, and trials share
    the warm-up where they can. The objectives are `val_accuracy`, `val_verified_accuracy`,
    `val_paper_verified_accuracy`, `val_nll` and, for the methods that attack,
    `val_single_deletion_accuracy`.

    Args:
        model_dir: where the trials go, and where `export` saves a model.
        space: takes `HyperParameters`, and returns the settings to tune, by their flags' names.
        **settings: the data and the other settings, by the names of the flags of `train.py`.
    """

    def __init__(self, model_dir: str | os.PathLike[str], space: Space, **settings: object) -> None:
        source, config = split_settings(settings)
        data, directory = read_data(source, any_length=config.any_length), Path(model_dir)
        config = settle(directory, config, data, settings)
        with open_run(data, config, directory, {"sweep": "keras_tuner"}) as run:
            super().__init__(run, space)
