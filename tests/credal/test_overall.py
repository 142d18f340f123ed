import numpy as np
import pytest
from numpy import nan
from scipy import stats

from dam_ibp.credal import choose_threshold
from dam_ibp.credal.automation.metrics import accuracy_by_coverage, log_odds
from dam_ibp.files.errors import InputError


def test_the_bound_is_clopper_pearsons_at_a_twentieth_of_the_error():
    scores = np.arange(1, 1001) / 1000
    threshold = choose_threshold(scores, scores > 0.4, 0.9)
    assert (threshold.robustness, threshold.selected, threshold.correct) == (0.4, 601, 600)
    test = stats.binomtest(600, 601, alternative="greater")
    assert threshold.accuracy_bound == pytest.approx(test.proportion_ci(1 - 0.05 / 20).low)
    assert threshold.automates([0.399, 0.4, nan]).tolist() == [False, True, False]


def test_the_promise_holds_as_often_as_it_says():
    # A row is right with probability 0.8 + 0.2 score, so those above t with 0.9 + 0.1 t.
    random, chosen = np.random.default_rng(0), []
    for _ in range(200):
        scores = random.uniform(size=2000)
        correct = random.uniform(size=2000) < 0.8 + 0.2 * scores
        chosen.append(choose_threshold(scores, correct, 0.94).robustness)
    found = np.array([level for level in chosen if level is not None])
    assert len(found) > 150
    assert (0.9 + 0.1 * found < 0.94).mean() <= 0.05


@pytest.mark.parametrize("scores", [np.linspace(0.1, 1, 20), np.zeros(5000), np.zeros(0)])
def test_too_few_rows_and_ties_qualify_for_nothing(scores):
    threshold = choose_threshold(scores, np.ones(len(scores)), 0.94)
    assert threshold.robustness is None
    assert not threshold.automates([0, 1]).any()


def test_a_percentage_is_not_a_target():
    with pytest.raises(InputError, match="not 94"):
        choose_threshold([0.1], [True], 94)


@pytest.mark.parametrize("correct", [[0, 1, 1, 0], [0, 1, 0, 1]])
def test_the_curve_shares_hits_among_ties(correct):
    curve = accuracy_by_coverage(np.array([1, 3, 2, 2]), np.array(correct, dtype=bool))
    assert curve == pytest.approx([1, 1.5 / 2, 2 / 3, 2 / 4])


def test_log_odds_differ_where_probabilities_are_one():
    assert log_odds(np.array([[0, -800.0], [-900.0, 0]]), np.array([0, 1])).tolist() == [800, 900]


def test_a_threshold_on_probability_ignores_robustness_but_for_ties():
    probability = np.arange(1, 1001) / 1000
    threshold = choose_threshold(
        1.001 - probability, probability > 0.4, 0.9, probability=probability
    )
    assert (threshold.by, threshold.probability, threshold.robustness) == ("probability", 0.4, None)
    assert threshold.automates([1, 0.01, 0], [0.399, 0.4, 0.5]).tolist() == [False, True, False]
    with pytest.raises(InputError, match="is on probability"):
        threshold.automates([1])
