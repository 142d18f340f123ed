"""Each edit, through the command: what is shown, written, compared and resumed."""

import csv
import json
import sys
import types
from pathlib import Path

import pytest

from dam_ibp.cli import evaluate
from dam_ibp.evaluation import runner
from tests import toy

TYPO = "--edit=typo --alphabet=x"
TRUNCATE = "--edit=truncate --property=label"
SUBSTITUTE = "--edit=substitute --substitutes=table.csv"


def router(text):
    """Says "cash" while it reads "t  my Atm". Without "Atm" at all, it is sure of "other"."""
    return [3.0, 0.0] if "t  my Atm" in text else [0.0, 0.5 if "Atm" in text else 3.0]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setitem(sys.modules, "edited", module := types.ModuleType("edited"))
    rows = [("<b>At  my Atm now", "cash"), ("hello there", "other")]
    toy.write_pairs(Path("in.csv"), rows, ("text", "label"))
    Path("table.csv").write_text("word,replacement\natm,till<\n")

    def run(flags, logits=router):
        module.predict = lambda texts: list(map(logits, texts))
        module.predict.labels, module.predict.probabilities = ["cash", "other"], False
        return evaluate.main(f"--model=py:edited:predict --input=in.csv {flags}".split())

    return run


@pytest.mark.parametrize(
    ("flags", "noun", "doing", "marked", "html"),
    [
        (TRUNCATE, "truncation", "truncating 2 tokens", "my [Atm now]", "my <del>Atm now</del>"),
        (TYPO, "typo", "making 1 typo", "my [A]tm now", "my <del>A</del>tm now"),
        (
            SUBSTITUTE,
            "substitution",
            "substituting 1 word",
            "my [Atm]{Till<} now",
            "my <del>Atm</del><ins>Till&lt;</ins> now",
        ),
    ],
)
def test_every_output_names_the_edit_and_marks_it(run, capsys, flags, noun, doing, marked, html):
    outputs = "--output=o.csv --summary=s.json --report=r.html"
    assert run(f"{flags} --abstain_below=0.9 {outputs} --max_violated=0.4") == 3
    shown, error = capsys.readouterr()
    page = Path("r.html").read_text()
    row, _ = csv.DictReader(Path("o.csv").read_text().splitlines())
    assert f"violated: {doing} changes the label to other (probability 0.953)" in shown
    assert f"{noun} gives another label a probability of 0.9 or more" in shown and noun in error
    assert marked in shown and marked in row["witness_marked"] and html in page
    assert "<b>At" not in page and f"Examples, with the {noun} marked" in page
    assert not any(word in (shown + page).lower() for word in ("delet", "reduction"))
    [edit] = json.loads(row["witness_edits"])
    assert (
        row["witness"] == row["text"][: edit["start"]] + edit["text"] + row["text"][edit["end"] :]
    )
    [finding] = json.loads(Path("s.json").read_text())["findings"]
    assert finding["title"].startswith(doing.split()[0].title()) and finding["harm"] == 1


def test_a_mistyped_space_can_be_seen(run, capsys):
    run(TYPO, lambda text: [0.0, 1.0] if "myAtm" in text else [1.0, 0.0])
    assert "my[␣]Atm now\nreads as    <b>At  myAtm now" in capsys.readouterr().out


def test_a_truncation_may_raise_the_confidence(run, capsys):
    run("--edit=truncate --report=r.html", lambda text: [9 - len(text) / 9, 0.0])
    assert "A truncation raises the confidence: 2 of 2" in capsys.readouterr().out


def test_the_shares_by_threshold_start_at_the_runs_own(run):
    rows = [("At  my Atm", "cash"), ("hello", "other"), ("the Atm", "cash"), ("hi", "cash")]
    toy.write_pairs(Path("in.csv"), rows, ("text", "label"))
    run(f"{TRUNCATE} --abstain_below=0.62 --summary=s.json --report=r.html")
    points = json.loads(Path("s.json").read_text())["by_threshold"]
    assert [list(each.values()) for each in points[:2]] == [
        [0.62, 1, 0.25, 0.5],
        [0.65, 0.75, 0.25, 0.25],
    ]
    assert "says nothing below its own threshold of 0.62" in Path("r.html").read_text()


@pytest.mark.parametrize("flags", [TRUNCATE, TYPO, SUBSTITUTE])
def test_a_baseline_holds_for_its_own_edit_alone(run, flags, capsys):
    def stable(text):
        return [3.0, 0.0] if "<" in text or ">" in text else [0.0, 3.0]

    Path("in.csv").write_text(Path("in.csv").read_text().replace("<b>", "<<>"))
    assert run(f"{flags} --output=old.jsonl", stable) == 0
    gate = "--baseline=old.jsonl --max_net_regressed=0"
    assert run(f"{flags} {gate}", stable) == 0
    assert run(f"{flags} {gate} --report=r.html") == 3
    assert "Now violated: 1 of 1 shown" in Path("r.html").read_text()
    capsys.readouterr()
    assert run(f"--property=label {gate}") == 1
    assert "and this run has 'delete'" in capsys.readouterr().err
    assert run(f"{flags} --abstain_below=0.5 {gate}") == 1


@pytest.mark.parametrize("flags", [TRUNCATE, TYPO, SUBSTITUTE])
@pytest.mark.parametrize("first", ["", "--abstain_below=0.6"])
def test_a_stopped_run_goes_on_only_with_the_same_question(run, flags, first, monkeypatch, capsys):
    def stopping(text):
        if text == "hello there":
            raise KeyboardInterrupt
        return router(text)

    monkeypatch.setattr(runner, "_SECONDS_AT_ONCE", 0)
    assert run(f"{flags} {first} --output=o.jsonl", stopping) == 130
    assert run(f"{flags} --output=o.jsonl --reuse_answers") == 0
    assert ("going on after the 1 texts" in capsys.readouterr().err) == (not first)
    run(f"{flags} --output=fresh.jsonl")
    assert Path("o.jsonl").read_text() == Path("fresh.jsonl").read_text()


def test_either_side_of_a_pair_is_marked_under_our_own_network(capsys):
    flags = [f"--model_dir={toy.SAVED / 'model_v1'}", f"--input={toy.SAVED / 'pairs.csv'}"]
    assert evaluate.main([*flags, "--limit=2", "--side=hypothesis", *TYPO.split()]) == 0
    lines = [
        line.split(maxsplit=1) for line in capsys.readouterr().out.split("\n\n")[0].split("\n")
    ]
    shown = dict(lines)
    assert (
        shown["witness"].translate(str.maketrans("␣", " ", "[]")).replace("{x}", "")
        == (shown["hypothesis"])
    )
