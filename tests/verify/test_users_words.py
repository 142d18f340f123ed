"""A proof is about cuts of the user's own string, whatever the tokenizer makes of it."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dam_ibp
from dam_ibp.data import tokenizer
from dam_ibp.models.dam.negations import Pool
from dam_ibp.verify.solvers import branch_and_bound
from tests import reference, toy

PIECES = ["do", "n't", "N\u2019T", "don't", ",", "=\u0301", "n", "'", "t", "é", " ", " ", " "]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=12), st.booleans(), st.integers(0))
def test_a_mask_over_the_pool_has_the_tokens_of_the_cut_text(pieces, cased, deleted):
    units = tokenizer.unjoined(text := "".join(pieces), cased)
    assert tokenizer.tokenize(" ".join(units), cased) == tokenizer.tokenize(text, cased)
    keep, pool = np.array([not deleted >> at & 1 for at in range(len(units))], bool), Pool(units)
    cut = tokenizer.tokenize(" ".join(itertools.compress(units, keep)), cased)
    assert sorted(itertools.compress(pool.tokens, pool.masks(keep[None])[0])) == sorted(cut)


@pytest.mark.parametrize("seed", range(4))
def test_split_negations_agree_with_cutting_the_string(seed, monkeypatch):
    monkeypatch.setattr(branch_and_bound, "_WORTH_BOUNDS", 0.2)
    classifier = toy.classifier(seed, 0.7, counting=1.5)
    model, plain = dam_ibp.Model(classifier), reference.Reference(classifier)
    for text in ("the dog does n't run , it sleeps", "n't a cat ca n't n't sleep"):
        words = text.split()

        def logits(left):
            return plain.logits(tokenizer.tokenize(" ".join(left)), ["a", "dog"])

        target = logits(words).argmax()
        worst = max(
            reference.log_odds(logits(np.delete(words, gone)), target)
            for gone in reference.deletions([False] * len(words))
        )
        gap = worst - reference.log_odds(logits(words), target)
        for limit, is_proved in ((gap - 1e-6, False), (gap + 1e-3, True)):
            moved = {"allowed_rise": max(limit, 0), "tolerance": max(-limit, 0)}
            [result] = model.verify([(text, "a dog")], **moved)
            assert (result.premise_tokens, result.verdict == "proved") == (words, is_proved)
        [result] = model.verify([(text, "a dog")], property="label", explain=True)
        margins = reference.margins(logits, words)
        assert not list(reference.label_faults(result, margins, [False] * len(words)))


@pytest.mark.parametrize(
    ("protect", "kept"), [("not", [1, 2]), ("don't", [1, 2]), ("do", [1]), ("they do", [0, 1])]
)
def test_protecting_a_split_negation(protect, kept):
    classifier = toy.classifier()
    classifier.network.classify.bias.assign([99, 0, 0])
    [result] = dam_ibp.Model(classifier).verify(
        [("they do n't run", "a")], explain=True, protect=protect
    )
    assert result.explanation.kept == kept


@pytest.mark.parametrize("text", ["他好", "a dog 在海边跑", "หมาวิ่ง", "犬 が 走っています"])
@pytest.mark.parametrize("options", [{"allowed_rise": 1e9}, {"property": "label", "explain": True}])
def test_words_that_the_tokenizer_cannot_split_are_never_proved(text, options):
    classifier = toy.classifier()
    classifier.network.classify.bias.assign([99, 0, 0])
    pairs = [(text, "a"), ("我们 很 好", "a")]
    unspaced, spaced = dam_ibp.Model(classifier).verify(pairs, **options)
    assert (unspaced.verdict, unspaced.reason, spaced.verdict) == (
        "undecided",
        "unspaced",
        "proved",
    )
    assert not (unspaced.radius or (unspaced.explanation and unspaced.explanation.sufficient))


@pytest.mark.parametrize("seed", range(3))
def test_sentences_under_our_network_agree_with_brute_force(seed):
    classifier = toy.wavering(seed)
    plain = reference.Reference(classifier)
    units = ["The dog runs.", "A cat does n't sleep!", "The man is outside.", "Not red.", "A dog."]
    options = {"unit": "sentence", "property": "label", "explain": True, "protect": ["the man"]}
    [result] = dam_ibp.Model(classifier).verify([(" ".join(units), "a dog")], **options)
    margins = reference.margins(
        lambda left: plain.logits(tokenizer.tokenize(" ".join(left)), ["a", "dog"]), units
    )
    assert result.premise_tokens == units
    assert not list(reference.label_faults(result, margins, [False, False, True, False, False]))


def test_the_limit_on_length_counts_what_can_go():
    def ask(text, unit):
        return dam_ibp.search(lambda texts: [[2, 0]] * len(texts), [text], unit=unit, budget=5)

    passage = "The dog runs to the sea again. " * 300
    assert len(ask(passage, "sentence")[0].text_tokens) == 300
    for text, unit, count in (
        (passage, "word", "2,400 tokens"),
        ("我" * 8000, "word", "8,000 tokens"),
        ("It is. " * 1025, "sentence", "1,025 sentences"),
    ):
        with pytest.raises(dam_ibp.InputError, match=count):
            ask(text, unit)
