import itertools
import random

import pytest

from dam_ibp.data.tokenizer import tokenize
from dam_ibp.data.vectors import RandomVectors
from dam_ibp.teaching.edits import edits
from dam_ibp.teaching.sentence import Sentence
from dam_ibp.teaching.substitutes import SimilarWords
from tests import toy

VECTORS = RandomVectors.of_size(300)
PAIRS = list(dict.fromkeys(row[:2] for row in toy.task(60)))


def first(count, sources):
    return list(itertools.islice(edits(sources, VECTORS), count))


@pytest.mark.parametrize("sources", [PAIRS, [pair[:1] for pair in PAIRS]], ids=["pairs", "texts"])
def test_edits_are_new_and_repeatable_and_made_of_the_sources_words(sources):
    made = first(200, sources)
    assert len(set(made) - set(sources)) == 200
    assert made[:50] == first(50, sources)
    assert {len(texts) for texts in made} == {len(sources[0])}
    known, used = ({t for row in rows for t in tokenize(" ".join(row))} for rows in (sources, made))
    assert used - known <= {"no", "not", "an"} and ("no" in used) == (len(made[0]) == 2)


@pytest.mark.parametrize(
    "texts", [["?!", "..."], ["yes"], ["a好b", "カ x", "İ ß"], ["not", "n't", "9" * 5000, "²"]]
)
@pytest.mark.parametrize("width", [1, 2])
def test_odd_texts_run_out_of_edits_and_give_no_empty_one(texts, width, monkeypatch):
    monkeypatch.setattr("dam_ibp.teaching.edits._PATIENCE", 100)
    made = first(300, [(text,) * width for text in texts])
    assert len(made) < 300 and all(tokenize(text) for row in made for text in row)


@pytest.mark.parametrize(
    ("text", "negated"),
    [
        ("Dogs  can swim, Ann says.", "Dogs  can not swim, Ann says."),
        ("it does n't work", "it does work"),
        ("Didn\u2019t work.", "Did work."),
        ("An owl hoots.", "No owl hoots."),
        ("Le chat dort.", None),
    ],
)
def test_a_negation_changes_nothing_else(text, negated):
    assert Sentence(text).negated(random.Random(0)) == negated


def test_a_number_becomes_another_or_its_other_spelling():
    made = {Sentence("Three cats.").recounted(random.Random(seed)) for seed in range(60)}
    assert made == {f"{number} cats." for number in ("Two", "3", "Four", "Five", "Six")}


def test_substitutes_have_the_same_neighbours_or_replace_the_word_in_pairs():
    sentences = [f"a {colour} {thing}".split() for colour in ("red", "blue") for thing in "xyz"]
    sentences += [["poodles", "bark"], ["some", "pets", "here"], ["poodle"]]
    pairs = [(["poodles"], ["pets"])] * 30
    found = SimilarWords(sentences, pairs, VECTORS)
    assert (found.of("red")[0], found.of("poodles")[0], found.of("?")) == ("blue", "pets", [])
    assert "poodle" not in found.of("poodles")
