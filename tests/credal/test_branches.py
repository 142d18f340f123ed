"""The short ways through a learnt network, against the general pass."""

import numpy as np
import pandas as pd
import pytest

from dam_ibp.credal import CredalClassifier, Decider, Histogram, Network, Product, Sum


@pytest.mark.parametrize("stakes", [[1, 1, 1], [5, 1, 0.5]])
def test_the_branches_give_what_the_general_pass_gives(monkeypatch, stakes):
    random = np.random.default_rng(0)
    x = random.normal(size=(900, 3))
    labels = np.digitize(x[:, 0] * x[:, 1] + x[:, 0] / 2, [-0.3, 0.3])
    x[random.uniform(size=x.shape) < 0.05] = np.nan
    table = (
        pd.DataFrame(x, columns=list("abc")).assign(noise=np.arange(900) % 2).astype({"noise": str})
    )
    model = CredalClassifier(trees=2, max_clusters=4).fit(table, labels)
    # One more factor, which some rows make 0.
    network = Network(Product([*model.network_.root.children, Histogram(5, [0, 1], [1.0])]))
    rows = np.column_stack([model.evidence(table[:60]), random.uniform(0, 1.1, 60)])
    costs = np.array(stakes)[:, None] * (1 - np.eye(3))

    def answers():
        decider = Decider(network, 4, costs)
        sets = [decider.credal_set(rows, epsilon) for epsilon in (0, 0.01, 0.1, 1)]
        bounds = network.log_probability_bounds(rows, 0.05)
        return network.log_conditional(rows, 4), decider.robustness(rows), *sets, *bounds

    assert network.exact and isinstance(network.branches(4).factors[0][-1], Sum)
    assert len(network._stacks) == 3
    short = answers()
    monkeypatch.setattr(network, "branches", lambda variable: None)
    monkeypatch.setattr(network, "_stacks", {})
    for found, expected in zip(short, answers(), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6)
    assert 0 < (short[1] == 0).sum() < 20
