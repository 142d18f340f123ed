import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dam_ibp.data.words import Words, split

PIECES = [*"a3.,'-() \n我é", "n't", "  ", "\u200b", "👩\u200d💻", "ไทย", "می\u200cروم"]


@pytest.mark.parametrize(
    ("text", "gone", "left"),
    [
        ("He doesn't owe $3.50.", ["owe"], "He doesn't $3.50."),
        ("He doesn't owe $3.50.", ["$"], "He doesn't owe 3.50."),
        ("a well-known man", ["-"], "a well known man"),
        ("It is good, really.", ["good"], "It is, really."),
        ("It is (very good).", ["very"], "It is (good)."),
        ("One.\n\nTwo  three", ["Two"], "One.\n\nthree"),
        ("  Two  spaces stay ", ["stay"], "  Two  spaces "),
        ("我很好。", ["很"], "我好。"),
        ("abc很def", ["很"], "abc def"),
        ("3.(5)", ["("], "3. 5)"),
        ("a 👩\u200d💻 codes", ["a"], "👩\u200d💻 codes"),
    ],
)
def test_a_cut_changes_only_the_space(text, gone, left):
    words = Words(text)
    assert words.cut([token not in gone for token in words.tokens]) == left


@given(st.lists(st.sampled_from(PIECES), max_size=14), st.randoms())
def test_what_is_left_splits_into_the_kept_words(pieces, random):
    words = Words(text := "x " + "".join(pieces))
    assert [text[start:end] for start, end in words.spans] == words.tokens
    assert words.cut(np.ones(len(words.tokens), bool)) == text
    keep = [random.random() < 0.6 for _ in words.tokens]
    keep[random.randrange(len(keep))] = True
    assert split(words.cut(keep)) == np.array(words.tokens)[keep].tolist()


@pytest.mark.parametrize("between", ["", "\ufe0f"])
def test_a_long_run_of_flags(between):
    """In quadratic time this would take many minutes."""
    flag = f"\U0001f1eb{between}\U0001f1f7{between}"
    assert split(f"Go {flag * 60_000}!") == ["Go", *[flag] * 60_000, "!"]
