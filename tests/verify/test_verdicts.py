"""Ties, budgets, rounding and NaN: where a verdict must stay undecided."""

import math

import numpy as np
import pytest

from dam_ibp import InputError
from dam_ibp.api import Model
from dam_ibp.data.examples import Example
from dam_ibp.evaluation.metrics import Tally, auroc
from dam_ibp.evaluation.runner import verify
from dam_ibp.models.dam import intervals, relaxation
from dam_ibp.verify.decide import decide
from dam_ibp.verify.options import Options
from tests import reference, toy

PAIR = [("the red dog runs outside , a cat sleeps .", "a dog runs")]


def blind():
    """A model that ignores the premise."""
    classifier = toy.classifier()
    for halves in (classifier.network.compare_first, classifier.network.aggregate_first):
        halves["premise"].kernel.assign(halves["premise"].kernel * 0)
    return classifier


@pytest.mark.parametrize("verifier", ["ibp", "oracle", "complete"])
def test_a_tie_is_never_a_proof(verifier):
    [result] = Model(blind()).verify(PAIR, verifier=verifier)
    assert (result.verdict, result.reason) == ("undecided", "tie")


def test_nor_is_it_at_a_tolerance_of_zero():
    assert Model(blind()).verify(PAIR, tolerance=0)[0].reason == "tie"


@pytest.mark.parametrize("verifier", ["ibp", "complete"])
def test_nan_is_never_proved(verifier):
    classifier = toy.classifier()
    classifier.network.aggregate_bias.assign(np.full(8, np.nan))
    for result in Model(classifier).verify([*PAIR, ("dog", "cat")], verifier=verifier):
        assert (result.verdict, result.reason) == ("undecided", "numerical")
        assert result.to_record()["confidence"] is None


def test_one_nan_among_the_reductions_spoils_a_proof():
    def outcome(without_the_last):
        encoded = toy.Tabled(2, lambda keep: [keep.all() if keep[1] else without_the_last, 0])
        result = decide(encoded, Options("oracle"))
        return result.verdict, result.reason

    assert outcome(0.5) == ("proved", "exhaustive")
    assert outcome(np.nan) == ("undecided", "numerical")


@pytest.fixture(scope="module")
def counted():
    """A model and a pair that it proves, with the gap to the worst reduction."""
    for seed in range(50):
        classifier = toy.classifier(seed, 0.7, counting=1.5)
        nominal, reduced = reference.Reference(classifier).confidences(*map(str.split, PAIR[0]))
        if reference.verdict(nominal, reduced) == "proved":
            return Model(classifier), nominal - max(reduced.values())


def test_the_oracle_needs_a_budget_for_every_reduction(counted):
    model, _ = counted
    assert model.verify(PAIR, verifier="oracle", budget=2**10 - 2)[0].verdict == "proved"
    assert model.verify(PAIR, verifier="oracle", budget=2**10 - 3)[0].reason == "budget"


def test_complete_stops_at_its_budget(counted):
    model, gap = counted
    assert model.verify(PAIR, budget=5, tolerance=gap * 0.999)[0].reason == "budget"


@pytest.mark.parametrize("verifier", ["oracle", "complete"])
def test_a_gap_finer_than_float32_is_settled(counted, verifier):
    model, gap = counted
    for shift, verdict in ((-3e-8, "proved"), (3e-8, "undecided")):
        assert model.verify(PAIR, verifier=verifier, tolerance=gap + shift)[0].verdict == verdict


def test_results_keep_their_order_on_any_number_of_threads():
    classifier, pairs = (
        toy.classifier(),
        [Example(p, row=r) for r, p in enumerate(toy.sentences(200, 6))],
    )
    one, many = (list(verify(classifier, pairs, Options(), threads)) for threads in (1, 2))
    assert one == many
    assert [" ".join(result.premise_tokens) for result in one] == [pair.texts[0] for pair in pairs]


def test_a_long_premise_is_not_cut():
    premise = " ".join(["red"] * 299 + ["dog"])
    classifier = toy.classifier(scale=0.5)
    [result] = Model(classifier).verify([(premise, "a dog")], budget=400)
    expected = reference.Reference(classifier).logits(premise.split(), ["a", "dog"])
    np.testing.assert_allclose(list(result.logits.values()), expected)


def test_options_may_be_spelt_in_several_ways():
    usual = Options(max_deletions=2, protect=("not", "no"), tolerance=0.5)
    assert Options(max_deletions=np.int64(2), protect="not, no", tolerance=np.float32(0.5)) == usual
    assert Options(protect=None) == Options()


def test_huge_options_do_not_absorb_the_confidence(counted):
    model, _ = counted
    [usual], [huge] = (model.verify(PAIR, tolerance=x, allowed_rise=x) for x in (0, 1e300))
    assert (huge.verdict, huge.upper_bound) == ("proved", usual.upper_bound)


def test_a_copy_of_the_network_that_disagrees_proves_nothing(counted, monkeypatch):
    second = intervals.full_logits
    monkeypatch.setattr(intervals, "full_logits", lambda *given: second(*given) * (1 + 1e-6))
    assert counted[0].verify(PAIR)[0].reason == "numerical"


def test_a_pair_too_large_to_bound_stays_within_its_budget(monkeypatch):
    monkeypatch.setattr(relaxation, "_MAX_DIRECTIONS", 1000)
    example = Example((" ".join(toy.WORDS * 4), " ".join(toy.WORDS * 4)))
    options = Options(budget=490, allowed_rise=5)
    [[encoded]] = toy.classifier(scale=0.7).encode([example], Options("none"))
    scored, logits = [], encoded.logits
    monkeypatch.setattr(encoded, "logits", lambda keep: scored.extend(keep) or logits(keep))
    assert decide(encoded, options).reason == "budget"
    assert len(scored) == 490 * 24 // 49


def test_shortest_reductions():
    classifier, pairs = toy.classifier(1), toy.sentences(20, 5)
    model, plain = Model(classifier), reference.Reference(classifier)
    results = model.verify(pairs, verifier="none", shortest=True)
    # A beam of 10 is exhaustive on five words.
    for (premise, hypothesis), result in zip(pairs, results, strict=True):
        nominal, reduced = plain.confidences(premise.split(), hypothesis.split())
        most = max(
            (len(gone) for gone, value in reduced.items() if value > nominal - 1e-4), default=0
        )
        assert (
            len(result.shortest_same_confidence.deleted)
            if most
            else result.shortest_same_confidence or 0
        ) == most
        if same := result.shortest_same_label:
            assert len(same.deleted) >= most
            assert model.predict([(same.text, hypothesis)])[0].prediction == result.prediction
    assert sum(result.shortest_same_label is not None for result in results) > 5


def test_the_figures_by_hand():
    tally = Tally()
    for label, confidence, verdict in (
        ("a", 2, "proved"),
        ("a", 1, "violated"),
        ("b", 1, "proved"),
        ("a", 3, "undecided"),
        (None, 1, "proved"),
    ):
        logits = {"a": confidence, "b": 0}
        tally.add(
            {
                "label": label,
                "prediction": "a",
                "logits": logits,
                "confidence": confidence,
                "verdict": verdict,
                "reason": None,
            }
        )
    figures = tally.figures()
    wanted = {
        "accuracy": 3 / 4,
        "certified_accuracy": 1 / 4,
        "unrefuted_accuracy": 2 / 4,
        "proved": 3 / 5,
        "unlabelled": 1,
        "confidence_auroc": 2.5 / 3,
    }
    assert {name: figures[name] for name in wanted} == pytest.approx(wanted)
    assert figures["nll"] == pytest.approx(
        np.mean([math.log1p(math.exp(x)) for x in (-2, -1, 1, -3)])
    )
    assert auroc(np.ones(2), np.ones(0)) is None


@pytest.mark.parametrize(
    ("pairs", "options", "message"),
    [
        (("a dog", "a cat"), {}, "pair 0 must be"),
        ([("a dog", " ")], {}, "pair 0: the hypothesis is empty"),
        ([("a dog", None)], {}, "pair 0 must be"),
        (PAIR, {"side": "both"}, "Received: 'both'"),
        (PAIR, {"max_deletions": 0}, "1 or more"),
        (PAIR, {"tolerance": math.nan}, "finite"),
        (PAIR, {"tolerance": -1}, "0 or more"),
        (PAIR, {"tolerance": "0.1"}, "Received: '0.1'"),
        (PAIR, {"allowed_rise": math.inf}, "finite"),
        (PAIR, {"budget": 2.5}, "whole number"),
        (PAIR, {"seed": -1}, "0 or more"),
        (PAIR, {"fold": "no"}, "True or False"),
        (PAIR, {"protect": ["a", " "]}, "not blank"),
        (PAIR, {"protect": 3}, "not blank"),
        (PAIR, {"property": "label", "allowed_rise": 1}, "has no rise"),
        (PAIR, {"explain": True, "verifier": "beam"}, "complete or none"),
        (PAIR, {"unit": "sentence", "verifier": "ibp"}, "the bounds count words"),
        (PAIR, {"target": "yes"}, "target must be one of entailment, neutral"),
        ([("a " * 1025, "a")], {}, "1,025 tokens, and the limit is 1,024"),
        (PAIR, {"max_deletion": 2}, "Did you mean max_deletions"),
        ([{"premise": "a dog", "claim": "a cat"}], {}, "pair 0 must be"),
    ],
)
def test_bad_arguments(pairs, options, message):
    with pytest.raises(InputError, match=message):
        Model(toy.classifier()).verify(pairs, **options)
