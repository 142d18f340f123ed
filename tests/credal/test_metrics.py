import numpy as np
import pytest

from dam_ibp.credal.automation.metrics import accuracy_by_coverage, against_threshold, log_odds


@pytest.mark.parametrize("correct", [[0, 1, 1, 0], [0, 1, 0, 1]])
def test_the_curve_shares_hits_among_ties(correct):
    curve = accuracy_by_coverage(np.array([1, 3, 2, 2]), np.array(correct, dtype=bool))
    assert curve == pytest.approx([1, 1.5 / 2, 2 / 3, 2 / 4])


def test_log_odds_differ_where_probabilities_are_one():
    assert log_odds(np.array([[0, -800.0], [-900.0, 0]]), np.array([0, 1])).tolist() == [800, 900]


@pytest.mark.parametrize("scale", [0, 0.03, 1])
def test_each_ranking_decides_as_many_rows_as_reach_the_threshold(scale):
    random = np.random.default_rng(0)
    robustness, other, right = (
        random.random(300) * scale,
        random.random(300),
        random.random(300) < 0.8,
    )
    scores = {"robustness": robustness, "other": other}
    found = against_threshold(
        robustness, {k: accuracy_by_coverage(x, right) for k, x in scores.items()}
    )
    assert len(found["threshold"]) >= (20 if scale else 1)
    for threshold, share, own, beside in zip(*found.values(), strict=True):
        chosen = robustness >= threshold
        surest = np.argsort(-other)[: chosen.sum()]
        expected = chosen.mean(), right[chosen].mean(), right[surest].mean()
        assert (share, own, beside) == pytest.approx(expected)
