import subprocess
import sys

import numpy as np
import pytest

import dam_ibp
from dam_ibp.cli import train
from dam_ibp.data.examples import PAIR, Example
from dam_ibp.data.vectors import RandomVectors
from dam_ibp.models.dam.training.config import METHODS, DamConfig
from dam_ibp.models.dam.training.methods import OBJECTIVES
from dam_ibp.models.dam.training.trainable import DamTrainable
from dam_ibp.models.trainable import TrainingData
from dam_ibp.training import directory
from tests import toy


def lengths(examples=0, **settings):
    stages = DamConfig(**settings).stages(examples)
    return {folder: (c.method, c.steps, c.phase_in_steps) for folder, c in stages.items()}


def test_lengths_scale_with_the_steps():
    assert lengths(method="ibp", steps=18_000) == {
        "warmup": ("standard", 11_000, 0),
        "": ("ibp", 7000, 4000),
    }
    assert lengths(12_800, method="ibp", epochs=7, init_from="shipped") == {"": ("ibp", 700, 400)}
    assert lengths(method="ibp", steps=1, sign_share=1) == {"": ("ibp", 1, 1)}
    assert lengths(method="ibp", steps=90, warmup_steps=50, sign_share=0.75, phase_in_steps=2) == {
        "warmup": ("standard", 50, 0),
        "signs": ("sign_consistent", 30, 12),
        "": ("ibp", 10, 2),
    }


def test_a_method_is_chosen_by_the_figure_that_it_trains_for():
    methods = ("standard", "ibp", "worst_deletions", "stable_label")
    figures = ["accuracy", "verified_accuracy", "single_deletion_accuracy", "stable_accuracy"]
    assert [DamConfig(method=method).select_by for method in methods] == figures
    assert "verified_accuracy" in DamConfig(select_by="verified_accuracy").shown_figures
    assert OBJECTIVES.keys() == METHODS.keys()


@pytest.mark.parametrize("method", ["standard", "entropy", "stable_label"])
def test_a_run_that_began_under_the_earlier_default_keeps_it(method, tmp_path):
    (tmp_path / "checkpoint.npz").touch()
    record = {"format_version": 1, "settings": {"select_by": "verified_accuracy"}}
    directory.FORMAT.write(tmp_path / "run.json", record)
    data = TrainingData([], [], toy.LABELS, PAIR, {})
    config = directory.settle(tmp_path, DamConfig(method=method), data, ["method"])
    assert config.select_by == "verified_accuracy"


def test_parikhs_first_weights_are_small_and_the_biases_0():
    config, rows = DamConfig(first_weights="parikh"), [Example(("a", "b"), "neutral")]
    trainable = DamTrainable(config)
    trainable.read(TrainingData(rows, rows, toy.LABELS, PAIR, {}), RandomVectors.of_size(4))
    for weights in trainable.network(config).weights:
        wanted = 0.01 if len(weights.shape) == 2 else 0
        assert np.mean(weights.numpy() ** 2) ** 0.5 == pytest.approx(wanted, rel=0.2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dropout": 1.5}, "--dropout must be from 0 to 0.99, not 1.5"),
        ({"method": "ipb"}, "--method must be one of standard, "),
        ({"unit": 3}, "--unit is not a setting of --kind=dam"),
        ({"side": "hypothesis"}, "--side=hypothesis needs pairs"),
    ],
)
def test_the_library_checks_settings_as_the_flags_do(settings, message, tmp_path):
    texts = toy.write_pairs(tmp_path / "t.csv", [("good", "a"), ("bad", "b")], ("text", "label"))
    with pytest.raises(dam_ibp.InputError, match=message):
        dam_ibp.HyperModel(tmp_path / "m", lambda hp: {}, train_file=texts, **settings)


def test_a_sweep_that_does_not_fit_its_steps_names_the_flag(task_file, tmp_path, capsys):
    flags = ["--flagfile=flags/snli_ibp.cfg", "--flagfile=flags/sweep.cfg", "--steps=120"]
    assert train.main([*flags, f"--train_file={task_file}", f"--model_dir={tmp_path}"]) == 1
    assert "Lower --sweep_phase_in_steps, or raise --steps." in capsys.readouterr().err


def test_mistakes_are_found_before_tensorflow_is_imported(task_file, tmp_path):
    toy.write_pairs(tmp_path / "typo.csv", [("a", "b", "entailmnet")])
    mistakes = [
        "--train_file=missing.csv",
        "--premise_column=missing",
        "--validation_file=typo.csv",
        "--embeddings=missing.txt",
        "--init_from=missing",
        "--model_dir=typo.csv",
        "--method=ibp --steps=5 --warmup_steps=5",
        "--method=ibp --steps=5 --phase_in_steps=6",
        "--method=entropy --jit_compile",
        "--strategy=mirrored --jit_compile",
        "--sweep=grid",
    ]
    program = f"""
import os, sys
from dam_ibp.cli.train import main
os.chdir({str(tmp_path)!r})
for flags in {mistakes}:
    assert main([{f"--train_file={task_file}"!r}, "--model_dir=m", *flags.split()]) == 1, flags
    assert "tensorflow" not in sys.modules, flags
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=toy.ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
