"""`evaluate.py` on files whose labels are not the model's own, with a model that is a function."""

import io
import json
import math
import sys
from pathlib import Path

import pytest

from dam_ibp.cli.evaluate import main

CLASSES = ("contradiction", "entailment", "neutral")
MODEL = f"""
def scores(pairs):
    return [
        [{{"label": name, "score": 0.8 if name[0] == pair[1] else 0.1}} for name in {CLASSES}]
        for pair in pairs
    ]
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Judges a model that predicts entailment, neutral and contradiction, in that order."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("by_initial.py").write_text(MODEL)

    def run(labels, *flags, code=0):
        rows = (
            f"Un café,{initial},{label}\n" for initial, label in zip("enc", labels, strict=True)
        )
        Path("in.csv").write_text("premise,hypothesis,label\n" + "".join(rows), "cp1252")
        words = ["--model=py:by_initial:scores", "--probabilities", "--input=in.csv", *flags]
        assert main([*words, "--summary=out.json"]) == code
        return code or json.loads(Path("out.json").read_text()), capsys.readouterr().err

    return run


def test_two_classes_count_for_not_entailment_everywhere(run):
    summary, said = run(["entailment", "not_entailment", "not_entailment"], "--output=out.jsonl")
    assert summary["accuracy"] == 1
    assert summary["nll"] == pytest.approx(-math.log(0.8 * 0.9 * 0.9) / 3)
    last = json.loads(Path("out.jsonl").read_text().splitlines()[-1])
    assert (last["label"], last["prediction"]) == ("not_entailment", "contradiction")
    assert said.count("in.csv: read as") == 1


def test_integers_stop_the_run_until_their_order_is_given(run):
    assert "--labels=entailment,neutral,contradiction" in run("012", code=1)[1]
    summary, _ = run("012", "--labels=entailment,neutral,contradiction")
    assert (summary["accuracy"], summary["warnings"]) == (1, [])


def test_renaming_and_a_skipped_row_under_a_limit(run):
    flags = ("--rename_labels=maybe:neutral", "--skip_bad_rows", "--limit=1")
    summary, said = run(["typo", "maybe", "contradiction"], *flags)
    assert (summary["accuracy"], summary["skipped_rows"]) == (1, 1)
    assert 'skipped in.csv, line 2: label "typo"' in said


def test_a_tilde_is_the_home_directory(run, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    home.mkdir()
    (home / "my.cfg").write_text("--output=~/out.csv")
    run(CLASSES, "--flagfile=~/my.cfg")
    assert (home / "out.csv").exists() and not Path("~").exists()


def test_an_error_is_one_plain_line(run):
    said = run(CLASSES, "--input=a\x1b[2J\nb.csv", code=1)[1]
    assert said == "error: a\\x1b[2J\\nb.csv: no such file.\n"


def test_text_that_the_terminal_cannot_show_is_spelt_out(run, monkeypatch):
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    run(CLASSES)
    terminal.seek(0)
    assert "caf\\xe9" in terminal.read()
