"""A run replaces only what it wrote, and goes on only as it began."""

import dataclasses
import json
import shutil

import numpy as np
import pytest

import dam_ibp
from dam_ibp.cli import command, train, train_flags
from dam_ibp.data.examples import PAIR, SINGLE, Example
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.models.guarded.config import GuardConfig
from dam_ibp.models.trainable import TrainingData
from dam_ibp.training import directory
from dam_ibp.training.baseline import tfidf_accuracy
from dam_ibp.training.config import DataConfig
from dam_ibp.training.data import read_data
from tests import toy

NAMES = ["model.keras", "model.json", "run.json", "sweep.json", "checkpoint.npz", ".lock"]
NAMES += ["vectors/table.npy", "vectors/index.json", "vectors/sha256", "warmup/checkpoint.npz"]


def described(inputs, classes):
    return TrainingData([], [], tuple(map(str, range(classes))), inputs, {})


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("more", [[], ["--method=ibp", "--sweep=grid"]])
def test_a_users_file_stops_the_command_and_nothing_is_written(
    name, more, task_file, tmp_path, capsys
):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"mine": 1}')
    before = contents(tmp_path)
    flags = [*toy.QUICK, f"--train_file={task_file}", f"--model_dir={tmp_path}", *more]
    assert train.main(flags) == 1
    assert "new --model_dir" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_a_tuner_is_refused_too(task_file, tmp_path):
    shutil.copy(toy.SAVED / "ibp_model_sound.keras", tmp_path / "model.keras")
    with pytest.raises(dam_ibp.InputError, match=r"model\.keras: is not a file that training"):
        dam_ibp.HyperModel(tmp_path, lambda hp: {}, train_file=task_file, embeddings="random")


def test_a_file_that_the_user_put_into_a_run_is_kept(tmp_path):
    run = shutil.copytree(toy.SAVED / "run_v1", tmp_path / "run")
    (run / "vectors" / "notes.txt").write_text("Other names are no obstacle.")
    directory.check_ours(run, DamConfig())
    shutil.copy(toy.SAVED / "ibp_model_sound.keras", run / "model.keras")
    with pytest.raises(dam_ibp.InputError, match=r"model\.keras: is not a file that training"):
        directory.check_ours(run, DamConfig())


@pytest.mark.parametrize("version", [1, 2])
def test_a_guard_tells_its_answers_from_a_users_arrays(version, tmp_path):
    config = GuardConfig(model="py:a:b")
    shutil.copy(toy.SAVED / f"answers_v{version}.npz", tmp_path / "base_logits.npz")
    directory.check_ours(tmp_path, config)
    np.savez(tmp_path / "base_logits.npz", logits=[1.0])
    with pytest.raises(dam_ibp.InputError, match=r"base_logits\.npz"):
        directory.check_ours(tmp_path, config)


def test_a_part_of_the_identity_can_be_checked_first():
    run = toy.SAVED / "run_v1"
    known = {"training data": directory.FORMAT.read(run / "run.json")["settings"]["training data"]}
    assert directory.stored_vectors(run, DamConfig(), known, whole=False).kind == "random"
    with pytest.raises(dam_ibp.InputError, match="the teacher model has changed"):
        directory.stored_vectors(run, DamConfig(), {**known, "teacher model": "a"}, whole=False)


@pytest.mark.parametrize("name", ["standard", "certified", "stable"])
def test_a_run_keeps_the_settings_that_its_flagfile_had_when_it_began(name, tmp_path):
    command.parse(values := train_flags.define(), [f"--flagfile=flags/text_{name}.cfg"])
    config, data = train_flags.read(values)[1], described(SINGLE, 8)
    began = json.loads((toy.SAVED / "text_settings_v1.json").read_text())[name]
    (tmp_path / "checkpoint.npz").touch()
    then, now = dataclasses.replace(config, **began), config.for_data(SINGLE, 8, ())
    for version, expected in ((1, then), (2, now)):
        record = {"format_version": version, "settings": began}
        directory.FORMAT.write(tmp_path / "run.json", record)
        assert directory.settle(tmp_path, config, data, ()) == expected


def test_a_version_2_run_opens(tmp_path):
    run = shutil.copytree(toy.SAVED / "run_v1", tmp_path / "run")
    shutil.copy(toy.SAVED / "run_v2.json", run / "run.json")
    source = DataConfig(train_file=str(toy.SAVED / "pairs.csv"))
    config = DamConfig(embeddings="random", units=4, batch_size=16, method="ibp", steps=30)
    assert directory.stored_vectors(run, config, read_data(source).identity).size == 300


@pytest.mark.parametrize(
    ("inputs", "given", "limit"), [(PAIR, (), 48), (SINGLE, (), 512), (SINGLE, ["max_tokens"], 48)]
)
def test_single_texts_are_cut_later(inputs, given, limit):
    assert DamConfig().for_data(inputs, 2, given).max_tokens == limit


def test_votes_grow_with_the_classes():
    config = DamConfig(votes=True, learning_rate=0.1, loss_weight=6, vector_noise=1)
    many = config.for_data(PAIR, 16, ())
    found = many.vote_size, many.learning_rate, many.loss_weight, many.vector_noise
    assert found == (4, 0.025, 1.5, 0.25)
    assert config.for_data(PAIR, 2, ()) == config
    assert config.for_data(PAIR, 16, ["vote_size"]) == config


def test_the_baseline_reads_pairs_of_words_and_is_scored_on_the_validation_texts():
    rows = [("dog bites man", "usual"), ("man bites dog", "news")]
    held = [("a dog bites", "usual"), ("man bites", "news"), ("Man bites DOG", "usual")]
    train_rows, validation = ([Example((t,), label) for t, label in part] for part in (rows, held))
    data = TrainingData(train_rows, validation, ("news", "usual"), SINGLE, {})
    assert tfidf_accuracy(data) == pytest.approx(2 / 3)
    assert tfidf_accuracy(data._replace(inputs=PAIR)) is None
    assert tfidf_accuracy(data._replace(train=train_rows[:1])) is None
