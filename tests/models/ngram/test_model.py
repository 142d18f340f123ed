"""The model's logits, its files, and the limits of its solver."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import dam_ibp
from dam_ibp.data.examples import Example
from dam_ibp.files.errors import InputError
from dam_ibp.models.ngram import classifier, storage
from dam_ibp.models.ngram.patterns import Patterns
from dam_ibp.models.ngram.weights import Weights
from dam_ibp.verify.goal import same_label
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions
from tests import toy
from tests.models.ngram import plain

SAVED = toy.SAVED / "ngram_v1"


def by_hand(weights, bias):
    """Of two classes, "yes" has these weights."""
    patterns = Patterns(sorted(weights, key=len))
    table = np.array([[0, 0], *([0, weights[each]] for each in patterns.strings)], np.int16)
    whole = Weights(patterns, table, np.array([0, bias]), 0.5)
    return dam_ibp.Model(classifier.NgramClassifier(whole, ["no", "yes"]))


def test_a_logit_is_a_sum_over_words_runs_and_pairs():
    model = by_hand({" bad ": -4, " not bad ": 7, "ad ": 1, " 好 ": 10}, bias=1)
    results = model.predict(["BAD", "Not,  bad!", "a sad bad ad", "很好"])
    assert [each.logits["yes"] for each in results] == [-1, 2.5, 0, 5.5]


@pytest.mark.parametrize("seed", range(3))
def test_logits_are_those_of_counting_substrings(seed):
    model, generator = plain.random_model(seed, 3), np.random.default_rng(seed)
    texts = [plain.random_text(generator, 8, odd=True) for _ in range(60)]
    assert (model.classifier.weights.logits(texts) == plain.logits(model, texts)).all()


def test_a_long_text_gets_an_exact_radius():
    model, text = by_hand({" good ": 2}, bias=-5), "so so good, " * 5 + "so " * 3000
    for edit, options in {"delete": {}, "typo": {"max_edits": 3, "alphabet": "gx"}}.items():
        [result] = model.verify([text], edit=edit, **options)
        assert (result.verdict, result.radius, result.radius_exact) == ("violated", 2, True)
        assert result.witness.text.count("good") <= 5 and result.witness.prediction == "no"


def test_a_tie_is_no_proof():
    [result] = by_hand({" good ": 2}, bias=0).verify(["good"], edit="typo")
    assert (result.verdict, result.reason) == ("undecided", "tie")


def test_past_its_allowance_the_solver_proves_nothing(monkeypatch):
    model = by_hand({" good ": 2}, bias=9)
    assert model.verify(["good"], edit="typo", budget=5)[0].verdict == "proved"
    monkeypatch.setattr(classifier, "_WORK_A_UNIT", 1)
    [result] = model.verify(["good"], edit="typo", budget=5)
    assert (result.verdict, result.reason) == ("undecided", "budget")


def test_there_is_no_bound_where_a_deletion_could_join_two_spellings():
    """The accent belongs to the bracket, so no space comes between it and the next word kept."""
    model = by_hand({"\u0301go": -20}, bias=9)
    [[encoded]] = model.classifier.encode([Example(("(\u0301so good",))], Options())
    assert encoded.bounds(same_label(encoded.full), Reductions.allowed([False] * 3)) is None
    [result] = model.verify(["(\u0301so good" + " so" * 30], max_deletions=1)
    assert result.witness.deleted == [1]


def test_version_1_gives_its_answers_without_tensorflow_and_predicts_without_numba():
    outputs = toy.SAVED / "ngram_v1_outputs.json"
    program = f"""if True:
        import json, sys, dam_ibp
        model, texts = dam_ibp.load({str(SAVED)!r}), json.load(open({str(outputs)!r}))
        assert [each.logits for each in model.predict(list(texts))] == list(texts.values())
        assert "numba" not in sys.modules
        assert all(each.verdict != "undecided" for each in model.verify([*texts], edit="typo"))
        assert "tensorflow" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], check=True, cwd=toy.ROOT)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("patterns", lambda old: np.append(old, list(b"a b c ")).astype("u1"), "no word, run"),
        ("weights", lambda old: old[1:], "not those of its patterns"),
        ("weights", lambda old: old * 0.5, "is damaged"),
        ("header", lambda old: json.dumps(json.loads(str(old)) | {"unit": -1}), "out of range"),
        ("header", lambda old: str(old).replace('version": 1', 'version": 9'), "Upgrade"),
        ("header", lambda old: str(old).replace("class 0", "other"), "does not describe"),
    ],
)
def test_a_damaged_file_is_refused(name, change, cause, tmp_path):
    path = shutil.copytree(SAVED, tmp_path / "model") / storage.FILENAME
    with np.load(path) as stored:
        arrays = dict(stored)
    np.savez(path, **arrays | {name: change(arrays[name])})
    with pytest.raises(InputError, match=cause):
        dam_ibp.load(path.parent)
