"""`Model.evaluate` and its result, beside the command."""

import dataclasses
import json
import re
import sys
import types
from pathlib import Path

import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import dam_ibp
from dam_ibp.cli import evaluate
from dam_ibp.data.example_file import ExampleFile
from tests import toy

HOSTILE = "<img src=x> $5 or $9 \u202e"
ROWS = [
    (f"{HOSTILE} please pay", "bill"),
    ("please pay it", "bill"),
    ("it is lost", "lost"),
    ("hello", "lost"),
]
QUESTION = {"property": "label", "max_deletions": 1}


def old(texts):
    return [[3.0 * ("please" in text), 1.5 * ("lost" in text), 1.0] for text in texts]


def new(texts):
    return [
        [3.0 * ("pay" in text or "please" in text), 1.5 * ("lost" in text), 1] for text in texts
    ]


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setitem(sys.modules, "versions", module := types.ModuleType("versions"))
    for function in (old, new):
        function.labels, function.probabilities = ["bill", "lost", "other"], False
        setattr(module, function.__name__, function)
    toy.write_pairs(Path("in.csv"), ROWS, ("text", "label"))


def evaluated(name="old", examples="in.csv", **options):
    return dam_ibp.load(f"py:versions:{name}").evaluate(examples, **QUESTION | options)


def untimed(path):
    return re.sub(rb'("seconds": |Seconds</dt><dd>)[\d.]+', rb"\1", Path(path).read_bytes())


@pytest.mark.parametrize(
    ("output", "options"),
    [
        ("o.jsonl", {"max_deletions": 2, "explain": True}),
        ("o.csv", {"edit": "typo", "alphabet": "x", "max_deletions": None, "limit": 3}),
    ],
)
def test_the_command_and_the_calls_write_the_same_bytes(output, options, capsys):
    evaluated(**options).save(output="base.jsonl")
    files = {"output": output, "summary": "s.json", "report": "r.html", "training_rows": "t.csv"}
    compared = evaluated("new", Path("in.csv"), **options).compare("base.jsonl")
    compared.save(**files)
    saved = {path: untimed(path) for path in files.values()}
    assert compared.summary == json.loads(Path("s.json").read_text())
    for path in saved:
        Path(path).unlink()
    given = QUESTION | options | files | {"input": "in.csv", "baseline": "base.jsonl"}
    flags = [f"--{name}={value}" for name, value in given.items() if value]
    assert evaluate.main(["--model=py:versions:new", *flags]) == 0
    assert saved == {path: untimed(path) for path in saved}
    assert repr(compared).split(" seconds")[1] in capsys.readouterr().out


def test_a_frame_a_list_and_a_file_give_the_results_that_verify_does():
    frame = pd.DataFrame(ROWS, columns=["said", "intent"]).assign(label="?", key=list("abcd"))
    listed = [{"text": text, "label": label} for text, label in ROWS]
    results = dam_ibp.load("py:versions:old").verify(listed, **QUESTION, explain=True)
    assert evaluated(explain=True).results == evaluated("old", listed, explain=True).results
    assert evaluated(explain=True).results == results
    named = {"text_column": "said", "label_column": "intent", "id_column": "key"}
    found = evaluated("old", frame, explain=True, **named).results
    assert found == [dataclasses.replace(r, id=key) for r, key in zip(results, "abcd", strict=True)]


def test_a_frame_has_only_the_columns_that_were_asked_for():
    first = ["row", "text", "label", "prediction", "probability"]
    assert list(evaluated(verifier="none").to_frame()) == first
    frame = evaluated("new").compare(evaluated()).to_frame()
    assert " ".join(frame.columns[len(first) :]) == (
        "edit verdict reason radius radius_exact witness witness_marked witness_prediction "
        "witness_probability change gain"
    )
    assert frame.loc[1, "gain"] == "no longer violated"
    assert frame.loc[2, "witness_marked"] == "it is [lost]"
    assert "rise" in evaluated(property="confidence").to_frame()


def test_gates_say_why_they_are_missed():
    before, after = evaluated(), evaluated("new")
    assert after.compare(before).missed_gates(max_net_regressed=0, max_violated=0.25) == []
    [miss] = before.compare(after).missed_gates(max_net_regressed=0.1)
    assert miss.startswith("The net regressed share 50.00% is above 10.00%.")


def test_training_rows_keep_their_label_and_their_evidence(logged):
    evaluated().save(training_rows="more.csv")
    read = [(*each.texts, each.label) for each in ExampleFile("more.csv")]
    assert len(read) == 2 and read[1] == ("pay it", "bill")
    assert "left out 1 that had lost their evidence" in logged.text
    assert "model-labelled" in logged.text and "from training data only" in logged.text
    assert evaluated("new").training_rows().shape == (0, 5)


def test_users_text_stays_text_in_a_notebook_and_an_edit_is_marked():
    evaluation = evaluated()
    for shown in (evaluation, evaluation.results, evaluation.results[0]):
        html = shown._repr_html_()
        assert "&lt;img src=x&gt; $5 or $9 \\u202e <del>please</del> pay" in html
        assert "<img" not in html and "\u202e" not in html + repr(shown)
        assert "mathjax_ignore" in html
    assert "witness     [please] pay it" in repr(evaluation.results[1])
    many = dam_ibp.load("py:versions:old").predict(["pay"] * 30)
    assert repr(many).count("prediction") == 10 and "the first 10 of 30" in many._repr_html_()


def test_an_explanation_that_is_not_proved_is_shown_as_a_guess():
    long = evaluated("old", [f"please {'pay ' * 20}"], explain=True)
    long.save(report="r.html")
    assert "guess       please (a guess: not proved" in repr(long.results)
    assert '<mark class="guessed">please</mark>' in Path("r.html").read_text()
    assert "rests on    please (proved" in repr(evaluated(explain=True).results[1])


def test_outputs_are_as_private_as_the_input():
    Path("in.csv").chmod(0o600)
    evaluated().save(output="o.csv")
    assert Path("o.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluated("old", []), "no examples"),
        (lambda: evaluated("old", "nothing.csv"), "nothing.csv"),
        (lambda: evaluated(limit=0), "limit must be"),
        (lambda: evaluated(max_deletion=1), "Did you mean max_deletions"),
        (lambda: evaluated("old", ["a b"], text_column="said"), "this row lacks it"),
        (lambda: evaluated("old", ["a b"], skip_bad_rows=True), "is for a file"),
        (lambda: evaluated().save(output="in.csv"), "would overwrite an input"),
        (lambda: evaluated().save(), "name one file"),
        (lambda: evaluated().compare(evaluated(limit=2)), "fewer rows"),
        (lambda: evaluated().compare(evaluated(edit="truncate")), "has edit 'truncate'"),
        (lambda: evaluated().compare(evaluated().results), "an Evaluation or a path"),
        (lambda: evaluated().missed_gates(max_regressed=0), "needs a baseline"),
        (lambda: evaluated().missed_gates(max_violate=0), "name one gate"),
        (lambda: evaluated().missed_gates(max_violated=10), "from 0 to 1"),
        (lambda: evaluated(verifier="none").missed_gates(max_violated=0), "find witnesses"),
        (lambda: evaluated("old", ["a b"]).training_rows(), "needs labels"),
        (lambda: evaluated(property="confidence").save(training_rows="t.csv"), "the label"),
    ],
)
def test_bad_input_is_a_clear_error(call, message):
    with pytest.raises(dam_ibp.InputError, match=message):
        call()


def test_classes_may_be_integers(capsys):
    frame = pd.DataFrame({"text": ["so good", "so bad", "good", "so dull"], "label": [0, 7, 0, 0]})
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB()).fit(frame["text"][:2], [0, 7])
    sys.modules["versions"].pipeline = pipeline
    frame.assign(label=[0, 7, 7, 0]).to_csv("in.csv", index=False)
    flags = "--model=py:versions:pipeline --input=in.csv --edit=typo --alphabet=x --limit=3"
    assert evaluate.main([*flags.split(), "--output=o.jsonl", "--report=r.html"]) == 0
    assert "accuracy              66.67%" in capsys.readouterr().out
    evaluation = dam_ibp.from_sklearn(pipeline).evaluate(frame[:3], edit="typo", alphabet="x")
    assert evaluation.compare("o.jsonl").summary["totals"]["accuracy"]["old"] == 1
    assert "prediction  7 (" in repr(evaluation.results) and evaluation._repr_html_()
    assert evaluation.to_frame()["prediction"].tolist() == [0, 7, 0]
