import gzip
import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dam_ibp.data.sentences import Sentences


@pytest.mark.parametrize(
    "units",
    [
        ["Dr. Lee paid $3.50 in the U.S. on Jan. 5.", "J. K. Rowling, e.g. at 5.30, did not."],
        ['"Stop!" said John F. Kennedy.', "See example.com, p. 4, etc. for more."],
        ['A 2" nail bent.', "I left.", 'The 3" one held.'],
        ["Songs of the '80s.", "They bore me.", "So do my sons' songs."],
        ["Late again :(", "No refund (I asked.", "Twice).", "Thanks 🙂", "Bye :)"],
        ["She wrote, “It is cold.", "Come home.”", "„Gut.“", "It was cited.[12]", "Yes"],
        ["it is cheap .", "no.", "it broke"],
        [
            "We took Plan B.",
            "It failed.",
            "I got an A.",
            "Great class.",
            "I live in the U.S.",
            "Hi",
        ],
        ["A\u202f.\u202f.\u202f.", "B\u3000.", "C\u00a0."],
        ["很好。", "太贵了\uff01", "ठीक है।", "هل هو جيد؟", "End"],
    ],
)
@pytest.mark.parametrize("gap", [" ", "\u00a0 ", "\r\n", "\n\n", "<br /><br />"])
def test_units(units, gap):
    assert Sentences(f" {gap.join(units)}\n").units == units


def test_a_break_needs_no_space():
    units = ["It broke.", "Then I left!", "I want 很好。", "太贵了。"]
    assert Sentences("".join(units)).units == units


@pytest.mark.parametrize("marks", [("", ""), ("- ", "- "), ("1. ", "2. "), ("Bot: ", "Me: ")])
@pytest.mark.parametrize("gap", ["\n", "\u2028", "</P><p>"])
def test_each_line_is_a_unit(marks, gap):
    items = ["We need", f"{marks[0]}one thing", f"{marks[1]}two things"]
    assert Sentences(gap.join(items)).units == items


@given(st.text('aB3.!?"() \n\r-。我\ud800🙂\u2028\u00a0'), st.integers(0))
def test_units_are_spans_and_an_uncut_text_comes_back_whole(text, deleted):
    sentences = Sentences(text)
    assert sentences.cut([True] * len(sentences.units)) == text
    assert not text.strip() or all(unit and unit == unit.strip() for unit in sentences.units)
    keep = [not deleted >> at & 1 for at in range(len(sentences.units))]
    kept = "".join(itertools.compress(sentences.units, keep))
    assert "".join(sentences.cut(keep).split()) == "".join(kept.split())


@pytest.mark.parametrize("name", ["text/imdb_test.tsv.gz", "marked/wice_validation.tsv"])
def test_real_units_hold_no_plain_break(real_data, name):
    """A plain break is a line break, or a lower-case word, a stop, a space and a capital."""
    plain = re.compile(r"""<br />|\b[a-z]{3,}[.!?]+["')]*\s+["'(]?[A-Z]""")
    content = (real_data / name).read_bytes()
    lines = (gzip.decompress(content) if name.endswith(".gz") else content).decode().split("\n")
    texts = [line.split("\t")[0] for line in lines[1:-1]]
    assert sum(bool(plain.search(text)) for text in texts) > 0.9 * len(texts)
    missed = sum(any(map(plain.search, Sentences(text).units)) for text in texts)
    assert missed < 0.005 * len(texts)
