"""Every verifier against brute force on a plain float64 model."""

import dataclasses
import functools

import numpy as np
import pytest

from dam_ibp.api import Model
from dam_ibp.data.example_file import ExampleFile
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.layers import pooling
from dam_ibp.verify.solvers import branch_and_bound
from tests import reference, toy
from tests.reference import Reference

PAIRS = toy.sentences(30, 8)
ENGLISH = [
    ("A man is not sleeping on the couch.", "A man is awake."),
    ("Two dogs run in the snow.", "Animals are outside."),
    ("A girl plays a red guitar.", "A girl is asleep in her bed."),
    ("A woman rides a bike downtown.", "A woman is late for work."),
    ("Children swim.", "Nobody is swimming."),
    ("The chef is cutting fresh onions.", "A tall chef cooks for his wife."),
    ("a a a", "a"),
    ("Rain", "It is wet outside."),
]
SETTINGS = [
    {},
    {"side": "hypothesis"},
    {"max_deletions": 1},
    {"max_deletions": 3, "side": "hypothesis", "protect": ("not", "a")},
    {"max_deletions": 2},
    {"protect": ("not", "a")},
]


def brute_force(classifier, pairs, **setting):
    plain = Reference(classifier)
    return [plain.confidences(*map(tokenize, pair), **setting) for pair in pairs]


def check(results, truths, tolerance=1e-4):
    """No verdict, bound or witness contradicts the truth."""
    for result, (nominal, reduced) in zip(results, truths, strict=True):
        assert result.confidence == pytest.approx(nominal, abs=1e-8)
        assert result.verdict in ("undecided", reference.verdict(nominal, reduced, tolerance))
        assert (result.reason == "vacuous") == (not reduced)
        if result.upper_bound is not None:
            assert max(reduced.values()) <= result.upper_bound + 1e-8
        assert (result.witness is not None) == (result.verdict == "violated")
        if result.witness:
            truth = reduced[tuple(result.witness.deleted)]
            assert result.witness.confidence == pytest.approx(truth, abs=1e-8)


@pytest.mark.parametrize("setting", SETTINGS, ids=str)
@pytest.mark.parametrize("weights", ["random", "trained"])
def test_the_verifiers_agree_with_brute_force(weights, setting, request):
    if weights == "trained":
        classifier, pairs = request.getfixturevalue("shipped"), ENGLISH
    else:
        classifier, pairs = toy.classifier(len(str(setting)), 0.7, counting=1.5), PAIRS
    truths = brute_force(classifier, pairs, **setting)
    verify = functools.partial(Model(classifier).verify, pairs, **setting)
    results = {name: verify(verifier=name) for name in ("ibp", "tight", "complete", "oracle")}
    for found in results.values():
        check(found, truths)
    verdicts = [reference.verdict(*truth) for truth in truths]
    assert (
        [r.verdict for r in results["complete"]]
        == [r.verdict for r in results["oracle"]]
        == verdicts
    )
    for loose, tight in zip(results["ibp"], results["tight"], strict=True):
        assert loose.reason == "vacuous" or tight.upper_bound <= loose.upper_bound + 1e-9


@pytest.mark.parametrize("options", [{"verifier": "beam"}, {"verifier": "random"}], ids=str)
@pytest.mark.parametrize("setting", [SETTINGS[0], {**SETTINGS[4], **SETTINGS[5]}], ids=str)
def test_searches_find_true_witnesses(options, setting):
    classifier = toy.classifier(1)
    truths = brute_force(classifier, PAIRS, **setting)
    results = Model(classifier).verify(PAIRS, **options, **setting)
    check(results, truths)
    violated = sum(reference.verdict(*truth) == "violated" for truth in truths)
    assert sum(r.verdict == "violated" for r in results) >= 0.9 * violated > 5


def test_single_texts_agree_with_brute_force():
    classifier = dataclasses.replace(toy.classifier(3, 0.7, counting=1.5), inputs=("text",))
    texts = [text for text, _ in PAIRS]
    truths = brute_force(classifier, [(text, "") for text in texts])
    results = {v: Model(classifier).verify(texts, verifier=v) for v in ("ibp", "complete")}
    for found in results.values():
        check(found, truths)
    assert [r.verdict for r in results["complete"]] == [reference.verdict(*t) for t in truths]


def test_nofold_is_sound_and_looser():
    classifier = toy.classifier(2)
    folded, plain = (Model(classifier).verify(PAIRS, verifier="ibp", fold=f) for f in (True, False))
    check(plain, brute_force(classifier, PAIRS))
    gaps = [
        p.upper_bound - f.upper_bound for p, f in zip(plain, folded, strict=True) if p.upper_bound
    ]
    assert min(gaps) >= -1e-9 and max(gaps) > 0.1


@pytest.mark.parametrize("seed", range(2))
def test_the_tree_alone_reaches_every_reduction(seed, monkeypatch):
    """With a tolerance just under or over the worst gap, one reduction decides the verdict."""
    monkeypatch.setattr(branch_and_bound, "_WORTH_BOUNDS", 0.2)
    classifier = toy.classifier(seed, attention=10**seed)
    pairs = [pair for pair in toy.sentences(60, 9, seed) if len(pair[0].split()) > 6]
    truths = brute_force(classifier, pairs)
    gaps = [max(reduced.values()) - nominal for nominal, reduced in truths]
    deep = [len(max(reduced, key=reduced.get)) > 2 for _, reduced in truths]
    assert any(deep)
    tolerance = 0.999 * float(np.median([gap for gap, d in zip(gaps, deep, strict=True) if d]))
    results = Model(classifier).verify(pairs, tolerance=tolerance)
    check(results, truths, tolerance)
    assert [r.verdict for r in results] == [reference.verdict(*t, tolerance) for t in truths]


def test_a_bound_broken_on_purpose_is_caught(monkeypatch):
    # The box of v2 forgets all reductions but the deletion of the smallest term.
    honest = pooling.DeletionSum._removed_range
    monkeypatch.setattr(pooling.DeletionSum, "_removed_range", lambda *a: (honest(*a)[0],) * 2)
    classifier = toy.classifier(0)
    classifier.network.compare_first["premise"].kernel.assign(
        classifier.network.compare_first["premise"].kernel * 0.01
    )
    with pytest.raises(AssertionError):
        check(Model(classifier).verify(PAIRS, verifier="ibp"), brute_force(classifier, PAIRS))
    monkeypatch.undo()
    check(Model(classifier).verify(PAIRS, verifier="ibp"), brute_force(classifier, PAIRS))


def test_real_pairs_and_their_witnesses_replay_as_text(shipped, real_data):
    pairs = [pair.texts for pair in ExampleFile(real_data / "nli" / "snli_test.tsv")][:600]
    model = Model(shipped)
    short = [pair for pair in pairs if len(tokenize(pair[0])) <= 8][:10]
    truths = brute_force(shipped, short)
    check(results := model.verify(short), truths)
    assert [r.verdict for r in results] == [reference.verdict(*truth) for truth in truths]

    violated = [r for r in model.verify(pairs[:100], budget=100) if r.witness]
    replayed = model.predict([(r.witness.text, " ".join(r.hypothesis_tokens)) for r in violated])
    assert violated
    for before, after in zip(violated, replayed, strict=True):
        assert after.prediction == before.prediction
        assert after.confidence == pytest.approx(before.witness.confidence, abs=1e-8)
        assert after.confidence > before.confidence + 1e-4
