"""A training run, from its settings to a model directory."""

import contextlib
import dataclasses
import logging
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, cast

from dam_ibp.data.examples import noun
from dam_ibp.data.vectors import WordVectors
from dam_ibp.files import atomic
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.models.trainable import Figures, Trainable, TrainingData
from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.training import selection
from dam_ibp.training.checkpoint import Checkpoint
from dam_ibp.training.config import check, open_trainable
from dam_ibp.training.data import open_vectors
from dam_ibp.training.directory import FILENAME, begin, check_ours, has_progress, stored_vectors
from dam_ibp.training.stage import Stage

# A run of fewer steps is a try of the flags, and nobody expects a model of it.
_TRIAL_RUN_STEPS = 100
# TensorBoard lists these for every trial, to tell the rows of different sweeps apart.
_ALWAYS_LISTED = ("method", "seed")

_logger = logging.getLogger(__name__)


class CollapseError(InputError):
    """The best model of a run gives nearly every example one class."""


class Trained(NamedTuple):
    """The step whose weights were kept, and the shares that say how good the model is."""

    step: int
    figures: Figures


def train(data: TrainingData, config: TrainingConfig, directory: Path) -> Trained:
    """Trains a model into `directory`, or finishes the run there."""
    with open_run(data, config, directory) as run:
        stage = run.last_stage(config, directory)
        return run.export(stage, stage.run(on_best=lambda state: run.preview(stage, state)))


@dataclasses.dataclass(frozen=True)
class Run:
    """A trainable model that has read its data, and the directory that they have to themselves."""

    config: TrainingConfig
    directory: Path
    trainable: Trainable
    examples: int
    dataset: str

    def last_stage(
        self, config: TrainingConfig, directory: Path, listed: Collection[str] | None = None
    ) -> Stage:
        """Finishes the earlier stages of the run, or of a trial in it, and returns the last.

        A trial shares the run's stages for as long as its own are the same. `listed` names the
        settings that TensorBoard shows beside the method, data and seed, and is None for all.
        """
        *earlier, (_, last) = config.stages(self.examples).items()
        shared, weights, steps, seconds = self.config.stages(self.examples), None, 0, 0.0
        for folder, stage in earlier:
            if stage != shared.get(folder):
                shared = {}
            home = (self.directory if shared else directory) / folder
            state = Stage(self.trainable, stage, weights, home, {}, steps, is_last=False).run()
            weights = state.best_weights
            steps, seconds = steps + state.step, seconds + state.seconds
        names = [n for n in config.settings() if listed is None or n in (*listed, *_ALWAYS_LISTED)]
        hparams = {"dataset": self.dataset, **{name: getattr(config, name) for name in names}}
        return Stage(self.trainable, last, weights, directory, hparams, steps, seconds)

    def preview(self, stage: Stage, state: Checkpoint) -> None:
        record = self._record(stage, state)
        self.trainable.preview(stage.config, state.best_weights, record, self.directory)

    def export(self, stage: Stage, state: Checkpoint) -> Trained:
        """Makes the best weights of a stage the directory's model."""
        record, best = self._record(stage, state), state.history[state.best]
        more = self.trainable.export(stage.config, state.best_weights, record, self.directory)
        if selection.collapsed(best):
            self._report_collapse(stage.earlier_steps + state.step, best["accuracy"])
        if not best["step"]:
            _logger.warning("no step improved on the first weights, so they are kept")
        shown = {name: best[name] for name in stage.config.shown_figures if name in best}
        return Trained(int(best["step"]), shown | more)

    def _report_collapse(self, steps: int, accuracy: float) -> None:
        found = (
            f"{self.directory}: the model collapsed: it gives nearly every validation example the "
            f"same class, at an accuracy of {accuracy:.1%}."
        )
        if steps >= _TRIAL_RUN_STEPS:
            raise CollapseError(
                f"{found} Do not use it. Train in a new --model_dir with more --steps, a lower "
                "--loss_weight or a longer phase-in."
            )
        _logger.warning(f"{found} {steps} steps are too few to learn in.")

    def _record(self, stage: Stage, state: Checkpoint) -> dict[str, object]:
        return {
            "flags": dataclasses.asdict(self.config),
            "training_pairs": self.examples,
            "steps": state.step,
            "loss_weight": stage.config.loss_weight,
            "phase_in_steps": stage.config.phase_in_steps,
            "seconds": round(state.seconds, 1),
            "warmup_seconds": round(stage.earlier_seconds, 1),
            "validation": state.history[state.best],
        }


@contextlib.contextmanager
def open_run(
    data: TrainingData,
    config: TrainingConfig,
    directory: Path,
    more: Mapping[str, object] | None = None,
    joins: bool = False,
) -> Iterator[Run]:
    """Claims `directory` for these settings, `more` included, and has the model read the data.

    A sweep's worker `joins` the run of its chief, which holds the lock.
    """
    check(config, data)
    check_ours(directory, config)
    trainable = open_trainable(config)
    identity = {**data.identity, **(more or {}), **trainable.origin}
    with contextlib.nullcontext() if joins else atomic.locked(directory):
        vectors = stored_vectors(directory, config, identity) or trainable.vectors
        if goes_on := has_progress(directory):
            _logger.info(f"{directory}: going on from where this run stopped")
        elif joins and not (directory / FILENAME).exists():
            raise error_at(directory, None, "is not the chief's directory. Workers must share it.")
        if config.needs_vectors and not vectors:
            vectors = open_vectors(config.embeddings, data.encoding)
        trainable.read(data, cast(WordVectors, vectors))
        trainable.prepare(directory)
        _logger.info(
            f"{len(data.train):,} {noun(data.inputs)}s to train on, "
            f"{len(data.validation):,} to validate"
        )
        if not (goes_on or joins):
            begin(directory, config, identity, vectors)
        yield Run(config, directory, trainable, len(data.train), data.name)
