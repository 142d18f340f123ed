"""The tree by itself, with bounds that say whatever the test likes."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dam_ibp.verify.bounds import NodeBounds
from dam_ibp.verify.budget import Ledger
from dam_ibp.verify.goal import no_rise
from dam_ibp.verify.perturbations.reductions import Reductions
from dam_ibp.verify.search import Search
from dam_ibp.verify.solvers import branch_and_bound, open_deletions
from tests import toy

DELETABLE = (1, 2, 3, 4, 5, 7, 8, 9, 10, 11)


class Arbitrary:
    """Notes each reduction that is scored, or that one of its random bounds covers."""

    def __init__(self, reductions, seed, budget=10**9):
        self.scored, self.covered, self.random = set(), set(), np.random.default_rng(seed)
        self.ledger = Ledger(encoded := toy.Tabled(12, self.logits), budget)
        self.search = Search(self.ledger, no_rise(encoded.full, tolerance=0), reductions)
        self.scored.clear()

    def logits(self, keep):
        self.scored.add(bytes(keep))
        return [float(keep.all()), 0.0]

    def cost(self, free):
        return 1

    def __call__(self, nodes):
        choice, shape = self.random.choice, nodes.keep.shape
        upper = choice(
            [0.5, 2, np.nan],
            shape[0],
            p=[0.1 * (self.ledger.spent > 30), 0.9 - 0.1 * (self.ledger.spent > 30), 0.1],
        )
        constant = choice([1.2, 1.6, 3, np.nan, np.inf], shape[0])
        gains = self.random.normal(-0.15, 0.2, shape) * nodes.free
        rows = zip(*nodes, upper, constant, gains, strict=True)
        for keep, free, least, most, top, start, gain in rows:
            words, gone = (tuple(np.flatnonzero(each)) for each in (free, ~keep))
            for below in Reductions(12, words, most, least, gone).listed():
                self.covered.update(map(bytes, below[np.fmin(top, start + ~below @ gain) <= 1]))
        return NodeBounds(
            upper, constant, gains, choice([1, 1, 2, np.nan], shape, p=[0.5, 0.4, 0.05, 0.05])
        )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "reductions",
    [
        *(Reductions(12, DELETABLE, max_deleted) for max_deleted in (3, 7, 10)),
        Reductions(12, DELETABLE, max_deleted=8, min_deleted=5),
        Reductions(12, DELETABLE, max_deleted=10, min_deleted=0, gone=(6,)),
        Reductions(12, DELETABLE, max_deleted=6, min_deleted=1, gone=(6,)),
    ],
)
def test_every_reduction_is_scored_or_covered(reductions, seed):
    model = Arbitrary(reductions, seed)
    assert branch_and_bound.branch_and_bound(model.search, model)[:2] == ("proved", "branching")
    wanted = set(map(bytes, np.concatenate(list(reductions.listed()))))
    assert model.covered <= wanted <= model.scored | model.covered
    assert model.scored <= wanted or reductions.min_deleted > 1


@pytest.mark.parametrize("seed", range(4))
def test_copies_of_a_word_go_in_one_order_and_every_bag_is_reached(seed):
    reductions = Reductions(12, DELETABLE, 10)
    model = Arbitrary(reductions, seed)
    encoded = model.ledger.encoded
    encoded.units, encoded.unordered = list("aabacbadaeeb"), True

    def bags(masks):
        return {"".join(sorted(itertools.compress(encoded.units, keep))) for keep in masks}

    assert branch_and_bound.branch_and_bound(model.search, model)[:2] == ("proved", "branching")
    every = np.concatenate(list(reductions.listed()))
    assert bags(model.scored | model.covered) == bags(every)
    assert len(model.scored) < len(every) / 3


@pytest.mark.parametrize("budget", [1, 10, 11, 12, 25])
def test_a_tree_cut_short_proves_nothing(budget):
    model = Arbitrary(Reductions(12, DELETABLE, 10), 0, budget)
    assert branch_and_bound.branch_and_bound(model.search, model)[:2] == ("undecided", "budget")
    assert len(model.scored) <= budget


@given(
    gains=st.lists(st.integers(-4, 2), min_size=1, max_size=7),
    constant=st.integers(-2, 9),
    ends=st.tuples(st.integers(1, 7), st.integers(1, 7)),
)
def test_a_linear_bound_leaves_open_what_brute_force_does(gains, constant, ends):
    gains.sort(reverse=True)
    sizes, words = range(min(ends), max(ends) + 1), range(len(gains))
    every = [each for n in sizes for each in itertools.combinations(words, n)]
    bounds = {each: constant + sum(gains[at] for at in each) for each in every}
    found, closed = open_deletions.open_deletions(constant, gains, sizes, 0, 10**6, words)
    assert sorted(found) == sorted(each for each in every if bounds[each] > 0)
    assert all(bounds[each] <= closed <= 0 for each in set(every) - set(found))

    # If words of equal gain are copies, each bag of them is listed once.
    once, _ = open_deletions.open_deletions(constant, gains, sizes, 0, 10**6, gains)
    bags = [[tuple(gains[at] for at in each) for each in some] for some in (once, found)]
    assert sorted(bags[0]) == sorted(set(bags[1]))

    words, sizes, closed = open_deletions.narrow(constant, dict(enumerate(gains)), sizes, 0)
    dropped = [each for each in every if len(each) not in sizes or set(each) - set(words)]
    assert all(bounds[each] <= closed <= 0 for each in dropped)
