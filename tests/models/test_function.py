"""`search`, on functions whose answers are known."""

import collections
import itertools
import threading
import zlib

import numpy as np
import pandas as pd
import pytest

import dam_ibp
from tests import toy

PAIR = [("A dog does not really run.", "A dog runs.")]
SEARCHES = ["beam", "random", "oracle", "complete"]


def shy_of(word):
    """Each word adds confidence, but this one."""
    return lambda pairs: [[len(p.split()) - 3 * p.split().count(word), 0] for p, _ in pairs]


class Counted:
    """Each word adds confidence, so no search ends early."""

    def __init__(self):
        self.calls = []

    def __call__(self, texts):
        self.calls.append(texts)
        return [[2 + len(text), 0] for text in texts]

    @property
    def asked(self):
        return collections.Counter(itertools.chain(*self.calls))


def numbered(words, letter="w"):
    return " ".join(f"{letter}{n}" for n in range(words))


@pytest.mark.parametrize("verifier", SEARCHES)
def test_finds_the_witness(verifier):
    [result] = dam_ibp.search(shy_of("not"), PAIR, labels=["yes", "no"], verifier=verifier)
    assert (result.prediction, result.verdict) == ("yes", "violated")
    assert result.witness == dam_ibp.Witness("A dog does really run.", [3], 5, "yes")


@pytest.mark.parametrize("verifier", SEARCHES)
def test_never_says_proved(verifier):
    results = dam_ibp.search(Counted(), ["a b c", "Dog"], verifier=verifier)
    assert [(r.verdict, r.reason) for r in results] == [("undecided", "incomplete")] * 2


def test_the_function_gets_the_text_as_given():
    text, function = "He  doesn't owe $3.50, 👩\u200d💻.", Counted()
    [result] = dam_ibp.search(function, [text], max_deletions=1)
    assert result.text_tokens == ["He", "doesn't", "owe", "$", "3.50", ",", "👩\u200d💻", "."]
    assert function.calls[0] == [text] and "He owe $3.50, 👩\u200d💻." in function.asked
    assert "premise_tokens" not in result.to_record()


@pytest.mark.parametrize("protect", [["not"], "n't", "NOT, owe"])
def test_protecting_a_negation_keeps_its_contraction(protect):
    dam_ibp.search(function := Counted(), ["He doesn\u2019t owe it"], protect=protect)
    assert len(function.asked) > 3 and all("doesn\u2019t" in text for text in function.asked)


@pytest.mark.parametrize("words", [20, 120])
@pytest.mark.parametrize("verifier", SEARCHES)
def test_every_search_obeys_the_budget_and_repeats_no_reduction(verifier, words):
    function, text = Counted(), numbered(words)
    dam_ibp.search(function, [text], verifier=verifier, budget=100, shortest=True)
    assert 90 < function.asked.total() <= 101
    assert {asked for asked, times in function.asked.items() if times > 1} == {text}


def test_repeated_words_are_asked_about_once():
    dam_ibp.search(function := Counted(), ["very very very good"], verifier="complete")
    assert function.asked["very good"] == 1


def test_the_searches_of_many_texts_share_calls():
    texts, function = [numbered(3, letter) for letter in "abcdefgh"], Counted()
    results = dam_ibp.search(function, texts, max_deletions=1)
    assert [len(call) for call in function.calls] == [1, 1, 3, 7, 7, 21]  # The first sets the pace.
    assert [result.texts["text"] for result in results] == texts


def test_an_audit_finds_the_largest_rise_where_greed_stops_short():
    """Deleting w1 is the best first step, but the best reduction keeps it."""

    def function(texts):
        gone = [{n for n in range(12) if f"w{n}" not in text.split()} for text in texts]
        gains = [1.0 if 1 in g else 0.5 * len(g & {3, 6, 9, 10}) for g in gone]
        return [
            [9 + gain - 0.3 * len(g - {1, 3, 6, 9, 10}), 0]
            for gain, g in zip(gains, gone, strict=True)
        ]

    [result] = dam_ibp.search(function, [numbered(12)], verifier="complete", budget=80)
    assert (result.witness.deleted, result.witness.confidence) == ([3, 6, 9, 10], 11)
    assert result.raising_tokens == [1, 3, 6, 9, 10]
    assert len(result.shortest_same_label.deleted) == 11


@pytest.mark.parametrize("words", [4, 15, 300])
def test_an_audit_keeps_the_rules_of_a_reduction(words):
    asked = []

    def rough(texts):
        asked.extend(text.split() for text in texts)
        return [[5 + zlib.crc32(text.encode()) / 2**32, 0] for text in texts]

    options = {"max_deletions": 3, "protect": ["w0"], "budget": 60}
    dam_ibp.search(rough, [numbered(words)], verifier="complete", **options)
    assert len(asked) > 8 and all(kept[0] == "w0" and len(kept) >= words - 3 for kept in asked)


def test_only_a_rise_beyond_the_allowed_one_is_a_witness():
    verdicts = [dam_ibp.search(shy_of("not"), PAIR, allowed_rise=r)[0].verdict for r in (1.9, 2.1)]
    assert verdicts == ["violated", "undecided"]


def test_a_name_may_be_that_of_a_model(tmp_path, monkeypatch):
    source = f"import dam_ibp\nmodel = dam_ibp.load({str(toy.SAVED / 'model_v1')!r})\n"
    (tmp_path / "with_model.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    found = dam_ibp.load("py:with_model:model").classifier
    assert found.provable and found.name == "py:with_model:model"
    assert tmp_path / "with_model.py" in found.files


def test_a_function_with_dropout_is_refused():
    random = np.random.default_rng(0)
    with pytest.raises(dam_ibp.InputError, match="not repeatable"):
        dam_ibp.search(lambda pairs: random.normal(5, 0.001, (len(pairs), 2)), PAIR)


def test_a_witness_that_needs_its_batch_is_none():
    [result] = dam_ibp.search(lambda pairs: [[2 + len(pairs), 0]] * len(pairs), PAIR)
    assert (result.verdict, result.reason, result.witness) == ("undecided", "numerical", None)


def test_an_error_in_the_function_leaves_no_thread_behind():
    def failing(texts):
        return [[2, 0]] * len(texts) if len(texts) < 3 else 1 / 0

    before = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        dam_ibp.search(failing, ["a b c", "d e f"])
    assert threading.active_count() == before


def test_a_witness_is_none_if_the_function_has_changed_since_the_full_text():
    seen = set()

    def switching(texts):
        seen.update(len(text.split()) for text in texts)
        return [[2 + (min(seen) < 3) + len(text) / 100, 0] for text in texts]

    [result] = dam_ibp.search(switching, ["a dog runs"])
    assert (result.verdict, result.reason) == ("undecided", "numerical")


def test_a_function_that_fails_on_the_empty_text_is_still_explained():
    def first_word(texts):
        return [[2 + len(text.split()[0]), 0] for text in texts]

    [result] = dam_ibp.search(first_word, ["a dog runs"], verifier="complete", explain=True)
    assert len(result.explanation.kept) == 1


@pytest.mark.parametrize("labels", [np.array(["no", "yes"]), {1: "yes", 0: "no"}, ("no", "yes")])
@pytest.mark.parametrize(
    "row",
    [
        np.log([0.1, 0.9]),
        [{"label": "yes", "score": 0.9}, {"label": "no", "score": 0.1}],
        {"label": "yes", "score": 0.9},
    ],
)
def test_the_outputs_and_labels_of_other_libraries(labels, row):
    [result] = dam_ibp.search(lambda texts: [row] * len(texts), ["a b"], labels=labels)
    assert result.to_record()["logits"] == pytest.approx({"no": np.log(0.1), "yes": np.log(0.9)})
    assert type(result.prediction) is str


@pytest.mark.parametrize(
    "given",
    [
        [{"hypothesis": PAIR[0][1], "premise": PAIR[0][0], "note": 1}],
        pd.DataFrame({"id": [7], "hypothesis": [PAIR[0][1]], "premise": [PAIR[0][0]]}),
        pd.DataFrame({"hypothesis": [PAIR[0][1]], "premise": [PAIR[0][0]]}).itertuples(False),
        np.array(PAIR),
    ],
)
def test_examples_are_read_by_name_where_they_have_names(given):
    assert dam_ibp.search(shy_of("not"), given) == dam_ibp.search(shy_of("not"), PAIR)


@pytest.mark.parametrize(
    ("row", "given", "options", "message"),
    [
        (2.5, PAIR, {"labels": ["a", "b"]}, r"Received: \(1,\).*name one label"),
        (1, PAIR, {}, "as if it were the class"),
        ("yes", PAIR, {}, "array of numbers"),
        ([-4, -1], PAIR, {"probabilities": True}, "from 0 to 1. Received: -4"),
        ({"label": "a", "score": 0.9}, PAIR, {}, "top_k=None"),
        ([2, 0], PAIR, {"labels": ["a", "b", "c"]}, "each of 3 classes"),
        ([2, 0], PAIR, {"labels": "ab"}, "labels must list"),
        ([2, 0], PAIR, {"verifier": "ibp"}, "Received: 'ibp'"),
        ([2, 0], ["a b"], {"side": "hypothesis"}, "side must be text"),
        ([2, 0], "a text", {}, "in a list"),
        ([2, 0], PAIR[0], {}, "in a list"),
        ([2, 0], {"text": ["a b"]}, {}, "in a list"),
        ([2, 0], [{"a", "b"}], {}, "must be a text, or"),
        ([2, 0], [*PAIR, "a text"], {}, "pair 1 must be"),
    ],
)
def test_refusals(row, given, options, message):
    with pytest.raises(dam_ibp.InputError, match=message):
        dam_ibp.search(lambda texts: [row] * len(texts), given, **options)
