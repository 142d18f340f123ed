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

    def run(labels, *flags):
        rows = (
            f"Un café,{initial},{label}\n" for initial, label in zip("enc", labels, strict=True)
        )
        Path("in.csv").write_text("premise,hypothesis,label\n" + "".join(rows), "cp1252")
        words = ["--model=py:by_initial:scores", "--probabilities", "--input=in.csv", *flags]
        assert main([*words, "--summary=out.json"]) == 0
        return json.loads(Path("out.json").read_text()), capsys.readouterr().err

    return run


def test_two_classes_count_for_not_entailment_everywhere(run):
    summary, said = run(["entailment", "not_entailment", "not_entailment"], "--output=out.jsonl")
    assert summary["accuracy"] == 1
    assert summary["nll"] == pytest.approx(-math.log(0.8 * 0.9 * 0.9) / 3)
    last = json.loads(Path("out.jsonl").read_text().splitlines()[-1])
    assert (last["label"], last["prediction"]) == ("not_entailment", "contradiction")
    assert said.count("in.csv: read as") == 1


def test_the_advice_about_integers_works(run):
    summary, said = run("012")
    assert summary["accuracy"] == 0 and "taking 0 for contradiction" in said
    assert "--labels=entailment,neutral,contradiction" in summary["warnings"][0]
    summary, _ = run("012", "--labels=entailment,neutral,contradiction")
    assert (summary["accuracy"], summary["warnings"]) == (1, [])


def test_renaming_and_a_skipped_row_under_a_limit(run):
    flags = ("--rename_labels=maybe:neutral", "--skip_bad_rows", "--limit=1")
    summary, said = run(["typo", "maybe", "contradiction"], *flags)
    assert (summary["accuracy"], summary["skipped_rows"]) == (1, 1)
    assert 'skipped in.csv, line 2: label "typo"' in said


def test_text_that_the_terminal_cannot_show_is_spelt_out(run, monkeypatch):
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    run(CLASSES)
    terminal.seek(0)
    assert "caf\\xe9" in terminal.read()
