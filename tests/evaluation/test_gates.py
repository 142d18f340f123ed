"""No gate passes what brute force shows to be worse, or what it could not judge."""

import itertools
import json
import sys
import types
from pathlib import Path

import numpy as np
import pytest

from dam_ibp.cli import evaluate
from tests import toy

WORDS, CLASSES = "abcdef", ["x", "y", "z"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Evaluates a function of one text, and returns the exit code."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setitem(sys.modules, "gated", module := types.ModuleType("gated"))

    def run(logits, flags):
        module.predict = lambda texts: [logits(text) for text in texts]
        module.predict.labels, module.predict.probabilities = CLASSES, False
        return evaluate.main(f"--model=py:gated:predict --input=in.csv {flags}".split())

    return run


def bag(weights):
    """Whole numbers, so that classes often tie. The last row is the bias."""
    return lambda text: 1.0 * weights[[-1, *map(WORDS.index, text.split())]].sum(0)


def truth(model, text, question, most):
    """The prediction, and how many words can always go. A tie that changes the label is a flip."""
    words, full = text.split(), model(text)
    prediction = full.argmax()

    def confidence(logits):
        return logits[prediction] - np.logaddexp.reduce(np.delete(logits, prediction))

    for size in range(1, min(most, len(words) - 1) + 1):
        for kept in itertools.combinations(words, len(words) - size):
            logits = model(" ".join(kept))
            if question == "label" and logits.argmax() != prediction:
                return CLASSES[prediction], size - 1
            if question == "confidence" and confidence(logits) > confidence(full) + 1e-3:
                return CLASSES[prediction], 0
    return CLASSES[prediction], np.inf


@pytest.mark.parametrize("seed", range(6))
def test_a_gate_at_0_passes_only_if_no_row_is_worse(run, seed):
    random, passes = np.random.default_rng(seed), []
    for _ in range(25):
        weights = random.integers(-4, 5, (7, 3))
        old = bag(weights)
        new = bag(weights + random.integers(-3, 4, (7, 3)) * (random.random((7, 3)) < 0.2))
        texts = [" ".join(random.choice([*WORDS], random.integers(2, 6))) for _ in range(2)]
        labels = random.choice([*CLASSES, ""], 2) if random.random() < 0.5 else ["", ""]
        toy.write_pairs(Path("in.csv"), zip(texts, labels, strict=True), ("text", "label"))
        question, most = random.choice(["label", "confidence"]), random.integers(1, 5)
        asked = f"--property={question} --max_deletions={most} --budget={random.choice([12, 99])}"
        assert run(old, f"{asked} --output=old.jsonl") == 0
        records = list(map(json.loads, Path("old.jsonl").read_text().splitlines()))
        gate = f"{asked} --baseline=old.jsonl --max_regressed=0"
        if all(record["verdict"] != "undecided" for record in records):
            assert run(old, gate) == 0
        before, after = ([truth(m, text, question, most) for text in texts] for m in (old, new))
        if run(new, f"{asked} --max_violated=0") == 0:
            assert all(radius == np.inf for _, radius in after)
        passes.append(run(new, gate) == 0)
        net = 0
        for label, (was, radius), (now, new_radius) in zip(labels, before, after, strict=True):
            is_worse = new_radius < radius or (was != now and label in ("", was))
            assert not (passes[-1] and is_worse), (asked, texts)
            is_better = was != now == label or (was == now and new_radius > radius)
            net += int(is_worse) - int(is_better)
        if net > 0:
            assert run(new, gate.replace("max_regressed", "max_net_regressed")) == 3, (asked, texts)
    assert 0 < sum(passes) < len(passes)


def write(*texts):
    toy.write_pairs(Path("in.csv"), [(text,) for text in texts], ("text",))


def test_a_new_witness_is_a_regression_whatever_the_old_verdict(run):
    write("a b c", "d e f")
    assert run(lambda text: [len(text), 0, 0], "--output=old.jsonl") == 0
    gate = "--baseline=old.jsonl --max_regressed=0.9 --summary=s.json"
    assert run(lambda text: [len(text), 0, 0], gate) == 0
    assert run(lambda text: [9 - len(text), 0, 0], gate) == 3
    assert json.loads(Path("s.json").read_text())["regressions"]["now violated"] == 2


@pytest.mark.parametrize("target", ["", "--target=y"])
def test_a_changed_prediction_of_an_unlabelled_row_counts(run, target, capsys):
    write("a b c", "d e f")
    assert run(lambda text: [2, 0, 0], f"--property=label {target} --output=old.jsonl") == 0
    gate = f"--property=label {target} --baseline=old.jsonl --max_regressed=0.9"
    assert run(lambda text: [0, 2, 0], gate) == 3
    assert "prediction changed" in capsys.readouterr().out


def test_a_baseline_without_verdicts_is_refused(run, capsys):
    write("a b c")
    assert run(lambda text: [2, 0, 0], "--verifier=none --output=old.jsonl") == 0
    assert run(lambda text: [2, 0, 0], "--baseline=old.jsonl --max_regressed=0") == 1
    assert "line 1: has no verdict" in capsys.readouterr().err


def test_a_tie_on_the_label_counts_and_names_no_flipping_word(run):
    write("a b c")
    flags = "--property=label --max_violated=0 --output=out.jsonl"
    assert run(lambda text: [1, 1 + ("b" in text), -5], flags) == 3
    record = json.loads(Path("out.jsonl").read_text())
    assert (record["reason"], record["flipping_tokens"]) == ("tie", None)


def test_a_search_that_ran_out_cannot_pass_and_one_that_tried_all_can(run):
    write("a b c d e f a b c")
    assert run(lambda text: [2, 0, 0], "--max_violated=0") == 3
    assert run(lambda text: [2, 0, 0], "--max_violated=0 --max_deletions=2") == 0
    assert run(lambda text: [2, 0, 0], "--max_violated=0 --max_deletions=1 --verifier=beam") == 0


def changed_by(words):
    """Says x, unless one of these words is lost from a text of two."""
    return lambda text: [2, 4 * (text in [f"{word}{word}" for word in words]), 0]


def test_gains_are_counted_beside_losses_and_offset_them(run, capsys):
    rows = [(f"{word} {word}{word}", "x") for word in "abcdefgh"]
    toy.write_pairs(Path("in.csv"), rows, ("text", "label"))
    assert run(changed_by("abcdefg"), "--property=label --output=old.jsonl") == 0
    gate = "--property=label --baseline=old.jsonl --summary=s.json --report=r.html"
    assert run(changed_by("h"), f"{gate} --max_regressed=0") == 3
    assert run(changed_by("h"), f"{gate} --max_net_regressed=0") == 0
    summary = json.loads(Path("s.json").read_text())
    # Of the 256 ways in which 8 coins fall, 18 are as uneven as 7 to 1.
    total = {"old": 1 / 8, "new": 7 / 8, "gained": 7, "lost": 1, "p_value": 18 / 256}
    assert summary["totals"]["certified_accuracy"] == pytest.approx(total)
    assert "7 of 8 rows improved and 1 regressed: could be chance" in capsys.readouterr().out
    assert "No longer violated: 7 of 7 shown" in Path("r.html").read_text()
    run(changed_by(""), gate)
    assert "0 regressed: more than chance (p = 0.016)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("new", "flags"),
    [
        (lambda text: [0, 0, 2], ""),  # stable, and wrong
        (lambda text: [2, 0, 0], "--budget=1"),  # perhaps better, but undecided
    ],
)
def test_what_is_not_known_to_be_better_is_no_gain(run, new, flags):
    toy.write_pairs(Path("in.csv"), [("a aa", "x"), ("b bb", "y")], ("text", "label"))
    assert run(changed_by("ab"), "--property=label --output=old.jsonl") == 0
    gate = "--property=label --baseline=old.jsonl --max_net_regressed=0 --summary=s.json"
    assert run(new, f"{gate} {flags}") == 3
    assert json.loads(Path("s.json").read_text())["improved"] == 0


def test_an_output_of_the_last_release_is_a_baseline(run, capsys):
    def model(good):
        return lambda text: [good * ("good" in text) + 1.0 * ("fine" in text), 0.5, -5.0]

    rows = [(text, "x") for text in ("a good film", "good and fine", "so dull")]
    toy.write_pairs(Path("in.csv"), rows, ("text", "label"))
    gate = (
        f"--property=label --max_deletions=2 --protect=not --baseline={toy.SAVED}/output_v1.jsonl"
    )
    assert run(model(2), f"{gate} --max_regressed=0 --report=r.html") == 0
    assert run(model(0), f"{gate} --max_net_regressed=0.5") == 3
    assert run(lambda text: [2, 0, 0], f"{gate} --max_regressed=0") == 0
    assert "3 of 3 rows improved" in capsys.readouterr().out
    assert run(model(2), f"{gate} --edit=truncate") == 1


def test_a_baseline_that_has_other_sentences_is_refused(run, capsys):
    write("It is 5 long. It is good.")
    assert run(lambda text: [2, 0, 0], "--unit=sentence --output=old.jsonl") == 0
    assert run(lambda text: [2, 0, 0], "--unit=sentence --baseline=old.jsonl") == 0
    old = json.loads(Path("old.jsonl").read_text())
    Path("old.jsonl").write_text(json.dumps(old | {"text_tokens": [old["texts"]["text"]]}))
    assert run(lambda text: [2, 0, 0], "--unit=sentence --baseline=old.jsonl") == 1
    assert "line 1: splits its text into other sentences" in capsys.readouterr().err
