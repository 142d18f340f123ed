import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dam_ibp.data.tokenizer import MAX_TOKENS, length_problem, protected, tokenize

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
