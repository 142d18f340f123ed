import itertools
import os
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dam_ibp.data.tokenizer import MAX_TOKENS, length_problem, protected, tokenize
from dam_ibp.data.words import split

AWKWARD = [*"anNt' _.\u2019İΣßǅ=<\u0301\u0338\u0345\u200d\u00ad\ufe0f\x1c\x85\u1100\u1161🙂", "n't"]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("A man's well-known...", "a man ' s well - known . . ."),
        ("don't do n't DON\u2019T", "don ' t don ' t don ' t"),
        ("Cafe\u0301 caf\u00ade\u0301", "café café"),
        ("Привет,\u00a0हिन्दी🙂🙂", "привет , हिन्दी 🙂 🙂"),
        ("a\x1bb\u202e", "a b"),
    ],
)
def test_tokens(text, tokens):
    assert tokenize(text) == tokens.split()


def test_cased_vectors_keep_the_case():
    assert tokenize("Do N'T", cased=True) == ["DoN", "'", "T"]


@settings(max_examples=int(os.environ.get("DAM_IBP_FUZZ", 300)))
@given(st.text() | st.lists(st.sampled_from(AWKWARD)).map("".join), st.booleans(), st.integers(0))
def test_any_reduction_replays_as_plain_text(text, cased, deleted):
    kept = [token for index, token in enumerate(tokenize(text, cased)) if not deleted >> index & 1]
    assert tokenize(" ".join(kept), cased) == kept


def test_length_limits():
    assert length_problem([]) == "is empty"
    assert length_problem(["a"] * MAX_TOKENS) is None
    assert "1,025 tokens" in length_problem(["a"] * (MAX_TOKENS + 1))


@pytest.mark.parametrize(
    ("words", "kept"),
    [(["NOT"], "Not isn ' t cannot"), (["new york", "a"], "a New York"), ([], "")],
)
def test_protected_words(words, kept):
    tokens = tokenize("Not a new note in New York isn't Ann's, cannot", cased=True)
    marks = protected(tokens, words)
    assert [token for token, mark in zip(tokens, marks, strict=True) if mark] == kept.split()


@pytest.mark.parametrize(
    ("split", "words", "kept"),
    [
        (str.split, ["not"], ["not.", "(NOT)", "bad,not", "isn\u2019t!", "not.It"]),
        (str.split, ["very bad", "can", "3"], ['"very', "bad,not"]),
        (split, ["not"], ["not", "NOT", "not", "isn\u2019t", "not.It"]),
        (lambda text: text.split(". "), ["like it"], ["I like it not"]),
    ],
)
def test_a_word_is_protected_whatever_shares_its_token(split, words, kept):
    tokens = split('I like it not. (NOT) "very bad,not note isn\u2019t! not.It 3.50 cans')
    assert list(itertools.compress(tokens, protected(tokens, words, split))) == kept


def test_a_long_run_of_accents():
    """In quadratic time the second would take minutes."""
    text = "a" + "\u0301\u0316\u0f73\u093e\u0301" * 10
    assert tokenize(text) == [unicodedata.normalize("NFC", text)]
    marks = "\u0316" * 150_000 + "\u0301" * 150_000
    assert tokenize("q" + "\u0301\u0316" * 150_000) == ["q" + marks]
