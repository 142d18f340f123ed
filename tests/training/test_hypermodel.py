import socket

import keras_tuner
import numpy as np
import pytest

import dam_ibp
from dam_ibp.models import storage
from dam_ibp.training import cluster, stage
from dam_ibp.training.checkpoint import Checkpoint
from tests import toy
from tests.training import board

QUICK = {"embeddings": "random", "units": 8, "batch_size": 16, "method": "augmentation"}


def test_a_stock_tuner_searches_reloads_and_exports(task_file, tmp_path, eager):
    hypermodel = dam_ibp.HyperModel(
        tmp_path,
        lambda hp: {"margin": hp.Choice("m", [0.0, 5.0]), "loss_weight": 10.0},
        train_file=task_file,
        steps=8,
        warmup_steps=4,
        **QUICK,
    )
    objective = keras_tuner.Objective("val_nll", "min")
    tuner = keras_tuner.GridSearch(hypermodel, objective, directory=tmp_path / "tuner")
    tuner.search(verbose=0)
    trials = sorted((tmp_path / "trials").iterdir())
    names, listed = zip(*map(board.row, trials), strict=True)
    always = {"method": "augmentation", "dataset": "task.csv", "seed": 0, "loss_weight": 10}
    assert listed == tuple({"margin": margin, **always} for margin in (0, 5))
    assert [name.split()[0] for name in names] == [trial.name for trial in trials]
    assert list(tmp_path.rglob("warmup")) == [tmp_path / "warmup"]
    assert not board.row(tmp_path / "warmup")

    states = sorted(map(Checkpoint.load, trials), key=lambda state: state.history[0]["nll"])
    assert states[0].history != states[1].history
    np.testing.assert_equal(
        tuner.get_best_models()[0].network.get_weights(), states[0].best_weights
    )
    hypermodel.export(tuner.get_best_hyperparameters()[0])
    np.testing.assert_equal(storage.load(tmp_path).network.get_weights(), states[0].best_weights)


def test_what_a_trial_may_change(task_file, tmp_path, monkeypatch):
    ran = []
    monkeypatch.setattr(stage.Stage, "run", lambda own, until=None: ran.append(own) or Checkpoint())
    settings, hp = {"units": 4}, keras_tuner.HyperParameters()
    hypermodel = dam_ibp.HyperModel(tmp_path, lambda hp: settings, train_file=task_file, **QUICK)
    hypermodel.train(hp)
    trial = tmp_path / "trials" / "weight-0.3_phase-in-0_units-4"
    assert [each.directory for each in ran] == [trial / "warmup", trial]
    floats = [n for n, value in vars(ran[-1].config).items() if isinstance(value, float)]
    settings |= dict.fromkeys(floats, 0.123456)
    hypermodel.train(hp)
    settings["margin"] = 0.123457
    assert hypermodel.trial(hp).directory != ran[-1].directory and ran[-1].directory.is_dir()
    settings["embeddings"] = "other.txt"
    with pytest.raises(dam_ibp.InputError, match="embeddings is not a setting that can be tuned"):
        hypermodel.build(hp)


def test_each_execution_of_a_trial_has_its_own_seed(task_file, tmp_path, eager):
    settings = {**QUICK, "method": "standard", "steps": 1, "seed": 5}
    hypermodel = dam_ibp.HyperModel(
        tmp_path, lambda hp: {"units": hp.Choice("u", [2, 3])}, train_file=task_file, **settings
    )
    objective = keras_tuner.Objective("val_nll", "min")
    tuner = keras_tuner.GridSearch(
        hypermodel, objective, directory=tmp_path, executions_per_trial=2
    )
    tuner.search(verbose=0)
    for trial in tuner.oracle.trials.values():
        units = trial.hyperparameters["u"]
        runs = sorted(tmp_path.glob(f"trials/*units-{units}"))
        first, second = (Checkpoint.load(run).history[0]["nll"] for run in runs)
        assert "seed-6" in runs[0].name and first != second
        assert trial.score == pytest.approx((first + second) / 2)


def test_mirrored_trials_may_differ_in_shape(task_file, tmp_path):
    program = f"""
import keras_tuner, tensorflow as tf, dam_ibp
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
hypermodel = dam_ibp.HyperModel(
    "m", lambda hp: {{"units": hp.Choice("u", [2, 3])}}, train_file={str(task_file)!r},
    embeddings="random", steps=1, strategy="mirrored",
)
tuner = keras_tuner.GridSearch(hypermodel, "val_accuracy", max_consecutive_failed_trials=1)
tuner.search(verbose=0)
"""
    (script := tmp_path / "tune.py").write_text(program)
    done = toy.finish(toy.start(script, cwd=tmp_path, env={"PYTHONPATH": str(toy.ROOT)}))
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.glob("m/trials/*/checkpoint.npz"))) == 2


def test_a_worker_waits_for_as_long_as_the_chief_warms_up(monkeypatch):
    with socket.socket() as chief:
        chief.bind(("127.0.0.1", 0))
        monkeypatch.setenv("KERASTUNER_ORACLE_IP", "127.0.0.1")
        monkeypatch.setenv("KERASTUNER_ORACLE_PORT", str(chief.getsockname()[1]))
        pauses = []

        def pause(seconds):
            pauses.append(seconds)
            if len(pauses) == 50:
                chief.listen()

        monkeypatch.setattr(cluster.time, "sleep", pause)
        cluster.wait_for_chief()
    assert len(pauses) >= 50
