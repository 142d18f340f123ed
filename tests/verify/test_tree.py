"""The tree by itself, on cases whose bounds say whatever the test likes."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dam_ibp.data.examples import Example
from dam_ibp.verify import linear, subsets, tree
from dam_ibp.verify.case import Case
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.nodes import NodeBounds
from dam_ibp.verify.options import Options


class Arbitrary(Case):
    """Notes each reduction that is scored, or that one of its random bounds covers."""

    def __init__(self, most, seed, budget=10**9):
        words = list("xaaaaaxaaaaa")
        options = Options(budget=budget, protect="x", max_deletions=most, tolerance=0)
        nominal = Logits(np.array([[1.0, 0.0]]), np.zeros(1))
        super().__init__(Example((" ".join(words),)), [words], ("yes", "no"), nominal, options)
        self.scored, self.covered, self.random = set(), set(), np.random.default_rng(seed)

    def logits(self, keep):
        self.scored.update(map(bytes, keep))
        return Logits(np.zeros((len(keep), 2)), np.zeros(len(keep)))

    def cost(self, free):
        return 1

    def __call__(self, nodes):
        choice, shape = self.random.choice, nodes.keep.shape
        upper = choice(
            [0.5, 2, np.nan],
            shape[0],
            p=[0.1 * (self.spent > 30), 0.9 - 0.1 * (self.spent > 30), 0.1],
        )
        constant = choice([1.2, 1.6, 3, np.nan, np.inf], shape[0])
        gains = self.random.normal(-0.15, 0.2, shape) * nodes.free
        rows = zip(*nodes, upper, constant, gains, strict=True)
        for keep, free, least, most, top, start, gain in rows:
            for below in subsets.reductions_below(keep, free, most):
                closed = np.fmin(top, start + ~below @ gain) <= 1
                self.covered.update(map(bytes, below[closed & ((keep & ~below).sum(1) >= least)]))
        return NodeBounds(
            upper, constant, gains, choice([1, 1, 2, np.nan], shape, p=[0.5, 0.4, 0.05, 0.05])
        )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("most", [3, 7, 10])
def test_every_reduction_is_scored_or_covered_and_no_other(most, seed):
    case = Arbitrary(most, seed)
    assert tree.branch_and_bound(case, case)[:2] == ("proved", "branching")
    wanted = np.concatenate(list(subsets.reductions_below(case.full, case.deletable, most)))
    assert case.scored | case.covered == set(map(bytes, wanted))


@pytest.mark.parametrize("budget", [1, 10, 11, 12, 25])
def test_a_tree_cut_short_proves_nothing(budget):
    case = Arbitrary(10, 0, budget)
    assert tree.branch_and_bound(case, case)[:2] == ("undecided", "budget")
    assert len(case.scored) <= budget


@given(st.lists(st.integers(-4, 2), min_size=1, max_size=7), st.integers(-2, 9), st.integers(1, 7))
def test_a_linear_bound_leaves_open_what_brute_force_does(gains, constant, most):
    gains.sort(reverse=True)
    sizes = range(1, most + 1)
    every = [each for n in sizes for each in itertools.combinations(range(len(gains)), n)]
    bounds = {each: constant + sum(gains[at] for at in each) for each in every}
    found, closed = linear.open_deletions(constant, gains, sizes, 0, 10**6)
    assert sorted(found) == sorted(each for each in every if bounds[each] > 0)
    assert all(bounds[each] <= closed <= 0 for each in set(every) - set(found))

    words, most, closed = linear.narrow(constant, dict(enumerate(gains)), most, 0)
    dropped = [each for each in every if len(each) > most or set(each) - set(words)]
    assert all(bounds[each] <= closed <= 0 for each in dropped)
