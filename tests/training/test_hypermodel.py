import keras_tuner
import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

import dam_ibp
from dam_ibp.models import storage
from dam_ibp.training.checkpoint import Checkpoint

QUICK = {"embeddings": "random", "units": 8, "batch_size": 16, "method": "augmentation"}


def listed(directory):
    """The settings that TensorBoard's HParams page has for a directory."""
    events = EventAccumulator(str(directory / "logs"))
    events.Reload()
    if metadata.SESSION_START_INFO_TAG not in events.Tags()["tensors"]:
        return {}
    content = events.SummaryMetadata(metadata.SESSION_START_INFO_TAG).plugin_data.content
    start = metadata.parse_session_start_info_plugin_data(content)
    return {name: value.number_value for name, value in start.hparams.items()}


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
    assert [listed(trial) for trial in trials] == [{"margin": m, "loss_weight": 10} for m in (0, 5)]
    assert list(tmp_path.rglob("warmup")) == [tmp_path / "warmup"]
    assert not listed(tmp_path / "warmup")

    states = sorted(map(Checkpoint.load, trials), key=lambda state: state.history[0]["nll"])
    assert states[0].history != states[1].history
    np.testing.assert_equal(
        tuner.get_best_models()[0].network.get_weights(), states[0].best_weights
    )
    hypermodel.export(tuner.get_best_hyperparameters()[0])
    np.testing.assert_equal(storage.load(tmp_path).network.get_weights(), states[0].best_weights)


def test_what_a_trial_may_change(task_file, tmp_path, monkeypatch):
    from dam_ibp.training.stage import Stage

    ran = []
    monkeypatch.setattr(Stage, "run", lambda stage, until=None: ran.append(stage) or Checkpoint())
    settings, hp = {"units": 4}, keras_tuner.HyperParameters()
    hypermodel = dam_ibp.HyperModel(tmp_path, lambda hp: settings, train_file=task_file, **QUICK)
    hypermodel.train(hp)
    trial = tmp_path / "trials" / "weight-0.3_phase-in-0_units-4"
    assert [stage.directory for stage in ran] == [trial / "warmup", trial]
    settings["embeddings"] = "other.txt"
    with pytest.raises(dam_ibp.InputError, match="embeddings is not a setting that can be tuned"):
        hypermodel.build(hp)
