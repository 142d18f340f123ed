"""`--model=py:`, from the command line."""

import json
import sys
import threading
from pathlib import Path

import pytest
import tqdm

from dam_ibp.cli import evaluate
from dam_ibp.evaluation import runner
from dam_ibp.models.external.classifier import ExternalClassifier

MODULE = """
asked, stop_at = [], None

def predict(texts):
    asked.extend(texts)
    if stop_at in texts:
        raise KeyboardInterrupt
    return [[0, len(text.split()) - 3 * text.count("Perhaps")] for text in texts]

def named(texts):
    return [[0.25, 0.75]] * len(texts)

named.labels, named.probabilities = ["bad", "good"], True

def failing(texts):
    raise KeyError("weights")

def broken(texts):
    return [[float("nan"), 0]] * len(texts)

def leaving(texts):
    raise SystemExit(0)

def unsaid(texts):
    return [[0.3, 0.7]] * len(texts)

def single(texts):
    return [row[1] + 0.5 for row in predict(texts)]
"""
FLAGS = ["--model=py:mine:predict", "--labels=bad,good", "--input=in.csv"]


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    Path("mine.py").write_text(MODULE)
    Path("script.py").write_text("import sys\nsys.exit()\n")
    rows = ["Perhaps it's a VERY good film.", "I like it", "Perhaps <b>so</b> it is good", "So so"]
    Path("in.csv").write_text("sentence,label\n" + "".join(f"{row},good\n" for row in rows))
    yield
    sys.modules.pop("mine", None)


def test_a_witness_is_shown_in_the_users_spelling(capsys):
    assert evaluate.main([*FLAGS, "--report=r.html", "--output=o.jsonl", "--max_deletions=1"]) == 0
    assert "[Perhaps] it's a VERY good film." in capsys.readouterr().out
    assert "<del>Perhaps</del> &lt;b&gt;so&lt;/b&gt; it is good" in Path("r.html").read_text()
    first = json.loads(Path("o.jsonl").read_text().splitlines()[0])
    assert (first["witness"]["text"], first["raising_tokens"]) == ("it's a VERY good film.", [0])


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("--max_violated=0.5", 0),
        ("--max_violated=0.49", 3),
        ("--max_violated=0 --allowed_rise=9", 3),
        ("--max_violated=0 --allowed_rise=9 --max_deletions=2", 0),
        ("--max_violated=0.9 --model=py:mine:broken", 3),
    ],
)
def test_the_gate(line, code):
    assert evaluate.main([*FLAGS, *line.split()]) == code


def test_a_function_names_its_labels_or_they_are_numbered(capsys):
    assert evaluate.main(["--model=py:mine:named", "--text=So so"]) == 0
    assert "good (probability 0.750" in capsys.readouterr().out
    assert evaluate.main(["--model=py:mine:predict", "--text=So so"]) == 0
    assert "prediction  1 (" in capsys.readouterr().out


def test_an_audit_goes_on_where_it_stopped(monkeypatch):
    monkeypatch.setattr(ExternalClassifier, "chunk", 2)
    assert evaluate.main([*FLAGS, "--output=whole.jsonl"]) == 0
    mine = sys.modules["mine"]
    mine.stop_at = "So"
    assert evaluate.main([*FLAGS, "--output=o.jsonl"]) == 130
    mine.stop_at, mine.asked[:] = None, []
    assert evaluate.main([*FLAGS, "--output=o.jsonl", "--reuse_answers"]) == 0
    assert "So so" in mine.asked and "I like" not in mine.asked
    assert Path("o.jsonl").read_text() == Path("whole.jsonl").read_text()


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("--model=py:mine:failing", 1, "raised KeyError: 'weights' (mine.py, line 16)"),
        ("--model=py:mine:leaving --max_violated=0", 1, "raised SystemExit: 0 (mine.py, line 22)"),
        ("--model=py:script:predict", 1, "cannot be imported: SystemExit (script.py, line 2)"),
        ("--model=py:mine:unsaid", 1, "--noprobabilities"),
        ("--model=py:mine:absent", 1, "has no attribute 'absent'"),
        ("--model=py:nobody:predict", 1, "No module named 'nobody'"),
        ("--model=py:mine", 1, "py:MODULE:FUNCTION"),
        ("--model=org/name", 2, "hf:org/name"),
        ("--labels=yes,no", 1, "good"),
        ("--verifier=ibp", 1, "no interval bounds"),
        ("--min_certified_accuracy=0.1", 2, "never proved"),
        ("--max_violated=0.1 --verifier=none", 2, "find witnesses"),
        ("--output=mine.py", 2, "replace"),
        ("--device=tpu", 2, "cpu, gpu"),
    ],
)
def test_bad_input_is_one_clear_message(line, code, message, capsys):
    assert evaluate.main([*FLAGS, *line.split()]) == code
    [error] = capsys.readouterr().err.splitlines()
    assert message in error


def test_logits_from_0_to_1_are_taken_on_the_users_word(capsys):
    assert evaluate.main(["--model=py:mine:unsaid", "--noprobabilities", "--text=So so"]) == 0
    assert "confidence 0.400" in capsys.readouterr().out


def test_independent_labels_are_gated_one_by_one():
    flags = [
        *FLAGS,
        "--independent",
        "--threshold=bad:0.6",
        "--output=o.jsonl",
        "--max_deletions=2",
    ]
    assert evaluate.main([*flags, "--max_violated=0.2"]) == 3
    records = list(map(json.loads, Path("o.jsonl").read_text().splitlines()))
    assert [(each["output"], each["label"], each["prediction"]) for each in records[:2]] == [
        ("bad", None, "not bad"),
        ("good", None, "good"),
    ]
    assert [each["row"] for each in records if each["witness"]] == [0, 2]
    assert evaluate.main([*flags, "--max_violated=0.25"]) == 0


def test_a_row_is_not_done_while_one_of_its_outputs_is_missing(monkeypatch):
    monkeypatch.setattr(runner, "_SECONDS_AT_ONCE", 0)
    flags = [*FLAGS, "--independent", "--max_deletions=1", "--reuse_answers"]
    assert evaluate.main([*flags, "--output=whole.jsonl"]) == 0
    sys.modules["mine"].stop_at = "So"
    assert evaluate.main([*flags, "--output=o.jsonl"]) == 130
    header, first, *_ = Path(".o.jsonl.journal").read_text().splitlines(keepends=True)
    Path(".o.jsonl.journal").write_text(header + first + first)
    sys.modules["mine"].stop_at = None
    assert evaluate.main([*flags, "--output=o.jsonl"]) == 0
    assert Path("o.jsonl").read_text() == Path("whole.jsonl").read_text()


def test_a_single_scores_gold_labels_are_0_and_1():
    Path("in.csv").write_text("text,label\nSo so,1\nPerhaps so,0\nPerhaps not,1\nFine,1\n")
    flags = ["--model=py:mine:single", "--labels=good", "--input=in.csv", "--summary=s.json"]
    assert evaluate.main(flags) == 0
    assert json.loads(Path("s.json").read_text())["accuracy"] == 0.75


def test_a_slow_model_is_given_one_text_at_a_time_so_a_stop_loses_little(monkeypatch):
    monkeypatch.setattr(runner, "_SECONDS_AT_ONCE", 0)
    assert evaluate.main([*FLAGS, "--verifier=none"]) == 0
    sys.modules["mine"].stop_at = "So"
    Path("in.csv").chmod(0o600)
    assert evaluate.main([*FLAGS, "--explain", "--output=o.jsonl"]) == 130
    assert len(Path(".o.jsonl.journal").read_text().splitlines()) == 1 + 3
    assert evaluate.main([*FLAGS, "--limit=1", "--output=o.jsonl", "--report=r.html"]) == 0
    assert {Path(name).stat().st_mode & 0o777 for name in ("o.jsonl", "r.html")} == {0o600}


def test_an_audit_starts_no_thread(monkeypatch):
    monkeypatch.setattr(tqdm.tqdm, "monitor_interval", 0)
    monkeypatch.delattr(threading.Thread, "start")
    assert evaluate.main(FLAGS) == 0
