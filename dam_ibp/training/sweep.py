"""The sweeps of `train.py`, over the loss weight and the length of the phase-in.

Keras Tuner's own state is never stored: it is not written atomically, and its grid does not survive
a kill. Each trial has a checkpoint instead. A resumed sweep asks a seeded oracle again from the
start, and the trials that are done answer at once.
"""

import contextlib
import dataclasses
import logging
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import keras_tuner
from keras_tuner.engine.trial import Trial, TrialStatus

from dam_ibp.files.versioned import Format
from dam_ibp.models.trainable import TrainingData
from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.training import cluster
from dam_ibp.training.callbacks import DivergenceError
from dam_ibp.training.checkpoint import Checkpoint
from dam_ibp.training.config import HYPERBAND_FACTOR, SweepConfig
from dam_ibp.training.hypermodel import RunHyperModel
from dam_ibp.training.run import Run, Trained, open_run
from dam_ibp.training.selection import DIVERGED, finished, merit, objective

FORMAT = Format("dam-ibp sweep", 1)

_logger = logging.getLogger(__name__)


def run_sweep(
    data: TrainingData, config: TrainingConfig, sweep: SweepConfig, directory: Path
) -> Trained | None:
    """Runs the trials, and makes the best one the directory's model. A worker returns None."""
    sweep.check(config, len(data.train))
    name = cluster.own_name()
    worker = name is not None and not cluster.is_chief(name)
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        tuner = _Tuner(_oracle(config, sweep), directory=scratch)
        if worker:
            stack.enter_context(cluster.alive(directory, str(name)))
            _logger.info("waiting for the chief")
            cluster.wait_for_chief()
        more = dataclasses.asdict(sweep)
        run = stack.enter_context(open_run(data, config, directory, more, joins=worker))
        run.last_stage(config, directory)
        tuner.hypermodel = RunHyperModel(run, lambda hp: _space(hp, sweep))
        try:
            if name and not worker:
                cluster.lead(tuner.oracle, lambda: tuner.search(verbose=0), tuner.act_as, directory)
            else:
                tuner.search(verbose=0)
        except keras_tuner.errors.FatalError as error:
            raise error.__cause__ or error from None
        return None if worker else _conclude(run, tuner.hypermodel, tuner.oracle.trials.values())


def _space(hp: keras_tuner.HyperParameters, sweep: SweepConfig) -> dict[str, object]:
    values, weights = {}, sorted(set(sweep.sweep_loss_weights))
    if lengths := sorted(set(sweep.sweep_phase_in_steps)):
        values["phase_in_steps"] = hp.Choice("phase_in_steps", lengths)
    if sweep.sweep == "grid":
        values["loss_weight"] = hp.Choice("loss_weight", weights)
    else:
        values["loss_weight"] = hp.Float("loss_weight", weights[0], weights[-1], sampling="log")
    return values


def _oracle(config: TrainingConfig, sweep: SweepConfig) -> keras_tuner.Oracle:
    _space(space := keras_tuner.HyperParameters(), sweep)
    shared = {
        "objective": keras_tuner.Objective("merit", "max"),
        "hyperparameters": space,
        "seed": config.seed + 1,  # 0 would mean a random one
    }
    if sweep.sweep == "grid":
        return keras_tuner.oracles.GridSearchOracle(**shared)
    epochs = HYPERBAND_FACTOR ** (sweep.hyperband_rounds - 1)
    return keras_tuner.oracles.HyperbandOracle(max_epochs=epochs, factor=HYPERBAND_FACTOR, **shared)


class _Tuner(keras_tuner.engine.base_tuner.BaseTuner):
    hypermodel: RunHyperModel

    def run_trial(self, trial: Trial, verbose: int = 0) -> float:
        hp = trial.hyperparameters
        own, until = self.hypermodel.trial(hp), self.hypermodel.last_step(hp)
        try:
            history = self.hypermodel.train(hp).history
        except DivergenceError as error:
            _logger.warning(f"trial {own.directory.name}: {error}")
            return DIVERGED
        except Exception as error:  # Keras Tuner would swallow it, and go on to the next trial
            raise keras_tuner.errors.FatalError from error
        # A resumed trial may be further on than this round, and must answer as it did then.
        counted = (h for h in history if (own.last.phase_in_steps or 0) <= h["step"] <= until)
        return max(objective(figures, own.last) for figures in counted)

    def pre_create_trial(self) -> None:
        time.sleep(0.05)  # an idle worker would otherwise ask the chief without pause

    def act_as(self, worker: str) -> None:
        """Runs the trial that a worker left, or else the next that the oracle has for it."""
        trial = self.oracle.create_trial(worker)
        if trial.status == TrialStatus.RUNNING:
            self.oracle.update_trial(trial.trial_id, {"merit": self.run_trial(trial)})
            trial.status = TrialStatus.COMPLETED
            self.oracle.end_trial(trial)


def _conclude(run: Run, hypermodel: RunHyperModel, trials: Iterable[Trial]) -> Trained:
    asked = {hypermodel.trial(t.hyperparameters).directory: t.hyperparameters for t in trials}
    rows, merits = {}, {}
    for directory, hp in sorted(asked.items()):
        config, state = hypermodel.trial(hp).last, Checkpoint.load(directory)
        rows[directory.name] = {
            "loss_weight": config.loss_weight,
            "phase_in_steps": config.phase_in_steps,
            "steps": state.step,
            "finished": finished(state, config),
            "seconds": round(state.seconds, 1),
            "validation": state.history[state.best] if state.history else None,
        }
        if finished(state, config):
            merits[directory] = merit(state.history[state.best], config)
    if not merits:
        raise DivergenceError("the loss diverged in every trial. Lower --sweep_loss_weights.")
    best = max(merits, key=merits.__getitem__)
    FORMAT.write(run.directory / "sweep.json", {"best": best.name, "trials": rows})
    trained = hypermodel.export(asked[best])
    if trained.figures["accuracy"] < run.config.min_accuracy:
        _logger.warning("no trial reached --min_accuracy, so the most accurate one is kept")
    return trained
