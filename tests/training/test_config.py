import subprocess
import sys

import pytest

import dam_ibp
from dam_ibp.cli import train
from dam_ibp.models.dam.training.config import DamConfig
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
        "--method=ibp --phase_in=linear --jit_compile",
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
