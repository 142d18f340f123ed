"""Truncation, typos and substitutes, against brute force on the literal strings."""

import functools
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dam_ibp
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.verify.allowed import allowed
from dam_ibp.verify.bounds import Bounds
from dam_ibp.verify.budget import Ledger
from dam_ibp.verify.decide import decide
from dam_ibp.verify.goal import same_label
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions
from dam_ibp.verify.search import Search
from tests import plain_edits, toy
from tests.reference import Reference

TABLE = {
    "no": ["nay", "not"],
    "aa": ["a", "b b"],
    "éß": ["no"],
    "dog": ["cat", "man"],
    "a": ["the"],
}
EDITS = ("truncate", "typo", "substitute")


def chaotic(seed, lead):
    """Every string has logits of its own, so that no witness can be found but by trying it."""

    @functools.cache
    def logits(text):
        code = zlib.crc32(f"{seed}{text}".encode())
        return [lead + code % 997 / 300, code % 991 / 300, code % 983 / 300]

    return logits


def strings_of(result, side, edit, most, alphabet, protect=()):
    text = result.texts[side]
    if edit == "typo":
        return plain_edits.typos(text, most, alphabet, protect)
    if edit == "substitute":
        return plain_edits.substitutions(text, most, TABLE, protect)
    return plain_edits.truncations(text, most, getattr(result, f"{side}_tokens"), protect)


def question(edit, most, alphabet):
    return {
        "truncate": {"max_deletions": most, "property": "label"},
        "typo": {"max_edits": most, "alphabet": alphabet},
        "substitute": {"max_edits": most, "substitutes": TABLE},
    }[edit] | {"edit": edit}


@settings(max_examples=250)
@given(
    pieces=st.lists(st.sampled_from(["no", "No", "aa", "AA", "éß", "İ", "😀", "!"]), max_size=3),
    gap=st.sampled_from([" ", "  ", ", "]),
    edit=st.sampled_from(EDITS),
    most=st.integers(1, 2),
    alphabet=st.sampled_from(["a", " ", "é,", "n "]),
    protect=st.sampled_from([(), (), ("no",), ("aa",)]),
    lead=st.sampled_from([0, 2, 2.9, 3.1, 3.4]),
    seed=st.integers(0, 99),
    abstain_below=st.sampled_from([0, 0, 0.4, 0.5, 0.6]),
    budget=st.sampled_from([None, None, 12, 40, 150]),
    in_batches=st.booleans(),
)
def test_a_function(
    pieces, gap, edit, most, alphabet, protect, lead, seed, abstain_below, budget, in_batches
):
    model, asked = chaotic(seed, lead + 1e-3), []
    most *= 1 if edit == "typo" else 2
    [result] = dam_ibp.search(
        lambda texts: asked.extend(texts) or list(map(model, texts)),
        [gap.join([*pieces, "dog"])],
        probabilities=False,
        batch_independent=in_batches,
        protect=protect,
        abstain_below=abstain_below,
        budget=budget or 9000,
        **question(edit, most, alphabet),
    )
    strings = strings_of(result, "text", edit, most, alphabet, protect)
    is_exact = not budget and result.reason != "tie"
    plain_edits.check(result, "text", strings, list(map(model, strings)), abstain_below, is_exact)
    assert len(asked) <= (budget or 9000) + 1


@pytest.mark.parametrize("side", ["premise", "hypothesis"])
@pytest.mark.parametrize("edit", EDITS)
def test_our_network(edit, side):
    classifier, most = toy.wavering(), 1 if edit == "typo" else 3
    reference, verdicts = Reference(classifier), set()
    pairs = [(f"A {p}", f"dog {h}") for p, h in toy.sentences(8, 2)]
    for result in dam_ibp.Model(classifier).verify(pairs, side=side, **question(edit, most, "a ")):
        strings = strings_of(result, side, edit, most, "a ")
        edited = ((result.texts | {side: text}).values() for text in strings)
        logits = [reference.logits(*map(tokenize, texts)) for texts in edited]
        plain_edits.check(result, side, strings, logits)
        verdicts.add(result.verdict)
    assert "violated" in verdicts


def test_truncation_can_raise_the_confidence_and_can_cut_sentences():
    def function(texts):
        return [[5.0 - 2 * ("Or not" in text), 0] for text in texts]

    [result] = dam_ibp.search(
        function, ["Good.  Really. Or not."], edit="truncate", unit="sentence"
    )
    assert (result.witness.text, result.witness.deleted) == ("Good.  Really.", [2])


def test_a_search_finds_what_only_many_substitutes_do_together():
    def function(texts):
        return [[6.5 - text.count("cat") - 0.1 * text.count("man"), 0] for text in texts]

    asked = {"edit": "substitute", "substitutes": TABLE, "max_edits": "all", "budget": 400}
    [result] = dam_ibp.search(function, ["dog " * 40], **asked)
    assert (len(result.witness.edits), result.radius, result.radius_exact) == (7, 1, False)


def test_a_function_that_declares_it_is_sent_batches():
    def function(texts):
        calls.append(len(texts))
        return [[2.0, 0]] * len(texts)

    for function.batch_independent in (False, True):
        calls = []
        assert dam_ibp.search(function, ["a b c d"], property="label")[0].verdict == "proved"
        assert (max(calls) > 1) == function.batch_independent


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("bound", [{"upper": -9.0}, {"ceilings": lambda keep: -9.0 * keep[:, 0]}])
def test_a_bound_or_a_ceiling_on_deletions_is_refused_for_any_other_edit(edit, bound):
    class Careless(toy.Tabled):
        def bounds(self, goal, reductions):
            return Bounds(goal, Reductions.allowed([False] * 3), **bound)

        edit_bounds = bounds

    options = Options(**question(edit, 1, "a"))
    encoded, edits = allowed(Careless(3, lambda keep: [1, 0]), options)
    search = Search(Ledger(encoded), same_label(encoded.full), edits)
    with pytest.raises(ValueError, match="were given to a search of"):
        _ = search.bounds
    with pytest.raises(TypeError, match="for deletions"):
        _ = search.reductions
    assert not Reductions.allowed([False] * 3).covers(edits)


def test_an_exact_bound_brings_its_witness():
    class Exact(toy.Tabled):
        def bounds(self, goal, reductions):
            every = np.vstack(list(reductions.listed()))
            values = goal.values(self.logits(every).values)
            return Bounds(goal, reductions, values.max(), worst=every[[values.argmax()]])

    encoded = Exact(12, lambda keep: [keep[[1, 4, 5, 9, 10]].sum() - 0.5, 0])
    encoded.solver = "exact"
    result = decide(encoded, Options(property="label", budget=30))
    assert (result.witness.deleted, result.radius, result.radius_exact) == (
        [1, 4, 5, 9, 10],
        4,
        True,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edit": "typo", "max_deletions": 1}, "max_deletions is for the edit delete or truncate"),
        ({"max_edits": 2}, "max_edits is for the edit typo or substitute, not delete"),
        ({"edit": "typo", "max_edits": "all"}, "from 1 to 16 with the edit typo"),
        ({"edit": "typo", "property": "confidence"}, "must be label with the edit typo"),
        ({"edit": "truncate", "verifier": "ibp"}, "complete, oracle or none"),
        ({"edit": "substitute"}, "substitutes must be given"),
        ({"edit": "substitute", "substitutes": {"zz": "z"}}, "lists no word of the input"),
        ({"edit": "substitute", "substitutes": {"a": [""]}}, "has no replacement"),
        ({"abstain_below": 1}, "a probability"),
    ],
)
def test_options_that_do_not_go_together(options, message):
    with pytest.raises(dam_ibp.InputError, match=message):
        dam_ibp.search(lambda texts: [[2, 0]] * len(texts), ["a b"], **options)
