"""Keras Tuner sweeps over the loss weight and the length of the phase-in.

Keras Tuner's own state is never stored: it is not written atomically, and its grid does not survive
a kill. Each trial has a checkpoint instead. A resumed sweep asks a seeded oracle again from the
start, and the trials that are done answer at once.
"""

import dataclasses
import logging
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import keras_tuner

from dam_ibp.files import atomic
from dam_ibp.files.errors import InputError
from dam_ibp.files.versioned import Format
from dam_ibp.training.checkpoint import Checkpoint
from dam_ibp.training.config import DataConfig, SweepConfig, TrainingConfig
from dam_ibp.training.run import Run, open_run
from dam_ibp.training.stage import DivergenceError, Stage, merit

FORMAT = Format("dam-ibp sweep", 1)

_logger = logging.getLogger(__name__)

_FACTOR = 3
_DIVERGED = -2.0  # below any merit


def run_sweep(
    data: DataConfig, config: TrainingConfig, sweep: SweepConfig, directory: Path
) -> dict[str, Any] | None:
    """Runs the trials, and makes the best one the directory's model. A worker returns None."""
    if config.method == "standard":
        raise InputError("--method=standard has no loss weight to sweep.")
    if sweep.sweep == "hyperband" and not 0 < min(sweep.sweep_loss_weights) < max(
        sweep.sweep_loss_weights
    ):
        raise InputError("hyperband samples between two different, positive --sweep_loss_weights.")
    role = [
        os.environ.get(f"KERASTUNER_{name}") for name in ("ORACLE_IP", "ORACLE_PORT", "TUNER_ID")
    ]
    if role[0] and not all(role):
        raise InputError(
            "KERASTUNER_ORACLE_IP needs KERASTUNER_ORACLE_PORT and KERASTUNER_TUNER_ID."
        )
    worker = bool(role[0]) and "chief" not in str(role[2])

    with tempfile.TemporaryDirectory() as scratch:
        tuner = _Tuner(_oracle(config, sweep), directory=scratch)
        if worker:
            _logger.info("waiting for the chief")
            tuner.oracle.get_space()  # answered once the chief has done the warm-up
        with open_run(data, config, directory, joins=worker, **dataclasses.asdict(sweep)) as run:
            for length in sweep.sweep_phase_in_steps:
                dataclasses.replace(config, phase_in_steps=length).stages(len(run.data.train))
            base = run.warm_up()
            try:
                tuner.search(base, sweep, verbose=0)
            except keras_tuner.errors.FatalError as error:
                raise error.__cause__ or error from None
            return None if worker else _conclude(run, base, list(tuner.oracle.trials.values()))


def _oracle(config: TrainingConfig, sweep: SweepConfig) -> keras_tuner.Oracle:
    space, weights = keras_tuner.HyperParameters(), sorted(set(sweep.sweep_loss_weights))
    if sweep.sweep_phase_in_steps:
        space.Choice("phase_in_steps", sorted(set(sweep.sweep_phase_in_steps)))
    shared = {
        "objective": keras_tuner.Objective("merit", "max"),
        "hyperparameters": space,
        "seed": config.seed + 1,  # 0 would mean a random one
    }
    if sweep.sweep == "grid":
        space.Choice("loss_weight", weights)
        return keras_tuner.oracles.GridSearchOracle(**shared)
    space.Float("loss_weight", weights[0], weights[-1], sampling="log")
    return keras_tuner.oracles.HyperbandOracle(max_epochs=_epochs(sweep), factor=_FACTOR, **shared)


def _epochs(sweep: SweepConfig) -> int:
    return _FACTOR ** (sweep.hyperband_rounds - 1)


class _Tuner(keras_tuner.engine.base_tuner.BaseTuner):
    def run_trial(self, trial: Any, base: Stage, sweep: SweepConfig, verbose: int) -> float:
        stage = _stage(base, trial)
        steps, phase_in = stage.config.steps or 0, stage.config.phase_in_steps or 0
        # Hyperband shares out only the steps after the phase-in: until then, nothing is verified.
        share = trial.hyperparameters.values.get("tuner/epochs", _epochs(sweep)) / _epochs(sweep)
        until = max(phase_in + round(share * (steps - phase_in)), 1)
        _logger.info(f"trial {stage.directory.name}, up to step {until:,}")
        try:
            with atomic.locked(stage.directory):
                history = stage.run(until=until).history
        except DivergenceError as error:
            _logger.warning(f"trial {stage.directory.name}: {error}")
            return _DIVERGED
        except Exception as error:  # Keras Tuner would swallow it, and go on to the next trial
            raise keras_tuner.errors.FatalError from error
        first, second = max(
            merit(h, stage.config) for h in history if phase_in <= h["step"] <= until
        )
        return first + 1e-4 * second

    def pre_create_trial(self) -> None:
        time.sleep(0.05)  # an idle worker would otherwise ask the chief without pause


def _stage(base: Stage, trial: Any) -> Stage:
    """A trial's settings name its directory, so a promoted one goes on where it was cut."""
    values = trial.hyperparameters.values
    weight = float(f"{values['loss_weight']:.6g}")
    length = values.get("phase_in_steps", base.config.phase_in_steps)
    return dataclasses.replace(
        base,
        config=dataclasses.replace(base.config, loss_weight=weight, phase_in_steps=length),
        directory=base.directory / "trials" / f"weight-{weight:g}_phase-in-{length}",
    )


def _conclude(run: Run, base: Stage, trials: list[Any]) -> dict[str, Any]:
    stages = {stage.directory.name: stage for stage in (_stage(base, trial) for trial in trials)}
    rows: dict[str, dict[str, Any]] = {}
    for name, stage in sorted(stages.items()):
        state = Checkpoint.load(stage.directory)
        rows[name] = {
            "loss_weight": stage.config.loss_weight,
            "phase_in_steps": stage.config.phase_in_steps,
            "steps": state.step,
            "finished": stage.finished(state),
            "seconds": round(state.seconds, 1),
            "validation": state.history[state.best] if state.history else None,
        }
    finished = [name for name, row in rows.items() if row["finished"]]
    if not finished:
        raise DivergenceError("the loss diverged in every trial. Lower --sweep_loss_weights.")
    best = max(finished, key=lambda name: merit(rows[name]["validation"], run.config))
    if rows[best]["validation"]["accuracy"] < run.config.min_accuracy:
        _logger.warning("no trial reached --min_accuracy, so the most accurate one is kept")
    FORMAT.write(run.directory / "sweep.json", {"best": best, "trials": rows})
    return run.export(stages[best], Checkpoint.load(stages[best].directory))
