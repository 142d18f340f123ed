"""Radii and explanations against brute force on literally shortened text."""

import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dam_ibp
from dam_ibp.data.examples import Example
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.verify.budget import Ledger
from dam_ibp.verify.decide import decide
from dam_ibp.verify.goal import same_label
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions
from dam_ibp.verify.search import Search
from dam_ibp.verify.solvers import branch_and_bound, targets
from tests import hostile, reference, toy

BOTH = {"property": "label", "explain": True}


@pytest.fixture
def deep_trees(monkeypatch):
    """Texts this short would be enumerated, and no bound would be put to the test."""
    monkeypatch.setattr(branch_and_bound, "_WORTH_BOUNDS", 0.2)
    for name in "_FEW", "_A_PASS", "_A_SHARE", "_A_TREE":
        monkeypatch.setattr(targets, name, 0)
    monkeypatch.setattr(targets, "_FEW_TREES", 2)


@settings(max_examples=250)
@given(
    seed=st.integers(0, 10**6),
    protected=st.lists(st.sampled_from([False] * 5 + [True]), min_size=1, max_size=7),
    classes=st.sampled_from([2, 3, 12]),
    lead=st.sampled_from([0, 2, 3, 5, 9]),
    max_deletions=st.sampled_from([None, None, 1, 3]),
    budget=st.sampled_from([1000, 1000, 1, 12, 40]),
    costly=st.booleans(),
    asks=st.sampled_from([BOTH, BOTH, {"explain": True, "verifier": "none"}]),
)
def test_any_table_of_logits(seed, protected, classes, lead, max_deletions, budget, costly, asks):
    """Whole numbers tie often, and a large lead gives the empty explanation."""
    random, words = np.random.default_rng(seed), len(protected)
    table = random.normal(0, 1, (2,) * words + (classes,)) + lead * np.eye(classes)[seed % classes]
    table, asked = table.round() if seed % 3 == 0 else table, []
    encoded = toy.Tabled(words, lambda keep: asked.append(1) or table[tuple(keep * 1)], costly)
    protect = list(itertools.compress(encoded.units, protected))
    options = Options(max_deletions=max_deletions, protect=protect, budget=budget, **asks)
    result = decide(encoded, options)
    margins = reference.margins(
        lambda left: table[tuple(int(unit in left) for unit in encoded.units)], encoded.units
    )
    assert not list(reference.label_faults(result, margins, protected, max_deletions, budget > 99))
    assert len(asked) <= budget + 1


def faults(classifier, examples, complete=True, **options):
    plain, side = reference.Reference(classifier), options.get("side") == "hypothesis"
    results = dam_ibp.Model(classifier).verify(examples, **options)
    for texts, result in zip(examples, results, strict=True):
        tokens = [*map(tokenize, texts), []][:2]
        margins = reference.margins(
            lambda left, t=tokens: plain.logits(*((t[0], left) if side else (left, t[1]))),
            tokens[side],
        )
        protected = [token in options.get("protect", ()) for token in tokens[side]]
        limit = options.get("max_deletions")
        assert not list(reference.label_faults(result, margins, protected, limit, complete))
    return results


@pytest.mark.parametrize(
    ("classes", "options"),
    [(3, {}), (2, {"side": "hypothesis", "protect": ("not",)}), (7, {"max_deletions": 3}), (7, {})],
)
def test_our_network_by_branch_and_bound(classes, options, deep_trees):
    results = []
    for seed in range(3):
        classifier = toy.wavering(seed, tuple("abcdefg"[:classes]))
        results += faults(classifier, toy.sentences(12, 7, seed), **BOTH, **options)
    assert {"proved", "violated"} <= {result.verdict for result in results}
    assert {0, 1} <= {len(result.explanation.kept) for result in results}


@pytest.mark.parametrize("seed", range(4))
def test_the_pass_over_all_rivals_closes_only_those_that_never_lead(seed):
    classifier, random, closed = toy.wavering(seed, tuple("abcdefghi")), np.random.default_rng(0), 0
    plain = reference.Reference(classifier)
    for pair in toy.sentences(25, 7, seed):
        [[encoded]] = classifier.encode([Example(pair)], Options())
        units, goal = len(encoded.units), same_label(encoded.full)
        gone, *free = random.permutation(units).tolist()
        if len(free) < 2:
            continue
        some = Reductions(units, tuple(sorted(free[1:])), len(free) - 1, seed % 2, (gone,))
        shut, outcome, _ = targets.bound_targets(Search(Ledger(encoded), goal, some))
        texts = [
            list(itertools.compress(encoded.units, row)) for row in np.vstack([*some.listed()])
        ]
        logits = np.array([plain.logits(text, pair[1].split()) for text in texts])
        if outcome and outcome.verdict == "proved":
            assert (logits[:, shut] < logits[:, goal.rivals]).all()
            closed += len(shut)
    assert closed > 10


@pytest.mark.parametrize(("fewest", "most"), [(0, 1), (0, 4), (1, 1), (1, 4), (2, 3), (4, 4)])
def test_the_halves_of_a_set_have_each_of_its_reductions_once(fewest, most):
    def rows(*sets):
        return sorted(bytes(row) for each in sets for batch in each.listed() for row in batch)

    whole = Reductions(7, (0, 2, 3, 5), most, fewest, gone=(6,))
    assert rows(*whole.split(3)) == rows(whole)


@pytest.mark.parametrize("abstain_below", [None, 0.3, 0.6])
def test_a_tree_that_the_rivals_share_agrees_with_listing(abstain_below, deep_trees, monkeypatch):
    splits, split = [], Reductions.split
    monkeypatch.setattr(Reductions, "split", lambda *given: splits.append(1) or split(*given))
    asked = {"property": "label", "abstain_below": abstain_below}
    for seed in range(3):
        model, pairs = dam_ibp.Model(toy.wavering(seed, tuple("abcdefghi"))), toy.sentences(12, 8)
        shared, listed = (
            [(each.verdict, each.radius) for each in model.verify(pairs, verifier=name, **asked)]
            for name in ("complete", "oracle")
        )
        assert shared == listed
    assert splits


@pytest.mark.parametrize("verifier", ["ibp", "tight", "oracle", "beam", "random"])
def test_the_other_verifiers_claim_no_more_than_is_true(verifier):
    options = {"property": "label", "verifier": verifier, "max_deletions": 2}
    results = [
        result
        for classifier in (toy.wavering(), toy.classifier(scale=0.4))
        for result in faults(classifier, toy.sentences(12, 6), verifier == "oracle", **options)
    ]
    wanted = "violated" if verifier in ("beam", "random") else "proved"
    assert any(r.verdict == wanted and r.reason != "vacuous" for r in results)


@pytest.mark.parametrize("disguise", hostile.DISGUISES)
def test_hostile_networks(disguise, deep_trees):
    for seed, base in enumerate(hostile.BASES):
        random = np.random.default_rng(seed)
        classifier = hostile.classifier(base, disguise, random)
        [pair] = hostile.pairs(random, 1, 6)
        plain = reference.Reference(classifier)
        margins = reference.margins(lambda left, p=plain, h=pair[1]: p.logits(left, h), pair[0])
        assert not any(found for _, found in hostile.hunt_label(classifier, pair, margins, {}))


def test_real_pairs(shipped, real_data):
    lines = (real_data / "nli" / "snli_validation.tsv").read_text().splitlines()[1:]
    pairs = (tuple(line.split("\t")[:2]) for line in lines)
    short = list(itertools.islice((p for p in pairs if len(tokenize(p[0])) == 8), 0, 18, 3))
    assert any(result.radius for result in faults(shipped, short, **BOTH))


def test_single_texts_and_the_effect_of_each_word():
    classifier = dataclasses.replace(toy.classifier(1, 1.2), inputs=("text",))
    [result] = faults(classifier, [("the red dog runs",)], explain=True, verifier="none")
    _, reduced = reference.Reference(classifier).confidences(result.text_tokens, [])
    assert result.effects == pytest.approx([reduced[(at,)] - result.confidence for at in range(4)])
    assert result.verdict is result.radius is None


def sentiment(texts):
    scores = [2.0 * ("good" in text.split()) - 0.5 for text in texts]
    return [[0, -s if "not" in text.split() else s] for s, text in zip(scores, texts, strict=True)]


def test_a_function_is_exact_within_its_budget_and_searched_past_it():
    def ask(text, **options):
        return dam_ibp.search(sentiment, [text], verifier="complete", **BOTH, **options)[0]

    short = ask("it is not good")
    assert (short.radius, short.radius_exact, short.witness.prediction) == (0, True, "1")
    assert short.explanation == dam_ibp.Explanation([2, 3], "not good", True, True)
    long = ask("well " * 20 + "good good")
    assert (long.radius, long.radius_exact, long.witness.deleted) == (1, True, [20, 21])
    assert (long.explanation.text, long.explanation.sufficient) == ("good", False)
    assert ask("a dull film").verdict == "proved"
    assert (ask("dull " * 30).verdict, ask("dull " * 30).radius) == ("undecided", 1)


def test_a_function_whose_answers_depend_on_their_batch_gets_no_false_proof():
    def padded(texts):
        return [[2.0, 3.0 * (len(texts) == 1 and "dog" not in text)] for text in texts]

    [result] = dam_ibp.search(padded, ["a big dog"], property="label", verifier="complete")
    assert (result.verdict, result.witness.text) == ("violated", "a big")


def test_only_the_target_gets_a_verdict():
    texts = ["good film", "dull film"]
    results = dam_ibp.search(sentiment, texts, labels=["No", "Yes"], target="yes", property="label")
    assert [(r.prediction, r.verdict) for r in results] == [("Yes", "violated"), ("No", None)]
