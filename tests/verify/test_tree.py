"""The tree by itself, on a case whose bounds never pass."""

import numpy as np
import pytest

from dam_ibp.data.examples import Example
from dam_ibp.verify import subsets, tree
from dam_ibp.verify.case import Case
from dam_ibp.verify.logits import Logits
from dam_ibp.verify.nodes import NodeBounds
from dam_ibp.verify.options import Options


class Unboundable(Case):
    cells = 100

    def __init__(self, most):
        words = list("xaaaaaaxaaaaaa")
        options = Options(budget=10**9, protect="x", max_deletions=most)
        nominal = Logits(np.array([[1.0, 0.0]]), np.zeros(1))
        super().__init__(Example((" ".join(words),)), [words], ("yes", "no"), nominal, options)
        self.scored, self.splits, self.random = set(), 0, np.random.default_rng(0)
        self.bounder = self

    def logits(self, keep):
        self.scored.update(map(bytes, keep))
        return Logits(np.zeros((len(keep), 2)), np.zeros(len(keep)))

    def __call__(self, nodes, affine):
        self.splits += affine
        blame = self.random.choice([0, 1, 2, np.nan], nodes.keep.shape, p=[0.3, 0.3, 0.3, 0.1])
        return NodeBounds(np.zeros(len(blame)), np.ones(len(blame)), blame)


@pytest.mark.parametrize("most", [4, 7, 11])
def test_any_blame_leads_to_every_reduction_and_no_other(most, monkeypatch):
    monkeypatch.setattr(tree, "_GREEDY_AFTER", 10**9)
    case = Unboundable(most)
    assert tree.branch_and_bound(case).verdict == "proved" and case.splits
    wanted = np.concatenate(list(subsets.reductions_below(case.full, case.deletable, most)))
    assert case.scored == set(map(bytes, wanted))
