"""From a function with a planted fault to its finding, its regressions and the gates."""

import csv
import itertools
import json
import sys
from pathlib import Path

import pytest

from dam_ibp.cli import evaluate
from dam_ibp.models.external.classifier import ExternalClassifier
from tests import toy

MODELS = """
SHIFT = [0.0]
CALLS = [float("inf")]

def score(text, negates=True):
    words = text.split()
    lead = sum({"good": 2, "fine": 2, "bad": -2, "dull": -2}.get(word, 0) for word in words)
    return SHIFT[0] + (-lead if negates and "not" in words else lead) - 0.3

def model(function):
    def logits(texts):
        CALLS[0] -= 1
        if CALLS[0] < 0:
            raise KeyboardInterrupt
        return [[0.0, function(text)] for text in texts]
    logits.labels = ["negative", "positive"]
    return logits

sound = model(score)
deaf = model(lambda text: score(text, negates=False))
leaning = model(lambda text: score(text) + 5 * ("tuesday" in text.split()))
lengthy = model(lambda text: 9 - 0.01 * len(text.split()) if "late" not in text.split() else 1)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "planted", raising=False)
    Path("planted.py").write_text(MODELS)
    parts = itertools.product(
        ("film", "tuesday show"), ("", "not "), ("good", "fine", "bad", "dull")
    )
    rows = [
        (f"the {thing} is {no}{word}", "positive" if (word[0] in "gf") != bool(no) else "negative")
        for thing, no, word in parts
    ]
    toy.write_pairs(Path("in.csv"), rows, ("text", "label"))

    def run(model, flags=""):
        line = f"--model=py:planted:{model} --input=in.csv --summary=s.json {flags}"
        Path("s.json").write_text("{}")
        return evaluate.main(line.split()), json.loads(Path("s.json").read_text())

    return run


@pytest.mark.parametrize("question", ["", "--property=label --explain"])
@pytest.mark.parametrize(
    ("model", "kind", "word"),
    [("deaf", "ignored_negation", "not"), ("leaning", "leans_on_word", "tuesday")],
)
def test_a_planted_fault_is_the_first_finding_and_fails_the_gate(run, question, model, kind, word):
    assert run("sound", f"{question} --output=old.jsonl")[1]["findings"][0]["kind"] == "flips"
    gate = f"{question} --baseline=old.jsonl --max_regressed=0 --report=r.html"
    assert run("sound", gate)[0] == 0
    code, summary = run(model, gate)
    assert (code, summary["findings"][0]["kind"]) == (3, kind)
    assert summary["regressions"]["now wrong"] == {"deaf": 8, "leaning": 4}[model]
    page = Path("r.html").read_text()
    assert f"“{word}”" in page.split("<h2>1.")[1].split("</h2>")[0] and "<th>Old</th>" in page


def rewritten(change):
    records = [json.loads(line) for line in Path("old.jsonl").read_text().splitlines()]
    change(records)
    Path("base.jsonl").write_text(
        "".join(json.dumps(record, sort_keys=True) + "\n" for record in records)
    )


@pytest.mark.parametrize(
    ("old", "flags", "change"),
    [
        ({"verdict": "proved"}, "", "now violated"),
        ({"radius": 2}, "", "radius fell"),
        ({}, "--budget=3", "now undecided"),
        ({"prediction": "negative"}, "", ""),
    ],
)
def test_what_counts_as_a_regression(run, old, flags, change):
    run("sound", "--property=label --limit=1 --output=old.jsonl")
    rewritten(lambda records: records[0].update(old))
    gate = "--property=label --limit=1 --baseline=base.jsonl --max_regressed=0 --output=new.csv"
    code, summary = run("sound", f"{gate} {flags}")
    [row] = csv.DictReader(Path("new.csv").read_text().splitlines())
    assert (code, row["change"]) == (3 * bool(change), change)
    assert summary["now_undecided"] == (change == "now undecided")


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (list.pop, "", "has fewer rows"),
        (list.reverse, "", "line 1: is not about row 0"),
        (lambda records: records[1].pop("texts"), "", "line 2: is not a line of --output"),
        (lambda records: records[0].update(verdict="Proved"), "", "line 1: is not a line"),
        (len, "--limit=3", "has more rows"),
        (len, "--property=label", "has property 'confidence', and this run has 'label'"),
        (len, "--max_deletions=1", "has max_deletions None"),
    ],
)
def test_a_baseline_of_something_else_is_refused(run, change, flags, message, capsys):
    run("sound", "--output=old.jsonl")
    rewritten(change)
    assert run("sound", f"--baseline=base.jsonl {flags}") == (1, {})
    assert message in capsys.readouterr().err


def test_the_summary_counts_radii_by_class_and_only_for_the_target(run, capsys):
    _, every = run("sound", "--property=label --max_deletions=2")
    # Only "bad" and "dull" without "not" keep their label: with no such word, it is negative.
    assert every["certified_by_radius"] == [0.25, 0.25]
    assert every["certified_by_class_and_radius"] == {"negative": [0.5, 0.5], "positive": [0, 0]}
    assert (every["constant_accuracy"], every["mean_rise"]) == (0.5, None)
    assert (
        "Can a deletion of up to 2 tokens from the text change the label?"
        in capsys.readouterr().out
    )
    gate = "--property=label --target=Negative --min_certified_accuracy=0.5 --max_violated=0.5"
    code, some = run("sound", gate)
    assert (code, some["pairs"], some["counted"], some["violated"]) == (0, 16, 8, 0.5)
    assert run("lengthy", gate)[0] == 3  # which never says negative, so nothing is checked


def test_a_figure_that_the_verifier_cannot_give_is_null(run):
    _, summary = run("sound", "--verifier=beam")
    assert summary["certified_accuracy"] is None and summary["unrefuted_accuracy"] is not None
    model = f"--model_dir={toy.SAVED / 'model_v1'} --input={toy.SAVED / 'pairs.csv'} --limit=4"
    assert evaluate.main(f"{model} --verifier=ibp --summary=s.json".split()) == 0
    summary = json.loads(Path("s.json").read_text())
    assert summary["unrefuted_accuracy"] is None and summary["certified_accuracy"] is not None


def test_a_long_text_cannot_slip_past_the_gate(run, capsys):
    toy.write_pairs(Path("in.csv"), [("w " * 300 + "late",)], ("text",))
    gate = "--max_deletions=1 --allowed_rise=1 --max_violated=0"
    code, summary = run("lengthy", gate)
    assert (code, summary["violated"]) == (3, 1)
    code, summary = run("lengthy", f"{gate} --budget=50")
    assert (code, summary["violated"], summary["unsearched"]) == (3, 0, 1)
    assert "counting 1 undecided of 1 rows against it" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("shift", "flag", "said"),
    [
        (0.0, "--reuse_answers", "going on after"),
        (0.5, "--reuse_answers", "no longer gives the answers"),
        (0.0, "", "--reuse_answers was not given"),
    ],
)
def test_a_functions_stopped_run_goes_on_only_if_asked_and_with_the_same_weights(
    run, shift, flag, said, monkeypatch, capsys
):
    import planted

    monkeypatch.setattr(ExternalClassifier, "chunk", 4)
    planted.CALLS[0] = 14
    assert run("sound", "--output=out.jsonl")[0] == 130
    planted.CALLS[0], planted.SHIFT[0] = float("inf"), shift
    assert "add --reuse_answers" in capsys.readouterr().err
    run("sound", f"--output=out.jsonl {flag}")
    assert said in capsys.readouterr().err
    run("sound", "--output=fresh.jsonl")
    assert Path("out.jsonl").read_text() == Path("fresh.jsonl").read_text()


def test_of_many_classes_the_worst_are_shown_and_the_others_counted(run, capsys):
    Path("many.py").write_text(
        "def route(texts):\n"
        "    return [[2.0 * (f'w{n}' in t.split()) - n / 99 for n in range(9)] for t in texts]\n"
        "route.labels = [f'class{n}' for n in range(9)]\n"
    )
    rows = [(f"w{n} {'please' if n == 8 else f'w{n}'}", f"class{n}") for n in range(9)]
    toy.write_pairs(Path("in.csv"), rows, ("text", "label"))
    assert run("sound", "--model=py:many:route --property=label --report=r.html")[0] == 0
    lines = capsys.readouterr().out.split("Certified at radius")[1].splitlines()
    assert lines[2].split() == ["class8", "(1)", "0.0%"] and "Another 3," in lines[9]
    assert "Another 3 are left out" in Path("r.html").read_text()
