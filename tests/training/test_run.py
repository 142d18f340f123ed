import dataclasses
import json
import shutil

import numpy as np
import pytest

import dam_ibp
from dam_ibp.cli.train import main
from dam_ibp.data.examples import Example
from dam_ibp.data.vectors import RandomVectors
from dam_ibp.files import atomic
from dam_ibp.models import storage
from dam_ibp.models.dam.storage import save
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.models.dam.training.trainable import DamTrainable
from dam_ibp.training import callbacks, selection
from dam_ibp.training.callbacks import DivergenceError
from dam_ibp.training.checkpoint import Checkpoint
from dam_ibp.training.config import DataConfig
from dam_ibp.training.data import read_data
from dam_ibp.training.run import open_run, train
from tests import toy
from tests.training import board

CONFIG = DamConfig(
    embeddings="random",
    units=24,
    batch_size=32,
    method="ibp",
    steps=800,
    warmup_steps=400,
    sign_share=0.625,
    phase_in_steps=0,
    loss_weight=3,
    learning_rate=0.01,
    validate_every=60,
    dropout=0.05,
)
BRIEF = DamConfig(embeddings="random", units=8, batch_size=16, steps=4)


@pytest.fixture(scope="module")
def data(task_file):
    return read_data(DataConfig(train_file=str(task_file)))


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    train(data, CONFIG, directory)
    return directory


def fingerprint(directory):
    return storage.load(directory).fingerprint()


def curve(directory, tag):
    return list(board.scalars(directory)[tag])


def test_the_stages_learn_the_task_and_make_it_verifiable_by_the_papers_bound(trained):
    rows = toy.task(100, seed=1)
    results = dam_ibp.load(trained).verify([row[:2] for row in rows], verifier="ibp", fold=False)
    certified = [
        r.verdict == "proved" and r.prediction == row[2]
        for r, row in zip(results, rows, strict=True)
        if row[2] == "entailment"
    ]
    # The constraints serve the first class. What else is proved depends on the processor.
    assert np.mean(certified) > 0.5
    warmup, signs = (Checkpoint.load(trained / name).history[-1] for name in ("warmup", "signs"))
    assert warmup["verified_accuracy"] < signs["verified_accuracy"]
    network = storage.load(trained).network
    assert not np.any(network.compare_first["premise"].kernel[:, :6])
    assert np.all(network.aggregate_first["premise"].kernel.numpy()[:, ::2] >= 0)


def test_the_hinge_alone_makes_more_than_one_class_verifiable(data, trained, tmp_path):
    changes = {"sign_share": 0, "loss_weight": 0.3, "phase_in_steps": None, "center_classes": True}
    config = dataclasses.replace(CONFIG, steps=900, **changes)
    unseen = [Example(row[:2], row[2]) for row in toy.task(100, seed=1)]
    with open_run(data._replace(validation=unseen), config, tmp_path) as run:
        shutil.copytree(trained / "warmup", run.directory / "warmup")
        state = run.last_stage(config, run.directory).run()
    assert state.history[state.best]["verified_accuracy"] > 0.5
    assert not np.any(np.median(next(w for w in state.best_weights if w.shape == (24, 3)), 1))


def test_tensorboard(trained):
    for name in ("nll", "penalty", "bound_width", "pairs_per_second"):
        assert curve(trained, f"train/{name}") == [710, 770, 800]
    for tag in ("train/phase_in", "validation/accuracy", "validation/verified_accuracy"):
        assert curve(trained, tag) == [650, 710, 770, 800]
    assert curve(trained / "signs", "validation/accuracy")[::5] == [400, 650]
    assert set(board.scalars(trained / "warmup")["train/phase_in"].values()) == {0}
    assert board.scalars(trained)["train/phase_in"][800] == 1
    name, settings = board.row(trained)
    assert (settings["dataset"], settings["method"]) == ("task.csv", "ibp")
    assert name.startswith(trained.name) and (settings["steps"], settings["seed"]) == (800, 0)


def test_a_model_is_never_overwritten(data, trained, tmp_path):
    before = fingerprint(trained)
    with pytest.raises(dam_ibp.InputError, match="--seed was 0"):
        train(data, dataclasses.replace(CONFIG, seed=1), trained)
    other = DataConfig(train_file=str(toy.write_pairs(tmp_path / "other.csv", toy.task(50))))
    with pytest.raises(dam_ibp.InputError, match="the training data has changed"):
        train(read_data(other), CONFIG, trained)
    with atomic.locked(trained), pytest.raises(dam_ibp.InputError, match="another run"):
        train(data, CONFIG, trained)
    save(toy.classifier(), tmp_path / "foreign")
    with pytest.raises(dam_ibp.InputError, match="holds other models"):
        train(data, CONFIG, tmp_path / "foreign")
    train(data, CONFIG, trained)
    assert fingerprint(trained) == before


def test_a_damaged_checkpoint(trained, data, tmp_path):
    directory = shutil.copytree(trained, tmp_path / "copy")
    (directory / "checkpoint.npz").write_bytes((trained / "checkpoint.npz").read_bytes()[:999])
    with pytest.raises(dam_ibp.InputError, match=r"checkpoint\.npz: is damaged"):
        train(data, CONFIG, directory)
    assert fingerprint(directory) == fingerprint(trained)


def test_a_warm_up_is_the_standard_run(data, trained, tmp_path):
    shared = ("embeddings", "units", "batch_size", "learning_rate", "validate_every", "dropout")
    settings = {name: getattr(CONFIG, name) for name in shared}
    train(data, DamConfig(steps=400, select_by="accuracy", **settings), tmp_path)
    rest = dataclasses.replace(CONFIG, init_from=str(tmp_path), steps=400)
    trainable = DamTrainable(rest)
    trainable.read(data, trainable.vectors)
    start = trainable.network(rest).get_weights()
    np.testing.assert_equal(start, Checkpoint.load(trained / "warmup").best_weights)
    later = {k: dataclasses.replace(v, init_from=None) for k, v in rest.stages(0).items()}
    assert later == {k: v for k, v in CONFIG.stages(0).items() if k != "warmup"}


def test_a_diverging_loss_saves_nothing(data, tmp_path, eager):
    with pytest.raises(DivergenceError, match="diverged by step 4"):
        train(data, dataclasses.replace(BRIEF, learning_rate=1e30), tmp_path)
    assert not (tmp_path / "model.json").exists()


def test_choice_and_patience_start_after_the_phase_in(data, tmp_path, monkeypatch, eager):
    first = [(1.0, 1.0), (0.9, 0.9), (0.9, 0.0), (0.9, 0.0)]
    figures = iter([*first, (0.6, 0.2), (0.7, 0.2), (0.4, 0.4), (0.9, 0.1)])

    def validate(weights):
        return dict(zip(("accuracy", "verified_accuracy"), next(figures), strict=True), nll=1.0)

    monkeypatch.setattr(DamTrainable, "validator", lambda self, config: validate)
    config = dataclasses.replace(
        BRIEF, steps=50, phase_in_steps=4, validate_every=1, patience=2, min_accuracy=0.5
    )
    config = dataclasses.replace(config, select_by="verified_accuracy")
    assert train(data, config, tmp_path).step == 5
    state = Checkpoint.load(tmp_path)
    assert state.step == 7 and selection.finished(state, config)
    # HParams shows each tag's last value, and by default the first five tags.
    shown = {tag: values[7] for tag, values in sorted(board.scalars(tmp_path).items())[:2]}
    assert shown == pytest.approx({"kept/accuracy": 0.7, "kept/objective": 0.2}, abs=1e-5)


def test_a_collapsed_model_fails_its_run_and_is_never_preferred(task_file, tmp_path, capsys):
    # Weights of 0 that never move give every pair the same logits, and so tie with any reduction.
    flags = [*toy.QUICK, f"--train_file={task_file}", f"--model_dir={tmp_path}", "--steps=100"]
    assert main([*flags, "--init_scale=0", "--learning_rate=0"]) == 1
    out, err = capsys.readouterr()
    assert "the model collapsed" in err and "Saved" not in out
    constant = Checkpoint.load(tmp_path).history[-1]
    assert constant["paper_verified_accuracy"] == constant["accuracy"] > 0
    assert constant["verified_accuracy"] == 0
    config = DamConfig(select_by="paper_verified_accuracy")
    learning = {**constant, "paper_verified_accuracy": 0.0, "variety": 0.9}
    assert selection.merit(learning, config) > selection.merit(constant, config)


OWN_METHOD = """
import tensorflow as tf
from dam_ibp.models.dam.training.objectives import Objective

class Dogs(Objective):
    def terms(self, step):
        dogs = tf.equal(step.ids("premise"), self.vocabulary["dog"]) & step.alignment.mask
        return super().terms(step)._replace(penalty=tf.reduce_sum(tf.cast(dogs, tf.float32)))
"""


def test_a_users_own_method_sees_the_token_ids(tmp_path, monkeypatch, capsys, eager):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (source := tmp_path / "own_method.py").write_text(OWN_METHOD)
    rows = [("a dog saw a dog", "cat", "yes"), ("cat", "a dog", "no"), ("the dog", "man", "no")]
    toy.write_pairs(tmp_path / "p.csv", rows)
    flags = [*toy.QUICK, "--train_file=p.csv", "--validation_file=p.csv", "--model_dir=m"]
    flags += ["--batch_size=3", "--steps=1", "--warmup_steps=0"]
    assert main([*flags, "--method=py:own_method:Dogs"]) == 0
    assert board.scalars(tmp_path / "m")["train/penalty"] == {1: 3}
    source.write_text(f"{OWN_METHOD}# changed")
    for method, cause in (
        ("Dogs", "the source of --method has changed"),
        ("Cats", "cannot be imported"),
        ("tf", "is not a subclass"),
    ):
        assert main([*flags, f"--method=py:own_method:{method}"]) == 1
        assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("labels", "kept"), [(("same", "contradiction"), False), (toy.LABELS[::-2], True)]
)
def test_only_new_labels_get_a_new_last_layer(trained, data, labels, kept):
    config = DamConfig(init_from=str(trained))
    trainable, examples = DamTrainable(config), [Example(("a", "b"), labels[0])]
    own = data._replace(train=examples, validation=examples, labels=labels)
    trainable.read(own, trainable.vectors)
    old, new = storage.load(trained).network, trainable.network(config)
    np.testing.assert_equal(new.compare_second.get_weights(), old.compare_second.get_weights())
    column = new.classify.kernel.numpy()[:, labels.index("contradiction")]
    assert np.array_equal(column, old.classify.kernel.numpy()[:, 2]) == kept


def test_init_scale_scales_the_kernels_of_f_g_and_h(data):
    trainable = DamTrainable(BRIEF)
    trainable.read(data, RandomVectors.of_size(4))
    usual, small = (trainable.network(dataclasses.replace(BRIEF, init_scale=s)) for s in (1, 0.5))
    np.testing.assert_equal(small.compare_second.kernel.numpy() * 2, usual.compare_second.kernel)
    np.testing.assert_equal(small.compare_second.bias.numpy(), usual.compare_second.bias.numpy())
    np.testing.assert_equal(small.project.get_weights(), usual.project.get_weights())


def test_single_texts_and_what_a_short_run_shows(tmp_path, capsys):
    rows = [(premise, premise.split()[-2]) for premise, _, _ in toy.task(200)]
    texts = toy.write_pairs(tmp_path / "texts.csv", rows, ("text", "label"))
    flags = [*toy.QUICK, f"--train_file={texts}", f"--model_dir={tmp_path}", "--steps=80"]
    flags += ["--method=worst_deletions", "--warmup_steps=0", "--learning_rate=0.02"]
    texts.chmod(0o600)
    assert main(flags) == 0
    written = [*tmp_path.glob("*.json"), *tmp_path.glob("*.keras"), *tmp_path.glob("*.npz")]
    assert {path.stat().st_mode & 0o777 for path in written} == {0o600}
    out, err = capsys.readouterr()
    assert "180 texts to train on" in err and "step 0 of 80: validation accuracy " in err
    assert "%, single deletion accuracy " in out and "verified" not in out
    assert "TF-IDF with a linear classifier has a validation accuracy of 100.0%" in out
    assert curve(tmp_path, "validation/accuracy") == [0, 20, 40, 60, 80]
    assert curve(tmp_path, "train/loss") == [20, 40, 60, 80]
    model = storage.load(tmp_path)
    assert (model.inputs, model.labels) == (("text",), ("runs", "sleeps"))
    found = dam_ibp.load(tmp_path).predict(["the cat sleeps .", "the old man runs ."])
    assert [result.prediction for result in found] == ["sleeps", "runs"]


def test_the_steps_in_a_call_change_no_weight(data, tmp_path, monkeypatch, eager):
    config = dataclasses.replace(BRIEF, steps=8, validate_every=5)
    for steps in (1, 3):
        monkeypatch.setattr(callbacks, "STEPS_IN_CALL", steps)
        train(data, config, tmp_path / str(steps))
    single, several = (Checkpoint.load(tmp_path / name) for name in "13")
    assert [figures["step"] for figures in several.history] == [5, 8]
    np.testing.assert_equal(single.variables, several.variables)


def test_xla_takes_the_same_step(data, tmp_path):
    config = dataclasses.replace(BRIEF, method="ibp", warmup_steps=0, dropout=0, steps=1)
    for jit in (False, True):
        train(data, dataclasses.replace(config, jit_compile=jit), tmp_path / str(jit))
    plain, compiled = (Checkpoint.load(tmp_path / name).history[0] for name in ("False", "True"))
    assert compiled["nll"] == pytest.approx(plain["nll"], abs=1e-4)


def test_xla_meets_few_shapes(data):
    examples = [Example(pair, "neutral") for pair in toy.sentences(600, longest=60)]
    trainable = DamTrainable(BRIEF)
    trainable.read(data._replace(train=examples), RandomVectors.of_size(4))

    def shapes(jit):
        config = dataclasses.replace(BRIEF, batch_size=4, jit_compile=jit)
        batches = trainable.batches(config, 0, 1).take(150)
        return {tuple(tuple(part.shape) for part in batch.values()) for batch in batches}

    assert len(shapes(jit=True)) <= 16 < 50 < len(shapes(jit=False))


def test_an_unfinished_sweep_of_format_1_goes_on(tmp_path):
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
        figures = {key: now["trials"][name]["validation"][key] for key in trial["validation"]}
        assert figures == pytest.approx(trial["validation"], abs=1e-3)
