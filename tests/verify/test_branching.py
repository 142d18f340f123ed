"""The tree by itself, on a case whose bounds never pass."""

import numpy as np
import pytest

from dam_ibp.verify import branching, subsets
from dam_ibp.verify.case import Case
from dam_ibp.verify.options import Options
from dam_ibp.verify.relaxation import NodeBounds


class Unboundable(Case):
    cells = 100

    def __init__(self, deletable, most):
        super().__init__(Options(budget=10**9), np.array([1.0, 0.0]), 1.0, deletable, most)
        self.scored, self.splits, self.random = set(), 0, np.random.default_rng(0)

    def confidences(self, keep):
        self.scored.update(map(bytes, keep))
        return np.zeros(len(keep))

    def bound_nodes(self, nodes, affine):
        self.splits += affine
        blame = self.random.choice([0, 1, 2, np.nan], nodes.keep.shape, p=[0.3, 0.3, 0.3, 0.1])
        return NodeBounds(np.zeros(len(blame)), np.ones(len(blame)), blame)

    def beam(self, width, stop_above):
        raise AssertionError("only the tree may score")


@pytest.mark.parametrize("most", [4, 7, 11])
def test_any_blame_leads_to_every_reduction_and_no_other(most, monkeypatch):
    monkeypatch.setattr(branching, "_GREEDY_AFTER", 10**9)
    deletable = np.arange(14) % 7 > 0
    case = Unboundable(deletable, most)
    assert branching.complete(case).verdict == "proved" and case.splits
    wanted = np.concatenate(list(subsets.reductions_below(case.full, deletable, most)))
    assert case.scored == set(map(bytes, wanted))
