import dataclasses
import json
import shutil

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import dam_ibp
from dam_ibp.files import atomic
from dam_ibp.models import storage
from dam_ibp.training import stage
from dam_ibp.training.checkpoint import Checkpoint
from dam_ibp.training.config import DataConfig, TrainingConfig
from dam_ibp.training.run import train
from tests import toy

CONFIG = TrainingConfig(
    embeddings="random",
    units=24,
    batch_size=32,
    method="ibp",
    steps=900,
    warmup_steps=400,
    learning_rate=0.01,
    validate_every=150,
    dropout=0.05,
)
BRIEF = dataclasses.replace(CONFIG, method="standard", steps=4)


@pytest.fixture(scope="module")
def data(task_file):
    return DataConfig(train_file=str(task_file))


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    train(data, CONFIG, directory)
    return directory


def fingerprint(directory):
    return storage.load(directory).fingerprint()


def test_ibp_training_learns_the_task_and_makes_it_verifiable(trained):
    rows = toy.task(100, seed=1)
    results = dam_ibp.load(trained).verify([row[:2] for row in rows], verifier="ibp")
    certified = [
        r.verdict == "proved" and r.prediction == row[2]
        for r, row in zip(results, rows, strict=True)
    ]
    assert np.mean(certified) > 0.5
    assert Checkpoint.load(trained / "warmup").history[-1]["verified_accuracy"] < 0.1


def test_a_warm_up_is_the_standard_run(data, trained, tmp_path):
    standard = dataclasses.replace(CONFIG, method="standard", steps=400, select_by="accuracy")
    train(data, standard, tmp_path / "standard")
    rest = dataclasses.replace(CONFIG, init_from=str(tmp_path / "standard"), steps=500)
    train(data, rest, tmp_path / "rest")
    assert fingerprint(tmp_path / "rest") == fingerprint(trained)


def test_tensorboard(trained):
    events = EventAccumulator(str(trained / "logs"))
    events.Reload()
    wanted = {
        f"train/{name}"
        for name in ("nll", "penalty", "phase_in", "bound_width", "pairs_per_second")
    }
    wanted |= {
        "validation/accuracy",
        "validation/verified_accuracy",
        "_hparams_/session_start_info",
    }
    assert wanted <= set(events.Tags()["tensors"])
    assert [event.step for event in events.Tensors("train/nll")] == [150, 300, 450, 500]


def test_a_model_is_never_overwritten(data, trained, tmp_path):
    before = fingerprint(trained)
    with pytest.raises(dam_ibp.InputError, match="--seed was 0"):
        train(data, dataclasses.replace(CONFIG, seed=1), trained)
    other = DataConfig(train_file=str(toy.write_pairs(tmp_path / "other.csv", toy.task(50))))
    with pytest.raises(dam_ibp.InputError, match="the training data has changed"):
        train(other, CONFIG, trained)
    with atomic.locked(trained), pytest.raises(dam_ibp.InputError, match="another run"):
        train(data, CONFIG, trained)
    storage.save(toy.classifier(), tmp_path / "foreign")
    with pytest.raises(dam_ibp.InputError, match="holds other models"):
        train(data, CONFIG, tmp_path / "foreign")
    train(data, CONFIG, trained)
    assert fingerprint(trained) == before


def test_a_diverging_loss_saves_nothing(data, tmp_path):
    with pytest.raises(stage.DivergenceError, match="diverged at step 2"):
        train(data, dataclasses.replace(BRIEF, learning_rate=1e30), tmp_path)
    assert not (tmp_path / "model.json").exists()


def test_choice_and_patience_start_after_the_phase_in(data, tmp_path, monkeypatch):
    figures = iter(
        [(0.9, 0.9), (0.9, 0.0), (0.9, 0.0), (0.6, 0.2), (0.7, 0.2), (0.4, 0.4), (0.9, 0.1)]
    )

    def validate(self, weights):
        return dict(zip(("accuracy", "verified_accuracy"), next(figures), strict=True), nll=1.0)

    monkeypatch.setattr(stage.Validator, "__call__", validate)
    changes = {
        "steps": 50,
        "phase_in_steps": 4,
        "validate_every": 1,
        "patience": 2,
        "min_accuracy": 0.5,
    }
    result = train(data, dataclasses.replace(BRIEF, **changes), tmp_path)
    assert (result["validation"]["step"], result["steps"]) == (5, 7)


@pytest.mark.parametrize(
    ("names", "kept"), [({"entailment": "same"}, False), ({"neutral": "entailment"}, True)]
)
def test_only_new_labels_get_a_new_last_layer(trained, tmp_path, names, kept):
    rows = [(p, h, names.get(label, label)) for p, h, label in toy.task(60)]
    data = DataConfig(train_file=str(toy.write_pairs(tmp_path / "own.csv", rows)))
    train(
        data, dataclasses.replace(BRIEF, init_from=str(trained), learning_rate=0), tmp_path / "own"
    )
    old, new = storage.load(trained), storage.load(tmp_path / "own")
    assert set(new.labels) == {row[2] for row in rows}
    np.testing.assert_equal(
        new.network.compare_second.get_weights(), old.network.compare_second.get_weights()
    )
    columns = [
        model.network.classify.kernel.numpy()[:, model.labels.index("contradiction")]
        for model in (old, new)
    ]
    assert np.array_equal(*columns) == kept


def test_a_damaged_checkpoint(trained, data, tmp_path):
    directory = shutil.copytree(trained, tmp_path / "copy")
    (directory / "checkpoint.npz").write_bytes((trained / "checkpoint.npz").read_bytes()[:999])
    with pytest.raises(dam_ibp.InputError, match=r"checkpoint\.npz: is damaged"):
        train(data, CONFIG, directory)
    assert fingerprint(directory) == fingerprint(trained)


def test_xla_takes_the_same_step(data, tmp_path):
    config = dataclasses.replace(BRIEF, method="ibp", warmup_steps=0, dropout=0, steps=1)
    plain, compiled = (
        train(data, dataclasses.replace(config, jit_compile=jit), tmp_path / str(jit))["validation"]
        for jit in (False, True)
    )
    assert compiled["nll"] == pytest.approx(plain["nll"], abs=1e-4)


def test_an_unfinished_sweep_of_format_1_goes_on(tmp_path):
    from dam_ibp.cli.train import main

    directory = shutil.copytree(toy.SAVED / "sweep_v1", tmp_path / "sweep")
    states = [Checkpoint.load(trial) for trial in sorted((directory / "trials").iterdir())]
    assert [state.step for state in states] == [20, 10]
    flags = [f"--flagfile={toy.SAVED / 'sweep_v1.cfg'}", f"--train_file={toy.SAVED / 'pairs.csv'}"]
    assert main([*flags, f"--model_dir={directory}"]) == 0
    now, then = (
        json.loads(p.read_text()) for p in (directory / "sweep.json", toy.SAVED / "sweep_v1.json")
    )
    assert now["trials"].keys() == then["trials"].keys()
    for name, trial in then["trials"].items():
        assert now["trials"][name]["validation"] == pytest.approx(trial["validation"], abs=1e-3)
