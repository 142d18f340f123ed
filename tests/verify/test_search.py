"""The parts that every question is made of."""

import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dam_ibp.data.examples import Example
from dam_ibp.verify.bounds import Bounds
from dam_ibp.verify.budget import Ledger
from dam_ibp.verify.goal import no_rise, same_label
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions
from dam_ibp.verify.search import Search
from dam_ibp.verify.solvers.verifiers import VERIFIERS
from tests import toy

ASKED = Reductions.allowed([False] * 4, 2)


@st.composite
def sets(draw):
    states = draw(st.lists(st.sampled_from("fgk"), min_size=4, max_size=4))
    free, gone = (tuple(at for at, state in enumerate(states) if state == s) for s in "fg")
    fewest, most = sorted(draw(st.integers(0, len(free))) for _ in range(2))
    return Reductions(4, free, most, fewest, gone)


def members(reductions):
    return [bytes(row) for keep in reductions.listed(chunk=2) for row in keep]


@given(sets(), sets())
def test_listing_counting_and_covering_agree(first, second):
    every = np.array(list(itertools.product([False, True], repeat=4)))
    listed = members(first)
    assert sorted(listed) == sorted(map(bytes, every[first.contains(every)]))
    assert first.more_than(len(listed) - 1) and not first.more_than(len(listed))
    assert first.covers(first)
    assert not first.covers(second) or set(members(second)) <= set(listed)


@pytest.mark.parametrize(
    "made_for",
    [
        lambda full: (same_label(full), ASKED),
        lambda full: (dataclasses.replace(no_rise(full), rivals=(1,)), ASKED),
        lambda full: (no_rise(full), Reductions.allowed([False] * 4, 1)),
        lambda full: (no_rise(full), Reductions.allowed([True, False, False, False], 2)),
    ],
    ids=["the label", "other rivals", "another K", "other protected words"],
)
def test_a_bound_that_was_made_for_something_else_is_an_error(made_for):
    encoded = toy.Tabled(4, lambda keep: [keep.sum(), 0, 0])

    def run(goal, reductions):
        encoded.bounds = lambda *asked: Bounds(goal, reductions, upper=-9.0)
        return VERIFIERS["ibp"].run(Search(Ledger(encoded), no_rise(encoded.full), ASKED))

    assert run(no_rise(encoded.full), ASKED).verdict == "proved"
    with pytest.raises(ValueError, match="were given to a search of"):
        run(*made_for(encoded.full))


def test_our_network_offers_its_box_only_for_what_the_box_covers():
    options = Options("ibp", max_deletions=2, protect="not")
    [[encoded]] = toy.classifier().encode([Example(("not a red dog", "a dog"))], options)

    def upper(protected, max_deletions):
        reductions = Reductions.allowed([protected, False, False, False], max_deletions)
        return encoded.bounds(no_rise(encoded.full), reductions).upper

    assert upper(True, 2) == upper(True, 1) is not None
    assert upper(True, 3) is upper(False, 2) is None


def test_searches_share_the_budget_and_the_logits():
    asked = []
    encoded = toy.Tabled(4, lambda keep: asked.append(keep) or [keep.sum(), 0])
    ledger, oracle = Ledger(encoded, budget=10), VERIFIERS["oracle"]
    for goal in (no_rise(encoded.full), same_label(encoded.full)):
        assert oracle.run(Search(ledger, goal, ASKED)).verdict == "proved"
    assert (len(asked), ledger.left) == (11, 0)
    assert oracle.run(Search(ledger, goal, ASKED.sized(1, 3))).reason == "budget"


def test_a_huge_search_forgets_and_is_still_right(monkeypatch):
    monkeypatch.setattr("dam_ibp.verify.budget._MAX_BYTES", 5000)
    monkeypatch.setattr("dam_ibp.verify.budget._FIRST_ROWS", 4)
    ledger, every = (
        Ledger(toy.Tabled(8, lambda keep: [keep.sum(), 0])),
        Reductions.allowed([False] * 8),
    )
    outcome = VERIFIERS["oracle"].run(Search(ledger, no_rise(ledger.encoded.full), every))
    assert (outcome.verdict, outcome.upper_bound, ledger.spent) == ("proved", 7, 254)
    assert len(ledger.scored(every)) < 30


def test_a_reduction_from_outside_the_set_is_no_witness():
    encoded = toy.Tabled(4, lambda keep: [9 if keep.sum() == 1 else keep.sum(), 0])
    search = Search(Ledger(encoded), no_rise(encoded.full), ASKED)
    assert search.score(np.eye(4, dtype=bool)).tolist() == [9] * 4
    assert not search.violated
