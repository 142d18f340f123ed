"""The ceiling, held to brute force on shortened strings."""

import dataclasses
import functools
import itertools
import zlib

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import dam_ibp
from dam_ibp.data import words
from dam_ibp.data.examples import PAIR, SINGLE, Example
from dam_ibp.data.vectors import RandomVectors
from dam_ibp.models.dam.batching import EncodedPairs
from dam_ibp.models.external.classifier import ExternalClassifier
from dam_ibp.models.external.function import FunctionClassifier
from dam_ibp.models.guarded.ceiling import Ceiling
from dam_ibp.models.guarded.classifier import GuardedClassifier, GuardedEncoded
from dam_ibp.models.guarded.evidence import Evidence, tokens_of
from dam_ibp.models.guarded.network import EvidenceArchitecture, EvidenceNetwork
from dam_ibp.verify.goal import no_rise
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions
from tests import reference, toy
from tests.models.guarded import plain

PAIRS = toy.sentences(30, 6, seed=3)


class Hostile(ExternalClassifier):
    """Repeatable, and otherwise as unlike a language model as can be."""

    name, rounding = "the hostile model", 1e-12

    def __init__(self, classes=3, size=3.0):
        super().__init__()
        self.labels, self.size, self.asked = tuple("abcde"[:classes]), size, []

    def fingerprint(self):
        return "hostile"

    def logits(self, texts):
        self.asked += texts
        draws = (np.random.default_rng(zlib.crc32(ascii(each).encode())) for each in texts)
        return self.size * np.array([each.normal(size=len(self.labels)) for each in draws])


@functools.cache
def random_evidence(classes, inputs=PAIR, side=0):
    network = EvidenceNetwork(EvidenceArchitecture(12, classes, inputs == PAIR, units=7))
    random = np.random.default_rng(classes)
    network.set_weights([random.normal(0, 0.3, each.shape) for each in network.get_weights()])
    return Evidence(network, RandomVectors.of_size(12), inputs, side)


def guarded(base, inputs=PAIR, side=0, examples=PAIRS):
    """Each class's ceiling is about 2 on the examples."""
    classes = len(base.labels)
    evidence, ones = random_evidence(classes, inputs, side), (1.0,) * classes
    found, _ = evidence(examples)
    scale = 0.5 / found.std(0)
    offset = 1 - scale * found.mean(0)
    return GuardedClassifier(
        base, evidence, Ceiling(1.0, tuple(scale), tuple(offset), ones, ones, 2.5, discount=0.3)
    )


def check(model, examples, **options):
    """Returns each result with its true verdict, having held it to every reduction."""
    side, found = model.evidence.side, []
    results = dam_ibp.Model(model).verify(examples, side=model.inputs[side], **options)
    for texts, result in zip(examples, results, strict=True):
        target, tokens = int(model.base.logits([texts]).argmax()), texts[side].split()
        assert result.prediction == model.labels[target]
        nominal = plain.confidence(model, texts, target)
        assert result.confidence == pytest.approx(nominal, abs=1e-9)
        kept = [token in options.get("protect", ()) for token in tokens]
        reduced = {}
        for gone in reference.deletions(kept, options.get("max_deletions")):
            shorter = Example(texts).with_text(side, " ".join(np.delete(tokens, gone))).texts
            reduced[gone] = plain.confidence(model, shorter, target)
        if result.upper_bound is not None:
            assert max(reduced.values()) <= result.upper_bound + 1e-9
        if result.witness:
            assert result.witness.confidence == pytest.approx(
                reduced[tuple(result.witness.deleted)]
            )
        truth = reference.verdict(nominal + options.get("allowed_rise", 0), reduced)
        assert result.verdict in (truth, "undecided")
        found.append((result, truth))
    return found


@pytest.mark.parametrize(
    ("classes", "inputs", "side", "options"),
    [
        (3, PAIR, 0, {}),
        (3, PAIR, 0, {"max_deletions": 2, "protect": ["not", "a"], "allowed_rise": 0.2}),
        (5, PAIR, 1, {"allowed_rise": 0.3}),
        (2, SINGLE, 0, {}),
    ],
)
def test_verdicts_under_a_base_of_random_logits(classes, inputs, side, options):
    examples = [texts[: len(inputs)] for texts in PAIRS]
    found = check(guarded(Hostile(classes), inputs, side, examples), examples, **options)
    assert all(result.verdict == truth for result, truth in found)
    reasons = {result.reason for result, _ in found}
    assert {"bound", None} <= reasons and ("branching" in reasons or classes == 2)


@pytest.mark.parametrize("size", [1e18, 1e300])
def test_huge_logits_keep_their_label_and_their_ceiling(size):
    found = check(guarded(Hostile(size=size)), PAIRS[:15], verifier="ibp")
    assert sum(result.reason == "bound" for result, _ in found) > 8


@pytest.mark.parametrize(
    "logits",
    [[np.nan, 0, 0], [np.inf, 0, 0], [9, 0, -np.inf], [1.7e308, -1.7e308, -1.7e308], [9, 9, -9]],
)
def test_logits_that_are_no_numbers_or_tie_are_never_proved(logits):
    base = Hostile()
    base.logits = lambda texts: np.tile(np.float64(logits), (len(texts), 1))
    model = guarded(base)
    model.ceiling = dataclasses.replace(model.ceiling, base_offset=(50.0,) * 3)
    results = dam_ibp.Model(model).verify([("a dog runs outside", "a dog")], budget=20)
    assert results[0].verdict == "undecided"


def test_the_label_stays_when_no_class_has_half_of_the_probability():
    ceiling = Ceiling(1.0, *[(1.0,) * 5] * 3, (-9.0,) * 5)
    base = np.random.default_rng(0).normal(0, 0.1, (200, 5))
    logits = ceiling.guard(Logits(base, np.zeros(200)), np.full((200, 5), -3.0)).values
    assert (logits.argmax(1) == base.argmax(1)).all()
    np.testing.assert_allclose(np.exp(logits).sum(1), np.exp(0.01) + 1)
    np.testing.assert_array_equal(logits.argsort(1), base.argsort(1))


def test_a_ceiling_broken_on_purpose_is_caught():
    model = guarded(Hostile(size=1e6))
    scale, offset = np.array(model.ceiling.evidence_scale), np.array(model.ceiling.evidence_offset)
    with pytest.raises(ValueError, match="negative"):
        dataclasses.replace(model.ceiling, evidence_scale=tuple(-scale))
    vars(model.ceiling).update(evidence_scale=-4 * scale, evidence_offset=8 - 4 * offset)
    with pytest.raises(AssertionError, match="upper_bound"):
        check(model, PAIRS)


def test_the_base_model_is_asked_only_what_the_ceiling_leaves_open():
    model = guarded(base := Hostile())
    for texts in PAIRS:
        base.asked.clear()
        [result] = dam_ibp.Model(model).verify([texts])
        assert base.asked[0] == texts and (len(base.asked) == 1 or result.reason != "bound")
        if base.asked[1:] and result.confidence > 0.02:
            ceilings = model.heights(base.asked[1:])[:, base.labels.index(result.prediction)]
            assert ceilings.min() > result.confidence - 2e-4


def test_a_function_is_proved_by_the_bound_and_never_by_its_answers():
    hostile = Hostile()
    function = dam_ibp.Model(guarded(FunctionClassifier(hostile.logits, hostile.labels)))
    for result, known in zip(
        function.verify(PAIRS), dam_ibp.Model(guarded(hostile)).verify(PAIRS), strict=True
    ):
        if known.reason != "branching":
            assert result.verdict == known.verdict
        hostile.asked.clear()
        [alone] = function.verify([PAIRS[result.row]])
        assert alone.verdict != "proved" or len(hostile.asked) == 1


def test_results_carry_the_base_models_probability():
    model = guarded(base := Hostile())
    results, own = dam_ibp.Model(model).predict(PAIRS), softmax(base.logits(PAIRS), 1).max(1)
    np.testing.assert_allclose([result.base_probability for result in results], own)
    assert "the hostile model" in model.notice and "replaces" in model.notice


def test_the_budget_bounds_the_work_on_a_long_text(monkeypatch):
    model, read = guarded(Hostile(size=0.01)), []
    heights = model.heights
    monkeypatch.setattr(model, "heights", lambda texts: read.extend(texts) or heights(texts))
    [result] = dam_ibp.Model(model).verify([(" ".join(toy.WORDS * 80), "a dog")], budget=5)
    assert result.verdict != "proved" and len(read) <= 40


def test_the_other_side_has_no_bound():
    model = dam_ibp.Model(guarded(Hostile()))
    with pytest.raises(dam_ibp.InputError, match="side must be premise"):
        model.verify(PAIRS, side="hypothesis")
    results = model.verify(PAIRS[:8], side="hypothesis", verifier="oracle")
    assert {result.reason for result in results} <= {"exhaustive", "vacuous", "tie", None}


# What joins, parts or clings to words in Unicode's rules.
AWKWARD = (
    "aé3.,'\"_:( \n\r\u202f\u00a0\u200b\u200d\u00ad\u0301\u05d0\u30ab\u4e2d\U0001f1e9\U0001f44d"
)


@pytest.fixture(scope="module")
def single():
    return guarded(Hostile(2), SINGLE, examples=[texts[:1] for texts in PAIRS])


@settings(max_examples=400)
@given(text=st.text(AWKWARD, min_size=2, max_size=8))
@example(text="a(\u202f)b")
@example(text="\u0301a b\n\u0301")
def test_with_a_bound_every_cut_leaves_exactly_the_words_that_were_kept(single, text):
    nominal = Logits(np.array([[1.0, 0]]), np.zeros(1))
    encoded = GuardedEncoded(single, Example((text,)), nominal.values[0], np.zeros(2), Options())
    if encoded.bounds(no_rise(nominal), Reductions.allowed([False] * len(encoded.units))):
        for keep in itertools.product([False, True], repeat=len(encoded.units)):
            kept = list(itertools.compress(encoded.units, keep))
            assert not kept or words.split(encoded.text(np.array(keep))) == kept


def test_a_word_that_would_cling_to_a_space_gets_no_bound(single):
    plain_text, clinging = dam_ibp.Model(single).verify(
        ["a \ud800\nc", "a b\n\u0301"], verifier="ibp"
    )
    assert plain_text.upper_bound is not None and clinging.upper_bound is None
    assert clinging.verdict == "undecided"


@pytest.mark.parametrize("inputs", [PAIR, SINGLE])
def test_the_evidence_is_that_of_the_keras_network(inputs):
    evidence, texts = random_evidence(3, inputs), [pair[: len(inputs)] for pair in PAIRS]
    exact = EvidenceNetwork(evidence.network.architecture, dtype="float64")
    exact.set_weights(evidence.network.get_weights())
    rows = EncodedPairs(((*tokens_of(each, False, 0), 0) for each in texts), evidence.vectors)
    wanted = exact(rows.batch(np.arange(len(rows))))
    np.testing.assert_allclose(evidence(texts)[0], wanted, rtol=0, atol=1e-10)
